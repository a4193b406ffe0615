"""Runs any torch operator on npu tensors, by running it on their backing tensors.

Every operator pays for this code, so it walks arguments by hand and reads each schema once.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from jumar.device import dtypes, hooks, references, rng
from jumar.device.capture import not_capturable, recording, submit
from jumar.device.storage import adopt, alias, allocate_strided, backing_type

# From this many elements, a result is worth a second trip through Python to get cached memory.
_LARGE = 1 << 16

_NUMBERS = (int, float, complex)

# As on the chip, these take their list of indices from either device.
_INDEXING = frozenset({"index", "_index_put_impl_"})


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(item)


def _map_tensors(function: Any, value: Any) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, (list, tuple)):
        return tuple(_map_tensors(function, item) for item in value)
    return value


def _with_tensor_at(position: int, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """torch hands Python a number for the tensor in `x % 3`, and will not take it back as one."""
    number = args[position]
    exact = torch.tensor(number, device="cpu", dtype=torch.float64 if type(number) is float else None)
    tensor = exact.to(torch.result_type(next(_tensors(args)), number))
    return (*args[:position], tensor, *args[position + 1 :])


def _to_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def _allocate_like(tensor: Tensor) -> Tensor:
    return allocate_strided(tensor.shape, tensor.stride(), tensor.dtype)


def _settle(out: Tensor, result: Tensor) -> None:
    """Bring an out= tensor in line with its stand-in, which the operator may have resized."""
    if result.data_ptr() == out.data_ptr() and result.numel():
        if result.shape != out.shape or result.stride() != out.stride():
            out.as_strided_(result.shape, result.stride())
    elif result.shape == out.shape:
        alias(out).copy_(result)
    else:
        out.set_(adopt(result))  # type: ignore[call-overload]


class Operator:
    """One operator overload, as a kernel of the npu device."""

    def __init__(self, op: hooks.Op, structured: bool = False) -> None:
        self._op = op  # kept alive, since its id is the key to this object
        self._signature = signature = hooks.signature(op)
        self._reference = references.lookup(signature.name)
        self._indexing = signature.name in _INDEXING
        self._view = hooks.cpu_kernel(op) if signature.is_view else None
        self._via_out = None
        if structured and not (self._reference or self._indexing or signature.written):
            self._via_out = hooks.structured_kernel(op)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the operator, or record it if a graph is being captured."""
        if self._view:
            return self._view(*args, **kwargs)
        signature = self._signature
        for position in signature.strict_tensors:
            if isinstance(args[position], _NUMBERS):
                args = _with_tensor_at(position, args)
        capturing = recording.steps is not None
        if self._via_out and (capturing or self._is_large(args)):
            return self._via_out(*args, **kwargs)
        inputs, options = self._lower_call(args, kwargs)
        if capturing:
            result = self._record(inputs, options, kwargs)
        elif signature.outs:
            result = self._compute_into(inputs, options, kwargs)
        else:
            result = self._compute(inputs, options)
        if not signature.returns_argument:
            return _map_tensors(adopt, result)
        if len(signature.outs) > 1:
            return tuple(kwargs[name] for name in signature.outs)
        return kwargs[signature.outs[0]] if signature.outs else args[0]

    @staticmethod
    def _is_large(args: tuple[Any, ...]) -> bool:
        for value in args:
            first = value[0] if type(value) is list and value else value
            if isinstance(first, Tensor) and first.numel() >= _LARGE:
                return True
        return False

    def _mismatch(self, tensor: Tensor) -> RuntimeError:
        return RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"npu:0 and {tensor.device}! (in {self._signature.name}; move the "
            f"{tuple(tensor.shape)} tensor with .npu(), or the others with .cpu())"
        )

    def _lower(self, value: Any, in_list: bool = False) -> Any:
        """Swap the npu tensors in one argument for their backing."""
        if isinstance(value, Tensor):
            if not (value.is_cpu or value.is_cuda or value.is_meta):
                return alias(value)
            if value.is_cpu and (value.dim() == 0 or (in_list and self._indexing)):
                return value
            raise self._mismatch(value)
        if type(value) is list:
            return [self._lower(item, True) for item in value]
        return value

    def _lower_call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        signature = self._signature
        inputs = [self._lower(value) for value in args]
        options = {name: self._lower(value) for name, value in kwargs.items()}
        for position in signature.written:
            if isinstance(args[position], Tensor) and args[position].is_cpu:
                raise self._mismatch(args[position])
        if "device" in options:
            options["device"] = torch.device(backing_type())
        if signature.generator is not None and signature.generator >= len(args):
            options["generator"] = options.get("generator") or rng.default_generator()
        return inputs, options

    def _compute(self, inputs: list[Any], options: dict[str, Any]) -> Any:
        signature = self._signature
        try:
            if self._reference:
                return self._reference(signature.call, *inputs, **options)
            return signature.call(*inputs, **options)
        except RuntimeError as error:
            if not dtypes.can_widen(error, _tensors([*inputs, *options.values()])):
                raise
        return dtypes.run_widened(signature, inputs, options)

    def _compute_into(self, inputs: list[Any], options: dict[str, Any], kwargs: dict[str, Any]) -> Any:
        """Compute an out= form. Growing an out must not move memory that npu tensors point at."""
        outs = [name for name in self._signature.outs if isinstance(options[name], Tensor)]
        for name in outs:
            out = options[name]
            if kwargs[name].is_cpu:
                raise self._mismatch(out)
            if not out.numel():
                options[name] = out.new_empty(out.shape)
            elif out.untyped_storage().resizable():
                options[name] = hooks.alias_on(backing_type(), out)
        try:
            result = self._compute(inputs, options)
        except RuntimeError as error:
            if "not resizable" not in str(error):
                raise
            options.update({name: options[name].new_empty(0) for name in outs})
            result = self._compute(inputs, options)
        for name in outs:
            _settle(kwargs[name], options[name])
        return result

    def _predict(self, inputs: list[Any], options: dict[str, Any]) -> Any:
        """The shapes and dtypes of the results, as meta tensors."""
        described = {name: _map_tensors(_to_meta, value) for name, value in options.items()}
        described.pop("generator", None)
        if "device" in described:
            described["device"] = torch.device("meta")
        try:
            return self._signature.call(*_map_tensors(_to_meta, inputs), **described)
        except RuntimeError as error:
            if isinstance(error, NotImplementedError) or "meta" in str(error).lower():
                raise not_capturable(self._signature.name) from None
            raise

    def _record(self, inputs: list[Any], options: dict[str, Any], kwargs: dict[str, Any]) -> Any:
        """Give the results their memory now, and leave filling it to each replay."""
        signature = self._signature
        if any(not out.numel() for name in signature.outs for out in _tensors(options[name])):
            shapes = _tensors(self._predict(inputs, options))
            for name, shape in zip(signature.outs, shapes, strict=False):
                options[name] = alias(kwargs[name].resize_(shape.shape))
        if signature.returns_argument or signature.written or signature.outs:
            return submit(functools.partial(self._compute, inputs, options))
        results = _map_tensors(_allocate_like, self._predict(inputs, options))

        def replay() -> None:
            values = self._compute(inputs, options)
            for result, value in zip(_tensors(results), _tensors(values), strict=True):
                result.copy_(value)

        submit(replay)
        return results


_operators: dict[int, Operator] = {}


def fallback(op: hooks.Op, /, *args: Any, **kwargs: Any) -> Any:
    """The kernel of every operator that has no other."""
    operator = _operators.get(id(op))
    if operator is None:
        operator = _operators[id(op)] = Operator(op)
    return operator(*args, **kwargs)


def direct(name: str, structured: bool = False) -> hooks.Kernel:
    """A kernel for the operator `name`. Its schema is read at first use, to keep start-up short."""
    operator = functools.cache(lambda: Operator(hooks.aten(name), structured))
    return lambda *args, **kwargs: operator()(*args, **kwargs)
