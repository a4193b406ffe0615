"""What a call allocates: outputs that nothing writes, and workspaces."""

import jumar
import tilelang
import tilelang.language as T
import torch

N = 64
ROW = T.Tensor((N,), "float32")


def halfway(**indices):
    """Copies the first half of X to Y by way of Stage, if `wanted`. The other half of Stage is undefined."""

    @T.prim_func
    def main(X: ROW, wanted: T.int32, Y: ROW, Stage: ROW, Spare: ROW):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            x = T.alloc_ub((N,), "float32")
            T.copy(X[: N // 2], x[: N // 2])
            T.copy(x, Stage)
            T.copy(Stage, x)
            if wanted > 0:
                T.copy(x[: N // 2], Y[: N // 2])

    return tilelang.compile(main, pass_configs={"tl.ascend_auto_sync": True}, **indices)


def check(kernel, wanted):
    return jumar.check(kernel, torch.randn(N).npu(), wanted)


def test_half_an_output_and_workspaces_of_any_name_pass():
    assert check(halfway(out_idx=[2], workspace_idx=[3, 4]), 1) == []


def test_an_output_that_no_statement_writes():
    [found] = check(halfway(out_idx=[2, 4], workspace_idx=[3]), 1)
    assert (found.kind, found.is_error, "`Spare`" in found.message) == ("uninitialized", False, True)
    assert "out_idx" in found.fix


def test_an_output_whose_store_does_not_run():
    [found] = check(halfway(out_idx=[2], workspace_idx=[3, 4]), 0)
    assert "`Y`" in found.message
    assert found.locations[1].source.startswith("T.copy(x[: N // 2], Y")


def test_an_error_is_reported_alone():
    [found] = check(halfway(out_idx=[2, 3, 4]), 0)
    assert (found.is_error, "reaches `Stage`" in found.message) == (True, True)
