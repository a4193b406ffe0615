"""torch_npu's fused operators, written in plain torch from their documented meaning.

They exist to be references, so they compute in float32 and round once. Being made of torch
operators, they are differentiable.
"""

from __future__ import annotations

from typing import Any

import torch

from jumar.device import hooks, roofline
from jumar.device.fused import activation, attention, moe, norm, quant, rotary
from jumar.device.fused.schema import schema_of

OPERATORS = {
    name: function
    for module in (activation, attention, moe, norm, quant, rotary)
    for name, function in vars(module).items()
    if name.startswith("npu_")
}


def install() -> None:
    """Define each operator in ``torch.ops.npu``, for npu tensors only."""
    library = hooks.library("npu", "FRAGMENT")
    for name, function in OPERATORS.items():
        library.define(schema_of(name, function))
        for key in (hooks.AUTOGRAD_KEY, hooks.DEVICE_KEY):
            library.impl(name, roofline.fused(name, function), key)


def lookup(name: str) -> Any:
    """The attribute `name` of ``torch_npu``."""
    if name not in OPERATORS:
        raise AttributeError(
            f"torch_npu.{name} is not built in Jumar. Write it with torch's own operators, "
            "which all run on npu tensors; docs/torch-device.md lists what is built."
        )
    return getattr(torch.ops.npu, name)
