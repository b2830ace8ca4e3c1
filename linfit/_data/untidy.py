"""Signs that data is not what it seems, where going on would silently fit another model."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from linfit._errors import DataError, listed, nearest

_PLAIN = re.compile(r"[-+]?\d*\.?\d+")
_WHOLE = re.compile(r"[-+]?\d+")
_NUMERAL = re.compile(
    r"[-+−(<>'\s]*[$€£¥]?\s*[-+−]?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s*[-%$€£¥)]?|[-+]?\d*[.,]\d+ ?[^\W\d][\w/]{0,4}"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|\d{{1,2}}[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d{{1,2}},? \d{{4}})"
    r"(?:[ t]\d{1,2}:\d\d.*)?"
)
_DECIMAL_COMMA = re.compile(r"[-+−]?[\d.\s]*\d,\d+(?:e[-+]?\d+)?")
# What people, spreadsheets and other programs write for a missing value, once folded.
_MISSING = re.compile(
    r"[-–—?.*_/]+|\.[a-z]|#.+|<?(?:na|n/a|n\.a|nan|nat|null|nil|nd|n\.d|n/d|missing|unknown|error|inf)>?|\\n"
)
# What `str` makes of a number, a date or a truth value.
_OBJECT = re.compile(
    r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|\d{4}-\d\d-\d\d(?: .*)?|True|False|(?:-?\d+ days?,? )?\d+:\d\d:\d\d.*"
)
_UNNAMED = re.compile(r"Unnamed: \d+")
_FEW_LEVELS = 10


def _folded(level: str) -> str:
    """Without case, extra spaces, invisible characters or a last full stop."""
    text = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
    text = text if text.isprintable() else "".join(filter(str.isprintable, text))
    return text.removesuffix(".") or text


def text_problem(levels: Sequence[str], converted: bool = False) -> str:
    """What makes plain text look like slips, numbers or dates, and how to mend it. Empty if nothing does.

    `converted` says that Dask may have made the text out of other objects.
    """
    if converted and all(map(_OBJECT.fullmatch, levels)):
        return (
            f"text that Dask may have made of numbers or dates: {listed(levels, 3)}. Give the column its type with"
            " .astype before making the Dask frame."
        )
    spellings = _spellings(levels)
    many = len(levels) > _FEW_LEVELS
    if many and 2 * sum(bool(_DATE.fullmatch(text)) for text in spellings) > len(spellings):
        return f"text that looks like dates: {listed(levels, 3)}. Convert it with pd.to_datetime."
    others = [text for text in spellings if not _NUMERAL.fullmatch(text)]
    mostly_numerals = many and 2 * len(others) < len(spellings) and not all(map(_WHOLE.fullmatch, spellings))
    only_numerals = len(others) < len(spellings) and all(map(_MISSING.fullmatch, others))
    if mostly_numerals or (only_numerals and (others or any(map(_DECIMAL_COMMA.fullmatch, spellings)))):
        odd = others or [text for text in spellings if not _PLAIN.fullmatch(text)] or list(spellings)
        return (
            f"text that looks like numbers, with values such as {listed([spellings[text][0] for text in odd[:4]])}."
            " Read the file with decimal=, thousands= or na_values=, or use pd.to_numeric."
        )
    return _slips(spellings)


def _spellings(levels: Sequence[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for level in levels:
        spellings[_folded(level)].append(level)
    return spellings


def group_problem(levels: Sequence[str]) -> str:
    """The same for text that only groups rows. It may well be numerals or dates, and have millions of levels."""
    joined = "".join(levels)
    bare = joined.isascii() and joined.isprintable() and " " not in joined and "." not in joined and all(levels)
    return "" if bare and joined in (joined.lower(), joined.upper()) else _slips(_spellings(levels))


def refusal(name: str, label: str, problem: str) -> DataError:
    return DataError(f"{name!r} is {problem} If these levels are meant, write C({label}) or use a Categorical.")


def _slips(spellings: dict[str, list[str]]) -> str:
    if "" in spellings:
        return f"text with blank values: {listed(spellings[''])}. Make them missing."
    if clashes := [level for group in spellings.values() if len(group) > 1 for level in group]:
        return (
            f"text with levels that differ only in case, spaces or stray marks: {listed(clashes)}."
            " Tidy them, as with .str.strip().str.lower()."
        )
    return ""


def check_named(names: Sequence[str]) -> None:
    """Refuse to let `.` stand for a column that had no header in its file."""
    if unnamed := [name for name in names if _UNNAMED.fullmatch(name)]:
        raise DataError(
            f"'.' would include {listed(unnamed)}, which had no header in the file. "
            "Drop it, or read the file with index_col=, header= or skiprows=."
        )


def unknown_column_hint(name: str, names: Sequence[str]) -> str:
    """The likeliest reason why there is no column `name`."""
    if len(names) == 1 and (separator := re.search(r"[;\t|,]", names[0])):
        return f"The only column is {names[0]!r}: the file has another separator. Read it with sep={separator[0]!r}."
    unnamed = [column for column in names if _UNNAMED.fullmatch(column)]
    if not names:
        return "Pass the data, or the variable in env=."
    if len(names) == 1 or (unnamed and len(names) <= 2 * len(unnamed)):
        return f"The columns are {listed(names)}: was the wrong row read as the header? Use header= or skiprows=."
    return f"{nearest(name, names)} Pass constants and functions in env=."
