"""What became of one configuration."""

from __future__ import annotations

import dataclasses
import enum
import math
from typing import Any

from jumar.findings import Finding


class Status(str, enum.Enum):
    """In the order in which results are listed."""

    OK = "ok"
    HAZARD = "hazard"  # the checker found an error
    WRONG = "wrong"  # it differs from the reference
    DOES_NOT_FIT = "does-not-fit"
    REFUSED = "refused"  # by the factory or the compiler
    TIMEOUT = "timeout"
    CRASHED = "crashed"  # its worker was lost

    def __str__(self) -> str:
        return self.value


@dataclasses.dataclass(frozen=True)
class Result:
    """Times and rates are modelled. Only a result that is `ok` has a rank, which counts from 1."""

    status: Status
    reason: str = ""
    chip: str = ""
    dur_us: float | None = None
    tflops: float | None = None
    gbps: float | None = None
    busiest_pipe: str = ""
    busiest_share: float | None = None
    findings: tuple[Finding, ...] = ()
    config: dict[str, Any] = dataclasses.field(default_factory=dict)
    rank: int | None = None


def ranked(results: list[Result]) -> list[Result]:
    """The sound ones from fastest to slowest, and then the rest. Ties keep their order."""
    statuses = list(Status)
    ordered = sorted(results, key=lambda each: (statuses.index(each.status), each.dur_us or math.inf))
    return [
        dataclasses.replace(result, rank=place) if result.status is Status.OK else result
        for place, result in enumerate(ordered, 1)
    ]
