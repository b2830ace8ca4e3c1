"""The types of sums of squares, by number or by numeral."""

from typing import Literal, get_args

from linfit._errors import check_choice, listed

AnovaType = Literal[1, 2, 3, "I", "II", "III"]


def type_number(given: AnovaType) -> int:
    check_choice("type", given, get_args(AnovaType))
    return len(given) if isinstance(given, str) else int(given)


def idle_note(labels: list[str]) -> str:
    """For the terms whose test of Type II or III has nothing to test."""
    return (
        f"There are no degrees of freedom for {listed(labels)}: other terms, or empty cells, leave none of the "
        "hypothesis estimable. See alias()."
    )
