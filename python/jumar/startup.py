"""Makes a process Jumar's, whatever else is installed, as `jumar run` and `pytest --jumar` do."""

from __future__ import annotations

import importlib.machinery
import os
import sys
from typing import Any

from jumar.shadow import COMPAT

AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_DEVICE_FILE = "/dev/davinci_manager"


class _CompatFinder:
    """Wins even over the script's own folder, which may be a checkout of the real package."""

    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> importlib.machinery.ModuleSpec | None:
        if name in ("tilelang", "torch_npu"):
            return importlib.machinery.PathFinder.find_spec(name, [COMPAT])
        return None


def put_ours_first() -> None:
    sys.path.insert(0, COMPAT)
    sys.meta_path.insert(0, _CompatFinder)


def show_device_file() -> None:
    """Libraries with several back ends choose the NPU by asking whether its driver's file is there."""
    exists = os.path.exists

    def exists_or_is_device(path: Any) -> bool:
        return exists(path) or path == _DEVICE_FILE

    if not exists(_DEVICE_FILE):
        os.path.exists = exists_or_is_device


def start_device(engine: str) -> str | None:
    """Import torch and give it our npu device. Returns one line that says why not, if that cannot be."""
    # Importing torch would load a real torch_npu, and torch has room for one added device.
    os.environ.setdefault(AUTOLOAD, "0")
    try:
        import torch  # noqa: F401
    except (ImportError, OSError) as error:
        return f"torch cannot be imported ({error}): `jumar doctor` says what to do"
    from jumar.host.engine import why_unavailable
    from jumar.host.platform import activate

    if not (reason := why_unavailable(engine)):
        activate()
        show_device_file()
    return reason
