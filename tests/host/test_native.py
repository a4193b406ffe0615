"""What ctypes is told of the C library agrees with the headers."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from jumar.native import abi, ascendc, heap

ROOT = Path(__file__).parents[2]
PREFIXES = {abi: "jumar", ascendc: "jumar_ac", heap: "jm_heap"}


def structures():
    for module, prefix in PREFIXES.items():
        for name, kind in vars(module).items():
            is_structure = isinstance(kind, type) and issubclass(kind, ctypes.Structure)
            if is_structure and kind.__module__ == module.__name__ and not name.startswith("_"):
                yield prefix + re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name), kind


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_every_field_lies_where_c_has_it():
    claims = []
    for name, kind in structures():
        claims.append(f"sizeof({name}) == {ctypes.sizeof(kind)}")
        for field, _ in kind._fields_:
            place = getattr(kind, field)
            claims.append(f"offsetof({name}, {field}) == {place.offset}")
            claims.append(f"sizeof((({name} *)0)->{field}) == {place.size}")
    assert len(claims) > 300
    source = [f'#include "{header}"' for header in ("jumar.h", "jumar_ascendc.h", "heap/heap.h")]
    source += [f'_Static_assert({claim}, "{claim}");' for claim in claims]
    command = ["cc", "-std=c11", "-fsyntax-only", "-I", ROOT / "include", "-I", ROOT / "src", "-xc", "-"]
    done = subprocess.run(command, input="\n".join(source), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_function_takes_as_many_arguments_as_in_c():
    headers = "".join(path.read_text() for path in (ROOT / "include").glob("*.h"))
    for name, (_, *arguments) in abi._PROTOTYPES.items():
        declared = re.search(rf"JUMAR_API [^;(]*\b{name}\((.*?)\);", headers, re.DOTALL)[1]
        count = 0 if declared == "void" else re.sub(r"\(.*?\)", "", declared).count(",") + 1
        assert len(arguments) == count, name
        assert getattr(abi.lib, name)
