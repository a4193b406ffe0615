"""A picture of the pipes over time. This module needs matplotlib."""

from __future__ import annotations

import collections
import io
import logging
import os
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patches import Patch

from jumar.native.profile import Span
from jumar.profiling.perfetto import CORE_NAMES
from jumar.profiling.recorder import Kernel, Recorder
from jumar.profiling.text import code_at
from jumar.tabular import duration, printable

MOST_PANELS = 4
MOST_BARS = 100  # in a row: more would blur into one
_COLOURS = ("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee7733")
_CJK_FONTS = "Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "Hiragino Sans GB", "PingFang SC"
_OTHER, _STALL = "#777777", "#e4e4e4"
_FLOW = ("MTE2", "MTE1", "M", "V", "FIX", "MTE3", "S")  # the order in which data passes through

Row = tuple[int, str]


def format_of(path: str) -> str:
    """The picture format that a file's name asks for."""
    ending, known = os.path.splitext(path)[1][1:].lower(), FigureCanvasBase.get_supported_filetypes()
    if ending not in known:
        raise ValueError(f"cannot draw {path!r}: end its name with .png, .svg or .pdf")
    return ending


def _rows(kernel: Kernel) -> dict[Row, list[Span]]:
    rows = collections.defaultdict(list)
    for span in sorted(kernel.detail.spans, key=lambda each: each.start_us):
        rows[span.core, span.pipe].append(span)
    order = sorted(rows, key=lambda row: (row[0], _FLOW.index(row[1])))
    return {row: rows[row] for row in order if not all(span.is_stall for span in rows[row])}


def _window(kernel: Kernel, rows: dict[Row, list[Span]]) -> float:
    """The time up to which there is room, and spans, to draw."""
    ends = [kernel.timing.duration_us]
    for (_, pipe), spans in rows.items():
        work = [span for span in spans if not span.is_stall]
        if pipe != "S" and len(work) > MOST_BARS:
            ends.append(work[MOST_BARS].start_us)
        elif kernel.detail.timeline_is_cut:
            ends.append(max(span.start_us + span.duration_us for span in kernel.detail.spans))
    return min(ends)


def _source(span: Span) -> str:
    at = span.line.location
    return printable(f"{at.line}: {code_at(at)}")


def _palette(spans: Sequence[Span]) -> dict[str, str]:
    """A colour for each of the lines that work longest."""
    times: dict[str, float] = collections.defaultdict(float)
    for span in spans:
        times[_source(span)] += 0 if span.is_stall else span.duration_us
    longest = sorted(times, key=lambda source: -times[source])[: len(_COLOURS)]
    shown = [source for source in times if source in longest and times[source] > times[longest[0]] / 100]
    return dict(zip(shown, _COLOURS, strict=False))


def _draw(axes: Axes, kernel: Kernel, rows: dict[Row, list[Span]], end: float) -> None:
    visible = [[span for span in spans if span.start_us < end] for spans in rows.values()]
    palette = _palette([span for spans in visible for span in spans])
    for height, spans in enumerate(visible):
        colours = [_STALL if span.is_stall else palette.get(_source(span), _OTHER) for span in spans]
        bars = [(span.start_us, span.duration_us) for span in spans]
        axes.broken_barh(bars, (height - 0.36, 0.72), facecolors=colours, edgecolors="white", linewidths=0.3)
    if (start := min((spans[0].start_us for spans in rows.values()), default=0)) > end / 16:
        axes.text(start / 2, (len(rows) - 1) / 2, "launch", ha="center", va="center", color=_OTHER)
    if kernel.timing.duration_us <= end:  # cores start in turn, and these are the first
        axes.axvline(kernel.timing.duration_us, color=_OTHER, linestyle=":", linewidth=1, clip_on=False)
        ending: dict[str, Any] = {"ha": "right", "va": "center", "rotation": 90, "color": _OTHER}
        axes.text(kernel.timing.duration_us - end / 200, (len(rows) - 1) / 2, "the last core ends", **ending)
    axes.set_yticks(range(len(rows)), [f"{CORE_NAMES[core]} {pipe}" for core, pipe in rows])
    axes.set(xlim=(0, end), ylim=(max(len(rows), 1) - 0.5, -0.5), xlabel="modelled time (us)")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False)
    part = f"; its first {duration(end)}" if end < kernel.timing.duration_us else ""
    title = f"{kernel.tally.name} on the {kernel.chip}: {duration(kernel.timing.duration_us)}{part}"
    axes.set_title(printable(title), loc="left", fontweight="bold")
    keys = [Patch(color=colour, label=label) for label, colour in (palette | {"stalled": _STALL}).items()]
    axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)


def _fonts() -> list[str]:
    """The default font has no Chinese, which names and comments often are."""
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # some of them have no bold
    installed = {font.name for font in fontManager.ttflist}
    return [*matplotlib.rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]


def render(recorder: Recorder, picture_format: str) -> bytes:
    """A panel for each of the costliest kernels, with a row for each pipe of the chip's first cores."""
    kernels = sorted(recorder.costliest()[:MOST_PANELS], key=lambda kernel: kernel.start_us)
    rows = list(map(_rows, kernels))
    heights = [1.0 + 0.24 * max(len(each), 5) for each in rows]
    picture = io.BytesIO()
    style: dict[Any, Any] = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.size": 9,
        "font.family": _fonts(),
    }
    with matplotlib.rc_context(style):
        figure = Figure((11, sum(heights) or 1), dpi=100, layout="constrained")
        if kernels:
            panels = figure.subplots(len(kernels), squeeze=False, height_ratios=heights)[:, 0]
            ends = list(map(_window, kernels, rows))
            if max(ends) < 3 * min(ends) and not any(kernel.detail.timeline_is_cut for kernel in kernels):
                ends = [max(ends)] * len(ends)  # one scale, for comparing them
            for panel in zip(panels, kernels, rows, ends, strict=True):
                _draw(*panel)
        else:
            figure.suptitle("no kernel was launched")
        figure.savefig(picture, format=picture_format)
    return picture.getvalue()
