"""The keys of `pass_configs`."""

from jumar.host.options import PassConfigKey

__all__ = ["PassConfigKey"]
