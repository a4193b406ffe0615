"""Y = max(2 X + B, 0) on the Ascend 950, written for its threads (SIMT) and for its registers (SIMD).

This is the mainline dialect, where the compiler inserts every sync and doubles the buffers.
"""

import tilelang
import tilelang.ascend.language as T
import torch

LANES = 64  # of float32 in a 256-byte register


@tilelang.jit(out_idx=[-1])
def scale_and_clip(n, style, blocks=16, tile=4096):
    steps, left_over = divmod(n, blocks * tile)
    assert not left_over, f"n must be a multiple of {blocks * tile}"

    @T.prim_func
    def main(X: T.Tensor((n,), "float32"), B: T.Tensor((n,), "float32"), Y: T.Tensor((n,), "float32")):
        with T.Kernel(blocks) as block:
            x = T.alloc_shared((tile,), "float32")
            b = T.alloc_shared((tile,), "float32")
            y = T.alloc_shared((tile,), "float32")
            for step in T.Pipelined(steps, num_stages=2):
                start = (block * steps + step) * tile
                T.copy(X[start : start + tile], x)
                T.copy(B[start : start + tile], b)
                if style == "simt":
                    with T.SimtVF(threads=256):
                        for i in T.Parallel(tile):
                            y[i] = T.max(2 * x[i] + b[i], 0)
                else:
                    with T.SimdVF():
                        every_lane = T.simd.pset(32)
                        for i in T.serial(tile // LANES):
                            doubled = T.simd.vmuls(T.simd.vld(x[i * LANES]), 2.0, every_lane)
                            shifted = T.simd.vadd(doubled, T.simd.vld(b[i * LANES]), every_lane)
                            T.simd.vsts(y[i * LANES], T.simd.vmaxs(shifted, 0.0, every_lane), every_lane)
                T.copy(y, Y[start : start + tile])

    return main


if __name__ == "__main__":
    n = 1 << 18
    x, b = torch.randn(n).npu(), torch.randn(n).npu()
    for style in ("simt", "simd"):
        torch.testing.assert_close(scale_and_clip(n, style)(x, b), torch.relu(2 * x + b))
        print(f"{style}: the kernel matches torch")
