"""Many fits, as an entry of a file: their triangles and digests, and a whole model for each member that needs more."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from linfit._data.sources.absent import NoRows
from linfit._design.fit_rows import FitRows
from linfit._design.groups import Groups
from linfit._design.survey import Survey
from linfit._errors import LinfitError
from linfit._fit import Fit
from linfit._frames import text_index
from linfit._inference.covariances.sandwich import Sandwich
from linfit._linalg.arrays import Array, quiet
from linfit._linalg.solve import solve
from linfit._linalg.triangle import Triangle
from linfit._stacks.digests import Digests, digests_of
from linfit._stacks.group_fitting import group_template
from linfit._stacks.groups import GroupStack
from linfit._stacks.responses import ResponseStack, stack_responses
from linfit._stacks.solving import Counts, measures_of, solutions_of, unsolved
from linfit._stacks.stack import Member, Stack
from linfit._storage.archive import ArrayReader, ArrayWriter, decoding, write_archive
from linfit._storage.designs import argument_entry, argument_of, design_entry, design_of
from linfit._storage.fits import fit_entry, fit_of
from linfit._storage.groupings import grouping_entry, grouping_of
from linfit._variables.by_group import BY_GROUP

# What is kept of a solution that was refined, and so does not follow from its triangle.
_SOLVED = ("kept", "lost", "scales", "root", "coef", "rss")


@quiet
def save(stack: Stack, path: Any) -> None:
    arrays = ArrayWriter()
    if isinstance(stack, GroupStack):
        document = {"groups": _groups_entry(stack, arrays) | _members_entry(stack, arrays)}
    elif stack.shares_rows and stack.request is None:
        document = {"model": fit_entry(stack.template, arrays)}
    else:
        document = {"responses": {"template": fit_entry(stack.template, arrays)} | _members_entry(stack, arrays)}
    write_archive(path, document, arrays)


def _groups_entry(stack: GroupStack, arrays: ArrayWriter) -> dict[str, Any]:
    grouping, order = stack.groups.grouping.only(stack.present)
    renumbered = np.empty(len(stack.groups), int)
    renumbered[order] = np.arange(len(order))
    return {
        **design_entry(stack.template.rows, arrays, order),
        "by": list(map(argument_entry, stack.by)),
        "names": list(stack.keys.names),
        **grouping_entry(grouping, stack.by, arrays),
        "tol": float(stack.template.tol),
        "present": arrays(renumbered[stack.present]),
    }


def _members_entry(stack: Stack, arrays: ArrayWriter) -> dict[str, Any]:
    digests = stack.saved.digests if isinstance(stack.saved, _Saved) else digests_of(stack)
    whole = np.flatnonzero((stack.nobs > 0) & (True if digests is None else ~digests.plain)).tolist()
    # A member that has no robust covariance is saved without one.
    classical = stack.unfailing

    def entries(places: list[int], shared: bool) -> dict[str, Any]:
        sound, failed = ([place for place in places if (place in stack.failures) == bad] for bad in (False, True))
        fits = *stack.members(sound, shared=shared), *classical.members(failed, shared=shared)
        pairs = zip(sound + failed, fits, strict=True)
        return {str(place): fit_entry(fit, arrays) for place, fit in pairs if isinstance(fit, Fit)}

    entry: dict[str, Any] = {"nobs": arrays(stack.nobs), "digests": digests and _digests_entry(digests, arrays)}
    if (solutions := stack.solutions) is not None and not stack.shares_rows:
        refined = np.flatnonzero(solutions.refined)
        entry |= {name: arrays(getattr(stack.measures, name)) for name in ("log_weights", "explained")}
        entry |= {"triangles": arrays(solutions.triangles[np.triu_indices(len(solutions.triangles))])}
        entry |= {"refined": arrays(refined)} | {
            name: arrays(getattr(solutions, name)[..., refined]) for name in _SOLVED
        }
    return entry | {
        "models": entries(whole, False),
        "on_shared_design": entries([place for place in whole if stack.deficient[place]], True),
        "is_robust": stack.request is not None,
        "failures": {str(place): reason for place, reason in stack.failures.items()},
    }


def _digests_entry(digests: Digests, arrays: ArrayWriter) -> dict[str, Any]:
    """A member that is saved whole has none of its numbers here."""

    def stored(values: Array | None) -> Any:
        return None if values is None else arrays(np.where(digests.plain, values, np.zeros((), values.dtype)))

    by_name = {
        name: {key: stored(own) for key, own in getattr(digests, name).items()} for name in ("columns", "spreads")
    }
    others = {field.name for field in fields(digests)} - {"kinds", *by_name}
    return {name: stored(getattr(digests, name)) for name in sorted(others)} | by_name | {"kinds": digests.kinds}


def _digests_of(entry: Mapping[str, Any], arrays: ArrayReader, count: int) -> Digests:
    return Digests(
        arrays(entry["plain"], count),
        arrays(entry["counts"], 2, count),
        arrays(entry["quartiles"], 5, count),
        arrays(entry["weighted"], count),
        entry["cells"] and arrays(entry["cells"], -1, count),
        entry["kinds"],
        {name: arrays(own, 5, count) for name, own in entry["columns"].items()},
        {label: arrays(own, -1, count) for label, own in entry["spreads"].items()},
    )


@dataclass(frozen=True)
class _Saved:
    """The members of a loaded stack. Each is decoded when it is asked for."""

    entry: Mapping[str, Any]
    arrays: ArrayReader
    path: Any
    digests: Digests | None

    def member(self, stack: Stack, place: int) -> Member:
        if self.digests is not None and self.digests.plain[place]:
            made = partial(_from_digest, stack, self.digests, place)
            return Member(made, made)
        if not stack.nobs[place]:
            return stack.empty_member(place)
        own, shared = (partial(self._decoded, stack, place, name) for name in ("models", "on_shared_design"))
        return Member(own, shared)

    @quiet
    def _decoded(self, stack: Stack, place: int, name: str) -> Fit:
        if (entry := self.entry.get(name, {}).get(str(place))) is None:
            raise LinfitError(f"the file has no such fit of {stack.label(place)}. Use update(data=) to fit again.")
        with decoding(self.path):
            fit = fit_of(entry, self.arrays, stack.design.spec.env)
        if not isinstance(stack, GroupStack):
            return fit
        # Version 1 does not say which group a model is.
        spec = replace(fit.design.spec, group=stack.design_of(place).spec.group)
        return replace(fit, rows=replace(fit.rows, design=replace(fit.design, spec=spec)))


@quiet
def _from_digest(stack: Stack, digests: Digests, place: int) -> Fit:
    assert stack.solutions is not None
    source, totals, shown = stack.template.rows.source, digests.totals(place), digests.residuals(place)
    survey = digests.survey(place, int(stack.nobs[place]), float(stack.measures.log_weights[place]))
    solution = solve(Triangle(stack.solutions.triangles[..., place].copy()), stack.solutions.thresholds[:, place])
    rows = FitRows(source, stack.design_of(place), grid_totals=totals, residuals=shown)
    return Fit(rows, survey, stack.template.tol, True, solution)


def stack_of(document: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any], path: Any) -> Stack:
    entry = document["groups" if "groups" in document else "responses"]
    stack: Stack = _groups_of(entry, arrays, env) if "groups" in document else _responses_of(entry, arrays, env)
    digests = entry.get("digests") and _digests_of(entry["digests"], arrays, len(stack))
    stack = replace(stack, saved=_Saved(entry, arrays, path, digests))
    if "explained" in entry:
        stack = _with_solutions(stack, entry, arrays)
    elif not stack.shares_rows:
        stack = stack.one_by_one()
    failures = {int(place): reason for place, reason in entry.get("failures", {}).items()}
    if not entry.get("is_robust"):
        return replace(stack, failures=failures)
    alone, _ = stack.on_shared_design(np.flatnonzero(stack.nobs))
    request = next(fit.own_covariance.request for fit in alone.values() if isinstance(fit.own_covariance, Sandwich))
    return replace(stack, alone=alone, failures=failures, request=request)


def _responses_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> ResponseStack:
    template = fit_of(entry["template"], arrays, env)
    if template.design.spec.na_action != "each":
        return replace(stack_responses(template), alone={})
    keys = text_index(list(template.design.responses))
    return ResponseStack(keys, template, *unsolved(arrays(entry["nobs"], len(keys))))


def _groups_of(entry: Mapping[str, Any], arrays: ArrayReader, env: Mapping[str, Any]) -> GroupStack:
    design, header = design_of(entry, arrays, env)
    groups = Groups(tuple(map(argument_of, entry["by"])), grouping_of(entry, arrays))
    if any(step.startswith(BY_GROUP) for _, step in design.learned):  # In version 1, groups shared their transforms.
        design = replace(design, learned=design.learned.by_group(design.spec.required, groups.grouping))
    present, survey = arrays(entry["present"], -1), Survey(0, 0, 0, 0.0, Counter(), set(), {}, None)
    template = group_template(FitRows(NoRows(header), design), survey, entry["tol"])
    keys = groups.grouping.index(entry["names"])[present]
    return GroupStack(keys, template, *unsolved(arrays(entry["nobs"], len(keys))), groups=groups, present=present)


def _with_solutions(stack: Stack, entry: Mapping[str, Any], arrays: ArrayReader) -> Stack:
    """Version 1 has no triangles, and a solution for every member."""
    design, width, count = stack.design, stack.design.layout.width, len(stack)
    triangles, upper = np.zeros((width + 1, width + 1, count)), np.triu_indices(width + 1)
    if "triangles" in entry:
        triangles[upper] = arrays(entry["triangles"], len(upper[0]), count)
    solutions = solutions_of(design, triangles, stack.template.tol)
    refined = arrays(entry["refined"], -1) if "refined" in entry else np.arange(count)
    solutions.refined[refined] = True
    for name in _SOLVED:
        own = getattr(solutions, name)
        own[..., refined] = arrays(entry[name], *own.shape[:-1], len(refined))
    counts = Counts(stack.nobs, arrays(entry["log_weights"], count))
    measures = measures_of(design, solutions, arrays(entry["explained"], count), counts)
    return replace(
        stack, measures=measures, solutions=solutions, deficient=measures.rank < stack.template.solution.rank
    )
