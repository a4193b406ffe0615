"""`tilelang.language` has two meanings.

It is the adapter dialect. But in TileLang 0.1.15 it is the GPU dialect, from which libraries for the 950 take
their dtypes, their annotations and the helpers that their back ends share.
"""

from __future__ import annotations

import importlib
import sys
from types import ModuleType
from typing import Any

from jumar import adapter
from jumar.errors import JumarAttributeError
from jumar.trace.builder import MAINLINE, active
from jumar.trace.dtypes import TypeName

_CHOOSE_THE_DIALECT = ("Kernel", "prim_func")
_ANNOTATIONS = ("dtype", "ptr", "PrimExpr", "Ref", "StridedTensor")
_MAINLINE_MODULE = "tilelang.ascend.language"


def _mainline_names() -> dict[str, Any]:
    return vars(importlib.import_module("jumar.mainline"))


class SharedLanguage(ModuleType):
    """The adapter dialect, except inside a mainline kernel, and for the names that only mainline has."""

    serves_mainline = False

    def __getattribute__(self, name: str) -> Any:
        builder = active.builder
        if builder and builder.dialect is MAINLINE and name[0] != "_" and name not in _CHOOSE_THE_DIALECT:
            names = _mainline_names()
            if name in names:
                return names[name]
        return super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        theirs = None if name.startswith("_") else _mainline_names().get(name)
        is_wanted = isinstance(theirs, TypeName) or name in _ANNOTATIONS or _MAINLINE_MODULE in sys.modules
        if theirs is not None and is_wanted and active.builder is None:
            self.serves_mainline = True
            return theirs
        try:
            return adapter.__getattr__(name)
        except JumarAttributeError as error:
            if theirs is not None:
                error.fix = f"{error.fix}; or, for the Ascend 950, write `import {_MAINLINE_MODULE} as T`"
            raise
