"""What tracing produces: a function's tile IR, and what its caller needs to know about it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from jumar.errors import Location

_ESCAPES = {ord('"'): '\\"', ord("\\"): "\\\\", ord("\n"): "\\n"}
_ESCAPES |= {code: f"\\{code:03o}" for code in (*range(32), 127) if code not in _ESCAPES}
# Python holds the bytes of an undecodable path as lone surrogates.
_ESCAPES |= {0xDC00 + code: f"\\{code:03o}" for code in range(128, 256)}


def quote(text: str) -> str:
    """`text` as a string of the IR."""
    return f'"{text.translate(_ESCAPES)}"'


class Param(NamedTuple):
    """A parameter. Its dtype and shape are as in torch; a size that is not an int depends on symbols."""

    name: str
    dtype: str
    shape: tuple[object, ...]
    is_tensor: bool
    is_strided: bool = False
    is_pointer: bool = False  # takes any tensor


class Note(NamedTuple):
    """A place where upstream would refuse the program, or compute something else."""

    message: str
    fix: str
    location: Location


@dataclass(frozen=True, eq=False)
class PrimFunc:
    """A traced `@T.prim_func`, ready for `tilelang.compile`."""

    name: str
    dialect: str
    location: Location
    params: tuple[Param, ...]
    warnings: tuple[Note, ...]
    body: str = field(repr=False)
    outputs: tuple[int, ...] = ()  # the parameters that T.empty made, as they are returned
    options: Mapping[str, Any] = field(default_factory=dict)  # that the body asks to be compiled with

    def text(self, chip: str, options: Iterable[str] = ()) -> str:
        """The whole tile IR."""
        words = ["module", quote(self.name), "tile", self.dialect, f"chip({quote(chip)})", *options]
        return " ".join(words) + "\n" + self.body

    def script(self) -> str:
        """The tile IR, without the line that names the chip and the options."""
        return self.body

    def show(self) -> None:
        print(self.body)

    def with_attr(self, key: str | Mapping[str, object], value: object = None) -> PrimFunc:
        """Of TVM's attributes only `global_symbol`, the name, means anything here."""
        attributes = {key: value} if isinstance(key, str) else key
        return replace(self, name=str(attributes.get("global_symbol", self.name)))

    with_attrs = with_attr

    def __str__(self) -> str:
        return self.body
