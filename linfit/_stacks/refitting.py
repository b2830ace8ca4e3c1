"""`update` and `robust` for a stack."""

from dataclasses import replace
from typing import Any

from linfit._analysis.selection.update import changed_arguments
from linfit._fit import Fit
from linfit._fitting.fit import fit_model
from linfit._inference.covariances.robust import request_for_refit, with_sandwich
from linfit._stacks.group_fitting import fit_groups
from linfit._stacks.groups import GroupStack
from linfit._stacks.responses import stack_responses
from linfit._stacks.sandwiches import with_robust
from linfit._stacks.stack import Stack


def updated(stack: Stack, formula: str | None, **changes: Any) -> Stack | Fit:
    """Several responses may become one."""
    template, new = stack.template, None
    spec, source = changed_arguments(template, formula, **changes)
    request = stack.request and request_for_refit(stack.request, same_rows=changes.get("data", ...) is ...)
    if isinstance(stack, GroupStack):
        new = fit_groups(replace(spec, required=stack.by), source, stack.by, template.tol)
    elif len((fit := fit_model(spec, source, template.tol, template.singular_ok)).design.responses) == 1:
        return fit if request is None else with_sandwich(fit, request)
    found = stack_responses(fit) if new is None else new
    return found if request is None else with_robust(found, request)
