"""The add, the softmax and the GEMM for Pallas's interpret mode with race detection, likewise."""

import jax
import jax.numpy as jnp
import numpy
import torch
from jax.experimental import pallas
from jax.experimental.pallas import tpu

jax.config.update("jax_platforms", "cpu")


def prepare(body, inputs, shape, **options):
    """It is compiled by the first call, which is not timed."""
    arrays = [jnp.asarray(tensor.numpy()) for tensor in inputs]
    result = jax.ShapeDtypeStruct(shape, arrays[0].dtype)
    run = jax.jit(
        pallas.pallas_call(body, result, interpret=tpu.InterpretParams(detect_races=True), **options)
    )
    return lambda: torch.from_numpy(numpy.array(run(*arrays)))


def add(a, b, tile):
    def body(x, y, out):
        out[...] = x[...] + y[...]

    block = pallas.BlockSpec((tile,), lambda i: i)
    return prepare(body, (a, b), a.shape, grid=len(a) // tile, in_specs=[block, block], out_specs=block)


def softmax(x, tile_rows):
    def body(values, out):
        out[...] = jax.nn.softmax(values[...])

    block = pallas.BlockSpec((tile_rows, x.shape[1]), lambda i: (i, 0))
    return prepare(body, (x,), x.shape, grid=len(x) // tile_rows, in_specs=[block], out_specs=block)


def gemm(a, b, tiles):
    (m, k), n = a.shape, b.shape[1]
    tile_m, tile_n, tile_k = tiles

    def body(left, right, out, total):
        product = jnp.dot(left[...], right[...], preferred_element_type=jnp.float32)
        total[...] = jnp.where(pallas.program_id(2) == 0, product, total[...] + product)

        @pallas.when(pallas.program_id(2) == k // tile_k - 1)
        def finish():
            out[...] = total[...].astype(out.dtype)

    return prepare(
        body,
        (a, b),
        (m, n),
        grid=(m // tile_m, n // tile_n, k // tile_k),
        in_specs=[
            pallas.BlockSpec((tile_m, tile_k), lambda i, j, step: (i, step)),
            pallas.BlockSpec((tile_k, tile_n), lambda i, j, step: (step, j)),
        ],
        out_specs=pallas.BlockSpec((tile_m, tile_n), lambda i, j, step: (i, j)),
        scratch_shapes=[tpu.VMEM((tile_m, tile_n), jnp.float32)],
    )
