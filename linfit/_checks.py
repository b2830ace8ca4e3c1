"""The methods that check a fit, and its plots."""

from linfit._analysis.diagnostics import assumptions, influence, vif as inflation
from linfit._binding import method
from linfit._fit import Model
from linfit._plots import diagnostic, estimates


class CheckMethods(Model):
    hatvalues = method(influence.hatvalues)
    rstandard = method(influence.rstandard)
    rstudent = method(influence.rstudent)
    cooks_distance = method(influence.cooks_distance)
    dffits = method(influence.dffits)
    dfbeta = method(influence.dfbeta)
    dfbetas = method(influence.dfbetas)
    covratio = method(influence.covratio)
    influence_measures = method(influence.influence_measures)
    vif = method(inflation.vif)
    diagnostics = method(assumptions.diagnostics)
    plot = method(diagnostic.plot)
    plot_coef = method(estimates.plot_coef)
