"""Sweeping a kernel factory over its parameters, and ranking the kernels by modelled time."""

from jumar.tuning.result import Result, Status
from jumar.tuning.search import sweep
from jumar.tuning.source import Named
from jumar.tuning.tables import as_csv, as_json, as_text
from jumar.tuning.workers import Workers

__all__ = ["Named", "Result", "Status", "Workers", "as_csv", "as_json", "as_text", "sweep"]
