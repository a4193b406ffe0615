"""The arithmetic that tracing does itself, because Python needs its results as sizes and conditions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TypeAlias

# An integer as a sum: the factor of each term's text, with the constant under "".
Terms: TypeAlias = dict[str, int]

TESTS = ("eq", "ne", "lt", "le", "gt", "ge")
INTEGER_FOLDS: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in (*TESTS, "add", "sub", "mul", "neg", "abs", "xor")},
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "floordiv": lambda a, b: a // b if b else 0,
    "floormod": lambda a, b: a % b if b else 0,
}
REAL_FOLDS = {name: INTEGER_FOLDS[name] for name in (*TESTS, "add", "sub", "mul", "abs", "min", "max")}
REAL_FOLDS["div"] = operator.truediv


def constant_of(terms: Terms) -> int | None:
    """The value of a sum whose run-time terms cancel."""
    return None if any(factor for term, factor in terms.items() if term) else terms.get("", 0)


def combine(function: str, left: Terms, right: Terms) -> Terms | None:
    """The function's result as a sum, where it is one."""
    if function in ("add", "sub"):
        sign = 1 if function == "add" else -1
        return left | {term: left.get(term, 0) + sign * factor for term, factor in right.items()}
    if function == "mul":
        for scaled, other in ((left, right), (right, left)):
            if (scale := constant_of(other)) is not None:
                return {term: factor * scale for term, factor in scaled.items()}
    divisor = constant_of(right) if function == "floordiv" else None
    if divisor and all(factor % divisor == 0 for term, factor in left.items() if term):
        return {term: factor // divisor for term, factor in left.items()}
    return None
