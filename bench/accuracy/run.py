"""Compare modelled times with those measured on real chips, and print the table of docs/timing.md."""

import argparse
import ctypes
import itertools
import math
import statistics
import sys
from pathlib import Path

import jumar
import torch
import upstream
from jumar import native
from jumar.native import abi, lib
from jumar.native.profile import Profile, Request
from measured import ROWS


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only rows whose names hold one of these")
    parser.add_argument("--adapter", type=Path, help="a git checkout of tile-ai/tilelang-ascend")
    parser.add_argument("--mainline", type=Path, help="a checkout of tile-ai/tilelang")
    parser.add_argument("--fit", action="store_true", help="only the rows that constants may be fitted to")
    parser.add_argument("--slow", action="store_true", help="also the rows that take minutes")
    return parser.parse_args()


def describe(param, given):
    """An argument with no memory behind it, unless a tensor is given."""
    arg = abi.Arg(rank=-1)
    if given is not None:
        shape = tuple(getattr(given, "shape", given))
        arg.rank, arg.shape[: len(shape)] = len(shape), shape
        arg.strides[: len(shape)] = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        arg.bytes = math.prod(shape) * getattr(torch, param.dtype).itemsize
        arg.data = given.data_ptr() if torch.is_tensor(given) else None
    return arg


def time_with_values_off(kernel, given=None, is_warm=False):
    program, report, profile = kernel.program, native.Report(), Profile(Request(warm_l2=is_warm))
    described = [describe(param, (given or {}).get(param.name)) for param in program.params]
    args = (abi.Arg * len(described))(*described)
    options = abi.LaunchOptions(ctypes.sizeof(abi.LaunchOptions), no_check=1, no_values=1)
    options.profile, options.threads = profile.handle, jumar.settings.current().threads
    if lib.jumar_infer_shapes(program.handle, args, len(args), report.handle):
        raise RuntimeError(*report.findings(program.name))
    mailboxes = []  # workspaces that carry indices between cores
    for param, arg in zip(program.params, args, strict=True):
        if param.is_hidden and param.steers:
            mailboxes.append(torch.zeros(arg.bytes, dtype=torch.uint8))
            arg.data = mailboxes[-1].data_ptr()
    if lib.jumar_launch(program.handle, args, len(args), ctypes.byref(options), report.handle):
        raise RuntimeError(*report.findings(program.name))
    return profile.timing()


def model(row):
    with jumar.override(chip=row.chip), jumar.collect():
        built = row.build()
        kernel, given = built if isinstance(built, tuple) else (built, None)
        return time_with_values_off(kernel, given, row.is_warm)


def show(row, timing):
    core = "Cube" if row.family == "matmul" else "Vector"
    words = row.ratios.split()
    busy = timing.cores[core].busy
    ratios = [
        f"{pipe} {float(x):.2f}/{busy[pipe]:.2f}" for pipe, x in zip(words[::2], words[1::2], strict=True)
    ]
    cells = (
        row.name + ("" if row.is_upstream else " †"),
        row.chip,
        f"{row.measured_us:,.1f}",
        f"{timing.duration_us:,.1f}",
        f"{timing.duration_us / row.measured_us - 1:+.0%}",
        "fit" if row.is_fit else "held out",
        ", ".join(ratios),
    )
    print("|", " | ".join(cells), "|", flush=True)


def summarize(times):
    groups = {
        "held out": [row for row in times if not row.is_fit],
        "held out, upstream's own": [row for row in times if not row.is_fit and row.is_upstream],
        "fit": [row for row in times if row.is_fit],
    }
    print()
    for name, rows in groups.items():
        if errors := [abs(times[row] / row.measured_us - 1) for row in rows]:
            families = len({row.family for row in rows})
            median, worst = statistics.median(errors), max(errors)
            print(f"- {name}: {len(rows)} rows of {families} families,", end=" ")
            print(f"median error {median:.1%}, worst {worst:.0%}")
    pairs = [
        (a, b)
        for a, b in itertools.permutations(times, 2)
        if a.series and (a.series, a.chip) == (b.series, b.chip) and b.measured_us > 1.1 * a.measured_us
    ]
    wrong = [(a, b) for a, b in pairs if times[a] >= times[b]]
    print(f"- variants over 10% apart: {len(pairs) - len(wrong)} of {len(pairs)} pairs in the right order")
    for a, b in wrong:
        print(f"  - on the {a.chip}, `{a.name}` should beat `{b.name}`")


def main():
    options = parse()
    upstream.checkouts = {name: path for name in ("adapter", "mainline") if (path := getattr(options, name))}
    times = {}
    print("| kernel | chip | measured, µs | modelled, µs | error | use | busy, measured/modelled |")
    print("|---|---|--:|--:|--:|---|---|")
    for row in ROWS:
        is_chosen = any(word in row.name for word in options.words or [""])
        if not is_chosen or (options.fit and not row.is_fit) or (row.is_slow and not options.slow):
            continue
        try:
            timing = model(row)
        except upstream.Missing as reason:
            print(f"skipped {row.name}: {reason}", file=sys.stderr)
            continue
        times[row] = timing.duration_us
        show(row, timing)
    summarize(times)


if __name__ == "__main__":
    main()
