"""The sweep: hands configurations to an executor, and gathers what comes back."""

from __future__ import annotations

import concurrent.futures
import contextlib
import dataclasses
import os
import sys
from collections.abc import Generator
from concurrent.futures import BrokenExecutor, CancelledError, Executor

from jumar import report, settings
from jumar.tuning.grid import Config, Grid, expand, key_of
from jumar.tuning.journal import Journal
from jumar.tuning.result import Result, Status, ranked
from jumar.tuning.trial import Function, Trial, one_line

Outcomes = Generator[tuple[str, Result], None, None]

_LOG_SECONDS = 60  # between drawings of the progress bar, in a log that keeps them all
_WORTH_RETRYING = (Status.TIMEOUT, Status.CRASHED)  # these may be the host's fault


def sweep(
    factory: Function,
    grid: Grid,
    *,
    executor: Executor | None = None,
    inputs: Function | None = None,
    reference: Function | None = None,
    timeout: float = 100,
    journal: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> list[Result]:
    """Build, check and time `factory(**config)` for each configuration. The fastest sound one comes first.

    `grid` is a dict whose lists are multiplied out, or a list of dicts. Trials run on `executor`, or else in
    this thread, for at most `timeout` seconds each. No values are computed unless the kernel's course depends
    on them, or there is a `reference(*arguments)` to compare with. `inputs(**config)` gives the arguments
    where they cannot be made up. Results are added to the file `journal` as they come, and those that it
    already has are not tried again.
    """
    from tqdm.auto import tqdm

    if not timeout > 0:
        raise ValueError(f"timeout must be a positive number of seconds, not {timeout}")
    configs = {key_of(config): config for config in expand(grid)}
    trial = Trial(factory, inputs, reference, timeout, settings.current().chip)
    names = list({tuple(config) for config in configs.values()})
    # What is wrong with every configuration raises here, once.
    identity = executor.submit(trial.prepare, names).result() if executor else trial.prepare(names)
    book = Journal(journal, identity) if journal else None
    done = {key: result for key, result in book.read().items() if key in configs} if book else {}
    left = {key: config for key, config in configs.items() if key not in done}
    outcomes = _spread(executor, trial, left) if executor else _in_turn(trial, left)
    pause = 0.5 if report.is_terminal(sys.stderr) or "ipykernel" in sys.modules else _LOG_SECONDS
    bar = tqdm(
        total=len(configs),
        initial=len(done),
        unit="config",
        disable=not progress,
        mininterval=pause,
        maxinterval=_LOG_SECONDS,
    )
    with contextlib.closing(outcomes), bar:
        for key, result in outcomes:
            done[key] = result
            if book and result.status not in _WORTH_RETRYING:
                book.add(key, result)
            bar.update()
    return ranked([dataclasses.replace(done[key], config=config) for key, config in configs.items()])


def _in_turn(trial: Trial, configs: dict[str, Config]) -> Outcomes:
    for key, config in configs.items():
        yield key, trial.run(config)


def _spread(executor: Executor, trial: Trial, configs: dict[str, Config]) -> Outcomes:
    keys = {}
    try:
        for key, config in configs.items():
            keys[executor.submit(trial.run, config)] = key
        for future in concurrent.futures.as_completed(keys):
            try:
                result = future.result()
            except (BrokenExecutor, CancelledError):  # the executor is gone, not one task
                raise
            except Exception as error:
                result = Result(
                    Status.TIMEOUT if isinstance(error, TimeoutError) else Status.CRASHED, one_line(error)
                )
            yield keys[future], result
    finally:
        for future in keys:
            future.cancel()
