"""TileLang for the Ascend 950."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError:
        raise AttributeError(f"Jumar's tilelang.ascend has no `{name}`") from None
