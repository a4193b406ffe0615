"""What the emitter writes and refuses. Only one test here needs a C++ compiler."""

import re

import jumar
import pytest
from cuda_harness import compile_text
from cuda_kernels import CUBE, MAINLINE, MIXED, copy, gemm, module
from jumar.emitted.engine import AscendcEngine
from jumar.emitted.source import Source, text_of
from jumar.host.engine import CpuEngine
from jumar.native import Arg

TILE = "buffer %tile: f32[64] ub\n" + copy("tile", "A") + "\n"
ODD_BYTES = "buffer %bytes: i8[64] ub\ncast %bytes, %tile, odd"
SHARED_LOCAL = "buffer %x: f32[4] local\n%x[1] = 7\ntask simt(1) {\n%A[0] = %x[1]\n}"


def source_of(*parts, **options):
    return text_of(compile_text(module(*parts, **options)))


def flags_in(source, event):
    return set(re.findall(rf"SetFlag<AscendC::HardEvent::{event}>\((\d+)\)", source))


def test_it_keeps_the_names_and_brings_only_the_helpers_that_it_calls():
    source = source_of("A: f32[64]; B: f32[64]", TILE + "exp %tile, %tile\n" + copy("B", "tile"))
    assert "AscendC::DataCopy(tile, A, 64);" in source and "AscendC::Exp(tile, tile, 64);" in source
    assert "tl::" not in source and "JUMAR" not in source
    source = source_of("A: f32[64]; B: f32[61]", TILE + copy("B", "tile[0 +: 61]"))
    assert "void CopyOut(" in source and "CopyIn" not in source


def test_automatic_flags_keep_clear_of_the_scripts_own():
    def with_own(ids):
        own = "".join(f"set_flag mte2, v, {id}\nwait_flag mte2, v, {id}\n" for id in ids)
        return source_of("A: f32[64]", own + TILE + "exp %tile, %tile")

    assert flags_in(with_own([]), "MTE2_V") == {"0"}
    assert flags_in(with_own([0, 1]), "MTE2_V") == {"0", "1", "2"}
    assert re.search(r"DataCopy\(tile.*\n.*PipeBarrier<PIPE_ALL>.*\n.*Exp", with_own(range(8)))


def test_automatic_cross_flags_keep_clear_of_the_scripts_own():
    cube = "set_cross_flag fix, 0, 2\nauto set_cross_flag fix, 200, 2"
    vector = "wait_cross_flag s, 0\nauto wait_cross_flag s, 200"
    text = module("A: f32[64]", f"cube {{\n{cube}\n}}\nvector {{\n{vector}\n}}", cores=MIXED)
    source = text_of(compile_text(text.replace(" tile ", " machine ")))
    assert re.findall(r"CrossCore(?:Set|Wait)Flag.*\((\d+)\)", source) == ["0", "1", "0", "1"]


@pytest.mark.parametrize(
    ("text", "named", "line"),
    [
        (module("A: f64[64]", "buffer %x: f64[64] ub\n" + copy("x", "A")), "float64", 4),
        (gemm(32, 48, 64, (32, 48, 64), "i8", out="i32", sum_type="i32").text, "multiples of 32", 18),
        (module("A: f32[1]", "%A[0] = exp(%A[0])", cores=CUBE), "`exp` of a scalar on the Cube core", 7),
        (module("A: f32[64]", TILE + "lock v, 0\nunlock v, 0", dialect=MAINLINE), "a buffer lock", 9),
        (module("A: f32[1]", SHARED_LOCAL, dialect=MAINLINE), "both inside and outside", 7),
        (module("A: f32[64]", TILE + ODD_BYTES), "this rounding of float32 to int8", 10),
        (module("A: f32[1]", 'printf "%n", block_id', cores=CUBE), "printf does not know `%n`", 7),
        (module("A: f32[1]", 'printf "%s", %A', cores=CUBE), "`%s` needs a string", 7),
    ],
)
def test_a_refusal_names_what_and_where(text, named, line):
    program = compile_text(text)
    with jumar.collect(), pytest.raises(Exception, match=re.escape(named)):
        Source(program)
    assert re.match(rf'#error "case.py:{line}: .*{re.escape(named)}', text_of(program))


def test_a_full_ub_is_refused_only_where_scratch_is_needed():
    full = "buffer %all: f32[49152] ub\nfill %all, 2\n"
    assert "#error" not in source_of("A: f32[1]", full + "div %all, %all, 3\n%A[0] = %all[5]")
    assert "bytes of UB to work in" in source_of("A: f32[1]", full + "%A[0] = exp(%all[5])")


def test_users_text_stays_text(capsys):
    names = [
        "M_LOG2E",
        "BUFSIZ",
        "int",
        "half",
        "block_id.2",
        "pipe",
        "PIPE_V",
        "float.2",
        "__x",
        "2x",
        "和",
        "tl",
        "ub",
        "int8_t",
    ]
    lets = "".join(f"cell %{name}: i32 = block_id + {at}\n" for at, name in enumerate(names))
    values = ", ".join(f"%{name}" for name in names)
    odd = r"\"); system(\"x\"); /* ??/ \\ %% <<<1>>> \n"
    body = f'{lets}printf "{odd}{" %d" * len(names)} %x\\n", {values}, -1:i64\nassert true, "{odd} %s"'
    text = module("AscendC: f32[1]", body).replace('"case"', f'"{odd}"').replace("case.py", odd)
    program, printed = compile_text(text), []
    args = (Arg * 1)(Arg(rank=1, shape=(1,)))
    for engine in (CpuEngine, AscendcEngine):
        engine(program).launch(args)
        printed.append(capsys.readouterr().out)
    assert " 0 1 2 3 4 5 6 7 8 9 10 11 12 13 ffffffffffffffff" in printed[0] and printed[1] == printed[0]
