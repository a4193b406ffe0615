"""Keeps docs/language.md true. Run this file to rewrite the page's generated tables."""

import inspect
import re
import runpy
from pathlib import Path

from jumar import adapter
from jumar.native import Report, lib
from jumar.trace import maths

PAGE = Path(__file__).parents[2] / "docs" / "language.md"


def table(header, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    lines.insert(1, " | ".join(["---"] * len(header)))
    return "".join(f"| {line} |\n" for line in lines)


def calls():
    rows = []
    for prefix, module in (("T", adapter), ("T.tile", adapter.tile)):
        for name, function in sorted(vars(module).items(), key=lambda item: item[0].lower()):
            if (
                inspect.isfunction(function)
                and not name.startswith("_")
                and getattr(maths, name, None) is not function
            ):
                bare = [
                    p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()
                ]
                summary = " ".join(inspect.getdoc(function).partition("\n\n")[0].split())
                rows.append((f"`{prefix}.{name}{inspect.Signature(bare)}`", summary))
    return table(("call", "meaning"), rows)


def operations():
    report = Report()
    lib.jumar_describe_ops(report.handle)
    rows = [line.split("\t") for line in report.output().splitlines()]
    rows = [(f"`{name}`", *rest, meaning.replace("*", r"\*")) for name, *rest, meaning in rows]
    return table(("operation", "pipe", "operands", "dtypes", "meaning"), rows)


def current_page():
    tables = {"calls": calls(), "operations": operations()}
    return re.sub(
        r"(?s)(<!-- (calls|operations) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}\n{tables[match[2]]}\n{match[3]}",
        PAGE.read_text(encoding="utf-8"),
    )


def test_the_tables_are_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), f"run `python {__file__}`"


def test_every_name_on_the_page_exists():
    names = set(re.findall(r"`T\.(tile\.)?(\w+)[`(]", PAGE.read_text(encoding="utf-8")))
    assert len(names) > 100
    assert [name for tile, name in names if not hasattr(adapter.tile if tile else adapter, name)] == []


def test_the_example_runs(tmp_path):
    script = tmp_path / "example.py"
    script.write_text(re.search(r"(?s)```python\n(.*?)```", PAGE.read_text(encoding="utf-8"))[1])
    assert runpy.run_path(str(script))["x"].shape == (37, 64)


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
