"""Kernels as people really write and save them, and the positions that they keep."""

from __future__ import annotations

import concurrent.futures
import linecache
import re
import runpy
import sys
import traceback

import jumar.adapter as T
import jumar.mainline as M
import pytest
from tracing import statements

SCRIPT = '''\
import jumar.adapter as T

if True:
    @T.prim_func
    def 内核(数据: T.Tensor((8,), "int32")):
        """A string with a line
at the margin."""
# 注释
        with T.Kernel(1, is_npu=True) as (cid, vid):
            下标 = cid + 1
            数据[下标] = 7
'''
EXPECTED = ["let %下标: i32 = block_id + 1", "%数据[%下标] = 7"]


@pytest.mark.parametrize(
    "saved",
    [
        SCRIPT.encode(),
        SCRIPT.replace("\n", "\r\n").encode(),
        SCRIPT.encode("utf-8-sig"),
        SCRIPT.replace("    ", "\t").encode(),
        SCRIPT.rstrip().encode(),
        ("# coding: gbk\n" + SCRIPT[:-1].replace("\n\n", "\n", 1)).encode("gbk"),
    ],
    ids=["plain", "crlf", "bom", "tabs", "no last newline", "gbk"],
)
def test_however_the_file_is_saved(tmp_path, saved):
    path = tmp_path / 'é "kernel".py'
    path.write_bytes(saved)
    function = runpy.run_path(str(path))["内核"]
    assert statements(function) == EXPECTED
    assert 'é \\"kernel\\".py"' in str(function)
    assert "= 7 @0:11:" in str(function)


def test_a_notebook_cell(monkeypatch):
    name = "<cell-3>"
    monkeypatch.setitem(linecache.cache, name, (len(SCRIPT), None, SCRIPT.splitlines(keepends=True), name))
    scope = {}
    exec(compile(SCRIPT, name, "exec"), scope)
    assert statements(scope["内核"]) == EXPECTED


def test_source_that_cannot_be_had():
    with pytest.raises(RuntimeError, match=r"source of `内核` cannot be read(.|\n)*in a file"):
        exec(compile(SCRIPT, "<string>", "exec"), {})


def test_names_that_appear_only_in_postponed_annotations():
    def outer(rows):
        def inner(columns, dtype):
            @T.prim_func
            def main(A: T.Tensor((rows, columns), dtype), n: T.int64, B: T.Tensor(columns, "int8")):
                with T.Kernel(1, is_npu=True):
                    pass

            return main

        return inner(5, "half")

    assert [(p.dtype, p.shape) for p in outer(3).params] == [
        ("float16", (3, 5)),
        ("int64", ()),
        ("int8", (5,)),
    ]


def test_kernels_and_macros_in_a_class():
    class Filler:
        size = 4
        value = 9

        @T.macro
        def fill(self, A):
            A[0] = self.value

        def build(self):
            @T.prim_func
            def main(A: T.Tensor(self.size, "int32")):
                with T.Kernel(1, is_npu=True):
                    self.fill(A)

            return main

        @T.prim_func
        def direct(A: T.Tensor(size, "int32")):
            with T.Kernel(1, is_npu=True):
                A[0] = 1

    assert statements(Filler().build()) == ["%A[0] = 9"]
    assert Filler.direct.params[0].shape == (4,)


def test_every_statement_carries_its_own_place():
    def helper():
        return T.pipe_barrier("m")

    @T.macro
    def pasted():
        T.pipe_barrier("fix")

    @T.prim_func
    def main():
        with T.Kernel(1, is_npu=True):
            T.pipe_barrier(
                "v",
            )
            helper()
            pasted()

    places = re.findall(r"barrier \w+ @0:(\d+):(\d+)", str(main))
    texts = [linecache.getline(__file__, int(line))[int(column) - 1 :].strip() for line, column in places]
    in_helper = 'T.pipe_barrier("m")' if sys.version_info >= (3, 11) else 'return T.pipe_barrier("m")'
    assert texts == ["T.pipe_barrier(", in_helper, 'T.pipe_barrier("fix")']


def test_tracebacks_point_at_the_kernel():
    with pytest.raises(ZeroDivisionError) as caught:

        @T.prim_func
        def main():
            with T.Kernel(1, is_npu=True):
                for _ in range(3):
                    T.evaluate(1 // 0)

    last = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (last.filename, last.name, last.line) == (__file__, "main", "T.evaluate(1 // 0)")


def test_both_dialects_from_several_threads():
    def build(number):
        language, options = (T, {"is_npu": True}) if number % 2 else (M, {})
        size = T.symbolic("size")

        @T.prim_func
        def main(A: T.Tensor(size, "int32")):
            with language.Kernel(1, **options):
                for i in range(size):
                    A[i] = number

        return main.text("a2")

    expected = [build(number) for number in range(64)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(build, range(64))) == expected
    finally:
        sys.setswitchinterval(interval)
    assert [text.split()[3] for text in expected[:2]] == ["mainline", "adapter"]


def test_an_edit_that_leaves_the_bytecode_alone_is_seen(tmp_path):
    path = tmp_path / "edited.py"
    for dtype, text in (("int16", "i16"), ("int64", "i64")):
        path.write_text(SCRIPT.replace("下标 = cid + 1", f"下标: T.{dtype} = cid"), encoding="utf-8")
        linecache.cache.pop(str(path), None)  # the two may have one size and time stamp
        assert statements(runpy.run_path(str(path))["内核"])[0] == f"let %下标: {text} = {text}(block_id)"
