"""Runs any torch operator on npu tensors, by running it on their backing tensors.

Every operator pays for this code, so it walks arguments by hand and reads each schema once.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from jumar.device import dtypes, hooks, references, rng, roofline
from jumar.device.capture import not_capturable, recording, submit
from jumar.device.roofline import tensors_in
from jumar.device.storage import LARGE, adopt, alias, alias_on, allocate_strided, backing_type

_NUMBERS = frozenset({bool, int, float, complex})

# As on the chip, these take their list of indices from either device.
_INDEXING = frozenset({"index", "_index_put_impl_"})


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
    tensor = exact.to(torch.result_type(next(tensors_in(args)), number))
    return (*args[:position], tensor, *args[position + 1 :])


def _is_large(inputs: list[Any]) -> bool:
    for value in inputs:
        first = value[0] if type(value) is list and value else value
        if type(first) is Tensor and first.numel() >= LARGE:
            return True
    return False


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
        reference = references.lookup(signature.name)
        self._call = functools.partial(reference, signature.call) if reference else signature.call
        self._indexing = signature.name in _INDEXING
        self._via_out = None
        if structured and not (reference or self._indexing or signature.written):
            self._via_out = hooks.structured_kernel(op)
        self.kernel: hooks.Kernel = hooks.cpu_kernel(op) if signature.is_view else self._run

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Run the operator, or record it if a graph is being captured."""
        signature = self._signature
        for position in signature.strict_tensors:
            if type(args[position]) in _NUMBERS:
                args = _with_tensor_at(position, args)
        for position in signature.written:
            self._check_target(args[position])
        inputs = self._lower(args)
        capturing = recording.steps is not None
        if self._via_out and (capturing or _is_large(inputs)):
            return self._via_out(*args, **kwargs)
        options = self._lower_options(kwargs) if kwargs else {}
        if signature.generator is not None and signature.generator >= len(args):
            options["generator"] = options.get("generator") or rng.default_generator()
        if capturing:
            result = self._record(inputs, options, kwargs)
        elif signature.outs:
            result = self._compute_into(inputs, options, kwargs)
        else:
            result = self._compute(inputs, options)
        if not signature.returns_argument:
            return adopt(result) if type(result) is Tensor else _map_tensors(adopt, result)
        if len(signature.outs) > 1:
            return tuple(kwargs[name] for name in signature.outs)
        return kwargs[signature.outs[0]] if signature.outs else args[0]

    def _mismatch(self, tensor: Tensor) -> RuntimeError:
        return RuntimeError(
            "Expected all tensors to be on the same device, but found at least two devices, "
            f"npu:0 and {tensor.device}! (in {self._signature.name}; move the "
            f"{tuple(tensor.shape)} tensor with .npu(), or the others with .cpu())"
        )

    def _check_target(self, target: Any) -> None:
        """A single number on the host may be read, but not written."""
        if isinstance(target, Tensor) and target.is_cpu:
            raise self._mismatch(target)

    def _lower(self, values: Iterable[Any], host_allowed: bool = False) -> list[Any]:
        """Swap npu tensors for their backing."""
        lowered = []
        for value in values:
            if isinstance(value, Tensor):
                if value.is_cpu:
                    if value.dim() and not host_allowed:
                        raise self._mismatch(value)
                elif value.is_cuda or value.is_meta:
                    raise self._mismatch(value)
                else:
                    value = alias(value)
            elif type(value) is list:
                value = self._lower(value, self._indexing)
            lowered.append(value)
        return lowered

    def _lower_options(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        options = dict(zip(kwargs, self._lower(kwargs.values()), strict=True))
        if "device" in options:
            options["device"] = torch.device(backing_type())
        for name in self._signature.outs:
            self._check_target(kwargs[name])
        return options

    def _compute(self, inputs: list[Any], options: dict[str, Any]) -> Any:
        try:
            result = self._call(*inputs, **options)
        except RuntimeError as error:
            in_use = {tensor.dtype for tensor in tensors_in([*inputs, *options.values()])}
            if not dtypes.can_widen(error, in_use | {options.get("dtype", torch.bool)}):
                raise
            result = dtypes.run_widened(self._signature, inputs, options)
        roofline.count(self._signature.name, inputs, result)
        return result

    def _compute_into(self, inputs: list[Any], options: dict[str, Any], kwargs: dict[str, Any]) -> Any:
        """Compute an out= form. Growing an out must not move memory that npu tensors point at."""
        outs = [name for name in self._signature.outs if isinstance(options[name], Tensor)]
        for name in outs:
            out = options[name]
            if not out.numel():
                options[name] = out.new_empty(out.shape)
            elif out.untyped_storage().resizable():
                options[name] = alias_on(backing_type(), out)
            else:
                options[name] = out.detach()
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
        if any(not out.numel() for name in signature.outs for out in tensors_in(options[name])):
            shapes = tensors_in(self._predict(inputs, options))
            for name, shape in zip(signature.outs, shapes, strict=False):
                options[name] = alias(kwargs[name].resize_(shape.shape))
        if signature.returns_argument or signature.written or signature.outs:
            return submit(functools.partial(self._compute, inputs, options))
        results = _map_tensors(_allocate_like, self._predict(inputs, options))

        def replay() -> None:
            values = self._compute(inputs, options)
            for result, value in zip(tensors_in(results), tensors_in(values), strict=True):
                result.copy_(value)

        submit(replay)
        return results


_operators: dict[int, Operator] = {}


def fallback(op: hooks.Op, /, *args: Any, **kwargs: Any) -> Any:
    """The kernel of every operator that has no other."""
    operator = _operators.get(id(op))
    if operator is None:
        operator = _operators[id(op)] = Operator(op)
    return operator.kernel(*args, **kwargs)


def direct(name: str, structured: bool = False) -> hooks.Kernel:
    """A kernel for the operator `name`. Its schema is read at first use, to keep start-up short."""
    known: hooks.Kernel | None = None

    def kernel(*args: Any, **kwargs: Any) -> Any:
        nonlocal known
        if known is None:
            known = Operator(hooks.aten(name), structured).kernel
        return known(*args, **kwargs)

    return kernel
