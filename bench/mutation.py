"""Break one sync of a correct kernel at a time, and see whether the checker notices.

The schedules are the judge: a mutant is harmful when one of them makes it hang or write other bytes.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import dataclasses
import hashlib
import random
import re
from collections.abc import Iterator

from jumar.host import engine
from jumar.native import Arg, Args, Program, Report, Status, abi, lib

SCHEDULES = [("lazy", 0), *(("random", seed) for seed in range(1, 5))]
_SYNC = re.compile(r"\s*(auto )?(?P<op>(set|wait)(_cross)?_flag|barrier|sync_all) (?P<operands>[^@]*)")


@dataclasses.dataclass(frozen=True)
class Outcome:
    """`digest` is of what the launch wrote, or None when it stopped."""

    digest: bytes | None
    errors: frozenset[str]


class Launch:
    """A program's machine IR, with a copy of the arguments that it was once given."""

    def __init__(self, program: Program, args: Args) -> None:
        self.name, self.text, self._params = program.name, program.machine_ir, program.params
        self._args = bytes(args)
        self._contents = [ctypes.string_at(arg.data, arg.bytes) if arg.data else b"" for arg in args]

    def run(
        self, text: str, schedule: str = "program", seed: int = 0, check: bool = False, poison: bool = True
    ) -> Outcome:
        report = Report()
        program = Program.compile(text, report)
        if program is None:
            return Outcome(None, frozenset({"refused"}))
        args = (Arg * len(self._params)).from_buffer_copy(self._args)
        memories = [ctypes.create_string_buffer(content, len(content) + 1) for content in self._contents]
        for arg, memory in zip(args, memories, strict=True):
            arg.data = ctypes.addressof(memory)
        options = abi.LaunchOptions(
            size=ctypes.sizeof(abi.LaunchOptions),
            threads=1,
            no_check=not check,
            poison=poison,
            schedule=abi.SCHEDULES.index(schedule),
            seed=seed,
        )
        status = lib.jumar_launch(program.handle, args, len(args), ctypes.addressof(options), report.handle)
        digest = hashlib.blake2b()
        for param, memory in zip(self._params, memories, strict=True):
            if param.is_written and "workspace" not in param.name:
                digest.update(memory)
        errors = frozenset(finding.kind for finding in report.findings() if finding.severity == "error")
        return Outcome(digest.digest() if status == Status.OK else None, errors)


@contextlib.contextmanager
def recording() -> Iterator[list[Launch]]:
    """Collect the first launch of each program, as it is before it runs."""
    launches: list[Launch] = []

    def listen(program: Program, args: Args) -> None:
        if all(known.text != program.machine_ir for known in launches):
            launches.append(Launch(program, args))

    engine.listeners.append(listen)
    try:
        yield launches
    finally:
        engine.listeners.remove(listen)


def _edits(lines: list[str]) -> Iterator[dict[int, str]]:
    """Each way to delete or alter one sync, as new text by line."""
    flags: dict[tuple[bool, str], list[int]] = collections.defaultdict(list)
    for number, line in enumerate(lines):
        if not (sync := _SYNC.match(line)):
            continue
        yield {number: ""}
        operands = sync["operands"].strip()
        if sync["op"] == "barrier" and operands == "all":
            yield {number: line.replace("all", "v", 1)}
        elif sync["op"] == "set_cross_flag":
            yield {number: re.sub(r"flag \w+", "flag mte1" if operands.startswith("fix") else "flag v", line)}
        elif sync["op"] in ("set_flag", "wait_flag"):
            flags[bool(sync[1]), operands].append(number)
            if sync["op"] == "set_flag" and lines[number + 1].replace("wait_", "set_").startswith(sync[0]):
                yield {number: "", number + 1: ""}
            if (
                sync["op"] == "set_flag"
                and "{" not in lines[number - 1][-1:]
                and lines[number - 1].strip() != "}"
            ):
                yield {number - 1: line, number: lines[number - 1]}
    yield from (dict.fromkeys(numbers, "") for numbers in flags.values() if len(numbers) > 2)


def _evidence(launch: Launch) -> str:
    """What shows, apart from the checker, that a kernel with an error finding is wrong."""
    plain = launch.run(launch.text, poison=False).digest
    for schedule, seed in [("program", 0), *SCHEDULES, *(("random", seed) for seed in range(5, 200))]:
        if launch.run(launch.text, schedule, seed, poison=schedule == "program").digest != plain:
            name = {"program": "--poison", "lazy": "lazy"}.get(schedule, f"random:{seed}")
            return f"{name} changes what it writes"
    return "no schedule changes what it writes"


@dataclasses.dataclass
class Tally:
    """`hangs` and `races` are the harmful mutants; a race runs to its end with other bytes."""

    kernels: int = 0
    mutants: int = 0
    hangs: int = 0
    races: int = 0
    misses: list[str] = dataclasses.field(default_factory=list)
    flagged: list[str] = dataclasses.field(default_factory=list)
    unsteady: list[str] = dataclasses.field(default_factory=list)

    def absorb(self, other: Tally) -> None:
        for field in dataclasses.fields(self):
            setattr(self, field.name, getattr(self, field.name) + getattr(other, field.name))

    def add(self, launch: Launch, limit: int) -> None:
        """Try up to `limit` mutants. A kernel with no error finding must not depend on the schedule."""
        original = launch.run(launch.text, check=True)
        if original.errors:
            self.flagged.append(f"{launch.name}: {', '.join(sorted(original.errors))}; {_evidence(launch)}")
            return
        if any(launch.run(launch.text, *schedule).digest != original.digest for schedule in SCHEDULES):
            if not re.search(r"^\s*(store|fixpipe) .*, add\b", launch.text, re.MULTILINE):
                self.unsteady.append(launch.name)
            return
        self.kernels += 1
        lines = launch.text.splitlines()
        edits = list(_edits(lines))
        for edit in random.Random(0).sample(edits, min(limit, len(edits))):
            self._judge(launch, original, lines, edit)

    def _judge(self, launch: Launch, original: Outcome, lines: list[str], edit: dict[int, str]) -> None:
        text = "\n".join(edit.get(number, line) for number, line in enumerate(lines))
        checked = launch.run(text, check=True)
        if "refused" in checked.errors:
            return
        self.mutants += 1
        digests = (launch.run(text, *schedule).digest for schedule in SCHEDULES)
        changed = checked.digest
        if changed == original.digest:
            changed = next((digest for digest in digests if digest != original.digest), changed)
        if changed == original.digest:
            return
        self.hangs += changed is None
        self.races += changed is not None
        if not checked.errors:
            self.misses.append(
                f"{launch.name}: "
                + "; ".join(f"{lines[n].strip()} -> {new.strip()}" for n, new in edit.items())
            )
