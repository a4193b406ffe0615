"""A TileLang toolchain for Ascend NPUs that needs no NPU.

Kernels are written against `tilelang`. This package adds what TileLang has no name for: the
checker's findings, and the settings of the simulator.

PYTEST_DONT_REWRITE: pytest would warn when this was imported before it, as in `jumar run -m pytest`.
"""

from jumar.findings import Finding, KernelError
from jumar.report import check, collect
from jumar.settings import override

__all__ = ["Finding", "KernelError", "check", "collect", "override"]
__version__ = "0.1.0"
