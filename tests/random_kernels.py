"""Seeded random kernels, and their meaning in plain program order.

A kernel's body is text that runs twice: traced and compiled by Jumar, and as ordinary Python over numpy
views, one statement after another. Values are small whole numbers, so both must agree exactly.
"""

import dataclasses
import itertools
import random
import runpy
import textwrap
import types

import numpy as np
import tilelang
import torch

BLOCKS = 2
AUTOMATIC = {
    "tl.ascend_auto_sync": True,
    "tl.ascend_memory_planning": True,
    "tl.ascend_auto_cv_combine": True,
    "tl.ascend_auto_cross_core_sync": True,
}


def _into(function):
    def operation(dst, *operands):
        dst[...] = np.reshape(function(*operands), dst.shape)

    return operation


def _reduction(function):
    return lambda src, dst, dim: _into(function)(dst, src, dim)


def _gemm(a, b, c, init):
    c[...] = (0 if init else c) + a.astype(np.float32) @ b.astype(np.float32)


PLAIN = types.SimpleNamespace(
    serial=range,
    Pipelined=lambda trips, **hints: range(trips),
    Parallel=lambda *extents: itertools.product(*map(range, extents)),
    copy=lambda src, dst: _into(np.asarray)(dst, src),
    reduce_max=_reduction(np.max),
    reduce_min=_reduction(np.min),
    gemm_v0=_gemm,
    tile=types.SimpleNamespace(
        add=_into(np.add),
        sub=_into(np.subtract),
        max=_into(np.maximum),
        min=_into(np.minimum),
        abs=_into(np.abs),
        fill=np.ndarray.fill,
        clamp=lambda dst, src, low, high, count: _into(np.clip)(dst, src, low, high),
    ),
)


@dataclasses.dataclass
class Case:
    """`tensors` and `buffers` map names to (shape, dtype) and (shape, dtype, allocator)."""

    tensors: dict
    buffers: dict
    lines: list
    shares_vectors: bool = False

    @property
    def source(self):
        params = ", ".join(
            f"{name}: T.Tensor({shape}, {dtype!r})" for name, (shape, dtype) in self.tensors.items()
        )
        launch = "threads=2, is_npu=True) as cid" if self.shares_vectors else "is_npu=True) as (cid, vid)"
        allocations = [
            f"{name} = T.{how}({shape}, {dtype!r})" for name, (shape, dtype, how) in self.buffers.items()
        ]
        body = textwrap.indent("\n".join(allocations + self.lines), " " * 8)
        head = f"import tilelang.language as T\n@T.prim_func\ndef main({params}):\n"
        return f"{head}    with T.Kernel({BLOCKS}, {launch}:\n{body}\n"

    def compile(self, folder):
        path = folder / "kernel.py"
        path.write_text(self.source)
        return tilelang.compile(runpy.run_path(str(path))["main"], pass_configs=AUTOMATIC)

    def inputs(self):
        values = np.random.default_rng(0)
        return [values.integers(-2, 3, shape).astype(dtype) for shape, dtype in self.tensors.values()]

    def expected(self):
        arrays = self.inputs()
        code = compile("\n".join(self.lines).replace("T.loop_break()", "break"), "<plain>", "exec")
        for cid, vid in itertools.product(range(BLOCKS), range(1 if self.shares_vectors else 2)):
            buffers = {
                name: np.full(shape, np.nan, dtype) for name, (shape, dtype, _) in self.buffers.items()
            }
            exec(
                code,
                {
                    "T": PLAIN,
                    "cid": cid,
                    "vid": vid,
                    **dict(zip(self.tensors, arrays, strict=True)),
                    **buffers,
                },
            )
        return arrays

    def run(self, kernel):
        tensors = [torch.from_numpy(array).npu() for array in self.inputs()]
        kernel(*tensors)
        return [tensor.cpu().numpy() for tensor in tensors]


def _indent(lines):
    return ["    " + line for line in lines]


class _VectorWriter:
    """Copies, vector work and scalar accesses on rows of UB, in loops and branches."""

    ROWS = 4

    def __init__(self, rng, names):
        self.rng, self.names, self.loops = rng, names, 0

    def index(self, variables, limit):
        if variables and self.rng.random() < 0.6:
            return f"({self.rng.choice(variables)} + {self.rng.randrange(3)}) % {self.rng.randint(2, limit)}"
        return str(self.rng.randrange(limit))

    def leaf(self, written, variables):
        rng = self.rng
        dst = rng.choice(self.names)
        gm = f"{rng.choice('XY')}[cid, vid, {self.index(variables, 4)}, :, :]"
        whole = f"{dst}[0:{self.ROWS}, :]"
        if dst not in written or rng.random() < 0.2:
            choices = [f"T.copy({gm}, {whole})"] * 3 + [f"T.tile.fill({whole}, {rng.randrange(5)}.0)"]
            choices += [f"T.tile.abs({whole}, {name}[0:{self.ROWS}, :])" for name in written]
            written.append(dst)
            return [rng.choice(choices)]
        a, b = rng.choice(written), rng.choice(written)
        r, s, t = (self.index(variables, self.ROWS) for _ in range(3))
        out = f"Y[cid, vid, {self.index(variables, 4)}"
        return rng.choice(
            [
                [f"T.tile.{rng.choice(['sub', 'max', 'min'])}({dst}[{r}, :], {a}[{s}, :], {b}[{t}, :])"],
                [f"T.tile.add({dst}[{r}, :], {a}[{s}, :], {b}[{t}, 3])"],
                [f"T.copy({whole}, {out}, :, :])"],
                [f"T.copy({whole}, {out}, :, :])"],
                [f"T.copy({dst}[{r}, :], {out}, {s}, :])"],
                [f"T.copy(X[cid, vid, 0, {s}, :], {dst}[{r}, :])"],
                [f"{dst}[{r}, 1] = {a}[{s}, 2] + 1"],
                [f"for p, q in T.Parallel({self.ROWS}, 64):", f"    {dst}[p, q] = {a}[p, q] - {b}[p, q]"],
            ]
        )

    def block(self, written, variables, depth):
        rng, lines = self.rng, []
        for _ in range(rng.randint(2, 5)):
            kind = rng.random() if depth < 3 else 1
            if kind < 0.25:
                self.loops += 1
                name, trips = f"i{self.loops}", rng.choice(["1", "3", "5", "cid * 3"])
                loop = rng.choice([f"serial({trips})", f"Pipelined({trips}, num_stages={rng.randint(2, 3)})"])
                lines += [
                    f"for {name} in T.{loop}:",
                    *_indent(self.block(list(written), [*variables, name], depth + 1)),
                ]
            elif kind < 0.37:
                tests = [f"{name} % 2 == {rng.randrange(2)}" for name in ["cid", *variables]]
                tests += [f"{name}[0, 5] > 0" for name in written[:1]]
                lines += [
                    f"if {rng.choice(tests)}:",
                    *_indent(self.block(list(written), variables, depth + 1)),
                ]
                if rng.random() < 0.5:
                    lines += ["else:", *_indent(self.block(list(written), variables, depth + 1))]
            elif kind < 0.41 and variables:
                lines += [f"if {variables[-1]} == cid + 1:", "    T.loop_break()"]
            else:
                lines += self.leaf(written, variables)
        return lines


def vector_case(seed):
    """With an odd seed the buffers do not fit side by side, so the planner must make them share."""
    rng = random.Random(seed)
    rows = 180 if seed % 2 else _VectorWriter.ROWS
    groups = [["a", "b", "c"], ["d", "e", "c"], ["f", "a", "c"]]
    lines, kept = [], []
    for names in groups:
        written = [name for name in kept if name in names]
        lines += _VectorWriter(rng, names).block(written, [], 0)
        lines += [
            f"T.copy({name}[0:4, :], Y[cid, vid, {names.index(name)}, :, :])" for name in sorted(set(written))
        ]
        kept = [name for name in written if name == "c"]
    if seed % 4 == 1:
        lines = ["for outer in T.serial(2):", *_indent(lines)]
    tensor = ((BLOCKS, 2, 4, 4, 64), "float32")
    return Case(
        {"X": tensor, "Y": tensor}, dict.fromkeys("abcdef", ((rows, 64), "float32", "alloc_ub")), lines
    )


def _row_work(rng, tiles):
    """Statements on 16 by 16 tiles that two Vector cores can mostly, but not always, share by rows."""
    dst, a, b = (rng.choice(tiles) for _ in range(3))
    return rng.choice(
        [
            [f"T.tile.{rng.choice(['sub', 'max', 'min'])}({dst}, {a}, {b})"],
            [f"T.tile.sub({dst}, {a}, {b})"],
            [
                f"T.reduce_max({a}, edge, dim=-1)",
                "for r in T.serial(16):",
                f"    T.tile.sub({dst}[r, :], {b}[r, :], edge[r])",
            ],
            [
                f"T.reduce_min({a}, edge, dim=-1)",
                "for p, q in T.Parallel(16, 16):",
                f"    {dst}[p, q] = {b}[p, q] - edge[p]",
            ],
            [
                f"T.reduce_max({a}, top, dim=0)",
                "for r in T.serial(16):",
                f"    T.tile.max({dst}[r, :], {b}[r, :], top)",
            ],
        ]
    )


def mixed_case(seed):
    """A pipelined loop in which the Cube and two Vector cores hand tiles back and forth."""
    rng = random.Random(seed)
    body = [
        "T.copy(A[cid, k, :, :], a_l1)",
        "T.gemm_v0(a_l1, a_l1, product, init=True)",
        "T.copy(product, u)",
    ]
    tiles = ["u", "total"] if rng.random() < 0.5 else ["u"]
    for _ in range(rng.randint(0, 2)):
        body += [
            *_row_work(rng, tiles),
            "T.tile.clamp(u, u, -3.0, 3.0, 256)",
            "T.copy(u, narrow)",
            "T.copy(narrow, b_l1)",
        ]
        body += [f"T.gemm_v0(b_l1, {rng.choice(['a_l1', 'b_l1'])}, second, init=True)", "T.copy(second, w)"]
        tiles = [*tiles, "w"]
    body += [
        *_row_work(rng, tiles),
        f"T.tile.add(total, total, {tiles[-1]})",
        "T.tile.clamp(total, total, -99.0, 99.0, 256)",
    ]
    trips, stages, interval = rng.randint(1, 6), rng.randint(0, 3), rng.randint(1, 2)
    loop = f"T.Pipelined({trips}, num_stages={stages}, cross_interval={interval})"
    lines = ["T.tile.fill(total, 1.0)", f"for k in {loop}:", *_indent(body), "T.copy(total, C[cid, :, :])"]
    tile = (16, 16)
    buffers = dict.fromkeys(["a_l1", "b_l1"], (tile, "float16", "alloc_L1"))
    buffers |= dict.fromkeys(["product", "second"], (tile, "float32", "alloc_L0C"))
    buffers |= dict.fromkeys(["u", "w", "total"], (tile, "float32", "alloc_ub"))
    buffers |= dict.fromkeys(["edge", "top"], ((16,), "float32", "alloc_ub"))
    buffers["narrow"] = (tile, "float16", "alloc_ub")
    tensors = {"A": ((BLOCKS, 6, *tile), "float16"), "C": ((BLOCKS, *tile), "float32")}
    return Case(tensors, buffers, lines, shares_vectors=True)
