"""Which part of the Python package may import which."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "python" / "jumar"

# From the bottom up. A part may import those of the rows before its own.
LAYERS = [
    "errors files interrupts lazy shadow tabular",
    "findings",
    "native spool trace",
    "adapter dumps mainline report settings",
    "profiling",
    "device",
    "host",
    "ascendc cuda",
    "emitted",
    "compat startup tuning",
    "doctor pytest_plugin",
    "cli",
    "__init__ __main__",
]
RANK = {part: rank for rank, row in enumerate(LAYERS) for part in row.split()}
# The host makes an engine when one is asked for.
LATE = {("host", "ascendc"), ("host", "cuda"), ("host", "emitted")}
TRACING = {"trace", "adapter", "mainline"}


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        yield path.relative_to(PACKAGE), ast.parse(path.read_bytes())


def imports_in(node):
    """Dotted names."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [f"{node.module}.{alias.name}" for alias in node.names] if isinstance(node, ast.ImportFrom) else []


def is_allowed(part, name, is_late):
    package, other, *_ = *name.split("."), None
    if package != "jumar" or other not in RANK or other == part:
        return True
    if part in TRACING:
        return other in ("errors", "trace")
    return RANK[other] < RANK[part] or (is_late and (part, other) in LATE)


def test_imports_go_down():
    wrong, parts = [], set()
    for path, tree in modules():
        parts.add(part := path.parts[0].removesuffix(".py"))
        assert part in RANK, f"give {part} a place in LAYERS"
        for node in ast.walk(tree):
            names = [name for name in imports_in(node) if not is_allowed(part, name, node.col_offset > 0)]
            wrong += [f"{path}:{node.lineno} imports {name}" for name in names]
    assert wrong == []
    assert parts == set(RANK)


def test_compat_defines_nothing():
    for path in (PACKAGE / "compat").rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_bytes()))
        assert not any(isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda) for node in nodes), path
