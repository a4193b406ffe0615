"""What a kernel's values have in common, whether scalars, buffers or registers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from jumar.errors import JumarTypeError
from jumar.trace.builder import current


def describe(value: object) -> str:
    return "None" if value is None else getattr(value, "description", f"a {type(value).__name__}")


class Traced:
    """Stands for something that exists only when the kernel runs."""

    @classmethod
    def __torch_function__(
        cls, function: Any, types: object, args: object = (), kwargs: object = None
    ) -> Any:
        name = getattr(function, "__name__", "").strip("_")
        raise JumarTypeError(
            f"torch's `{name}` runs on the host, but this value is known only when the kernel runs",
            "use the function of that name in T, such as T.exp or T.tile.exp; pass a tensor as a parameter",
        )


class Named:
    """Something that is made first, and then takes its name from the assignment that receives it."""

    name: str | None = None
    _label: str | None = None
    _unnamed = "value"

    @property
    def text(self) -> str:
        if self._label is None:
            self._label = current().unique(self.name or self._unnamed)
        return self._label


class Vector(Named, Traced, ABC):
    """A value that is neither a scalar nor memory, such as a SIMD register. It has its own rules."""

    @abstractmethod
    def settled(self) -> Vector:
        """What an assignment binds: the value at this point."""

    @abstractmethod
    def takes(self, value: object) -> bool:
        """Stores `value`, if this is a variable that can hold it."""

    @abstractmethod
    def reinterpreted(self, dtype: object) -> Vector:
        """The same bits in another dtype."""

    def new_variable(self) -> Vector:
        """A variable that `takes` values like this one."""
        raise JumarTypeError(f"a run-time condition cannot choose {describe(self)}", "use an `if` statement")
