"""The parts of TileLang that Jumar has no use for: TVM, upstream's own passes, and its GPU back ends.

Scripts and libraries import these at their top and then use little or nothing of them. So they all import,
a few plain names work, and whatever else is called says that it is not built.
"""

from __future__ import annotations

import importlib
import importlib.abc
import importlib.machinery
import sys
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from jumar.errors import NotBuiltError

_IN_TILELANG = (
    "tvm analysis backend contrib cpu cuda instrumentation ir metal rocm tileop tools webgpu "
    "ascend.analysis ascend.backend ascend.callback ascend.codegen ascend.kernel_cache ascend.op "
    "ascend.pipeline ascend.target ascend.torch_exchange ascend.transform "
    "autotuner.capture autotuner.param autotuner.tuner cache.ascend_binary_cache carver.arch.driver "
    "carver.roller engine.callback jit.adapter jit.kernel layout.ascend layout.fragment layout.layout "
    "layout.swizzle transform.pass_config transform.simplify utils.device utils.language"
)
# These hold the mainline dialect's names, in upstream's files.
_IN_DIALECT = (
    "dtypes cuda.language rocm.language language.common language.dtypes language.eager language.meta "
    "language.utils language.tile_schedule ascend.debug"
)
_IN_ASCEND_DIALECT = (
    "allocate annotations copy_op dma frame gemm_op kernel loop math mode random reduce_op schedule_hint "
    "sync tile_schedule"
)
# Upstream spreads what these hold over several files.
_PACKAGES = ("tilelang.autotuner", "tilelang.jit", "tilelang.layout", "tilelang.transform")
_DIALECTS = (
    "tvm.tir",
    "tvm.tirx",
    *(f"tilelang.{name}" for name in _IN_DIALECT.split()),
    *(f"tilelang.ascend.language.{name}" for name in _IN_ASCEND_DIALECT.split()),
)
_ROOTS = ("tvm", *_DIALECTS, *(f"tilelang.{name}" for name in _IN_TILELANG.split()))
_FIX = "Jumar has neither TVM nor upstream's passes and GPU back ends: use tilelang.ascend.language alone"


class Target(str):
    """The name of a target, which may also stand in a `with` statement, to no effect."""

    def __new__(cls, target: Any = "auto", host: object = None) -> Target:
        return super().__new__(cls, target["kind"] if isinstance(target, dict) else str(target).split()[0])

    @staticmethod
    def current(allow_none: bool = True) -> Target:
        return determine_target()

    @property
    def kind(self) -> SimpleNamespace:
        return SimpleNamespace(name=self.keys[-1])

    @property
    def keys(self) -> tuple[str, ...]:
        return {"pto": ("pto", "ascend"), "asc": ("ascend",)}.get(self, (str(self),))

    def __enter__(self) -> Target:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def determine_target(target: object = "auto", return_object: bool = False) -> Target:
    return Target("ascend" if target in ("auto", None) else target)


def _working(module: str) -> dict[str, Any]:
    from jumar import mainline
    from jumar.host import driver
    from jumar.host.helpers import DataType
    from jumar.host.options import PassContext
    from jumar.host.platform import check_npu_availability
    from jumar.trace.buffer import Buffer, Region

    if module in _DIALECTS:
        names = {name: value for name, value in vars(mainline).items() if not name.startswith("_")}
        if not module.startswith("tilelang.ascend"):
            del names["Kernel"]
        if module.startswith("tvm"):
            names |= {"Buffer": Buffer, "BufferRegion": Region, "div": mainline.truncdiv}
            names |= {"indexdiv": mainline.floordiv, "indexmod": mainline.floormod}
            names |= {"all": partial(mainline.And, True), "any": partial(mainline.Or, False)}
        return names
    if (package := ".".join(module.split(".")[:2])) in _PACKAGES:
        return vars(sys.modules[package])
    if module.startswith(("tilelang.carver.arch.driver", "tilelang.utils.device")):
        return vars(driver)
    plain: dict[str, dict[str, Any]] = {
        "tvm": {"DataType": DataType},
        "tvm.transform": {"PassContext": PassContext},
        "tvm.target": {"Target": Target},
        "tvm.ir.Op": {"get": str},  # T.call_intrin takes an operation's name
        "tvm.tirx.op.Op": {"get": str},
        "tilelang.backend.target": {"determine_target": determine_target},
        "tilelang.ascend.target": {
            "check_ascend_availability": check_npu_availability,
            "target_is_ascend": lambda target: "ascend" in Target(target).keys,
            "target_is_pto": lambda target: "pto" in Target(target).keys,
        },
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
