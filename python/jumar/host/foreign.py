"""The parts of TileLang that Jumar has no use for: TVM, upstream's own passes, and its GPU back ends.

Scripts and libraries import these at their top and then use little or nothing of them. So they all import,
a few plain names work, and whatever else is called says that it is not built.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import sys
from types import ModuleType
from typing import Any, NoReturn

from jumar.errors import NotBuiltError

_IN_TILELANG = (
    "tvm analysis backend contrib cpu cuda instrumentation ir metal rocm tileop tools webgpu "
    "ascend.analysis ascend.backend ascend.callback ascend.codegen ascend.kernel_cache ascend.op "
    "ascend.pipeline ascend.target ascend.torch_exchange ascend.transform "
    "cache.ascend_binary_cache jit.adapter jit.kernel layout.fragment layout.layout"
)
# These hold the mainline dialect's names, in upstream's files.
_IN_DIALECT = (
    "dtypes cuda.language rocm.language language.common language.dtypes language.eager language.meta "
    "language.utils ascend.language.kernel ascend.language.tile_schedule"
)
_DIALECTS = ("tvm.tir", "tvm.tirx", *(f"tilelang.{name}" for name in _IN_DIALECT.split()))
_ROOTS = ("tvm", *_DIALECTS, *(f"tilelang.{name}" for name in _IN_TILELANG.split()))
_FIX = "Jumar has neither TVM nor upstream's passes and GPU back ends: use tilelang.ascend.language alone"


class Target(str):
    """The name of a target, which may also stand in a `with` statement, to no effect."""

    def __new__(cls, target: Any = "auto", host: object = None) -> Target:
        return super().__new__(cls, target["kind"] if isinstance(target, dict) else str(target).split()[0])

    def __enter__(self) -> Target:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def determine_target(target: object = "auto", return_object: bool = False) -> Target:
    return Target("ascend" if target in ("auto", None) else target)


def _working(module: str) -> dict[str, Any]:
    from jumar import mainline
    from jumar.host.helpers import DataType
    from jumar.host.options import PassContext
    from jumar.trace.buffer import Buffer, Region

    if module in _DIALECTS:
        names = {name: value for name, value in vars(mainline).items() if not name.startswith("_")}
        if not module.startswith("tilelang.ascend"):
            del names["Kernel"]
        return names | ({"Buffer": Buffer, "BufferRegion": Region} if module.startswith("tvm") else {})
    if module.startswith(("tilelang.layout.", "tilelang.jit.")):
        return vars(sys.modules[".".join(module.split(".")[:2])])
    plain: dict[str, dict[str, Any]] = {
        "tvm": {"DataType": DataType},
        "tvm.transform": {"PassContext": PassContext},
        "tvm.target": {"Target": Target},
        "tilelang.backend.target": {"determine_target": determine_target},
    }
    return plain.get(module, {})


class _Absent(ModuleType):
    """A module, or anything in one."""

    __path__ = ()  # type: ignore[assignment]

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_pytest", "pytest")):  # what tools look for
            raise AttributeError(name)
        path = f"{self.__name__}.{name}".removeprefix("tilelang." * self.__name__.startswith("tilelang.tvm"))
        working = _working(path.rpartition(".")[0])
        return working[name] if name in working else sys.modules.get(path) or _Absent(path)

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise NotBuiltError(f"{self.__name__} is not built in Jumar", _FIX)

    __getitem__ = __instancecheck__ = __call__

    def __or__(self, other: object) -> Any:
        return object

    __ror__ = __or__

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: object, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        parent = sys.modules.get(name.rpartition(".")[0])
        is_absent = name in _ROOTS or isinstance(parent, _Absent)
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_absent else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def install() -> None:
    """Last on the search path, so that a real TVM wins."""
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.append(_Finder())
