"""Exception dumps, from a fault to `jumar replay`."""

import json
import shutil
import struct
import sys
from pathlib import Path

import jumar
import numpy as np
import pytest
import tilelang
import tilelang.ascend.language as M
import tilelang.language as T
import torch
from jumar import cli, dumps
from jumar.host import kernel as kernels
from jumar.host.engine import CpuEngine
from tilelang.tools.ascend_exception_dump_bin import parse_exception_dump, read_msaicerr_bin

VERSION_1 = Path(__file__).with_name("version_1.dump")  # never write it again: later releases must open it
DUMPING = {"tl.ascend_auto_sync": True, tilelang.PassConfigKey.TL_ASCEND_EXCEPTION_DUMP: True}


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_DUMP_PATH", str(tmp_path / "dumps é"))
    monkeypatch.setenv("ASCEND_DUMP_SCENE", "aic_err_brief_dump")
    monkeypatch.delenv("NPU_COLLECT_PATH", raising=False)
    with jumar.collect():
        yield tmp_path / "dumps é"


def files(root):
    return sorted(root.glob("extra-info/data-dump/0/*"))


def counting(dtype="float32", configs=DUMPING):
    """Adds `step` to X in place, and stops in each block whose first element of Y has passed 10."""

    @T.prim_func
    def main(
        Out: T.Tensor((4, 16), "float32"),
        X: T.Tensor((4, 16), "float32"),
        step: T.float32,
        Spare: T.Tensor((16,), "float32"),
        Y: T.Tensor((4, 16), dtype),
    ):
        with T.Kernel(4, threads=1, is_npu=True) as cid, T.Scope("V"):
            x = T.alloc_ub((16,), "float32")
            T.copy(X[cid, :], x)
            T.tile.add(x, x, step)
            T.copy(x, X[cid, :])
            T.copy(x, Out[cid, :])
            assert T.float32(Y[cid, 0]) < 10, "too large"

    return tilelang.compile(main, out_idx=[0], workspace_idx=[3], pass_configs=configs)


def rows(*firsts):
    return (torch.tensor(firsts)[:, None] + torch.arange(16) / 16).npu()


def fault(kernel, *values):
    with pytest.raises(jumar.KernelError) as caught:
        kernel(*values)
    return caught.value.findings[0]


def test_the_tensors_come_back_in_the_order_of_the_parameters(root):
    x, y = rows(0, 1, 2, 3), rows(1, 2, 50, 60)
    fault(counting(), x, 0.5, y)
    tensors = parse_exception_dump(root, "main_kernel")
    assert [(t["name"], t["type"], t["index"], t["dtype"], t["data"].shape) for t in tensors] == [
        ("Out", "output", 0, "float32", (4, 16)),
        ("X", "input", 0, "float32", (4, 16)),
        ("Spare", "workspace", 0, "float32", (16,)),
        ("Y", "input", 1, "float32", (4, 16)),
    ]
    assert tensors[1]["data"].tolist() == x.tolist()
    assert read_msaicerr_bin(tensors[3]["file"], np.float32, (4, 16)).tolist() == y.tolist()
    assert len(parse_exception_dump(str(root), "main", root / "elsewhere", 0)) == 4
    with pytest.raises(FileNotFoundError, match="ASCEND_DUMP_SCENE"):
        parse_exception_dump(root, "mai")


@pytest.mark.parametrize("settings", [{"threads": 1}, {"threads": 4}, {"check": False, "poison": True}])
def test_it_holds_the_first_faulting_block_and_the_newest_wins(root, settings):
    kernel = counting()
    fault(kernel, rows(0, 0, 0, 0), 9.0, rows(50, 0, 0, 0))
    with jumar.override(**settings):
        finding = fault(kernel, rows(0, 1, 2, 3), 0.5, rows(1, 2, 50, 60))
    dump = dumps.read(root)
    assert (len(files(root)), dump.block, dump.fault, dump.arguments[2].value) == (2, 2, finding, 0.5)
    assert dump.machine_ir == kernel.program.machine_ir
    assert "too large" in dump.lines[__file__, finding.locations[0].line]
    (buffer,) = dump.buffers
    assert (buffer.name, buffer.core, buffer.value.tolist()) == ("x", "vector core 0", rows(2.5)[0].tolist())


def test_a_replay_starts_from_what_was_passed_and_keeps_aliases(root):
    x = rows(0, 1, 9, 3)
    finding = fault(counting(), x, 2.0, x)  # only the kernel's own store makes block 2 fail
    dump = dumps.read(root)
    assert (dump.arguments[4].before[2, 0], dump.arguments[4].value[2, 0]) == (9, 11)
    assert [each for each in dump.replay()[0] if each.is_fatal] == [finding]


@pytest.mark.parametrize("has_ml_dtypes", [False, True])
def test_a_dtype_that_numpy_lacks(root, monkeypatch, has_ml_dtypes):
    pytest.importorskip("ml_dtypes") if has_ml_dtypes else monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    y = rows(-1, 2, 3e30, 4).bfloat16()
    fault(counting("bfloat16"), rows(0, 0, 0, 0), 1.0, y)
    tensor = parse_exception_dump(root)[-1]
    assert (tensor["dtype"], tensor["data"].dtype.name) == (
        "bfloat16",
        "bfloat16" if has_ml_dtypes else "float32",
    )
    assert tensor["data"].astype(np.float32).tolist() == y.float().tolist()


def test_a_deadlock_and_the_cube_cores_buffers_row_by_row(root):
    @T.prim_func
    def stuck(A: T.Tensor((32, 48), "float16")):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            a = T.alloc_L1((32, 48), "float16")
            sums = T.alloc_L0C((32, 32), "float32")
            T.copy(A, a)
            T.gemm_v0(a, a, sums, transpose_B=True, init=True)
            T.barrier_all()
            T.wait_cross_flag(1)

    a = torch.randint(-4, 4, (32, 48)).half()
    assert fault(tilelang.compile(stuck, pass_configs=DUMPING), a.npu()).kind == "deadlock"
    dump = dumps.read(root)
    buffers = {buffer.name: buffer.value.tolist() for buffer in dump.buffers}
    assert (buffers["a"], buffers["sums"]) == (a.tolist(), (a.float() @ a.float().T).tolist())
    assert dump.replay()[0] == [dump.fault]


def test_a_stray_access_keeps_one_dump_and_a_strided_tensor_its_shape(root):
    @M.prim_func
    def main(X: M.StridedTensor((4, 8), (16, 1), "float32"), Y: M.Tensor((64,), "float32")):
        with M.Kernel(1):
            x = M.alloc_shared((4, 8), "float32")
            M.copy(X, x)
            M.copy(x[0, :], Y[56:64])

    kernel = tilelang.compile(main, pass_configs=DUMPING)
    for first in (1, 2):
        x = rows(first, 0, 0, 0)[:, 8:]
        kernel(x, torch.zeros(8).npu())
    dump = dumps.read(*files(root))
    assert (dump.fault.kind, dump.fault.is_fatal, dump.chip) == ("out-of-bounds", False, "950")
    assert dump.arguments[0].value.tolist() == x.tolist()
    assert dump.fault in dump.replay()[0]


def test_a_kernel_that_follows_addresses_is_dumped_but_not_replayed(root, capsys):
    @M.prim_func
    def main(Table: M.Tensor((1,), "int64")):
        with M.Kernel(1):
            far = M.make_tensor(Table[0], (8,), "float32")
            x = M.alloc_shared((8,), "float32")
            M.copy(far, x)
            M.copy(x, far)

    fault(tilelang.compile(main, pass_configs=DUMPING), torch.tensor([8192]).npu())
    assert [tensor["data"].tolist() for tensor in parse_exception_dump(root)] == [[8192]]
    assert cli.main(["replay", str(root)]) == 2
    assert "follows addresses" in capsys.readouterr().err


def test_another_engines_fault_is_run_again_on_copies(root, monkeypatch):
    class Other:
        def __init__(self, name, program):
            self.launch = CpuEngine(program).launch

    monkeypatch.setattr(kernels, "create_engine", Other)
    x = rows(0, 1, 9, 3)
    finding = fault(counting(), x, 2.0, x)
    dump = dumps.read(root)
    assert (dump.fault, dump.arguments[4].before[2, 0], x[2, 0].item()) == (finding, 9, 11)


def test_nothing_is_written_unless_all_is_asked_for(root, monkeypatch):
    values = rows(0, 0, 0, 0), 1.0, rows(50, 0, 0, 0)
    counting()(*values[:2], rows(0, 0, 0, 0))
    fault(counting(configs={"tl.ascend_auto_sync": True}), *values)
    monkeypatch.setenv("ASCEND_DUMP_SCENE", "brief")
    with pytest.warns(UserWarning, match="use aic_err_brief_dump"):
        fault(counting(), *values)
    monkeypatch.delenv("ASCEND_DUMP_SCENE")
    fault(counting(), *values)
    assert not root.exists()


def test_a_folder_that_cannot_be_written_does_not_hide_the_fault(root, capsys):
    root.write_text("a file")
    fault(counting(), rows(0, 0, 0, 0), 1.0, rows(50, 0, 0, 0))
    assert "cannot write an exception dump" in capsys.readouterr().err


def test_a_kernels_name_stays_in_the_folder(root):
    names = "../../up", "核" * 200 + "a", "核" * 200 + "b"
    root.mkdir()
    for name in names:
        shutil.copy(VERSION_1, dumps.new_path(root, name))
    assert {dumps.newest(root, name) for name in names} == set(root.iterdir())


def test_a_dump_of_version_1_is_read_and_replayed(capsys, tmp_path):
    dump = dumps.read(VERSION_1)
    assert [(each.name, each.role, np.asarray(each.before).tolist()) for each in dump.arguments[:2]] == [
        ("X", "input", [0, 1, 2, 3, 4, 5, 6, 7]),
        ("factor", "scalar", 1000.0),
    ]
    assert cli.main(["replay", "--values", "--json", str(tmp_path / "r.json"), str(VERSION_1)]) == 3
    out, errors = capsys.readouterr()
    assert "x, at 0 in UB of vector core 0: float32[8]" in out and "7000." in out
    assert "scale.py:16   T.copy(x[T.int32(x[1]) * 64], Y)" in errors and errors.endswith("is reproduced\n")
    assert json.loads((tmp_path / "r.json").read_text())["findings"][0]["kind"] == "out-of-bounds"
    assert cli.main(["replay", "--ir", str(VERSION_1)]) == 0
    assert capsys.readouterr().out == dump.machine_ir


def test_a_shape_that_outgrows_its_memory_gives_what_is_there(tmp_path):
    start, _, rest = VERSION_1.read_bytes().rpartition(struct.pack("3q", 1, 8, 1))  # Y's rank, extent, stride
    (tmp_path / "d").write_bytes(start + struct.pack("3q", 1, 2**62, 4) + rest)
    assert dumps.read(tmp_path / "d").arguments[2].value.shape == (8,)


def test_a_fault_that_does_not_happen_again(capsys, tmp_path):
    (tmp_path / "d").write_bytes(VERSION_1.read_bytes().replace(struct.pack("d", 1000), struct.pack("d", 0)))
    assert cli.main(["replay", str(tmp_path / "d")]) == 0
    assert "did not happen again" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: b"", "not a dump"),
        (lambda whole: b"\x80\x04cos\nsystem\n.", "not a dump"),
        (lambda whole: whole[:-8], "ends too soon"),
        (lambda whole: whole * 2, "follows its end"),
        (lambda whole: whole[:8] + b"\2" + whole[9:], "version 2, and this Jumar reads up to version 1"),
    ],
)
def test_a_bad_file_is_refused_in_one_line(capsys, tmp_path, damage, message):
    (tmp_path / "d").write_bytes(damage(VERSION_1.read_bytes()))
    assert cli.main(["replay", str(tmp_path / "d")]) == 2
    errors = capsys.readouterr().err
    assert message in errors and errors.count("\n") == 1
