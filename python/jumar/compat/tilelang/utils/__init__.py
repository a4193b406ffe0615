"""Platforms and tensors."""

from jumar.host.tensors import TensorSupplyType, torch_assert_close

from tilelang.utils import target, tensor

__all__ = ["TensorSupplyType", "target", "tensor", "torch_assert_close"]
