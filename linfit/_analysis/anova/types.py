"""The types of sums of squares, by number or by numeral."""

from typing import Literal, get_args

from linfit._errors import check_choice

AnovaType = Literal[1, 2, 3, "I", "II", "III"]


def type_number(given: AnovaType) -> int:
    check_choice("type", given, get_args(AnovaType))
    return len(given) if isinstance(given, str) else int(given)
