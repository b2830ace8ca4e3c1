"""Numbers as R writes them."""

import math
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

LEGEND = "---\nSignif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
# Outside these sizes, fixed decimals would be mostly zeros, or more digits than a float has.
_LEAST_FIXED, MOST_FIXED = 1e-4, 1e15
# A value within this share of a round number is that number, and the rest is the rounding of its computation.
_ROUND = 1e-9


def _special(value: float) -> str:
    return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"


def common(values: Iterable[float], digits: int = 7) -> list[str]:
    """One format for all values: the fewest decimals that show each to `digits` significant digits.

    It is scientific only if that is narrower.
    """
    values = [float(value) + 0.0 for value in values]
    decimals, left, most, widest_exponent = 0, 1, 1, 2
    for value in filter(math.isfinite, values):
        mantissa, _, power = f"{abs(value):.{digits - 1}e}".partition("e")
        needed, exponent = max(1, len(mantissa.replace(".", "").rstrip("0"))), int(power)
        # 99996 to four digits is 1e+05, but is still written in full with five places.
        places = (
            exponent
            + 1
            - (0 < exponent < 23 and abs(value) < 10.0**exponent - 0.5 * 10.0 ** -max(0, digits - exponent))
        )
        decimals, left = max(decimals, needed - exponent - 1), max(left, max(places, 1) + (value < 0))
        most, widest_exponent = max(most, needed), max(widest_exponent, len(power) - 1)
    scientific = any(value < 0 for value in values if math.isfinite(value)) + most + (most > 1) + 2 + widest_exponent
    spec = f".{decimals}f" if left + decimals + (decimals > 0) <= scientific else f".{most - 1}e"
    return [format(value, spec) if math.isfinite(value) else _special(value) for value in values]


def fixed(values: Iterable[float], places: int) -> list[str]:
    return [f"{value:z.{places}f}" if math.isfinite(value) else _special(value) for value in values]


def _places(value: float, digits: int) -> int:
    """The decimals at which a value that is not zero shows this many digits."""
    return max(0, digits - 1 - math.floor(math.log10(abs(value))))


def readable(values: Sequence[float]) -> list[str]:
    """The decimals that give the largest value four digits and the smallest three, but the largest no more than six.

    (12.3456, 0.12345) is 12.346 and 0.123. A value that would be left with one digit, or none, is written by itself.
    """
    sizes = [abs(value) for value in values if math.isfinite(value) and value]
    if not sizes or not _LEAST_FIXED <= max(sizes) < MOST_FIXED:
        return common(values, 4)
    places = min(max(_places(max(sizes), 4), _places(min(sizes), 3)), _places(max(sizes), 6))
    exact = (few for few in range(places) if all(abs(round(size, few) - size) <= _ROUND * size for size in sizes))
    whole = next(exact, None)
    if whole is not None:
        return fixed(values, whole)
    return [
        significant(value, 3) if 0 < abs(value) < 10.0 ** (1 - places) else text
        for value, text in zip(values, fixed(values, places), strict=True)
    ]


def degrees(values: Sequence[float]) -> list[str]:
    """Degrees of freedom: whole, or with three digits for each that is fractional, as emmeans has them."""
    rounded = [round(value, _places(value, 3)) for value in values if math.isfinite(value) and value]
    return fixed(values, max((len(f"{value:f}".rstrip("0").partition(".")[2]) for value in rounded), default=0))


def significant(value: float, digits: int = 4) -> str:
    """C's %g."""
    return f"{value:.{digits}g}" if math.isfinite(value) else _special(value)


def zapped(values: Sequence[float], digits: int) -> list[float]:
    """Rounded so that the largest has about `digits` digits, which turns rounding noise into zero."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    places = max(0, math.floor(digits - math.log10(largest) + 0.5)) if largest else digits
    return [round(value, places) for value in values]


def with_errors(estimates: Sequence[float], errors: Sequence[float], digits: int) -> tuple[list[str], list[str]]:
    """Estimates and their standard errors, in one format that shows the smallest of them."""
    values = [*estimates, *errors]
    smallest = min((abs(value) for value in values if math.isfinite(value) and value), default=1)
    places = max(1, digits - 1 - math.floor(math.log10(smallest)))
    texts = common([round(value, places) for value in values], digits)
    # A value that was rounded away is shown by itself.
    lost = [i for i, value in enumerate(values) if value and round(value, places) == 0]
    for i, text in zip(lost, common([values[i] for i in lost], max(1, digits - 1)), strict=True):
        texts[i] = text
    return texts[: len(estimates)], texts[len(estimates) :]


def statistics(values: Sequence[float], digits: int) -> list[str]:
    return common([round(value, digits - 1) for value in values], digits)


def p_values(values: Sequence[float], digits: int) -> list[str]:
    """Large ones in one format, small ones in another, and a bound for those under the machine's precision."""
    eps, texts = sys.float_info.epsilon, ["NaN"] * len(values)
    width = 0
    small = 1e-3 if digits == 1 else 1e-4  # Where R's tables turn to exponents.
    for low, high in (eps, small), (small, math.inf):
        group = [i for i, value in enumerate(values) if low <= value < high]
        for i, text in zip(group, common([values[i] for i in group], digits), strict=True):
            texts[i], width = text, max(width, len(text))
    shown = max(1, digits - 2)
    if width and shown > 1 and shown + 6 > width:
        shown = max(1, width - 7)
    bound = ("<" if shown == 1 and width <= 6 else "< ") + common([eps], shown)[0]
    return [bound if value < eps else text for value, text in zip(values, texts, strict=True)]


def stars(p: float) -> str:
    return "***" if p <= 0.001 else "**" if p <= 0.01 else "*" if p <= 0.05 else "." if p <= 0.1 else ""


def combination(coefficients: Any, names: Any, most: int | None = None) -> str:
    """`0.1*x1 - x2`, leaving out zeros, and with at most `most` parts written out."""
    used, parts = np.flatnonzero(coefficients).tolist(), []
    shown = used if most is None or len(used) <= most else used[: most - 1]
    for j in shown:
        size = f"{abs(coefficients[j]):.6g}"
        size = size if float(size) < 1e6 else f"{abs(coefficients[j]):.10g}"
        parts.append(f"{'-' if coefficients[j] < 0 else '+'} {names[j] if size == '1' else f'{size}*{names[j]}'}")
    if len(shown) < len(used):
        parts.append(f"+ ... ({len(used) - len(shown):,} more)")
    text = " ".join(parts) or "+ 0"
    return text[2:] if text[0] == "+" else "-" + text[2:]
