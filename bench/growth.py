"""How a checked call's time and memory grow with its work. `python growth.py NAME` prints both factors."""

import resource
import statistics
import sys
import timeit
from pathlib import Path

import kernels
import torch

SCALE = 10
# For a multiple of the usual size: the kernel, then the shapes and the dtype of its inputs.
WORK = {
    "add": lambda times: (kernels.add(times << 26), [(times << 26,)] * 2, torch.float32),
    "softmax": lambda times: (
        kernels.by_rows(kernels.softmax, times * 4096, 4096),
        [(times * 4096, 4096)],
        torch.float32,
    ),
    "gemm": lambda times: (
        kernels.gemm(times * 2048, 2048, 2048),
        [(times * 2048, 2048), (2048, 2048)],
        torch.float16,
    ),
    "attention": lambda times: (
        kernels.attention(times * 8, 2048),
        [(times * 8, 2048, 128)] * 3,
        torch.float16,
    ),
}


def peak_so_far():
    """In MB. On Linux, getrusage would start from the parent's peak."""
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def measure(name, times):
    """The seconds of a call, and the MB that it takes beyond its inputs, which are returned to be kept."""
    kernel, shapes, dtype = WORK[name](times)
    inputs = [torch.ones(shape, dtype=dtype, device="npu") for shape in shapes]
    before = peak_so_far()
    seconds = timeit.repeat(lambda: kernel(*inputs), number=1, repeat=4)
    return statistics.median(seconds[1:]), peak_so_far() - before, inputs


if __name__ == "__main__":
    usual, large = measure(sys.argv[1], 1), measure(sys.argv[1], SCALE)
    print(*usual[:2], *large[:2])
