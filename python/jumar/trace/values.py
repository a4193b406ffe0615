"""What a kernel's values have in common, whether scalars, buffers or registers."""

from __future__ import annotations

from abc import ABC, abstractmethod

from jumar.errors import JumarTypeError
from jumar.trace.builder import current


def describe(value: object) -> str:
    return "None" if value is None else getattr(value, "description", f"a {type(value).__name__}")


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


class Vector(Named, ABC):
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
