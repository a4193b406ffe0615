"""Runs kernels of the mainline dialect on copies of CPU tensors."""

import linecache

import jumar
import tilelang
import tilelang.ascend.language as T
import torch

MANUAL = {"pass_configs": {tilelang.PassConfigKey.TL_ENABLE_AUTO_SCHEDULE: False}}
SCHEDULES = ("program", "lazy", "random:1")


def like(tensor):
    return T.Tensor(tuple(tensor.shape), tensor.dtype)


def eighths(*shape, dtype=torch.bfloat16, seed=0):
    """Numbers whose products and sums are exact, even in float8."""
    return (torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(seed)) / 8).to(dtype)


def _launch(kernel, arguments):
    moved = [value.npu() if isinstance(value, torch.Tensor) else value for value in arguments]
    kernel(*moved)
    return [value.cpu() for value in moved if isinstance(value, torch.Tensor)]


def run(function, *arguments, **options):
    """The last tensor afterwards. It must be the same under every schedule, with no finding."""
    results = []
    with jumar.collect() as findings:
        kernel = tilelang.compile(function, **options)
        for schedule in SCHEDULES:
            with jumar.override(schedule=schedule, poison=True):
                results.append(_launch(kernel, arguments)[-1])
    assert not findings, "\n".join(finding.render() for finding in findings)
    assert all(torch.equal(result.view(torch.uint8), results[0].view(torch.uint8)) for result in results)
    return results[0]


def findings_of(function, *arguments, **options):
    """What compiling and running it reports, and the last tensor if it ran to its end."""
    result = None
    with jumar.collect() as findings:
        try:
            result = _launch(tilelang.compile(function, **options), arguments)[-1]
        except jumar.KernelError:
            assert findings
    return findings, result


def lines_of(finding):
    return " ".join(linecache.getline(place.file, place.line).strip() for place in finding.locations)
