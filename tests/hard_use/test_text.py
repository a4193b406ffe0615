"""Names, paths and formats stay text, whatever they hold."""

import dataclasses
import json
import runpy
import urllib.parse

import jumar
import pytest
import tilelang
import tilelang.language as T
import torch
from host_kernels import synced
from jumar.cli import formats, outputs
from jumar.cuda import CudaSource, Target
from jumar.report import Log

# Any of these would end a string, a comment or a line in C++, or start something in IR text or a shell.
AWKWARD = "\"' */ // \\\n#error ESCAPED ??/ @0:1 } $(ESCAPED) `x` {0} [a](b) \u2028 é名\x1b\r\\"
SCRIPT = """
import tilelang.language as T
n = T.symbolic(TEXT)

def main(输入: T.Tensor((n,), "float32"), __global__: T.Tensor((n,), "float32")):
    with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
        asm = T.alloc_ub((64,), "float32")
        T.copy(输入[0], asm)
        T.printf(TEXT + "%s|%d", TEXT + "%n", n)
        T.copy(asm, __global__[0])

main = T.prim_func(main)
"""


@pytest.fixture(scope="module")
def racy(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / f"{AWKWARD.replace('/', '')}.py"
    path.write_text(SCRIPT, encoding="utf-8")
    function = runpy.run_path(str(path), {"TEXT": AWKWARD})["main"]
    return tilelang.compile(dataclasses.replace(function, name=AWKWARD), out_idx=-1), path


def test_what_is_printed_is_what_was_written(racy, capsys):
    jumar.check(racy[0], torch.zeros(64).npu())
    assert f"{AWKWARD}{AWKWARD}%n|64" in capsys.readouterr().out


def test_cuda_source_holds_none_of_it(racy):
    text = CudaSource(racy[0].program, Target()).text
    own = text[text.index('extern "C" __global__') :]
    assert own.isascii()
    assert not [part for part in ("#error", "$(", "??", "%n", " asm ", " asm(") if part in own]


def test_json_and_sarif_give_it_back(racy, tmp_path):
    (kernel, path), log = racy, Log()
    log.findings = jumar.check(kernel, torch.zeros(64).npu())
    documents = []
    for document in (formats.as_json(log), formats.as_sarif(log, str(path.parent))):
        outputs.write_file(str(tmp_path / "out"), document)
        documents.append(json.loads((tmp_path / "out").read_bytes()))
    (finding,), (result,) = documents[0]["findings"], documents[1]["runs"][0]["results"]
    assert (finding["kernel"], finding["locations"][0]["file"]) == (AWKWARD, str(path))
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert urllib.parse.urlsplit(uri).path == uri
    assert urllib.parse.unquote(uri) == path.name


def printed(text, *values):
    @T.prim_func
    def main(X: T.Tensor((8,), "float32"), i: T.int32, x: T.float32):
        with T.Kernel(1, threads=1, is_npu=True), T.Scope("V"):
            T.printf(text, *[{"i": i, "x": x, "X": X}.get(value, value) for value in values])

    synced(main)(torch.zeros(8).npu(), -7, 1.5)


@pytest.mark.parametrize(
    "call",
    [
        *(["%d"], ["", "i"], ["%d %d", "i"], ["%"], ["%", "i"], ["\0%d", "i"]),
        *(
            ["%n", "i"],
            ["%n", "X"],
            ["%hhn", "X"],
            ["%*d", "i", "i"],
            ["%1$d", "i"],
            ["%Lf", "x"],
            ["%c", "i"],
        ),
        *(["%d", "x"], ["%f", "i"], ["%f", "X"], ["%s", "i"], ["%s", "X"], ["%d", "text"], ["%d", None]),
        *(["%9999999999d", "i"], ["%.9999999999f", "x"], ["%9999999999s", "text"], ["%.-.s", "text"]),
    ],
    ids=ascii,
)
def test_a_format_that_does_not_match_is_an_error(call):
    with jumar.collect(), pytest.raises(jumar.errors.JumarError) as caught:
        printed(*call)
    assert "T.printf(text" in str(caught.value)
    assert "fix:" in str(caught.value)


def test_a_format_that_matches_is_as_in_c(capsys):
    printed("[%5d|%-6.2f|%lld|%#x|%5s|%.2s|100%%]", "i", "x", "i", "i", "ab", "text")
    assert "[   -7|1.50  |-7|0xfffffff9|   ab|te|100%]" in capsys.readouterr().out
