"""On-chip buffers whose size depends on the arguments.

Addresses and flags are planned when a kernel is compiled, so such a kernel is compiled for each size that it
is called with.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Any

from jumar.errors import JumarValueError
from jumar.host.options import Options, resolve_indices
from jumar.trace import PrimFunc

_NAME = re.compile(r"%[\w.]+")
_PARAMETER = re.compile(r"^(?:tensor \S+ \w+\[(.*?)\]|scalar (\S+):)", re.MULTILINE)
_LAUNCH_VALUE = re.compile(r"^(?:symbol|scalar) (\S+):", re.MULTILINE)
_SIZED_BUFFER = re.compile(
    r"^( +buffer \S+ \w+\[)([^\]]*%[^\]]*)(?=\](?: strides\(.*?\))? (?:alias\((\S+)\)|\w))", re.MULTILINE
)


class ChipSizes:
    """Finds the sizes in a call's arguments, and keeps a kernel for each set of them."""

    def __init__(self, func: PrimFunc, options: Options, names: list[str]) -> None:
        self._func, self._options, self._names = func, options, names
        self._kernels: dict[tuple[int, ...], Any] = {}
        allocated = resolve_indices("out_idx", options.out_idx, func)
        allocated += resolve_indices("workspace_idx", options.workspace_idx, func)
        given = [
            match for index, match in enumerate(_PARAMETER.finditer(func.body)) if index not in allocated
        ]
        self._places: dict[str, tuple[int, int | None]] = {}  # an argument, and its axis if it is a tensor
        for position, match in enumerate(given):
            for axis, size in enumerate(re.sub(r"\(.*?\)", "()", match[1] or match[2]).split(", ")):
                self._places.setdefault(size, (position, axis if match[1] else None))

    @classmethod
    def of(cls, func: PrimFunc, options: Options) -> ChipSizes | None:
        """None when every size is known."""
        if func.dialect != "mainline":
            return None
        names = {name for match in cls._sized(func) for name in _NAME.findall(match[2])}
        if not names <= set(_LAUNCH_VALUE.findall(func.body)):
            return None  # the compiler refuses it, at the buffer's line
        return cls(func, options, sorted(names)) if names else None

    @staticmethod
    def _sized(func: PrimFunc) -> list[re.Match[str]]:
        """A view of a tensor may have any shape."""
        return [m for m in _SIZED_BUFFER.finditer(func.body) if f"\ntensor {m[3]}:" not in func.body]

    @property
    def smallest(self) -> PrimFunc:
        return self._with_sizes([1] * len(self._names))

    def kernel_for(self, values: Sequence[Any], build: Callable[..., Any]) -> Any:
        sizes = tuple(self._size(name, values) for name in self._names)
        if sizes not in self._kernels:
            options = vars(self._options) | ({"out_idx": None} if self._func.outputs else {})
            self._kernels[sizes] = build(self._with_sizes(sizes), **options)
        return self._kernels[sizes]

    def _size(self, name: str, values: Sequence[Any]) -> int:
        try:
            position, axis = self._places[name]
            return int(values[position] if axis is None else values[position].shape[axis])
        except (LookupError, AttributeError, TypeError):
            raise JumarValueError(
                f"a buffer of `{self._func.name}` is sized by `{name[1:]}`, which no argument gives",
                "pass it as a scalar, or as a whole dimension of a tensor",
            ) from None

    def _with_sizes(self, sizes: Sequence[int]) -> PrimFunc:
        values = {name: str(size) for name, size in zip(self._names, sizes, strict=True)}
        body = self._func.body
        for match in reversed(self._sized(self._func)):
            shape = _NAME.sub(lambda name: values[name[0]], match[2])
            body = body[: match.start(2)] + shape + body[match.end(2) :]
        return dataclasses.replace(self._func, body=body)
