"""The functions and constants that a formula may name.

A function whose first parameter is `site` is also given the place where it stands, to learn from the data.
"""

import math

from linfit._variables.functions import bases, elementwise, factors, summaries, vectors

FUNCTIONS = {
    name: function
    for module in (elementwise, vectors, summaries, bases, factors)
    for name, function in module.FUNCTIONS.items()
}
# A column of the same name comes first.
CONSTANTS = {
    **dict.fromkeys(["T", "True"], True),
    **dict.fromkeys(["F", "False"], False),
    **dict.fromkeys(["pi", "np.pi"], math.pi),
    "np.e": math.e,
    "np.inf": math.inf,
    "np.nan": math.nan,
    "None": None,
    **factors.CONTRASTS,
}
