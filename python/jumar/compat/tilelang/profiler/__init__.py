"""Checking and timing kernels."""

from jumar.host.bench import do_bench
from jumar.host.profiler import Profiler
from jumar.host.tensors import TensorSupplyType

__all__ = ["Profiler", "TensorSupplyType", "do_bench"]
