"""Measure the checker's catch rate on the kernels that some scripts launch.

usage: python bench/catch_rate.py [--limit N] 'SCRIPT [ARGS]'...
"""

from __future__ import annotations

import argparse
import contextlib
import io
import multiprocessing
import shlex
import sys

from jumar.cli.script import prepare
from mutation import Tally, recording


def measure(command: str, limit: int) -> Tally:
    tally = Tally()
    with recording() as launches, contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        prepare(shlex.split(command))()
    if not launches:
        raise RuntimeError(f"{command} launched no kernel on the cpu engine")
    for launch in launches:
        tally.add(launch, limit)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(
        description="Mutate the syncs of kernels and count what the checker misses."
    )
    parser.add_argument("commands", nargs="+", metavar="'SCRIPT [ARGS]'")
    parser.add_argument("--limit", type=int, default=60, help="mutants for each kernel")
    options = parser.parse_args()
    tally = Tally()
    for command in options.commands:
        # Scripts change torch's global state, so each gets a process.
        with multiprocessing.get_context("fork").Pool(1) as pool:
            found = pool.apply(measure, (command, options.limit))
        tally.absorb(found)
        for line in found.flagged:
            print(f"not mutated, since it has errors already: {line}")
        print(
            f"{tally.mutants:5} mutants, {tally.races:5} races, {tally.hangs:5} hangs after {command}",
            flush=True,
        )
    print(
        f"{tally.kernels} kernels; {len(tally.misses)} misses in {tally.races + tally.hangs} harmful mutants"
    )
    for line in tally.misses + [f"{name}: clean, but it depends on the schedule" for name in tally.unsteady]:
        print(line)
    return int(bool(tally.misses or tally.unsteady))


if __name__ == "__main__":
    sys.exit(main())
