"""Calling a compiled kernel."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jumar
import pytest
import tilelang
import tilelang.ascend.language as M
import tilelang.language as T
import torch
from host_kernels import N, double, scale_and_copy, synced
from jumar.errors import JumarError


@pytest.fixture
def x():
    return torch.arange(N, dtype=torch.float32).npu()


def test_one_output_is_a_tensor_and_any_other_number_a_list(x):
    assert torch.equal(synced(double(), out_idx=-1)(x), 2 * x)
    z, y = synced(scale_and_copy(), out_idx=[3, -2])(x, 3.0, stream=0)
    assert torch.equal(y, 3 * x) and torch.equal(z, x)
    assert synced(double())(x, y) == []
    assert torch.equal(y, 2 * x)


def test_a_workspace_is_allocated_and_not_returned(x):
    assert torch.equal(synced(scale_and_copy(), out_idx=[2], workspace_idx=[3])(x, 0.5), x / 2)


def test_outputs_are_sized_from_symbols_at_each_call():
    kernel = synced(double(T.symbolic("n")), out_idx=[1])
    for n in (8, 200, 0):
        x = torch.randn(n).npu()
        assert torch.equal(kernel(x), 2 * x)


def test_an_output_that_is_read_starts_as_zeros(x):
    kernel = synced(double(), out_idx=[0])
    torch.full((N,), 7.0, device="npu")  # leaves its bytes in the allocator's cache
    with jumar.collect():
        assert not kernel(x).any()


def test_a_short_call_returns_the_tensors_that_are_only_written(x):
    kernel = synced(scale_and_copy(), out_idx=-1)
    with jumar.collect() as found:
        y, z = kernel(x, 3.0)
        line = sys._getframe().f_lineno - 1
    assert torch.equal(y, 3 * x) and torch.equal(z, x)
    assert [(f.kind, f.locations[0].line, f.fix) for f in found] == [
        ("portability", line, "compile with out_idx=[2, 3]")
    ]


def test_the_adapter_compares_no_shapes_and_ignores_surplus_arguments(x):
    kernel = synced(double(), out_idx=-1)
    assert jumar.check(kernel, x.view(1, 1, 1, 1, 1, 1, 1, 8, 8)) == []
    with pytest.warns(UserWarning, match="takes 1 argument but was given 2") as caught:
        assert torch.equal(kernel(x, x), 2 * x)
    assert caught[0].filename == __file__


def test_mainline_warns_of_a_shape_that_differs(x):
    @M.prim_func
    def main(X: M.Tensor((N,), "float32"), Y: M.Tensor((N,), "float32")):
        with M.Kernel(1):
            tile = M.alloc_shared((N,), "float32")
            M.copy(X, tile)
            M.copy(tile, Y)

    kernel = tilelang.compile(main, out_idx=-1)
    assert jumar.check(kernel, x) == []
    assert [finding.kind for finding in jumar.check(kernel, x.view(8, 8))] == ["portability"]


def test_a_kernel_is_confined_to_the_storage_from_its_tensor_on(x):
    with jumar.collect() as found:
        y = synced(double(), out_idx=-1)(x[N // 2 :])
    assert torch.equal(y[: N // 2], 2 * x[N // 2 :]) and not y[N // 2 :].any()
    assert [finding.kind for finding in found] == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("arguments", "kind", "words"),
    [
        (lambda x: (x.half(), 1.0), ValueError, "`X` of `main` must be torch.float32, not torch.float16"),
        (lambda x: (x.cpu(), 1.0), ValueError, "fix: move it with `.npu()`"),
        (lambda x: (x.repeat(2)[::2], 1.0), ValueError, "must be contiguous"),
        (lambda x: (None, 1.0), ValueError, "must be a tensor, not NoneType"),
        (lambda x: (x, x[0]), TypeError, "`.item()`"),
        (lambda x: (x,), IndexError, "`factor` is missing"),
        (lambda x: (), IndexError, "fix: call it as kernel(X, factor), which returns Y, Z"),
    ],
)
def test_bad_arguments_are_refused_at_the_callers_line(x, arguments, kind, words):
    kernel = synced(scale_and_copy(), out_idx=[2, 3])
    with pytest.raises(kind) as caught:
        kernel(*arguments(x))
    assert isinstance(caught.value, JumarError)
    assert words in str(caught.value)
    assert caught.value.location.source == "kernel(*arguments(x))"


def say_number():
    @T.prim_func
    def main(Unused: T.Tensor((1,), "int32"), number: T.int32):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            T.printf("number %d\n", number)

    return tilelang.compile(main)


def test_printed_text_goes_to_stdout_and_an_unused_tensor_may_be_none(capsys):
    say_number()(None, -7)
    assert "number -7\n" in capsys.readouterr().out


def test_an_integer_scalar_must_fit():
    with pytest.raises(ValueError, match="cannot hold 2147483648"):
        say_number()(None, 2**31)
    with pytest.raises(TypeError, match="pass an int"):
        say_number()(None, 1.5)


def test_a_graph_records_a_launch_and_replays_it(x):
    kernel, graph, y = synced(double()), torch.npu.NPUGraph(), torch.zeros(N).npu()
    with torch.npu.graph(graph):
        kernel(x, y)
    assert not y.any()
    x.fill_(4)
    graph.replay()
    assert y.tolist() == [8] * N


def test_threads_share_a_kernel(x):
    kernel = synced(scale_and_copy(), out_idx=[2], workspace_idx=[3])
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda k: torch.equal(kernel(x, float(k)), k * x), range(64)))


def test_ctrl_c_stops_an_endless_kernel_and_the_next_launch_works(x):
    @T.prim_func
    def main(X: T.Tensor((N,), "float32")):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            while X[0] == 0:
                X[1] = 1.0

    endless = tilelang.compile(main)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            endless(x)
    finally:
        signal.signal(signal.SIGINT, before)
    assert torch.equal(synced(double(), out_idx=-1)(x), 2 * x)


def test_only_the_ascendc_engine_needs_a_compiler(x, monkeypatch):
    monkeypatch.setenv("JUMAR_CXX", "no-such-compiler")
    kernel = synced(double(), out_idx=-1)
    assert "AscendC::" in kernel.get_kernel_source() and torch.equal(kernel(x), 2 * x)
    with jumar.override(engine="ascendc"), pytest.raises(RuntimeError, match="no-such-compiler"):
        kernel(x)
