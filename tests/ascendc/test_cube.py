"""The Cube core's calls. The inputs are small integers, so every sum is exact."""

import pytest
import torch
import torch.nn.functional as F

SOURCE = "cube.cpp"
M, N, K = 32, 64, 96


def small(*shape, dtype=torch.float16):
    return torch.randint(-4, 5, shape).to(dtype)


@pytest.mark.parametrize(
    ("name", "dtype", "chip"),
    [
        ("turned_fractals", torch.float16, "a2"),
        ("squares_int8", torch.int8, "a2"),
        ("squares_bfloat16", torch.bfloat16, "a2"),
        ("squares_float32", torch.float32, "a2"),
        ("on_950", torch.float16, "950"),
    ],
)
def test_a_product(run, name, dtype, chip):
    a, b = small(M, K, dtype=dtype), small(K, N, dtype=dtype)
    c = torch.empty(M, N, dtype=torch.int32 if dtype == torch.int8 else torch.float32)
    run(name, a, b, c, chip=chip)
    assert torch.equal(c.float(), a.float() @ b.float())


@pytest.mark.parametrize(("m", "k"), [(M, K), (19, 70), (2, 5)])
def test_ragged_windows_accumulate(run, m, k):
    a, b, c = small(m, k), small(k, N), torch.empty(m, N)
    run("windows", a, b, c, m, k)
    assert torch.equal(c, a.float() @ b.float())


def test_one_row_is_read_as_a_vector(run):
    a, b, c = small(K), small(N, K), torch.empty(N)
    run("one_row", a, b, c)
    assert torch.equal(c, b.float() @ a.float())


def test_bias_relu_and_unit_flags(run):
    a, b, bias, c, strips = (
        small(M, K),
        small(N, K),
        small(N),
        torch.empty(M, N).half(),
        torch.empty(N // 16, M, 16),
    )
    run("bias_and_relu", a, b, bias, c, strips)
    want = a.float() @ b.float().T + bias
    assert torch.equal(c, want.relu().half())
    assert torch.equal(strips.transpose(0, 1).flatten(1), want)


def test_image_to_column(run):
    image, filters, c = small(4, 8, 16), small(3, 3, 16, 16), torch.empty(4, 8, 16)
    run("convolution", image, filters, c)
    want = F.conv2d(image.permute(2, 0, 1).float(), filters.permute(2, 3, 0, 1).float(), padding=1)
    assert torch.equal(c, want.permute(1, 2, 0).round())


def test_a_mixed_kernel_is_inferred(run):
    a, b, c = small(3 * M, K), small(N, K), torch.empty(3 * M, N)
    run("mixed", a, b, c, blocks=3)
    assert torch.equal(c, 2 * a.float() @ b.float().T)
