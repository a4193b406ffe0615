"""What is installed and what would run. torch is imported only in other processes, since it may be broken."""

from jumar.doctor.checks import Check, examine

__all__ = ["Check", "examine"]
