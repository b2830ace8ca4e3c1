"""A scikit-learn estimator. It needs the extra `sklearn`, and `import linfit` does not load it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from linfit._data.chunk import Header
from linfit._data.columns import column_keys, is_frame
from linfit._data.contrasts import Contrasts
from linfit._design.design import Variable
from linfit._errors import DataError, FormulaError, LinfitError, check_choice, listed, nearest
from linfit._fit import record_of
from linfit._formula.formula import check_text
from linfit._formula.syntax import parse_formula
from linfit._formula.tree import Name, Node
from linfit._models.functions import lm
from linfit._variables.functions import CONSTANTS

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError('linfit.sklearn needs scikit-learn. Install it with: pip install "linfit[sklearn]"') from error

__all__ = ["FormulaRegressor"]

_SELECTORS = "A selector that drops columns, such as RFE, needs the formula '~ .' and no feature_names."


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`lm` as a scikit-learn regressor. Splines, scaling and levels are learned from the training rows alone.

    Parameters
    ----------
    formula : str
        The right side of a formula.
    feature_names : list of str, optional
        Names for the columns of an array, in order. Without them a formula reaches its columns only as `.`.
    contrasts, env
        As for `lm`.
    unseen : {"error", "nan"}
        What `predict` does with a level that the training rows lacked.

    Attributes
    ----------
    model_ : LinearModel
        The fit, with all its methods.
    coef_ : array
        A coefficient for each column of X, in X's order: 0 if the column is unused or aliased. It exists only if each
        term is a plain column of numbers or Booleans. `model_.coef` has those of any formula.
    intercept_ : float
        0 if there is none.

    Examples
    --------
    >>> from linfit.sklearn import FormulaRegressor
    >>> regressor = FormulaRegressor("~ u + x").fit(df[["x", "z", "u"]], df["y"])
    >>> regressor.coef_.round(3).tolist()
    [2.308, 0.0, -1.313]
    """

    def __init__(
        self,
        formula: str = "~ .",
        feature_names: Sequence[str] | None = None,
        *,
        contrasts: Contrasts = None,
        env: Mapping[str, Any] | None = None,
        unseen: Literal["error", "nan"] = "error",
    ) -> None:
        self.formula, self.feature_names = formula, feature_names
        self.contrasts, self.env, self.unseen = contrasts, env, unseen

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """As everywhere in scikit-learn, `y` and the weights are matched with the rows of `X` by position."""
        check_choice("unseen", self.unseen, ("error", "nan"))
        check_text(self.formula)
        left, right = parse_formula(self.formula if "~" in self.formula else f"~ {self.formula}")
        if left is not None:
            raise FormulaError(f"the response is the y given to fit(), so write only the right side: '~ {right.label}'")
        frame, response = _as_frame(X), column_or_1d(y, dtype=float, warn=True)
        if len(response) != len(frame):
            raise DataError(f"y has {len(response):,} values, but X has {len(frame):,} rows")
        names = self._names_for(frame, is_frame(X), right)
        self._record_columns(frame, names)
        name = "y"
        while name in names or name in right.names:
            name += "_"
        self.model_ = lm(
            f"{name} ~ {right.label}",
            _with_column(_renamed(frame, names), name, response),
            weights=None if sample_weight is None else np.asarray(sample_weight, float),
            contrasts=self.contrasts,
            env=self.env,
        )
        self.intercept_ = float(self.model_.coef.get("(Intercept)", 0.0))
        return self

    @property
    def coef_(self) -> Any:
        check_is_fitted(self)
        design = record_of(self.model_).design
        formula = design.formula
        slopes = self.model_.coef.drop("(Intercept)", errors="ignore")
        position_of = {Name.of(name).key: j for j, name in enumerate(self._names)}
        positions = [position_of.get(key) if not others else None for key, *others in formula.keys]
        is_plain = None not in positions and all(map(_enters_as_it_is, design.variables))
        if formula.offsets or formula.absorbed or not is_plain or len(slopes) != len(positions):
            raise AttributeError(
                f"there is no coef_, since {self.formula!r} does not give each column of X one slope. "
                "model_.coef has them by name."
            )
        coef = np.zeros(len(self._names))
        coef[np.array(positions, int)] = slopes.fillna(0.0)
        return coef

    def predict(self, X: Any) -> Any:
        """An array, with NaN for a row that has a missing predictor or whose mean is not estimable."""
        check_is_fitted(self)
        frame = _as_frame(X)
        # A frame with names needs only the columns that the formula uses, in any order.
        by_name = _has_names(frame) and self._names != _placeholders(len(self._names))
        if not (by_name or (is_frame(X) and set(_labels(frame)) == set(self._names))):
            validate_data(self, frame, reset=False, skip_check_array=True)
            frame = _renamed(frame, self._names)
        return np.array(self.model_.predict(frame, unseen=self.unseen))

    def _names_for(self, frame: Any, is_labelled: bool, right: Node) -> list[str]:
        """What the formula calls each column."""
        own = _labels(frame)
        if self.feature_names is not None:
            given = _checked_names(self.feature_names, len(own))
            if _has_names(frame) and set(given) != set(own):
                raise DataError(f"feature_names has {listed(given)}, but X has names of its own: {listed(own)}")
            return own if _has_names(frame) else given
        needed = [name for name in right.names if name not in (self.env or {}) and name not in CONSTANTS]
        if is_labelled:
            if absent := [name for name in needed if name not in Header(own)]:
                raise FormulaError(f"X has no column named {absent[0]!r}. {nearest(absent[0], own)} {_SELECTORS}")
            return own
        if needed:
            raise FormulaError(
                f"the formula names {needed[0]!r}, but X is an array, whose columns have no names. "
                "Give them in feature_names=, or pass a DataFrame, as a pipeline does after "
                f"set_output(transform='pandas'). {_SELECTORS}"
            )
        return _placeholders(len(own))

    def _record_columns(self, frame: Any, names: list[str]) -> None:
        """scikit-learn keeps a frame's names only if all are text, and refuses a mixture."""
        self._names = names
        is_mixed = _has_names(frame) and column_keys(frame) != names
        validate_data(self, _renamed(frame, names) if is_mixed else frame, skip_check_array=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _enters_as_it_is(variable: Variable) -> bool:
    """Of factors, only a Boolean does, and only if it is coded as 0 and 1."""
    is_boolean = variable.levels == ("FALSE", "TRUE") and not isinstance(variable.values[0], str)
    return not variable.levels or (is_boolean and variable.matrix.tolist() == [[0], [1]])


def _as_frame(X: Any) -> Any:
    """A frame stays as it is, with the types that `lm` would see. An array has numbered columns."""
    if is_frame(X):
        return X
    return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False, input_name="X")).infer_objects()


def _labels(frame: Any) -> list[str]:
    return [str(key) for key in column_keys(frame)]


def _has_names(frame: Any) -> bool:
    return any(isinstance(key, str) for key in column_keys(frame))


def _placeholders(count: int) -> list[str]:
    """Not x1, x2, ..., which count from 1 in `lm_fit` but from 0 in scikit-learn."""
    return [f"column_{j}" for j in range(count)]


def _checked_names(given: Any, count: int) -> list[str]:
    names = list(given) if pd.api.types.is_list_like(given, allow_sets=False) else [None]
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise LinfitError(f"feature_names must be a list of different names, not {given!r}")
    if len(names) != count:
        raise DataError(f"feature_names has {len(names):,} names, but X has {count:,} columns. {_SELECTORS}")
    return list(map(str, names))


def _renamed(frame: Any, names: list[str]) -> Any:
    if column_keys(frame) == names:
        return frame
    return (frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()).set_axis(names, axis=1)


def _with_column(frame: Any, name: str, values: Any) -> Any:
    """In the frame's own library, since a conversion would change the kind of a factor."""
    if isinstance(frame, pd.DataFrame):
        return frame.assign(**{name: values})
    return (
        frame.append_column(name, [values]) if hasattr(frame, "append_column") else frame.with_columns(**{name: values})
    )
