"""Operators on dtypes that torch can store but has few kernels for, run in a wider dtype."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from jumar.device import hooks

FLOAT8 = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
NARROW_FLOATS = frozenset({torch.float16, torch.bfloat16, *FLOAT8})

_WIDER = {
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
    torch.uint64: torch.int64,
    torch.float8_e8m0fnu: torch.float32,
    **dict.fromkeys(NARROW_FLOATS, torch.float32),
}

# Their integer results are positions, counts or sums, and are int64 whatever the input.
_RETURN_INT64 = frozenset(
    {"argmax", "argmin", "bincount", "bucketize", "count_nonzero", "cumprod", "cumsum"}
    | {"nonzero", "prod", "searchsorted", "sum"}
)

# These give the same bits on uint64 and int64, whatever the top bit.
_IGNORE_SIGN = frozenset(
    {"add", "sub", "mul", "neg", "eq", "ne", "equal", "where", "masked_fill", "masked_select"}
    | {"bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "bitwise_left_shift"}
    | {"lshift", "index", "index_put_impl", "index_select", "gather", "scatter", "flip"}
)


def can_widen(error: RuntimeError, in_use: set[torch.dtype]) -> bool:
    """Whether `error` is only torch lacking a kernel for a dtype that has a wider stand-in."""
    missing = "not implemented for" in str(error) or "Unsupported input type" in str(error)
    return missing and not in_use.isdisjoint(_WIDER)


def run_widened(signature: hooks.Signature, inputs: list[Any], options: dict[str, Any]) -> Any:
    """Run an operator on widened copies, and round or wrap whatever it returns or writes."""
    narrow: dict[torch.dtype, torch.dtype] = {}

    def widen(value: Any, read: bool = True) -> Any:
        if isinstance(value, list):
            return [widen(item) for item in value]
        if isinstance(value, torch.dtype):
            return _WIDER.get(value, value)
        if not isinstance(value, Tensor) or value.dtype not in _WIDER:
            return value
        wide = value.to(_WIDER[value.dtype])
        narrow.setdefault(wide.dtype, value.dtype)
        if read and value.dtype == torch.uint64:
            _check_fits_int64(signature.name, wide)
        return wide

    wide_inputs = [widen(value) for value in inputs]
    wide_options = {key: widen(value, key not in signature.outs) for key, value in options.items()}
    result = signature.call(*wide_inputs, **wide_options)
    for position in signature.written:
        _write_back(inputs[position], wide_inputs[position])
    for name in signature.outs:
        _write_back(options[name], wide_options[name])
    if signature.returns_argument or result is None:
        return result
    if signature.name in _RETURN_INT64:
        narrow = {wide: dtype for wide, dtype in narrow.items() if wide.is_floating_point}
    if not isinstance(result, (list, tuple)):
        return _narrowed(result, narrow, options)
    values, *rest = result  # any later integer result is an index
    floats = {wide: dtype for wide, dtype in narrow.items() if wide.is_floating_point}
    return (_narrowed(values, narrow, options), *(_narrowed(r, floats, {}) for r in rest))


def _narrowed(value: Any, narrow: dict[torch.dtype, torch.dtype], options: dict[str, Any]) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.to(options.get("dtype") or narrow.get(value.dtype, value.dtype))


def _write_back(target: Any, wide: Any) -> None:
    if isinstance(target, list):
        for pair in zip(target, wide, strict=True):
            _write_back(*pair)
    elif target is not wide:
        (target if target.shape == wide.shape else target.resize_(wide.shape)).copy_(wide)


def _check_fits_int64(name: str, wide: Tensor) -> None:
    if name.strip("_") not in _IGNORE_SIGN and bool((wide < 0).any()):
        raise NotImplementedError(f"{name} is not built for uint64 values of 2**63 or more")
