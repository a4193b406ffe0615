"""The emitted source, compiled against our header, gives the bits that the VM gives."""

import re

import jumar
import pytest
import torch
from cuda_cases import CASES
from cuda_harness import compile_text
from cuda_kernels import ADAPTER, CUBE, MAINLINE, copy, module
from jumar.emitted.engine import AscendcEngine
from jumar.host.engine import CpuEngine
from jumar.native import Arg

INTEGERS = ("i8", "i16", "u16", "i32", "i64")
FLOATS = ("f16", "bf16", "f32")
# Whole, a slice of columns, rows that do not start on blocks, and a count that is known only at run time.
SHAPES = ("[0, 0]{1, 256, 256}", "[0, 0]{3, 37, 64}", "[0, 0]{5, 13, 21}", "[1, 0]{1, 70 + block_id, 64}")


def run(program, engine, case=None):
    generator, tensors = torch.Generator().manual_seed(1), {}
    args = (Arg * len(program.params))()
    for arg, param in zip(args, program.params, strict=True):
        if not param.is_tensor:
            arg.real = case.values[param.name]
            continue
        shape, dtype = (
            [size if size >= 0 else case.values["n"] for size in param.shape],
            getattr(torch, param.dtype),
        )
        bound, factor = case.below.get(param.name, (None, 1)) if case else (None, 1)
        if dtype.is_floating_point:
            values = torch.randn(shape, generator=generator, device="cpu") * 3
        else:
            values = (
                torch.randint(0 if bound else -100, bound or 100, shape, generator=generator, device="cpu")
                * factor
            )
        tensor = tensors[param.name] = values.to(dtype)
        arg.data, arg.bytes, arg.rank = tensor.data_ptr(), tensor.nbytes, len(shape)
        arg.shape[: len(shape)] = shape
    with jumar.collect() as findings:
        engine(program).launch(args)
    return tensors, {finding.kind: finding for finding in findings}


def assert_same(text, case=None, rows=()):
    """`rows` says what made each row of the tensor D."""
    program = compile_text(text)
    (expected, known), (got, found) = run(program, CpuEngine, case), run(program, AscendcEngine, case)
    assert [str(finding) for kind, finding in found.items() if kind not in known] == []
    for name, tensor in expected.items():
        differs = (tensor.view(torch.uint8) != got[name].view(torch.uint8)).view(*tensor.shape, -1).any(-1)
        if tensor.is_floating_point():
            differs &= ~(tensor.float().isnan() & got[name].float().isnan())
        if name == "D" and rows:
            assert [row for row, wrong in zip(rows, differs.flatten(1).any(1), strict=True) if wrong] == []
        assert not differs.any(), name


def assert_each_same(dtype, operations, out=None, setup="", dialect=ADAPTER):
    """Each operation works on %a and %b, and leaves its result in %d. All are 4 by 64."""
    lines = [f"buffer %{name}: {dtype}[4, 64] ub\n{copy(name, name.upper())}" for name in "ab"]
    lines += [f"buffer %d: {out or dtype}[4, 64] ub", setup]
    for row, operation in enumerate(operations):
        unique = re.sub(r"%([ij])\b", rf"%\1.{row}", operation)
        lines += [copy("d", f"D[{row}, 0, 0]"), unique, copy(f"D[{row}, 0, 0]", "d")]
    tensors = f"A: {dtype}[4, 64]; B: {dtype}[4, 64]; D: {out or dtype}[{len(operations)}, 4, 64]"
    assert_same(module(tensors, "\n".join(lines), dialect=dialect), rows=operations)


def shaped(operations, shapes=SHAPES):
    """Each operation in one of the shapes, in turn."""
    return [
        re.sub(r"%[abd]\b(?!\[)", lambda found, at=at: found[0] + shapes[at % len(shapes)], operation)
        for at, operation in enumerate(operations)
    ]


def maps_of(dtype):
    binary = ["add", "sub", "mul", "max", "min", "mul_add"]
    binary += ["div", "pow"] if dtype in FLOATS else ["and", "or", "xor", "shl", "shr", "pow"]
    unary = ["move", "abs", "relu"]
    unary += (
        ["exp", "ln", "sqrt", "rsqrt", "reciprocal", "sigmoid", "silu", "sin", "rint"]
        if dtype in FLOATS
        else ["not"]
    )
    operations = [f"{name} %d, %a, {other}" for name in binary for other in ("%b", "3")]
    operations += [f"{name} %d, %a" for name in unary] + ["clamp %d, %a, 1, 4", "fill %d, 7", "iota %d, 2, 3"]
    return [
        *operations,
        "mul %d, %d, %d[1, 7]",
        *(["leaky_relu %d, %a, 0.1", "sigmoid %d, %d"] * (dtype in FLOATS)),
    ]


def rearrangements_of(dtype):
    reductions = [
        f"reduce_{how} %d[0, {first}]{{1, {count}, {count}}}, "
        f"%a[0, 0]{{{rows}, {cols}, {pitch}}}, {axis}, {joins}"
        for how, first, rows, cols, pitch, axis, joins in [
            ("sum", 0, 4, 64, 64, 1, "false"),
            ("max", 3, 4, 61, 64, 1, "true"),
            ("sum", 0, 4, 20, 64, 1, "true"),
            ("min", 0, 7, 21, 21, 1, "false"),
            ("sum", 0, 4, 64, 64, 0, "true"),
            ("sum", 1, 7, 21, 21, 0, "false"),
            ("max", 0, 4, "block_id", 64, 1, "false"),
        ]
        for count in [rows if axis else cols]
    ]
    return [
        *reductions,
        "broadcast %d, %a[1, 0]{1, 64, 64}, 0",
        "broadcast %d, %a[1, 0]{1, 4, 4}, 1",
        "broadcast %d[0, 0]{3, 40, 64}, %a[1, 0]{1, 3, 3}, 1",
        "transpose %d[0, 0]{16, 16, 16}, %a[0, 0]{16, 16, 16}",
        "transpose %d[0, 0]{5, 7, 7}, %d[0, 0]{7, 5, 5}",
        "broadcast %d, %d[0, 32]{1, 4, 4}, 1",
        "add %d[0, 32]{3, 64, 64}, %d[0, 0]{3, 64, 64}, 1",
        "sub %d[1, 0]{3, 32, 64}, %d[0, 0]{3, 32, 64}, %d[0, 32]{3, 32, 64}",
        "compare_eq %m, %a, %b\nselect %d, %a, %b, %m, false",
        "compare_lt %m, %a[0, 0]{1, 150, 150}, 1\nselect %d, %a, 5, %m, false",
        "pick %d, %a, 1, 2",
        "pick %d, %a, 2, 3",
    ]


@pytest.mark.parametrize("dtype", ["i8", "u16", "i32", "i64", *FLOATS])
def test_vector_operations_in_any_dtype_and_shape(dtype):
    turned = (*SHAPES[len(dtype) % 4 :], *SHAPES[: len(dtype) % 4], SHAPES[0])
    operations = shaped(maps_of(dtype), turned) + rearrangements_of(dtype)
    assert_each_same(dtype, operations, setup="buffer %m: u8[32] ub")


def test_casts_between_any_dtypes():
    dtypes, lines, tensors = ("u8", *INTEGERS, *FLOATS), [], []
    for dtype in dtypes:
        tensors += [f"A{dtype}: {dtype}[64]", f"D{dtype}: {dtype}[{len(dtypes)}, 64]"]
        lines += [f"buffer %{name}{dtype}: {dtype}[64] ub" for name in "ad"]
        lines += [copy(f"a{dtype}", f"A{dtype}"), f"mul %a{dtype}, %a{dtype}, 37"]
    for row, source in enumerate(dtypes):
        for column, target in enumerate(dtypes):
            modes = ("even",) if target in FLOATS else ("even", "away", "floor", "ceil", "trunc")
            lines += [f"cast %d{target}, %a{source}, {modes[(row + column) % len(modes)]}"]
            lines += [copy(f"D{target}[{row}, 0]", f"d{target}")]
    assert_same(module("; ".join(tensors), "\n".join(lines)))


def parallel(value, index="%i, %j"):
    return f"for %i: i32 in 0, 4 parallel {{\nfor %j: i32 in 0, 48 parallel {{\n%d[{index}] = {value}\n}}\n}}"


def test_parallel_loops_and_scalar_arithmetic():
    a, b, whole = "%a[%i, %j]", "%b[%i, %j]", "i32(%b[%i, %j] * 9.0)"
    values = [f"({a} + {b}) * {a} / %b[%i, 0]", f"exp({a}) - %b[0, %j]", f"max({a}, %a[%i, %j + 3])"]
    values += [f"{a} * %B[%i, %j]", f"select({a} > {b}, tanh({a}), f32(%j))", f"f32(f16({a}) * f16({b}))"]
    values += [f"f32(bf16({a}) + bf16(0.3))", f"fma({a}, {b}, sqrt(abs({a})))", f"f32(u8({a} * 99.0))"]
    values += [f"{name}({a} * 0.5)" for name in ("floor", "ceil", "trunc", "round", "rint", "log2", "erf")]
    values += [f"{name}({a}, {b})" for name in ("rem", "floordiv", "floormod", "min", "leaky_relu")]
    values += [
        f"f32({name}({whole}, %j - 5))"
        for name in ("div", "rem", "floordiv", "floormod", "shl", "shr", "pow")
    ]
    values += [
        f"f32(i8({whole}) * i8(%j) - i8(3))",
        f"f32(u32({whole}) - u32(7))",
        f"f32(not(bitcast(i32, {a})))",
        f"f32(u64(i64({whole})))",
        f"floormod(floor({a}), f32(%j - 5))",
        f"floordiv(floor({a}), f32(%j - 5) * 0.1)",
        "f32(floormod(i64(%j * 1103515245), 1000))",
    ]
    assert_each_same("f32", [*map(parallel, values), parallel(f"{a} + {b}", "%i, %j + 1")])


@pytest.mark.parametrize("dtype", ["i8", "f32"])
def test_copies_change_nothing_beside_their_rows(dtype):
    windows = [
        "{1, 13, 13}",
        "{3, 37, 64}",
        "{5, 13, 21}",
        "{5, 13, 13}",
        "{2 + block_id, 41 - block_id, 64}",
    ]
    operations = [copy(f"d[0, 0]{window}", "A[0, 3]" + re.sub(r"\d+}", "50}", window)) for window in windows]
    operations += [copy("d", "A[2, 40]", pad=pad) for pad in (0, 5)]
    views = f"buffer %turned: {dtype}[4, 64] strides(1, 4) alias(%A)\n"
    views += f"buffer %even: {dtype}[4, 32] strides(64, 2) alias(%d)\n"
    operations += [views + copy("d", "turned"), "add %even, %even, 1"]
    operations += [
        copy("B[0, 1]" + re.sub(r"\d+}", "50}", w), f"a[0, 0]{w}") + "\n" + copy("d", "B") for w in windows
    ]
    assert_each_same(
        dtype, [*operations, "atomic_add %B[0, 1]{5, 13, 50}, %a[0, 0]{5, 13, 21}\n" + copy("d", "B")]
    )


def product(number, dtype, transposes, m, n, k, part=""):
    """Through L1, with tails. `part` limits it to a corner of its tiles."""
    ta, tb = (str(flag).lower() for flag in transposes)
    a, b, c = (f"{name}{number}" for name in "abc")
    sums = "i32" if dtype == "i8" else "f32"
    a_shape, b_shape = (k, m) if transposes[0] else (m, k), (n, k) if transposes[1] else (k, n)
    shapes = {a: a_shape, b: b_shape}
    tensors = "; ".join(f"{name.upper()}: {dtype}[{x - 3}, {y - 3}]" for name, (x, y) in shapes.items())
    body = f"""buffer %{a}: {dtype}{list(a_shape)} l1
        buffer %{b}: {dtype}{list(b_shape)} l1
        buffer %{c}: {sums}[{m}, {n}] l0c
        {copy(a, a.upper() + "[0, 0]")}
        {copy(b, b.upper() + "[0, 0]")}
        gemm %{c}, %{a}, %{b}, {ta}, {tb}, true
        gemm %{c}{part}, %{a}, %{b}, {ta}, {tb}, false
        {copy(c.upper() + "[0, 0]", c, relu="true")}"""
    return f"{tensors}; {c.upper()}: {sums}[{m - 3}, {n - 3}]", body


@pytest.mark.parametrize("dialect", [ADAPTER, 'adapter chip("950")'])
def test_products_in_each_dtype_and_orientation(dialect):
    kinds = [(dtype, (ta, tb)) for dtype in ("f16", "i8", "f32") for ta, tb in [(False, False), (True, True)]]
    parts = [product(number, *kind, 32, 64, 160) for number, kind in enumerate(kinds)]
    parts += [product(6, "bf16", (False, True), 48, 48, 48, "[0, 0]{17 + block_id, 32, 48}")]
    parts += [product(7, "f16", (False, False), 16, 32, 32, "[0, 0]{1, 32, 32}")]
    parts += [product(8, "f32", (True, False), 32, 32, 168)]
    tensors, bodies = zip(*parts, strict=True)
    assert_same(module("; ".join(tensors), "\n".join(bodies), cores=CUBE, dialect=dialect))


@pytest.mark.parametrize(
    "name", ["gathers", "repeats", "sorts", "cube and vectors take turns", "split, with a symbol"]
)
def test_irregular_operations_and_several_cores(name):
    assert_same(CASES[name].text, CASES[name])


def test_vector_functions():
    def threads(*loops):
        return "task simt(96) {\n" + "\n".join(loops) + "\n}"

    flipped = parallel("%d[3 - %i, 63 - floordiv(%j, 4)]").replace("%i", "%p").replace("%j", "%q")
    simd = """task simd {
        pset %on, 4, 50
        for %i: i32 in 0, 4 {
        vld %x, %a[%i, 0]
        vld %y, %b[%i, 0]
        vexp %y, %y, %on, false
        vmul %x, %x, 1.5, %on, false
        vcmp_lt %less, %x, %y, %on
        vsel %x, %x, %y, %less
        vst %d[%i, 0], %x, %on
        }
        }"""
    registers = "\n".join(
        f"buffer %{name} registers" for name in ("x: f32[64]", "y: f32[64]", "on: u8[32]", "less: u8[32]")
    )
    operations = [threads(parallel("exp(%a[%i, %j]) * sigmoid(%B[%i, %j])")), simd]
    operations += [threads(parallel("%a[%i, %j] + 1.0", "%i, %j + 16"), flipped)]
    bound = "let %n: i32 = i32(%a[0, 0] * 99.0)\n"
    operations += [bound + threads("for %j: i32 in 0, and(%n, 6) parallel {\n%d[0, %j] = 1.0\n}")]
    assert_each_same("f32", operations, setup=registers, dialect=MAINLINE)
