"""What Jumar says about a kernel, and how it reads."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from jumar import errors
from jumar.errors import Location as Location

KINDS = {
    "race": "Two accesses to the same bytes, one of them a write, have no sync between them.",
    "deadlock": "A wait can never be satisfied.",
    "unmatched-flag": "A flag is set twice, or left set at the end.",
    "out-of-bounds": "An access strays outside its buffer or tensor.",
    "uninitialized": "A value that was never written reaches global memory, an address or a branch.",
    "capacity": "The buffers do not fit an on-chip memory.",
    "misaligned": "An operand does not start where the chip needs it to.",
    "wrong-core": "An operation or buffer is used on a core that does not have it.",
    "invalid": "The compiler or the chip would refuse the program.",
    "portability": "Jumar runs this as written, but TileLang or the chip would not.",
}

_IGNORE = re.compile(r"(?:#|//)\s*jumar:\s*ignore\[([^\]]*)\]")
_CODE_WIDTH = 60  # longer source lines do not push the other lines' notes to the right
_STYLES = {"error": "1;31", "warning": "1;33", "message": "1", "place": "36", "note": "2", "fix": "1;32"}


@dataclasses.dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a kernel (an error) or doubtful (a warning)."""

    kind: str
    severity: Literal["error", "warning"]
    message: str
    locations: tuple[Location, ...] = ()
    kernel: str = ""
    cores: str = ""
    fix: str = ""
    is_fatal: bool = False  # it stops the compilation or the launch

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Finding:
        """The inverse of `dataclasses.asdict`."""
        return cls(**{**fields, "locations": tuple(Location(**at) for at in fields["locations"])})

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def site(self) -> tuple[object, ...]:
        """Equal for repeats of a finding, such as those from other launches and other shapes."""
        lines = frozenset((place.file, place.line) for place in self.locations)
        return self.kind, self.severity, lines, re.sub(r"\d+", "", self.message)

    @property
    def is_ignored(self) -> bool:
        """Whether one of its lines says `# jumar: ignore[KIND]`. What stops the chip cannot be ignored."""
        lists = (kinds for place in self.locations for kinds in _IGNORE.findall(place.source))
        return not self.is_fatal and any(self.kind in kinds.replace(",", " ").split() for kinds in lists)

    def render(self, colour: bool = False, source: Callable[[Location], str] | None = None) -> str:
        """The finding as a compiler would print it. `source` stands in for the files that it names."""

        def paint(style: str, text: str) -> str:
            return f"\033[{_STYLES[style]}m{text}\033[0m" if colour and text else text

        lines = [f"{paint(self.severity, f'{self.severity}[{self.kind}]')}: {paint('message', self.message)}"]
        rows = [
            (f"{at.short_file}:{at.line}", source(at) if source else at.source, at.note)
            for at in self.locations
        ]
        place_width = max((len(place) for place, _, _ in rows), default=0)
        code_width = max((len(code) for _, code, _ in rows if len(code) <= _CODE_WIDTH), default=0)
        for place, code, note in rows:
            columns = paint("place", place.ljust(place_width)), code.ljust(code_width), paint("note", note)
            lines.append(f"  {'   '.join(columns)}".rstrip())
        if self.cores:
            lines.append(f"  on {self.cores}")
        if self.fix:
            lines.append(f"  {paint('fix', 'fix')}: {self.fix}")
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.render()


class KernelError(errors.JumarRuntimeError):
    """A kernel that the chip or its compiler would stop at. `findings` says why."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__(findings[0].message, findings[0].fix)
        self.findings = tuple(findings)
        self.args = (self.findings,)  # so that it can be pickled

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def _places(location: Location | None) -> tuple[Location, ...]:
    return (location,) if location else ()


def portability(message: str, fix: str, kernel: str, location: Location | None = None) -> Finding:
    """A warning that upstream would not do as Jumar does. It is at the caller's line unless told."""
    places = _places(location or errors.caller_location())
    return Finding("portability", "warning", message, places, kernel, fix=fix)


def findings_of(error: errors.JumarError, kernel: str = "") -> tuple[Finding, ...]:
    """What an exception of Jumar's says, as findings."""
    if isinstance(error, KernelError):
        return error.findings
    places = _places(error.location)
    return (Finding("invalid", "error", error.message, places, kernel, fix=error.fix or "", is_fatal=True),)
