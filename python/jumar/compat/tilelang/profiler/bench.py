"""Timing a function."""

from jumar.host.bench import do_bench

__all__ = ["do_bench"]
