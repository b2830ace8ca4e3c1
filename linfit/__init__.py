"""R's lm for Python.

>>> import linfit as lf
>>> lf.lm("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 7]}).coef.round(3).tolist()
[-0.667, 2.5]
"""

from linfit._analysis.anova.by_term import AnovaTable
from linfit._analysis.estimability.estimable import EstimateTable
from linfit._analysis.estimability.power import Power
from linfit._analysis.estimability.solutions import GeneralizedSolution
from linfit._analysis.report.side_by_side import side_by_side
from linfit._analysis.report.summary import Summary
from linfit._analysis.strata.summary import StrataSummary
from linfit._analysis.strata.tables import StrataTable
from linfit._display.table import Table
from linfit._errors import DataError, FormulaError, LinfitError, LinfitWarning, NotEstimableError
from linfit._models.aov import AovModel, aov
from linfit._models.box_cox import BoxCox
from linfit._models.functions import anova, equivalent, lm, lm_fit, load, model_matrix, summary
from linfit._models.linear import LinearModel
from linfit._models.means import ComparisonTable, MeansTable
from linfit._models.stacks import GroupedModel, MultivariateModel

__version__ = "0.2.0"

__all__ = [
    "AnovaTable",
    "AovModel",
    "BoxCox",
    "ComparisonTable",
    "DataError",
    "EstimateTable",
    "FormulaError",
    "GeneralizedSolution",
    "GroupedModel",
    "LinearModel",
    "LinfitError",
    "LinfitWarning",
    "MeansTable",
    "MultivariateModel",
    "NotEstimableError",
    "Power",
    "StrataSummary",
    "StrataTable",
    "Summary",
    "Table",
    "anova",
    "aov",
    "equivalent",
    "lm",
    "lm_fit",
    "load",
    "model_matrix",
    "side_by_side",
    "summary",
]
