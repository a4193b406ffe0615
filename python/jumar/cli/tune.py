"""`jumar tune`."""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import json
import math
import os
import pathlib
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from typing import Any

from jumar import report, settings, tuning
from jumar.cli import UsageError, outputs, run
from jumar.tuning import grid
from jumar.tuning.workers import WorkerLost

NONE_IS_SOUND = 1
_FORMATS = {".csv": tuning.as_csv, ".json": tuning.as_json}


def _positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def _count(text: str) -> int:
    return math.ceil(_positive(text))


def _parser(verb: str) -> argparse.ArgumentParser:
    parser = run.Parser(
        prog=f"jumar {verb}",
        description="Build, check and time a kernel for each configuration, and rank them by modelled time.",
        epilog="example: jumar tune gemm.py:gemm m=4096 n=4096 k=4096 tile_m=64,128,256 -o best.csv",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "factory",
        metavar="FILE.py:FUNCTION",
        help="or MODULE:FUNCTION; it returns a kernel or a @T.prim_func",
    )
    add("grid", nargs="*", metavar="NAME=VALUES", help="a parameter, and its values between commas")
    add("--configs", metavar="FILE", help="JSON: a list of configurations, or a dict of lists")
    add("-o", "--out", metavar="FILE", help="write every result here, as .csv or .json")
    add("--top", type=_count, default=10, metavar="N", help="how many to print; the default is 10")
    add("--chip", metavar="NAME", help="a2, a3, 950 or a model such as 910b4")
    add("--inputs", metavar="FUNCTION", help="of the same file: takes a configuration, returns the arguments")
    add("--reference", metavar="FUNCTION", help="of the same file: what the kernel should return")
    add("--timeout", type=_positive, default=100, metavar="SECONDS", help="for each; the default is 100")
    add("--restart", action="store_true", help="forget the results of an interrupted sweep")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=_count, metavar="N", help="processes; the default is one for each CPU")
    where.add_argument("--dask", metavar="ADDRESS", help="use the Dask cluster that has this scheduler")
    return parser


def _configs(options: argparse.Namespace) -> list[grid.Config]:
    """Those of the file, each with every combination from the command line."""
    listed: grid.Grid = [{}]
    if options.configs:
        try:
            listed = json.loads(pathlib.Path(options.configs).read_bytes())
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot read {options.configs!r}: {getattr(error, 'strerror', error)}"
            ) from None
    combinations = grid.expand(grid.parse(options.grid))
    return [config | more for config in grid.expand(listed) for more in combinations]


def _journal(factory: tuning.Named, configs: list[grid.Config]) -> pathlib.Path | None:
    """The same command finds the same file. A sweep can do without one."""
    digest = hashlib.sha256(ascii([str(factory), configs]).encode()).hexdigest()[:16]
    path = settings.cache_folder("") / f"sweep-{digest}.jsonl"
    try:
        outputs.check_writable(str(path))
    except UsageError as error:
        report.say(f"{error}, so this sweep cannot resume; set JUMAR_CACHE_DIR")
        return None
    return path


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise UsageError("--dask needs Dask: run `pip install 'jumar[dask]'`") from None
    try:
        client: Any = Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        if not client.nthreads():
            report.say("waiting for the cluster to have a worker")
        yield client.get_executor(pure=False)


def _sweep(options: argparse.Namespace) -> list[tuning.Result]:
    factory, configs = tuning.Named.parse(options.factory), _configs(options)
    inputs, reference = (
        tuning.Named(factory.place, name, factory.text) if name else None
        for name in (options.inputs, options.reference)
    )
    journal = _journal(factory, configs)
    if journal and options.restart:
        journal.unlink(missing_ok=True)
    with _cluster(options.dask) if options.dask else tuning.Workers(options.jobs) as executor:
        results = tuning.sweep(
            factory,
            configs,
            executor=executor,
            inputs=inputs,
            reference=reference,
            timeout=options.timeout,
            journal=journal,
        )
    report.write(sys.stdout, tuning.as_text(results, options.top))
    if options.out:
        outputs.write_file(options.out, _FORMATS[_ending(options.out)](results))
    if journal:
        journal.unlink(missing_ok=True)
    return results


def _ending(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def main(verb: str, arguments: list[str]) -> int:
    options = _parser(verb).parse_intermixed_args(arguments)
    if options.out:
        if _ending(options.out) not in _FORMATS:
            raise UsageError(f"cannot write {options.out!r}: end its name with .csv or .json")
        outputs.check_writable(options.out)
    run.apply(argparse.Namespace(chip=options.chip, engine="cpu", threads="1"))  # the workers share the CPUs
    try:
        results = _sweep(options)
    except KeyboardInterrupt:
        report.say("interrupted; the same command goes on from here")
        return 128 + signal.SIGINT
    except (BrokenExecutor, CancelledError):
        raise UsageError("the cluster was lost; the same command goes on from here") from None
    except WorkerLost as error:
        raise UsageError(f"cannot load {options.factory}: {error}") from None
    except (ImportError, OSError, ValueError) as error:
        raise UsageError(error) from None
    return 0 if results[0].rank else NONE_IS_SOUND
