"""A scikit-learn estimator. It needs the extra `sklearn`, and `import linfit` does not load it."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from linfit._data.contrasts import Contrasts
from linfit._errors import DataError, FormulaError, check_choice
from linfit._formula.formula import check_text
from linfit._formula.syntax import parse_formula
from linfit._lm import lm

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError('linfit.sklearn needs scikit-learn. Install it with: pip install "linfit[sklearn]"') from error

__all__ = ["FormulaRegressor"]


class FormulaRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`lm` as a scikit-learn regressor. Splines, scaling and levels are learned from the training rows alone.

    Parameters
    ----------
    formula : str
        The right side of a formula. An array's columns are named x1, x2, ...
    contrasts, env
        As for `lm`.
    unseen : {"error", "nan"}
        What `predict` does with a level that the training rows lacked.

    Attributes
    ----------
    model_ : LinearModel
        The fit, with all its methods.
    coef_ : array
        The coefficients other than the intercept, with NaN where aliased. `model_.coef` has their names.
    intercept_ : float
        0 if there is none.

    Examples
    --------
    >>> from linfit.sklearn import FormulaRegressor
    >>> regressor = FormulaRegressor("~ x + h").fit(df[["x", "h"]], df["y"])
    >>> regressor.coef_.round(3).tolist()
    [1.447, 0.818]
    """

    def __init__(
        self,
        formula: str = "~ .",
        *,
        contrasts: Contrasts = None,
        env: Mapping[str, Any] | None = None,
        unseen: Literal["error", "nan"] = "error",
    ) -> None:
        self.formula, self.contrasts, self.env, self.unseen = formula, contrasts, env, unseen

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """As everywhere in scikit-learn, `y` and the weights are matched with the rows of `X` by position."""
        check_choice("unseen", self.unseen, ("error", "nan"))
        check_text(self.formula)
        left, right = parse_formula(self.formula if "~" in self.formula else f"~ {self.formula}")
        if left is not None:
            raise FormulaError(f"the response is the y given to fit(), so write only the right side: '~ {right.label}'")
        frame, response = self._frame(X, reset=True), column_or_1d(y, dtype=float, warn=True)
        if len(response) != len(frame):
            raise DataError(f"y has {len(response):,} values, but X has {len(frame):,} rows")
        name = "y"
        while name in frame.columns or name in right.names:
            name += "_"
        self.model_ = lm(
            f"{name} ~ {right.label}",
            frame.assign(**{name: response}),
            weights=None if sample_weight is None else np.asarray(sample_weight, float),
            contrasts=self.contrasts,
            env=self.env,
        )
        coef = self.model_.coef
        self.intercept_ = float(coef.get("(Intercept)", 0.0))
        self.coef_ = coef.drop("(Intercept)", errors="ignore").to_numpy()
        return self

    def predict(self, X: Any) -> Any:
        """An array, with NaN for a row that has a missing predictor or whose mean is not estimable."""
        check_is_fitted(self)
        return np.array(self.model_.predict(self._frame(X, reset=False), unseen=self.unseen))

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if hasattr(X, "to_pandas"):
            X = X.to_pandas()
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns):
            if reset:  # Later frames need only the columns that the formula names, in any order.
                validate_data(self, X, skip_check_array=True)
            return X
        values = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
        validate_data(self, values, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{j + 1}" for j in range(values.shape[1])])
        return pd.DataFrame(values, columns=names).infer_objects()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
