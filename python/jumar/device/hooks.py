"""Every use of torch's private API, so that a new torch release can break only this module."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import torch
import torch.utils.backend_registration

_C: Any = torch._C

# An operator overload such as torch.ops.aten.add.Tensor.
Op = Any
Kernel = Callable[..., Any]

DEVICE_TYPE = "privateuseone"  # the name of the spare device slot, which `npu` then shares
DEVICE_KEY = "PrivateUse1"
AUTOGRAD_KEY = "AutogradPrivateUse1"
AUTOCAST_KEY = "AutocastPrivateUse1"
_STRUCTURED_KEY = "CompositeExplicitAutogradNonFunctional"

# Beside the pointwise operators, these take the same arguments in their schemas as in Python.
_AS_IN_PYTHON = frozenset(
    {"floor_divide.default", "sum.default", "sum.dim_IntList", "mean.dim", "amax.default"}
)

to_capsule: Callable[[torch.Tensor], object] = _C._to_dlpack
from_capsule: Callable[[object], torch.Tensor] = _C._from_dlpack

# A context in which torch.set_default_device() neither redirects nor slows our own calls.
plain_torch: Callable[[], Any] = _C.DisableTorchFunction


def claim_device(module: ModuleType) -> None:
    """Name torch's spare device slot ``npu``, with `module` as ``torch.npu``."""
    setup = getattr(torch.utils.backend_registration, "_setup_privateuseone_for_python_backend", None)
    if setup is None:
        raise ImportError(
            f"Jumar needs torch 2.10 or later, and this is {torch.__version__}: "
            "run `pip install --upgrade torch`"
        )
    owner = _C._get_privateuse1_backend_name()
    if owner != DEVICE_TYPE:
        raise ImportError(
            f"torch has room for one added device, and another package has taken it as {owner!r}. "
            "Set TORCH_DEVICE_BACKEND_AUTOLOAD=0 and do not import that package before Jumar."
        )
    setup("npu", backend_module=module)
    sys.modules["torch.npu"] = module
    _C._accelerator_synchronizeDevice = module.synchronize
    # torch would run backward passes on a thread of the device's own, which has no CUDA context
    # and can abort the process by asking for the GIL while Python shuts down.
    torch.autograd.set_multithreading_enabled(False)


def with_lazy_flags(tensor: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Give `tensor` the pending conjugation and negation of `like`."""
    _C._set_conj(tensor, like.is_conj())
    _C._set_neg(tensor, like.is_neg())
    return tensor


@functools.cache
def library(namespace: str, kind: str = "IMPL") -> Any:
    """The library for `namespace`. Its registrations last as long as the process."""
    return torch.library.Library(namespace, kind)  # type: ignore[no-untyped-call]


def aten(name: str) -> Op:
    """The operator called `name`, such as ``add.Tensor``."""
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def structured_operators() -> set[str]:
    """The operators that torch runs on a new device by allocating and calling their out= form."""
    registered = _C._dispatch_get_registrations_for_dispatch_key
    names = set(registered(_STRUCTURED_KEY)) & set(registered("CPU"))
    return {name.removeprefix("aten::") for name in names if name.startswith("aten::")}


def structured_kernel(op: Op) -> Kernel:
    """The kernel of one of the `structured_operators`."""
    return functools.partial(op._op_dk, getattr(_C.DispatchKey, _STRUCTURED_KEY))


def cpu_kernel(op: Op) -> Kernel:
    """torch's CPU kernel, which also serves npu tensors if it touches only shapes and strides."""
    return functools.partial(op._handle.redispatch_boxed, _C.DispatchKeySet(_C.DispatchKey.CPU))


class Signature(NamedTuple):
    """What an operator's schema says about its arguments."""

    name: str
    call: Kernel
    is_view: bool
    returns_argument: bool
    written: tuple[int, ...]  # positions of the arguments changed in place
    outs: tuple[str, ...]  # names of the out= arguments
    strict_tensors: tuple[int, ...]  # positions where a Python number is refused for a tensor
    generator: int | None  # position of the random generator


def _python_binding(op: Op, name: str) -> Kernel | None:
    """torch's own function for the operator, which reads its arguments several times sooner."""
    is_pointwise = torch.Tag.pointwise in op.tags and all(
        str(argument.type) in ("Tensor", "number") and (argument.name == "alpha" or not argument.kwarg_only)
        for argument in op._schema.arguments
    )
    if op.namespace != "aten" or not (is_pointwise or op.__name__ in _AS_IN_PYTHON):
        return None
    return getattr(_C.TensorBase if name.endswith("_") else _C._VariableFunctions, name, None)


def signature(op: Op) -> Signature:
    """Read the schema of `op`."""
    schema = op._schema
    name = schema.name.partition("::")[2]
    arguments = list(enumerate(schema.arguments))
    written = [(i, a) for i, a in arguments if a.alias_info and a.alias_info.is_write]
    aliases = [result.alias_info for result in schema.returns if result.alias_info]
    tensors = tuple(i for i, a in arguments if str(a.type) == "Tensor" and not a.kwarg_only)
    return Signature(
        name=name,
        call=_python_binding(op, name) or op._op,
        is_view=any(not alias.is_write for alias in aliases),
        returns_argument=any(alias.is_write for alias in aliases),
        written=tuple(i for i, a in written if not a.kwarg_only),
        outs=tuple(a.name for _, a in written if a.kwarg_only),
        strict_tensors=() if _C._should_allow_numbers_as_tensors(name) else tensors,
        generator=next((i for i, a in arguments if a.name == "generator"), None),
    )
