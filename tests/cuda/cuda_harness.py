"""Compiles IR text, and launches it on either engine with tensors that have guards around them."""

import jumar
import torch
from jumar.cuda import CudaEngine
from jumar.host.engine import CpuEngine, deliver
from jumar.native import Arg, Program, Report

GUARD = 256  # bytes on each side


def compile_text(text):
    report = Report()
    program = Program.compile(text, report)
    with jumar.collect():
        deliver(report, 0 if program else 1, "case")
    return program


def kernel_text(source):
    """What was emitted for the kernels, without the runtime."""
    return source.text[source.text.index('extern "C" __global__') :]


def random_bytes(param, case, generator):
    shape = [extent if extent >= 0 else case.values["n"] for extent in param.shape]
    dtype = getattr(torch, param.dtype)
    if dtype.is_floating_point:
        values = torch.randn(shape, generator=generator, device="cpu")
    else:
        bound, factor = case.below.get(param.name, (None, 1))
        values = (
            torch.randint(0 if bound else -100, bound or 100, shape, generator=generator, device="cpu")
            * factor
        )
    guard = torch.full([GUARD], 0x5A, dtype=torch.uint8, device="cpu")
    return shape, torch.cat([guard, values.to(dtype).flatten().view(torch.uint8), guard])


def run(program, case, engine, same=()):
    """Each tensor's elements after a launch. The parameters named in `same` get one tensor."""
    generator, tensors = torch.Generator().manual_seed(1), {}
    args = (Arg * len(program.params))()
    for arg, param in zip(args, program.params, strict=True):
        if not param.is_tensor:
            arg.integer = case.values[param.name] if "int" in param.dtype else 0
            arg.real = case.values[param.name]
            continue
        shape, raw = random_bytes(param, case, generator)
        raw = tensors[param.name] = tensors[same[0]] if param.name in same[1:] else raw.to(engine)
        arg.data, arg.bytes, arg.rank = raw.data_ptr() + GUARD, len(raw) - 2 * GUARD, len(shape)
        arg.shape[: len(shape)] = shape
    with jumar.override(check=False), jumar.collect():
        {"cpu": CpuEngine, "cuda": CudaEngine}[engine](program).launch(args)

    results = {}
    for param in program.params:
        if param.is_tensor:
            raw = tensors[param.name].cpu()
            assert (raw[:GUARD] == 0x5A).all() and (raw[-GUARD:] == 0x5A).all(), f"a write left {param.name}"
            if not param.is_hidden:
                results[param.name] = raw[GUARD:-GUARD].view(getattr(torch, param.dtype)).double()
    return results
