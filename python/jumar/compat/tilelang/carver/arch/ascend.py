"""The Ascend chip, for carver."""

from jumar.host.carver import Ascend, is_ascend_arch

__all__ = ["Ascend", "is_ascend_arch"]
