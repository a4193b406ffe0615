"""Runs a few statements of the adapter dialect on tiles in UB."""

import jumar
import tilelang
import tilelang.language as T
import torch

AUTO_SYNC = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}
FLOATS = [torch.float16, torch.bfloat16, torch.float32]
SIGNED = [torch.int8, torch.int16, torch.int32, torch.int64]
UNSIGNED = [torch.uint8, torch.uint16, torch.uint32]


def like(tensor):
    return T.Tensor(tuple(tensor.shape), tensor.dtype)


def launch(function, *arguments, **options):
    """Runs a traced function on copies of the arguments, which it returns. It must draw no error."""
    moved = [value.npu() if isinstance(value, torch.Tensor) else value for value in arguments]
    with jumar.collect() as findings:
        tilelang.compile(function, **{"pass_configs": AUTO_SYNC} | options)(*moved)
    assert [finding.render() for finding in findings if finding.is_error] == []
    return [value.cpu() for value in moved if isinstance(value, torch.Tensor)]


def on_tiles(body, *tensors):
    """Loads up to four tensors into UB, calls `body` on their buffers, and returns what these then hold."""
    w, x, y, z = (*tensors, *[torch.zeros(8)] * (4 - len(tensors)))

    @T.prim_func
    def main(W: like(w), X: like(x), Y: like(y), Z: like(z)):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            sources = [W, X, Y, Z][: len(tensors)]
            tiles = [T.alloc_ub(source.shape, source.dtype) for source in sources]
            [T.copy(source, tile) for source, tile in zip(sources, tiles, strict=True)]
            body(*tiles)
            [T.copy(tile, source) for source, tile in zip(sources, tiles, strict=True)]

    return launch(main, w, x, y, z)[: len(tensors)]


def sample(dtype, *shape, seed=0, special=False):
    """Integers over their whole range, or normal floats, perhaps among NaN, infinities and zeros."""
    generator = torch.Generator().manual_seed(seed)
    if not dtype.is_floating_point:
        return torch.randint(-(2**62), 2**62, shape, generator=generator).to(dtype)
    values = 3 * torch.randn(shape, generator=generator)
    if special:
        edges = torch.tensor([torch.nan, torch.inf, -torch.inf, 0.0, -0.0])
        values.view(-1)[:25] = edges.repeat(5) if seed % 2 else edges.repeat_interleave(5)
    return values.to(dtype)


def assert_equal(actual, expected):
    expected = torch.as_tensor(expected).to(actual.dtype)
    if actual.dtype.is_floating_point:
        torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=0, equal_nan=True)
    else:
        assert actual.tolist() == expected.tolist()


def assert_near(actual, expected, ulps=4):
    """Within a few units in the last place of a reference computed in float64."""
    info = torch.finfo(actual.dtype)
    tolerance = {"rtol": ulps * info.eps, "atol": ulps * info.eps * max(info.tiny, 1e-3)}
    torch.testing.assert_close(actual, expected.to(actual.dtype), equal_nan=True, **tolerance)
