"""Keeps the compatibility packages from hiding a real `tilelang` or `torch_npu`."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

COMPAT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "compat")


def is_compat(folder: str) -> bool:
    """A checkout beside an installed Jumar puts a second folder like ours on the path."""
    return folder.endswith(os.path.join(os.sep, "jumar", "compat"))


def find_hidden(name: str) -> importlib.machinery.ModuleSpec | None:
    """A real package that comes after ours on the path.

    The .pth file adds our folder after its own site-packages, but the user's and the system's may follow.
    Where our folder was put first on purpose, as `jumar run` does, nothing counts as hidden.
    """
    folders = [os.path.realpath(folder) for folder in sys.path]
    ours, standard_library = os.path.realpath(COMPAT), os.path.realpath(os.path.dirname(os.__file__))
    if ours not in folders or standard_library not in folders[: folders.index(ours)]:
        return None
    others = [folder for folder in folders if not is_compat(folder)]
    spec = importlib.machinery.PathFinder.find_spec(name, others)
    return spec if spec and spec.origin else None


def import_real(name: str) -> bool:
    """Import the real package in place of ours, if there is one."""
    spec = find_hidden(name)
    if spec is None or spec.loader is None:
        return False
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return True
