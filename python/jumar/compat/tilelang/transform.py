"""The keys of `pass_configs`."""

from jumar.host.options import PassConfigKey, PassContext

__all__ = ["PassConfigKey", "PassContext"]
__path__: list[str] = []  # upstream has a package here
