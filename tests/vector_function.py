"""Runs a mainline macro `body(x, y)` on buffers in UB: `x` holds the input, and `y` starts as 0."""

import jumar
import tilelang
import tilelang.ascend.language as T
import torch


def _launch(body, source, like):
    result = torch.zeros_like(source if like is None else like).npu()

    @T.prim_func
    def main(X: T.Tensor(source.shape, source.dtype), Y: T.Tensor(result.shape, result.dtype)):
        with T.Kernel(1):
            x, y = T.alloc_shared(X.shape, X.dtype), T.alloc_shared(Y.shape, Y.dtype)
            T.copy(X, x)
            T.copy(Y, y)
            body(x, y)
            T.copy(y, Y)

    with jumar.collect() as found:
        tilelang.compile(main, target="ascend")(source.npu(), result)
    return result.cpu(), [(finding.kind, finding.locations[0].source.strip()) for finding in found]


def run(body, source, like=None):
    """What ends up in `y`, which is like `x` unless told otherwise. The kernel must draw no finding."""
    result, found = _launch(body, source, like)
    assert found == []
    return result


def findings(body, source, like=None):
    """The kind of each finding, with the text of its first line."""
    return _launch(body, source, like)[1]


def run_ported(body, source, like=None):
    """As `run`, for a kernel that must draw portability warnings and nothing else."""
    result, found = _launch(body, source, like)
    assert {kind for kind, _ in found} == {"portability"}
    return result
