"""Which part of the Python package may import which, and which folder of C may include which."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python" / "jumar"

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


def c_layers():
    """What the table in the architecture page lets each folder of src/ use, directly or through others."""
    rows = re.findall(
        r"(?m)^\| `src/([\w/]+)/`.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text("utf-8")
    )
    phrases = {"the op table": "ir/op.h", "npu and its observers": "npu, check, timing"}
    phrases["all of these"] = ", ".join(folder for folder, _ in rows)
    uses = {folder: phrases.get(cell.strip(), cell).split(",") for folder, cell in rows}
    uses = {folder: {phrases.get(name.strip(), name.strip()) for name in uses[folder]} for folder in uses}
    for _ in uses:
        uses = {
            folder: {folder}.union(names, *(uses.get(name, ()) for name in names))
            for folder, names in uses.items()
        }
    return uses


def test_c_includes_follow_the_architecture_page():
    uses, wrong, source = c_layers(), [], ROOT / "src"

    def folder_of(name):
        return next((folder for folder in uses if name.startswith(f"{folder}/")), None)

    names = [path.relative_to(source).as_posix() for path in sorted(source.rglob("*.[ch]"))]
    assert {folder_of(name) for name in names} == set(uses), "each folder of src/ has a row"
    for name in names:
        for included in re.findall(r'(?m)^#\s*include "(.*)"', (source / name).read_text("utf-8")):
            allowed = uses[folder_of(name)]
            if ".." in included or (folder_of(included) and not {included, folder_of(included)} & allowed):
                wrong.append(f"{name} includes {included}")
    assert wrong == []
