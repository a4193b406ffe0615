"""The configurations of a sweep."""

from __future__ import annotations

import ast
import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

Config = dict[str, Any]
Grid = Mapping[str, Any] | Iterable[Mapping[str, Any]]

MOST_CONFIGS = 1_000_000


def key_of(config: Config) -> str:
    return repr(sorted(config.items()))


def describe(config: Mapping[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in config.items())


def expand(grid: Grid) -> list[Config]:
    """Every combination of a dict's lists and ranges, or else the dicts as they are listed. Each once."""
    if isinstance(grid, Mapping):
        axes = [values if isinstance(values, list | range) else [values] for values in grid.values()]
        if (count := math.prod(map(len, axes))) > MOST_CONFIGS:
            raise ValueError(f"the grid has {count:,} configurations: keep it to {MOST_CONFIGS:,}")
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    listed = list(grid) if isinstance(grid, Iterable) else [grid]
    if not all(isinstance(each, Mapping) and all(isinstance(name, str) for name in each) for each in listed):
        raise ValueError("a grid is a dict of lists, or a list of dicts, with parameters' names as keys")
    if not listed:
        raise ValueError("the grid has no configurations: give each parameter at least one value")
    return list({key_of(config): config for config in map(dict, listed)}.values())


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def _values(text: str) -> list[Any]:
    """Python literals between commas, where a word that is no literal stands for itself."""
    if isinstance(whole := _literal(f"[{text}]"), list):
        return whole
    return [_literal(word.strip()) for word in text.split(",")]


def parse(words: Iterable[str]) -> dict[str, list[Any]]:
    """A grid from words such as `tile=64,128` and `dtype=float16`."""
    grid: dict[str, list[Any]] = {}
    for word in words:
        name, _, text = word.partition("=")
        if not name.isidentifier() or not text:
            raise ValueError(f"{word!r} is not NAME=VALUES, such as tile=64,128")
        if name in grid:
            raise ValueError(f"`{name}` is given twice: list its values once, with commas")
        grid[name] = _values(text)
    return grid
