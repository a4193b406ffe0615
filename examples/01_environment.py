"""Is everything in place? This names the device, and sends a few numbers through a kernel and back.

It works on a real NPU too. Under Jumar, `jumar doctor` looks further, and gives each problem's fix.
"""

import platform

import tilelang
import tilelang.language as T
import torch


@T.prim_func
def add_one(X: T.Tensor((2, 8), "float32"), Y: T.Tensor((2, 8), "float32")):
    with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
        x = T.alloc_ub((8,), "float32")
        T.copy(X[vid, :], x)
        T.barrier_all()
        T.tile.add(x, x, 1.0)
        T.barrier_all()
        T.copy(x, Y[vid, :])


if __name__ == "__main__":
    print(f"Python {platform.python_version()}, torch {torch.__version__}, tilelang {tilelang.__version__}")
    if not torch.npu.is_available():
        raise SystemExit("torch has no npu device")
    chip = torch.npu.get_device_properties(0)
    print(f"{chip.name}: {chip.cube_core_num} Cube cores and {chip.vector_core_num} Vector cores")

    x = torch.arange(16.0).reshape(2, 8).npu()
    torch.testing.assert_close(tilelang.compile(add_one, out_idx=[-1])(x), x + 1)
    print("environment: the kernel matches torch")
