"""The order between pipes, cores and blocks: automatic, claimed, and written by hand."""

import itertools
import random

import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from mainline_harness import MANUAL, eighths, findings_of, like, lines_of, run


def source_of(function):
    return tilelang.compile(function).program.machine_ir


@pytest.mark.parametrize(
    ("spaces", "cores"), [("ub", "vectors(1) @"), ("l1", "cubes(1) @"), ("ub l1", "cubes(1) vectors(2)")]
)
def test_the_body_decides_the_cores(spaces, cores):
    @T.prim_func
    def main(A: T.Tensor((16, 16))):
        with T.Kernel(1):
            for space in spaces.split():
                T.copy(A, (T.alloc_shared if space == "ub" else T.alloc_l1)((16, 16), "float32"))

    assert f"grid(1) {cores}" in source_of(main)


def random_exchange(seed):
    """Steps that pass 32 by 32 tiles round both kinds of core, some of them only in certain trips."""
    generator = random.Random(seed)
    kinds = ["load", "add", "to_l1", "multiply", "to_ub", "to_gm", "store", "load_l1", "leave"]
    weights = [2, 2, 3, 3, 3, 2, 2, 2, 1]
    return [
        (
            generator.choices(kinds, weights)[0],
            generator.randrange(2),
            generator.randrange(2),
            generator.choice([1, 1, 1, 2, 3]),
        )
        for _ in range(9)
    ]


def in_order(steps, tiles, trips):
    """What the steps mean, one after another."""
    gm, ub, l1, sums = list(tiles), list(tiles), list(tiles), tiles[0]
    for trip in range(trips):
        for kind, i, j, period in steps:
            if trip % period:
                continue
            if kind == "leave" and trip == 3:
                break
            sums = l1[i] if kind == "multiply" else sums
            updates = {
                "load": (ub, gm[j]),
                "add": (ub, ub[j] + 1),
                "to_l1": (l1, ub[j]),
                "to_ub": (ub, sums),
                "to_gm": (gm, sums),
                "store": (gm, ub[j]),
                "load_l1": (l1, gm[j]),
            }
            if kind in updates:
                updates[kind][0][i] = updates[kind][1]
    return torch.stack([*gm, *ub])


@pytest.mark.parametrize("seed", range(30))
def test_a_block_behaves_as_its_text_reads(seed):
    steps, tiles = random_exchange(seed), eighths(2, 32, 32, dtype=torch.float32)

    @T.prim_func
    def main(Identity: T.Tensor((32, 32)), G: T.Tensor((4, 32, 32))):
        with T.Kernel(1):
            ub = [T.alloc_shared((16, 32), "float32") for _ in range(2)]
            l1 = [T.alloc_l1((32, 32), "float32") for _ in range(3)]
            sums = T.alloc_l0c((32, 32), "float32")
            T.copy(Identity, l1[2])
            for i in (0, 1):
                T.dual_copy(G[i, :, :], ub[i])
                T.copy(G[i, :, :], l1[i])
            T.gemm(l1[0], l1[2], sums, transpose_B=True, clear_accum=True)
            for trip in T.Pipelined(6, num_stages=2, annotations={"enable_offset": True}):
                for kind, i, j, period in steps:
                    if trip % period == 0:
                        take_step(kind, i, j, trip, G, ub, l1, sums)
            for i in (0, 1):
                T.dual_copy(ub[i], G[2 + i, :, :])

    assert torch.equal(run(main, torch.eye(32), tiles.repeat(2, 1, 1)), in_order(steps, tiles, 6))


@T.macro
def take_step(kind, i, j, trip, G, ub, l1, sums):
    if kind == "add":
        with T.SimtVF():
            for r, c in T.Parallel(16, 32):
                ub[i][r, c] = ub[j][r, c] + 1
    elif kind == "multiply":
        T.gemm(l1[i], l1[2], sums, transpose_B=True, clear_accum=True)
    elif kind == "leave":
        if trip == 3:
            T.continue_loop()
    elif kind in ("to_gm", "load_l1"):
        T.copy(*((sums, G[i, :, :]) if kind == "to_gm" else (G[j, :, :], l1[i])))
    else:
        T.dual_copy(
            *{
                "load": (G[j, :, :], ub[i]),
                "to_l1": (ub[j], l1[i]),
                "to_ub": (sums, ub[i]),
                "store": (ub[j], G[i, :, :]),
            }[kind]
        )


@pytest.mark.parametrize("carries", [False, True], ids=["free", "carried"])
@pytest.mark.parametrize("trips", [0, 1, 2, 5])
def test_enable_offset_staggers_what_it_safely_can(carries, trips):
    """Cube, Vector, Cube, Vector. A value that the second half leaves for the next first half forbids it."""
    a = eighths(5, 32, 32, dtype=torch.float32)

    @T.prim_func
    def main(A: like(a), Identity: T.Tensor((32, 32)), Out: like(a), n: T.int32):
        with T.Kernel(1):
            tile, again, identity = [T.alloc_l1((32, 32), "float32") for _ in range(3)]
            half, kept, last = [T.alloc_shared((16, 32), "float32") for _ in range(3)]
            sums = T.alloc_l0c((32, 32), "float32")
            T.copy(Identity, identity)
            T.clear(last)
            for step in T.Pipelined(n, num_stages=2, annotations={"enable_offset": True}):
                T.copy(A[step, :, :], tile)
                T.gemm(tile, identity, sums, transpose_B=True, clear_accum=True)
                T.dual_copy(sums, half)
                with T.SimtVF():
                    for r, c in T.Parallel(16, 32):
                        kept[r, c] = half[r, c] + (last[r, c] if carries else 1)
                T.dual_copy(kept, again)
                T.gemm(again, identity, sums, transpose_B=True, clear_accum=True)
                T.dual_copy(sums, last)
                with T.SimtVF():
                    for r, c in T.Parallel(16, 32):
                        last[r, c] += kept[r, c]
                T.dual_copy(last, Out[step, :, :])

    expected, last = torch.zeros_like(a), 0
    for step in range(trips):
        expected[step] = last = 2 * (a[step] + (last if carries else 1))
    assert torch.equal(run(main, a, torch.eye(32), torch.zeros_like(a), trips), expected)
    assert source_of(main).count(" mma ") == (2 if carries else 4)


def test_data_flows_by_stage_before_it_flows_by_text():
    a = torch.arange(24.0).reshape(3, 8)

    @T.prim_func
    def main(A: like(a), Out: like(a)):
        with T.Kernel(1):
            tile = T.alloc_shared(8, "float32")
            for step in T.Pipelined(3, num_stages=2, annotations={"enable_offset": True}):
                with T.Stage(2):
                    T.copy(tile, Out[step, :])
                if step > 0:
                    with T.Stage(1):
                        tile[0] = -1
                T.copy(A[step, :], tile)

    expected = a.clone()
    expected[1:, 0] = -1
    assert torch.equal(run(main, a, torch.zeros_like(a)), expected)


def squares(declare):
    """Each of four tiles times its own transpose, through the Vector cores."""

    @T.prim_func
    def main(A: T.Tensor((4, 32, 32), "bfloat16"), Out: T.Tensor((4, 32, 32))):
        with T.Kernel(1):
            tile, sums = T.alloc_l1((32, 32), "bfloat16"), T.alloc_l0c((32, 32), "float32")
            half = T.alloc_shared((16, 32), "float32")
            for step in T.Pipelined(4, num_stages=2):
                T.evaluate(declare(tile, half))
                T.copy(A[step, :, :], tile)
                T.gemm(tile, tile, sums, transpose_B=True, clear_accum=True)
                T.dual_copy(sums, half)
                T.dual_copy(half, Out[step, :, :])

    return main


@pytest.mark.parametrize(("asked", "given"), [("auto", 2), (3, 3), (1, 1)])
def test_a_buffer_between_cores_gets_versions(asked, given):
    a = eighths(4, 32, 32)
    main = squares(lambda tile, half: T.annotate_buffer_versions({half: asked}))
    assert f"%half: f32[16, 32] ub versions({given})" in source_of(main)
    assert torch.equal(run(main, a, torch.zeros(4, 32, 32)), a.float() @ a.float().mT)


@pytest.mark.parametrize("which", [0, 1], ids=["within a core", "between cores"])
def test_a_false_assume_no_conflict_is_a_race(which):
    arguments = eighths(4, 32, 32), torch.zeros(4, 32, 32)
    findings, _ = findings_of(
        squares(lambda *both: T.assume_no_conflict(both[which], cross=True)), *arguments
    )
    assert findings
    assert all(finding.kind == "race" and ("tile", "half")[which] in finding.message for finding in findings)
    run(
        squares(lambda *both: (T.assume_no_conflict(both[which]), T.assume_conflict(both[which]))), *arguments
    )
    run(squares(lambda *both: T.assume_no_conflict(both[which], level=-1)), *arguments)


def test_a_true_assume_no_conflict_saves_its_flags():
    def scatter(claims):
        @T.prim_func
        def main(Rows: T.Tensor(4, "int32"), Out: T.Tensor((4, 8))):
            with T.Kernel(1):
                tile = T.alloc_shared(8, "float32")
                T.fill(tile, 1)
                for i in T.serial(4):
                    if claims:
                        T.assume_no_conflict(Out)
                    T.copy(tile, Out[Rows[i], :])

        return main

    assert "barrier mte3" in source_of(scatter(False))
    assert "barrier mte3" not in source_of(scatter(True))
    assert run(scatter(True), torch.tensor([2, 0, 3, 1], dtype=torch.int32), torch.zeros(4, 8)).all()


@pytest.mark.parametrize("versions", [2, 1])
def test_a_partly_rewritten_buffer_keeps_its_rest(versions):
    a = torch.arange(48.0).reshape(3, 16)

    @T.prim_func
    def main(A: like(a), Out: like(a)):
        with T.Kernel(1):
            tile = T.alloc_shared(16, "float32")
            T.annotate_buffer_versions({tile: versions})
            T.copy(A[0, :], tile)
            for step in T.Pipelined(3, num_stages=2):
                T.copy(A[step, :8], tile[:8])
                T.copy(tile, Out[step, :])

    findings, result = findings_of(main, a, torch.zeros_like(a))
    assert torch.equal(result, torch.cat([a[:, :8], a[:1, 8:].expand(3, 8)], dim=1))
    assert [(f.kind, "tile[:8]" in lines_of(f)) for f in findings] == [("portability", True)] * (versions - 1)


def test_a_loop_that_claims_a_buffer_finds_what_it_left_in_each_version():
    a = torch.arange(16.0).reshape(2, 8)

    @T.prim_func
    def main(A: like(a), Out: T.Tensor((3, 2, 8))):
        with T.Kernel(1):
            tile = T.alloc_shared(8, "float32")
            T.annotate_buffer_versions({tile: 2})
            for outer in T.serial(3):
                for inner in T.serial(2, annotations={"multi_buffer_eligible": [tile]}):
                    if outer == 0:
                        T.copy(A[inner, :], tile)
                    T.copy(tile, Out[outer, inner, :])

    assert torch.equal(run(main, a, torch.zeros(3, 2, 8)), a.expand(3, 2, 8))


@pytest.mark.parametrize(
    ("kib", "has_threads", "fits"), [(248, False, True), (216, True, True), (217, True, False)]
)
def test_threads_take_32_kib_of_ub(kib, has_threads, fits):
    @T.prim_func
    def main(Out: T.Tensor(8)):
        with T.Kernel(1):
            tile = T.alloc_shared(kib * 256, "float32")
            T.fill(tile[:8], 1)
            if has_threads:
                with T.SimtVF():
                    T.fill(tile[:8], 2)
            T.copy(tile[:8], Out)

    findings, _ = findings_of(main, torch.zeros(8))
    assert [(f.kind, "SimtVF" in f.fix) for f in findings] == [("capacity", True)] * (not fits)


# ---- By hand ----


def locked_pipeline(left_out=None):
    @T.macro
    def holding(pipe, lock, work):
        if left_out != ("get", pipe):
            T.ascend_get_buf(pipe, lock)
        T.evaluate(work())
        if left_out != ("release", pipe):
            T.ascend_rls_buf(pipe, lock)

    @T.prim_func
    def main(A: T.Tensor((6, 8)), Out: T.Tensor((6, 8))):
        with T.Kernel(1):
            slots = T.alloc_shared((2, 8), "float32")
            for step in T.serial(6):
                holding("PIPE_MTE2", step % 2, lambda: T.copy(A[step, :], slots[step % 2, :]))  # noqa: B023
                holding("PIPE_MTE3", step % 2, lambda: T.copy(slots[step % 2, :], Out[step, :]))  # noqa: B023

    return main


def test_locks_are_granted_in_program_order():
    a = torch.arange(48.0).reshape(6, 8)
    assert torch.equal(run(locked_pipeline(), a, torch.zeros_like(a), **MANUAL), a)
    for left_out, kind in ((("get", "PIPE_MTE3"), "race"), (("release", "PIPE_MTE2"), "deadlock")):
        findings, _ = findings_of(locked_pipeline(left_out), a, torch.zeros_like(a), **MANUAL)
        assert findings[0].kind == kind


def by_hand(unit_flag=3, waits=True):
    @T.prim_func
    def main(A: T.Tensor((32, 32), "bfloat16"), Out: T.Tensor((32, 32))):
        with T.Kernel(1):
            tile, sums = T.alloc_l1((32, 32), "bfloat16"), T.alloc_l0c((32, 32), "float32")
            half = T.alloc_shared((16, 32), "float32")
            with T.Vector():
                if waits:
                    T.ascend_cross_core_wait_flag(4, "PIPE_MTE3", 5)
                T.dual_copy(half, Out)
            with T.Cube():
                T.copy(A, tile)
                T.ascend_set_flag("MTE2_MTE1", 0)
                T.ascend_wait_flag("MTE2_MTE1", 0)
                T.gemm(tile, tile, sums, transpose_B=True, clear_accum=True, unit_flag_ctrl=unit_flag)
                T.dual_copy(sums, half, unit_flag_ctrl=unit_flag)
                for vector in (0, 16) if waits else ():
                    T.ascend_cross_core_set_flag(4, "PIPE_FIX", 5 + vector)

    return main


@pytest.mark.parametrize("options", [MANUAL, {}], ids=["manual", "automatic"])
def test_cores_that_signal_by_hand_run_side_by_side(options):
    a = eighths(32, 32)
    assert torch.equal(run(by_hand(), a, torch.zeros(32, 32), **options), a.float() @ a.float().T)


@pytest.mark.parametrize(("mistake", "buffer"), [({"unit_flag": 0}, "sums"), ({"waits": False}, "half")])
def test_manual_mode_inserts_nothing(mistake, buffer):
    findings, _ = findings_of(by_hand(**mistake), eighths(32, 32), torch.zeros(32, 32), **MANUAL)
    assert any(finding.kind == "race" and buffer in finding.message for finding in findings)


@pytest.mark.parametrize("meets", [True, False])
def test_blocks_need_a_barrier(meets):
    @T.prim_func
    def main(Out: T.Tensor((4, 8))):
        shared = T.alloc_global((4, 8), "float32")
        with T.Kernel(4) as block:
            tile = T.alloc_shared(8, "float32")
            T.fill(tile, block)
            T.copy(tile, shared[block, :])
            if meets:
                T.ascend_sync_inter_arrive("PIPE_MTE3", 0)
                T.ascend_sync_inter_wait("PIPE_MTE2", 0)
            T.copy(shared[3 - block, :], tile)
            T.copy(tile, Out[block, :])

    if meets:
        assert run(main, torch.zeros(4, 8))[:, 0].tolist() == [3, 2, 1, 0]
    else:
        assert "race" in [finding.kind for finding in findings_of(main, torch.zeros(4, 8))[0]]


def test_a_wait_on_a_pipe_that_both_cores_have_goes_with_its_set():
    a = eighths(2, 16, 16)

    @T.prim_func
    def main(A: like(a), Out: T.Tensor((2, 16, 16))):
        first = T.alloc_global((2, 16, 16), "bfloat16")
        with T.Kernel(2) as block:
            tile, sums = T.alloc_l1((16, 16), "bfloat16"), T.alloc_l0c((16, 16), "float32")
            half = T.alloc_shared((8, 16), "float32")
            for source, plane in ((A, block), (first, 1 - block)):
                T.copy(source[plane, :, :], tile)
                T.gemm(tile, tile, sums, transpose_B=True, clear_accum=True)
                if source is A:
                    T.copy(sums, first[block, :, :])
                    T.ascend_sync_inter_arrive("PIPE_FIX", 3)
                    T.ascend_sync_inter_wait("PIPE_MTE2", 3)
            T.dual_copy(sums, half)
            T.dual_copy(half, Out[block, :, :])

    square = (a.float() @ a.float().mT).bfloat16().float().flip(0)
    assert torch.equal(run(main, a, torch.zeros(2, 16, 16)), square @ square.mT)


def test_shared_scalars_steer_the_cube_core():
    a, chosen = eighths(16, 16), torch.tensor([[0, 0], [0, 1]], dtype=torch.int32)

    @T.prim_func
    def main(A: like(a), Chosen: like(chosen), Out: T.Tensor((2, 16, 16))):
        with T.MixedKernel(2) as (block, sid):
            tile, sums = T.alloc_l1((16, 16), "bfloat16"), T.alloc_l0c((16, 16), "float32")
            votes = T.alloc_ss(2)
            votes[sid] = Chosen[block, sid]
            if T.view(votes, 1, "uint64")[0] != 0:
                T.copy(A, tile)
                T.gemm(tile, tile, sums, transpose_B=True, clear_accum=True)
                T.copy(sums, Out[block, :, :])

    result = run(main, a, chosen, torch.zeros(2, 16, 16))
    assert not result[0].any()
    assert torch.equal(result[1], a.float() @ a.float().T)


# ---- Tile schedulers ----


def visits(kind, describe, ends=(0,), **options):
    """What three cores see at each of their steps, in the order of the tiles' numbers."""

    @T.prim_func
    def main(Ends: T.Tensor(len(ends), "int32"), Out: T.Tensor((200, 4), "int32")):
        with T.Kernel(3) as core:
            grouped = (
                {"grouped_layout": Ends, "num_groups": len(ends), "alignment": 64} if len(ends) > 1 else {}
            )
            tiles = kind(block_m=16, block_n=16, num_cores=3, **options, **grouped)
            tiles.init(core)
            while tiles.valid():
                for column, value in enumerate(describe(tiles)):
                    Out[tiles.linear_idx, column] = value
                tiles.next_block()

    seen = run(main, torch.tensor(ends, dtype=torch.int32), torch.full((200, 4), -1, dtype=torch.int32))
    return [tuple(value for value in row if value >= 0) for row in seen.tolist() if row[0] >= 0]


def test_tiles_are_walked_in_snaking_panels():
    seen = visits(
        T.AscendTileScheduler, lambda s: (s.m_idx[0], s.n_idx[0]), shape_m=9 * 16 - 3, shape_n=17 * 16
    )
    panel = [(m, n ^ m) for n in range(8) for m in range(4)]
    band = [
        [(m, n + 8 * p) for p in order for m, n in panel] + [(m, 16) for m in range(4)]
        for order in ((0, 1), (1, 0))
    ]
    assert seen == band[0] + [(m + 4, n) for m, n in band[1]] + [(8, n) for n in range(17)]


def test_batched_and_grouped_tiles():
    batched = visits(
        T.AscendBatchedTileScheduler,
        lambda s: (s.batch(), *s.tile()[::2]),
        shape_m=20,
        shape_n=16,
        num_groups=2,
    )
    assert batched == [(b, m, rows) for b, (m, rows) in itertools.product((0, 1), ((0, 16), (16, 4)))]
    along_m = visits(
        T.AscendMGroupedTileScheduler,
        lambda s: (s.group(), s.tile()[0]),
        (20, 64, 70),
        shape_m=128,
        shape_n=16,
    )
    assert along_m == [(0, 0), (0, 16), (2, 64)]
    along_k = visits(
        T.AscendKGroupedTileScheduler, lambda s: s.group(), (20, 64, 200), shape_m=32, shape_n=16, shape_k=200
    )
    assert along_k == [(0, 0, 20, 0)] * 2 + [(2, 64, 136, 1)] * 2
