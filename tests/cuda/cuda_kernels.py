"""How the CUDA engine's cases are written, as tile IR."""

import dataclasses
import re

ADAPTER, MAINLINE = 'adapter chip("a2")', 'mainline chip("950")'


@dataclasses.dataclass
class Case:
    text: str
    tolerance: float = 0  # relative to the largest value of each tensor; 0 asks for the same values
    below: dict = dataclasses.field(default_factory=dict)  # integer tensors: a bound and a multiplier
    values: dict = dataclasses.field(default_factory=dict)  # of scalars and symbols
    shows: tuple = ()  # what the emitted kernel must hold
    lacks: tuple = ()


def module(tensors, body, grid=1, cores="cubes(0) vectors(1)", header="", dialect=ADAPTER):
    """`tensors` is like "A: f32[4]; B: f32[4]". Each line gets its number as its position."""
    declared = "\n".join(f"tensor %{tensor.strip()}" for tensor in tensors.split(";"))
    scope = {"cubes(0)": "vector", "vectors(0)": "cube"}
    kind = next((name for absent, name in scope.items() if absent in cores), None)
    body = f"{kind} {{\n{body}\n}}" if kind else body
    lines = f"{header}\n{declared}\nkernel grid({grid}) {cores} {{\n{body}\n}}".splitlines()
    placed = (
        line if line.strip()[:1] in ("", "}") else re.sub(r"( \{)?$", rf" @0:{number}\1", line, count=1)
        for number, line in enumerate(lines, 3)
    )
    return f'module "case" tile {dialect} auto_sync reuse_memory\nfile "case.py"\n' + "\n".join(placed) + "\n"


def copy(dst, src, pad=0, relu="false", transpose="false"):
    return f"copy %{dst}, %{src}, {pad}, {relu}, {transpose}"


def each_result(dtype, width, operations, inputs="ab", setup="", out=None, **options):
    """Runs each operation into %d, which starts as %a, and keeps its result in a row of %D."""
    out = out or dtype
    lines = [f"buffer %{name}: {dtype}[{width}] ub\n{copy(name, name.upper())}" for name in inputs]
    lines += [f"buffer %d: {out}[{width}] ub", setup]
    for row, operation in enumerate(operations):
        lines += [copy("d", f"D[{row}, 0]"), operation, copy(f"D[{row}, 0]", "d")]
    tensors = [f"{name.upper()}: {dtype}[{width}]" for name in inputs] + [
        f"D: {out}[{len(operations)}, {width}]"
    ]
    return module("; ".join(tensors + options.pop("more", [])), "\n".join(lines), **options)


def gemm(
    m, n, k, tile, dtype="f16", ta=False, tb=False, out="f32", sum_type="f32", dialect=ADAPTER, **options
):
    tm, tn, tk = tile
    flip = {False: lambda x, y: f"{x}, {y}", True: lambda x, y: f"{y}, {x}"}
    across = -(-n // tn)
    body = f"""
        buffer %a: {dtype}[{flip[ta](tm, tk)}] l1
        buffer %b: {dtype}[{flip[tb](tk, tn)}] l1
        buffer %c: {sum_type}[{tm}, {tn}] l0c
        let %row: i32 = floordiv(block_id, {across}) * {tm}
        let %col: i32 = floormod(block_id, {across}) * {tn}
        for %k: i32 in 0, {-(-k // tk)} {{
          {copy("a", f"A[{flip[ta]('%row', f'%k * {tk}')}]")}
          {copy("b", f"B[{flip[tb](f'%k * {tk}', '%col')}]")}
          gemm %c, %a, %b, {str(ta).lower()}, {str(tb).lower()}, %k == 0
        }}
        {copy("C[%row, %col]", "c")}"""
    tensors = f"A: {dtype}[{flip[ta](m, k)}]; B: {dtype}[{flip[tb](k, n)}]; C: {out}[{m}, {n}]"
    text = module(tensors, body, -(-m // tm) * across, CUBE, dialect=dialect)
    return Case(text, 0 if dtype in ("i8", "f32") else 1e-5 if out == "f32" else 2e-3, **options)


CUBE, MIXED, TWO_VECTORS = "cubes(1) vectors(0)", "cubes(1) vectors(2)", "cubes(0) vectors(2)"
SPLIT, PREFETCH, GROUPS, WARPS = "at += header.parts", "await_all_but", "GroupUnit", "using Team = Warp"
IN_BULK, SPILLS, APART = "start_bulk_copy", "(scratch + ", "if (role == 0)"
OFFSETS = f"buffer %o: u32[512] ub\n{copy('o', 'O')}"
