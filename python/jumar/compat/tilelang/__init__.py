"""TileLang for Ascend, as Jumar provides it. Importing it gives torch the `npu` device."""

from jumar.lazy import lazy_names
from jumar.shadow import import_real

if not import_real(__name__):
    from jumar.host import foreign
    from jumar.host.cache import (
        clear_cache,
        disable_cache,
        enable_cache,
        get_cache_dir,
        is_cache_enabled,
        set_cache_dir,
    )
    from jumar.host.helpers import DataType, cdiv, next_power_of_2, set_log_level
    from jumar.host.kernel import par_compile
    from jumar.host.options import PassConfigKey
    from jumar.host.platform import activate
    from jumar.host.tensors import TensorSupplyType

    from tilelang.engine import lower
    from tilelang.env import env
    from tilelang.jit import (  # the function takes the module's name, as upstream's does
        JITKernel,
        compile,
        jit,
    )

    activate()
    foreign.install()

__all__ = [
    "DataType",
    "JITKernel",
    "PassConfigKey",
    "Profiler",
    "TensorSupplyType",
    "autotune",
    "cdiv",
    "clear_cache",
    "compile",
    "disable_cache",
    "enable_cache",
    "env",
    "get_cache_dir",
    "is_cache_enabled",
    "jit",
    "lower",
    "next_power_of_2",
    "par_compile",
    "set_cache_dir",
    "set_log_level",
]
__version__ = "0.1.15+jumar"

# Submodules load when first used, so that `torch.npu` can tell which dialect a script is in.
__getattr__ = lazy_names(
    __name__,
    Fragment="tilelang.layout",
    Layout="tilelang.layout",
    Profiler="jumar.host.profiler",
    autotune="jumar.host.autotune",
)
