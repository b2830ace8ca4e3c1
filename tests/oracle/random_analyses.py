"""The analyses of a random model against R, car, emmeans and sandwich. Each gives "same" or a listed departure."""

import numpy as np
from scipy.linalg import orth

from tests.oracle.exchange import assert_close, decode_frame, grid

SCOPE = ["u", "v", "u:v"]
# RSS and rank of the fit with other terms, on the same rows.
_REFIT = """
    labels <- attr(terms(fit), "term.labels")
    frame <- model.frame(fit)
    frame[] <- lapply(frame, function(v) if (is.logical(v)) factor(v, c(FALSE, TRUE)) else v)
    frame[] <- lapply(frame, function(v) if (is.character(v)) factor(v) else v)
    whole <- model.matrix(terms(fit), frame, lapply(Filter(is.factor, frame), contrasts, contrasts = FALSE))
    root <- if (is.null(weights(fit))) 1 else sqrt(weights(fit))
    target <- root * (model.response(frame) - if (is.null(fit$offset)) 0 else fit$offset)
    smaller <- function(kept) {
        q <- qr(root * whole[, attr(whole, "assign") %in% c(0, kept), drop = FALSE], tol = 1e-9)
        c(q$rank, sum((if (q$rank) qr.resid(q, target) else target)^2))
    }
    inside <- attr(terms(fit), "factors") > 0
    t(vapply(seq_along(labels), function(j) {
        others <- which(colSums(inside[inside[, j], , drop = FALSE]) < sum(inside[, j]))
        (smaller(c(others, j)) - smaller(others)) * c(1, -1)
    }, c(0, 0)))"""
_COMPLETE = "update(fit, data = cbind(data, left = !(row.names(data) %in% names(resid(fit)))), subset = !left)"
_FACTOR = "intersect(c('a', 'b', 'c', 'd', 'o'), unlist(strsplit(attr(terms(fit), 'term.labels'), ':')))[1]"
ASK = {
    "refits": _REFIT,
    "type 2": "Anova(fit, singular.ok = TRUE)",
    "influence": "cbind(hatvalues(fit), cooks.distance(fit), rstudent(fit), dffits(fit))",
    "drop1": "drop1(fit, test = 'F')",
    "add1": f"add1({_COMPLETE}, ~ . + u + v + u:v, test = 'F')",
    # sandwich and emmeans count rows of weight zero, so the rest is asked of the fit without them.
    "without zeros": """
        if (any(weights(fit) == 0)) {
            data$weighty <- row.names(data) %in% names(resid(fit))[weights(fit) > 0]
            fit <- update(fit, subset = weighty)
        }
        means <- NULL
        emm_options(estble.tol = 1e-16)  # By default, a function within 1e-4 of an estimable one passes.
        coef(fit)""",
    "HC1": "sqrt(diag(vcovHC(fit, 'HC1')))",
    "HC3": "sqrt(diag(vcovHC(fit, 'HC3')))",
    "cluster": "sqrt(diag(vcovCL(fit, cluster = data[names(resid(fit)), 'id'])))",
    "means": f"summary(means <- emmeans(fit, {_FACTOR}, data = data[names(resid(fit)), ]))",
    "pairs": "summary(pairs(means, adjust = 'holm'))",
    # joint_tests misjudges what is estimable if a covariate is far from zero, so m is moved, which changes no test.
    "type 3": """
        data$m <- data$m - 50 * attr(terms(fit), 'intercept'); fit <- update(fit)
        j <- joint_tests(fit, show0df = TRUE, data = data[names(resid(fit)), ]); row.names(j) <- j[[1]]; j""",
}


class Case:
    def __init__(self, fit, request, answer):
        self.fit, self.request, self.answer = fit, request, answer
        self.X = fit.model_matrix()
        self.rows = decode_frame(request["data"]).loc[self.X.index]
        self.weights = self.rows["w"].to_numpy() if "weights" in request else np.ones(len(self.X))
        self.variables = {variable.node.label: variable for variable in fit._fit.design.variables}

    def __getitem__(self, question):
        return grid(self.answer[question])

    def failed(self, question):
        return "error" in self.answer[question]

    @property
    def loses_levels(self):
        """Whether R has no fit, or other columns, without the rows of weight zero."""
        return self.failed("without zeros") or not self["without zeros"].index.equals(self.fit.coef.index)

    def sandwich_by_svd(self, groups):
        """HC1's errors, from each group's pull on the coefficients."""
        used = self.weights > 0
        root = np.sqrt(self.weights[used])
        X = self.X.loc[used, ~self.fit.aliased.to_numpy()].to_numpy() * root[:, None]
        norms, (n, k), groups = np.linalg.norm(X, axis=0), X.shape, groups[used]
        pulls = np.linalg.pinv(X / norms) * (root * self.fit.residuals.to_numpy()[used])
        sums = np.array([pulls[:, groups == group].sum(axis=1) for group in np.unique(groups)])
        return np.sqrt((sums**2).sum(axis=0) * len(sums) / (len(sums) - 1) * (n - 1) / (n - k)) / norms

    def share_on_one(self, groups):
        """For each kept coefficient, the share of its variance along columns that are zero outside one group."""
        used = self.weights > 0
        X = self.X.loc[used, ~self.fit.aliased.to_numpy()].to_numpy() * np.sqrt(np.asarray(self.weights)[used, None])
        q, r = np.linalg.qr(X / np.linalg.norm(X, axis=0))
        functions, found = np.linalg.inv(r), np.zeros(X.shape[1])
        codes = np.unique(groups[used], return_inverse=True)[1]
        leverages = np.bincount(codes, (q**2).sum(axis=1))
        # Such a column adds 1 to its group's leverages, so most groups can have none.
        for group in np.flatnonzero(leverages > 0.5):
            others = np.vstack([q[codes != group], np.zeros(r.shape)])
            _, values, vectors = np.linalg.svd(others, full_matrices=False)
            found += ((functions @ vectors[values < 1e-7].T) ** 2).sum(axis=1)
        return found / (functions**2).sum(axis=1)


def _squares(case, table, theirs, column, what):
    """`table` against R's, or else against refits of the terms' full spaces, which no contrasts can change."""
    terms = [term for term in case.fit.terms if term in table.index]
    ours, floor = table.loc[terms, ["Df", column]].fillna(0), 1e-4 * (case.fit.rss + table[column].sum())
    try:
        assert theirs is not None
        assert_close(ours, theirs.loc[terms, ["Df", column]].fillna(0), 1e-7, floor)
        tested = [term for term in terms if table.loc[term, "Df"]]
        assert_close(table.loc[tested, "F value"], theirs.loc[tested, "F value"], 1e-7, 1)
        return "same"
    except AssertionError, KeyError:
        refits = case["refits"].to_numpy().reshape(-1, 2)
        assert_close(ours, refits[[case.fit.terms.index(term) for term in terms]], 1e-7, floor, what)
        return "departure: the smaller model is refitted, where R's depends on its contrasts"


def type_two(case):
    return _squares(
        case, case.fit.anova(type=2), None if case.failed("type 2") else case["type 2"], "Sum Sq", "Type II"
    )


def drop1(case):
    table = case.fit.drop1()
    assert table.index.tolist() == case["drop1"].index.tolist(), "drop1 rows"
    return _squares(case, table, case["drop1"], "Sum of Sq", "drop1")


def add1(case):
    if case.failed("add1"):
        return "R fails"
    ours, theirs = case.fit.add1(SCOPE), case["add1"]
    assert ours.index.tolist() == theirs.index.tolist(), "add1 rows"
    if not np.isclose(theirs["RSS"].iloc[0], case.fit.rss, rtol=1e-7, atol=0):
        root, residuals = np.sqrt(case.weights), case.fit.residuals.fillna(0).to_numpy()
        for name, column in ("u", case.rows["u"]), ("v", case.rows["v"] == "l"):
            larger = np.column_stack([case.X, column, *[np.ones(len(root))] * (name == "v")]) * root[:, None]
            basis = orth(larger / np.linalg.norm(larger, axis=0).clip(1e-300), 1e-10)
            explained = np.sum((basis.T @ (root * residuals)) ** 2)
            assert_close(ours.loc[name, "RSS"], case.fit.rss - explained, 1e-7, 1e-4 * case.fit.rss, "add1")
        return "departure: R's first row is not the fitted model"
    columns = ["Df", "Sum of Sq", "RSS"]
    assert_close(ours[columns], theirs[columns], 1e-7, 1e-4 * case.fit.rss, "add1")
    known = (ours["Df"] > 0) & (ours["Df"] < case.fit.df_residual)
    assert_close(ours["F value"][known], theirs["F value"][known], 1e-6, 1, "add1 F")
    return "same"


def influence(case):
    fit, theirs = case.fit, case["influence"].to_numpy()
    ours = np.column_stack([fit.hatvalues(), fit.cooks_distance(), fit.rstudent(), fit.dffits()])
    assert_close(ours[:, 0], theirs[:, 0], 1e-8, 1, "leverages")
    clear = (theirs[:, 0] < 1 - 1e-6) & (np.abs(theirs[:, 2]) < 1e4)
    columns = slice(None) if fit.df_residual > 1 else slice(2)
    assert_close(ours[clear, columns], theirs[clear, columns], 1e-6, 1e-3, "influence")
    assert np.isnan(ours[theirs[:, 0] == 1, 1:]).all(), "rows of leverage 1"
    return "same"


def _errors(case, question, robust, groups):
    if case.loses_levels:
        return "not compared: a level has no weight"
    kept = ~case.fit.aliased.to_numpy()
    ours, shares = robust().se.to_numpy()[kept], case.share_on_one(groups)
    unknown = shares > 0.1 + 1e-9
    theirs = None if case.failed(question) else case[question]["value"].to_numpy()
    assert np.isnan(ours[unknown]).all(), f"{question}: errors that rest on one"
    if shares.any() and question == "HC3":
        return "departure: only what depends on a row of leverage 1 is NaN"
    if case["condition"].iloc[0, 0] > 1e5 and question != "HC3":  # sandwich squares that, and keeps too few digits.
        theirs = case.sandwich_by_svd(groups)
    zero = theirs < 1e-6 * case.fit.se.to_numpy()[kept]
    assert_close(ours[~unknown], np.where(zero, np.nan, theirs)[~unknown], 1e-6, what=question)
    return "departure: an error that rests on one cluster or row is NaN" if (unknown | zero).any() else "same"


def hc1(case):
    return _errors(case, "HC1", lambda: case.fit.robust("HC1"), np.arange(len(case.X)))


def hc3(case):
    return _errors(case, "HC3", case.fit.robust, np.arange(len(case.X)))


def clustered(case):
    return _errors(case, "cluster", lambda: case.fit.robust("HC1", cluster="id"), case.rows["id"].to_numpy())


def _grid_departure(case):
    """Why the two reference grids differ, if they do."""
    variables = case.variables.values()
    if case.loses_levels:
        return "not compared: a level has no weight"
    if any(own.levels and not own.node.label.isalpha() for own in variables) or "as.numeric(o)" in case.variables:
        return "not compared: a factor made from numbers is averaged over its levels"
    return None


def means(case):
    factor = next((name for name in "abcdo" if name in case.variables), None)
    if factor is None or (why := _grid_departure(case)):
        return why if factor else "does not apply"
    if case.failed("means"):
        return "R fails"
    ours, theirs = case.fit.emmeans(factor), case["means"]
    if "Nesting" in repr(ours) and ours["emmean"].isna().tolist() != theirs["emmean"].isna().tolist():
        return "departure: the cells of nested factors"
    scale = np.abs(case.fit.fitted).max()
    assert_close(ours[["emmean", "SE"]], theirs[["emmean", "SE"]], 1e-7, 1e-3 * scale, "means")
    if len(ours) > 1 and ours.index.nlevels == 1:
        columns = ["estimate", "SE", "p.value"]
        assert_close(
            ours.pairs("holm")[columns], case["pairs"][columns], 1e-6, [1e-3 * scale, 1e-3 * scale, 1e-3], "pairs"
        )
    return "same"


def type_three(case):
    if why := _grid_departure(case):
        return why
    if not all(label.isalpha() for label in case.variables):
        return "not compared: each transform of a column is a term of its own"
    if case.failed("type 3"):
        return "R fails"
    table, theirs = case.fit.anova(type=3), case["type 3"].drop("(confounded)", errors="ignore")
    keys = set(case.fit._fit.design.formula.keys)
    if any(key - {name} not in keys | {frozenset()} for key in keys for name in key):
        return "not compared: a term also tests the margins that the formula lacks"
    nested, confounded = "Nesting" in repr(table), case["type 3"]["df1"].get("(confounded)", 0)
    ours, theirs = table[table["Df"] > 0].drop("Residuals"), theirs[theirs["df1"] > 0]
    if not nested and 0 < ours["Df"].sum() - theirs["df1"].sum() <= confounded:
        return "departure: with empty cells, joint_tests misses part of what is estimable"
    if nested:  # For b within a, emmeans writes a:b, and it may file b's slopes under "(confounded)".
        matches = [(ours["Pr(>F)"] - p).abs().idxmin() for p in theirs["p.value"]]
        assert ours["Df"].drop(matches).sum() <= confounded, "Type III terms"
    else:
        by_names = {frozenset(term.split(":")): term for term in ours.index}
        matches = [by_names.pop(frozenset(term.split(":"))) for term in theirs.index]
        assert not by_names, "Type III terms"
    assert ours.loc[matches, "Df"].tolist() == theirs["df1"].tolist(), "Type III df"
    assert_close(ours.loc[matches, "Pr(>F)"], theirs["p.value"], 1e-5, 1e-3, "Type III")  # Its L has 7 digits.
    return "same"


ANALYSES = {
    function.__name__: function
    for function in (type_two, type_three, means, hc1, hc3, clustered, influence, drop1, add1)
}


def verdicts(fit, request, answer):
    """For a fit that is R's own and has noise to analyse."""
    if not fit.terms or not fit.rank or not fit.df_residual or fit.sigma < 1e-6 * np.nanmax(np.abs(fit.fitted)):
        return
    case = Case(fit, request, answer)
    for name, analysis in ANALYSES.items():
        yield name, lambda analysis=analysis: analysis(case)
