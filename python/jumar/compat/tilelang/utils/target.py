"""Which chip there is."""

from jumar.host.platform import check_npu_availability, determine_platform

__all__ = ["check_npu_availability", "determine_platform"]
