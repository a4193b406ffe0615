"""Tables, for a terminal and as CSV. Users' text stays text in both."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def printable(text: str) -> str:
    """`text` on one line, with nothing that a terminal would obey."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def aligned(rows: Sequence[Sequence[str]], sides: str, indent: str = "") -> list[str]:
    """Lines of columns, each pushed to the side that its character in `sides`, < or >, names."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=False))
    return [indent + layout.format(*row).rstrip() for row in cells]


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if value is None or isinstance(value, int | float):
        return value
    text = str(value).replace("\0", "\\x00")
    return f"'{text}" if text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows(map(_cell, row) for row in rows)
    return out.getvalue()


def counted(count: int, noun: str) -> str:
    """Such as "no errors", "1 wave" or "2 launches"."""
    return f"{count or 'no'} {noun}{'' if count == 1 else 'es' if noun.endswith('ch') else 's'}"


def duration(us: float) -> str:
    """A time in the unit that suits it."""
    if us >= 1e4:
        return f"{us / 1e3:.2f} ms"
    return f"{us:.1f} us" if us >= 10 else f"{us:.2f} us"
