"""No `T.simd` function may go without a test against a reference of its own."""

import ast
import inspect
from pathlib import Path

from tilelang.ascend.language import simd as S

FILES = [
    Path(__file__).with_name(f"test_simd_{name}.py") for name in ("across", "arithmetic", "convert", "memory")
]
NODES = [node for file in FILES for node in ast.walk(ast.parse(file.read_text()))]


def test_every_function_is_compared_with_a_reference():
    called = {n.attr for n in NODES if isinstance(n, ast.Attribute) and ast.unparse(n.value) == "S"}
    in_tables = {n.value for n in NODES if isinstance(n, ast.Constant)}
    functions = {name for name, value in vars(S).items() if inspect.isfunction(value) and name[0] != "_"}
    assert len(functions) == 86
    assert functions - called - in_tables == {
        "mem_bar"
    }  # it has no lanes: test_simd_blocks.py shows what it orders


def test_the_references_borrow_nothing_from_the_implementation():
    modules = {n.module for n in NODES if isinstance(n, ast.ImportFrom)}
    modules |= {alias.name for n in NODES if isinstance(n, ast.Import) for alias in n.names}
    assert not [name for name in modules if name.startswith("jumar")]
