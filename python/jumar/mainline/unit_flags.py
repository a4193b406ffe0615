"""Checks that the products into a buffer of L0C and the copies out of it agree about its unit flags.

A product with `unit_flag_ctrl=3` raises the flags. A copy with 2 or 3 waits for them, and with 3 lowers them
for the next product. A control that is known only at run time is taken to be right.
"""

from __future__ import annotations

from jumar.errors import JumarValueError, Location
from jumar.trace.buffer import Buffer
from jumar.trace.builder import Kind, current
from jumar.trace.function import Note

_LAST = 3
_Sites = dict[int | None, Location]


def note_unit_flag(sums: Buffer, pipe: str, control: int | None) -> None:
    builder = current()
    if kernel := builder.inside(Kind.KERNEL):
        uses = kernel.facts.setdefault("unit flags", {}).setdefault(sums, {"m": {}, "fix": {}})
        uses[pipe].setdefault(control, builder.here())


def check_unit_flags(uses: dict[Buffer, dict[str, _Sites]]) -> None:
    for sums, sites in uses.items():
        products, copies = sites["m"], sites["fix"]
        waiting = copies.get(_LAST) or copies.get(2)
        if waiting and products and not products.keys() & {_LAST, None}:
            raise JumarValueError(
                f"this copy would wait for ever: no product raises the unit flags of `{sums.name}`",
                "give the last T.gemm of each sum unit_flag_ctrl=3",
                waiting,
            )
        if _LAST in products and copies and not copies.keys() & {_LAST, None}:
            message = f"no copy lowers the unit flags that this raises on `{sums.name}`: on the chip, "
            message += "the next product to use them waits for ever"
            fix = "give the last copy of each sum unit_flag_ctrl=3"
            current().notes[Note(message, fix, products[_LAST])] = None
