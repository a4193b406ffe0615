"""A sweep's results as CSV, as JSON and for a terminal."""

from __future__ import annotations

import collections
import dataclasses
import json
import math
from collections.abc import Sequence
from typing import Any

from jumar import tabular
from jumar.tuning.grid import describe, key_of
from jumar.tuning.result import Result, Status

_FIGURES = ("status", "dur_us", "tflops", "gbps", "busiest_pipe", "busiest_share", "chip", "reason")


def _parameters(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(name for result in results for name in result.config))


def as_csv(results: Sequence[Result]) -> str:
    """A row for each configuration. A parameter with the name of a column is headed `config.NAME`."""
    names = _parameters(results)
    heads = [f"config.{name}" if name in ("rank", *_FIGURES) else name for name in names]
    rows = [
        [result.rank, *map(result.config.get, names), *(getattr(result, field) for field in _FIGURES)]
        for result in results
    ]
    return tabular.as_csv([["rank", *heads, *_FIGURES], *rows])


def _plain(value: Any) -> Any:
    """What JSON has no form for becomes text."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def as_json(results: Sequence[Result]) -> str:
    rows = [
        {"rank": result.rank, "config": result.config}
        | {field: getattr(result, field) for field in _FIGURES}
        | {"findings": [dataclasses.asdict(finding) for finding in result.findings]}
        for result in results
    ]
    return json.dumps({"version": 1, "timing": "modelled", "results": _plain(rows)}, indent=1) + "\n"


def _varying(results: Sequence[Result]) -> list[str]:
    names = _parameters(results)
    return [n for n in names if len({key_of({n: result.config.get(n)}) for result in results}) > 1] or names


def _figure(value: float) -> str:
    return f"{value:.1f}" if value >= 1 else f"{value:.3f}"


def _ranking(sound: Sequence[Result], names: list[str]) -> list[str]:
    rows = [["rank", *names, "time", "TFLOPS", "GB/s", "busiest pipe"]]
    for each in sound:
        rates = [_figure(each.tflops or 0), f"{each.gbps or 0:.0f}"]
        busiest = f"{each.busiest_pipe} {each.busiest_share or 0:.0%}"
        values = [str(each.config.get(name, "")) for name in names]
        rows.append([str(each.rank), *values, tabular.duration(each.dur_us or 0), *rates, busiest])
    return tabular.aligned(rows, ">" * (len(names) + 4) + "<")


def _dropped(results: Sequence[Result], names: list[str], most: int) -> list[str]:
    rows = [
        [describe({name: each.config[name] for name in names if name in each.config}), each.reason]
        for each in results[:most]
    ]
    more = [f"  and {len(results) - most} more"] if len(results) > most else []
    return ["", f"{results[0].status}: {len(results)}", *tabular.aligned(rows, "<<", "  "), *more]


def as_text(results: Sequence[Result], top: int = 10) -> str:
    """The best `top`, and as many of each kind that was dropped, with the reasons."""
    names = _varying(results)
    groups = collections.defaultdict(list)
    for result in results:
        groups[result.status].append(result)
    sound = groups.pop(Status.OK, [])
    lines = [f"{len(sound)} of {len(results)} configurations are sound."]
    if sound:
        chips = ", ".join(dict.fromkeys(result.chip for result in sound))
        lines += [f"Times are modelled for the {chips}, not measured.", "", *_ranking(sound[:top], names)]
    for dropped in groups.values():
        lines += _dropped(dropped, names, top)
    return "\n".join(lines) + "\n"
