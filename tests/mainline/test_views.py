"""Views that start inside a buffer, and sizes that a call has to work out."""

import tilelang.ascend.language as T
import torch
from mainline_harness import eighths, like, run


def test_a_tensor_at_an_elements_address():
    x, y = eighths(4, 16, dtype=torch.float32), torch.zeros(10, 16)

    @T.prim_func
    def main(X: like(x), Y: like(y)):
        with T.Kernel(2) as block:
            tile, count = T.alloc_shared((4, 16), X.dtype), 4 - block
            every_other = T.make_tensor(T.access_ptr(Y[block + 1, 0], "w"), (count, 16), Y.dtype, (32, 1))
            T.copy(X, tile)
            T.copy(tile[:count, :], every_other)
            every_other[1, -1] = every_other.shape[0]

    expected = y.clone()
    expected[1:9:2], expected[2:8:2] = x, x[:3]
    expected[3:5, -1] = torch.tensor([4, 3])
    assert torch.equal(run(main, x, y), expected)


def test_views_of_ub_at_an_offset():
    x, y = torch.arange(256).to(torch.uint8), torch.zeros(2, 8, dtype=torch.int32)

    @T.prim_func
    def main(X: like(x), Y: like(y)):
        with T.Kernel(1) as block:
            raw = T.alloc_shared(256, "uint8")
            T.copy(X, raw)
            T.copy(T.decl_buffer((2, 8), "int32", data=raw.data, elem_offset=block + 16)[1, :], Y[0, :])
            T.copy(T.make_tensor(T.address_of(raw[160]), 8, "int32"), Y[1, :])

    assert torch.equal(run(main, x, y), x.view(torch.int32).view(8, 8)[[3, 5]])


def test_a_symbol_is_found_in_a_size_that_is_computed_from_it():
    n, pairs = T.dynamic("n, pairs")

    @T.prim_func
    def main(
        Starts: T.Tensor(n + 1, "int32"), Ends: T.Tensor(2 * (pairs - 1), "int32"), Y: T.Tensor(2, "int32")
    ):
        with T.Kernel(1):
            Y[0], Y[1] = n, pairs

    assert run(main, *(torch.zeros(size, dtype=torch.int32) for size in (6, 14, 2))).tolist() == [5, 8]


def test_an_elem_offset_is_read_at_each_use_but_an_address_once():
    x, y = torch.arange(16, dtype=torch.int32), torch.zeros(2, dtype=torch.int32)

    @T.prim_func
    def main(X: like(x), Y: like(y)):
        with T.Kernel(1):
            values, at = T.alloc_shared(16, "int32"), T.alloc_shared(1, "int32")
            T.copy(X, values)
            at[0] = 3
            moving = T.decl_buffer(4, "int32", data=values.data, elem_offset=at[0])
            fixed = T.make_tensor(T.address_of(values[at[0]]), 4, "int32")
            at[0] = 9
            Y[0], Y[1] = moving[1], fixed[1]

    assert run(main, x, y).tolist() == [10, 4]


def test_a_negative_index_counts_from_the_end_of_the_view():
    x, y = torch.arange(16, dtype=torch.int32), torch.zeros(4, dtype=torch.int32)

    @T.prim_func
    def main(X: like(x), Y: like(y)):
        with T.Kernel(1):
            view = T.make_tensor(T.address_of(X[8]), 4, "int32")
            for i in T.serial(4):
                Y[i] = view[-1 - i]

    assert run(main, x, y).tolist() == [11, 10, 9, 8]
