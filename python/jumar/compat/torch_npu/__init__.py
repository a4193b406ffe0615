"""``torch_npu`` on Jumar's device: importing it gives torch ``npu`` tensors."""

import sys

from jumar.shadow import import_real

if not import_real(__name__):
    from jumar.device import fused, npu
    from jumar.host.platform import activate

    activate()

    __all__ = ["npu", *fused.OPERATORS]
    __getattr__ = fused.lookup
    sys.modules["torch_npu.npu"] = npu
