"""Reading exception dumps."""

from jumar.dumps import parse_exception_dump, read_msaicerr_bin

__all__ = ["parse_exception_dump", "read_msaicerr_bin"]
