"""Time each kernel beside its peer, and print the ratio with its target.

Every kernel is first compared with its peer, and must draw no error from the checker. A time is the
median of several whole calls, output allocation included. Rows run with the checker off, unless their
names start with "check" or "growth", or their peer is another interpreter.
"""

import argparse
import fnmatch
import importlib.util
import os
import subprocess
import sys

import jumar
import torch
from jumar import native, settings
from jumar.host.engine import why_unavailable
from rows import INTERPRETERS, ROWS


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a row, a prefix such as gemm, or a glob")
    parser.add_argument("--threads", type=int, default=settings.current().threads or torch.get_num_threads())
    parser.add_argument("--large", action="store_true", help="also the rows that need over 8 GB")
    parser.add_argument("--list", action="store_true", help="print the rows' names")
    options = parser.parse_args()
    for name in options.names:
        if not any(matches(row, name) for row in ROWS):
            parser.error(f"no row is called {name!r}; see --list")
    return options


def matches(row, name):
    return fnmatch.fnmatch(row.name, name) or row.name.startswith(f"{name}-")


def verdict(row, figure):
    if row.target is None:
        return ""
    is_met = figure <= row.target if row.is_ceiling else figure >= row.target
    return f"{'<=' if row.is_ceiling else '>='} {row.target:<5g}{'met' if is_met else 'MISSED'}"


def run(row):
    """Print the row, and return whether its kernel was sound. A missed target is only shown."""
    if row.needs in INTERPRETERS and not importlib.util.find_spec(row.needs):
        print(f"{row.name:<28}skipped: it needs `pip install {row.needs}`", flush=True)
        return True
    try:
        with jumar.collect() as findings:
            figure, detail = row.measure()
    except Exception as error:
        print(f"{row.name:<28}broken: {error}", flush=True)
        return False
    print(f"{row.name:<28}{figure:8.2f} {row.unit:<4}{verdict(row, figure):<15}{detail}")
    errors = [finding for finding in findings if finding.is_error]
    print(*(f"{error}\n" for error in errors), sep="", end="", flush=True)
    return not errors


def run_on_gpu(rows):
    """A process keeps its npu tensors on the CPU or on the GPU, so these rows need their own."""
    if reason := why_unavailable("cuda"):
        print(f"skipped {', '.join(row.name for row in rows)}: {reason}")
        return True
    command = [sys.executable, __file__, *(row.name for row in rows)]
    return subprocess.run(command, env=os.environ | {"JUMAR_ENGINE": "cuda"}).returncode == 0


def main():
    options = parse()
    rows = [row for row in ROWS if any(matches(row, name) for name in options.names or ["*"])]
    if options.list:
        print(*(row.name for row in rows), sep="\n")
        return 0
    rows = [row for row in rows if row.needs != "large" or options.large or row.name in options.names]
    gpu_rows = [row for row in rows if row.needs == "gpu"]
    if settings.current().engine == "cuda":
        if reason := why_unavailable("cuda"):
            sys.exit(reason)
        print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
        sound = [run(row) for row in gpu_rows]
        return int(not all(sound))
    torch.set_num_threads(options.threads)
    isa = settings.current().isa or native.available_isas()[0]
    print(f"{options.threads} threads, {isa}, torch {torch.__version__}", flush=True)
    with jumar.override(threads=options.threads):
        sound = [run(row) for row in rows if row not in gpu_rows]
    return int(not all([*sound, not gpu_rows or run_on_gpu(gpu_rows)]))


if __name__ == "__main__":
    sys.exit(main())
