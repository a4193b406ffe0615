"""Upstream's settings."""

from jumar.host.env import CacheState, Environment, env

__all__ = ["CacheState", "Environment", "env"]
