"""Turns Ascend C into C++: rewrites launches and task qualifiers, and exports each kernel.

This works on the preprocessor's output, since macros and included files make kernels and launches too. No
edit adds or removes a line, so messages and findings keep theirs.
"""

from __future__ import annotations

import collections
import dataclasses
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from jumar.ascendc import toolchain

_MARKING_FLAGS = (
    "-D__global__=__jumar_global__",
    "-D__vector__=__jumar_task__(JUMAR_AC_AIV_ONLY)",
    "-D__cube__=__jumar_task__(JUMAR_AC_AIC_ONLY)",
    "-D__mix__(c,v)=__jumar_task__(JUMAR_AC_MIX_##c##_##v)",
)
_TOKEN = re.compile(
    r"""^\#.*                                        # a line marker or a pragma
    | (?:u8|[uUL])?R"(?P<fence>[^(\s]*)\((?s:.*?)\)(?P=fence)"
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \d[\w.']* | \w+ | <<< | :: | \S""",
    re.VERBOSE | re.MULTILINE,
)
_MARKER = re.compile(r'^# \d+ "((?:\\.|[^"\\])*)"((?: \d)*)$', re.MULTILINE)
_PAIRS = {"(": ")", "{": "}", "[": "]", "<": ">"}


@dataclasses.dataclass(frozen=True)
class Signature:
    """A kernel that has an entry, and its parameters' names."""

    name: str
    params: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Translation:
    kernels: list[Signature]  # that are exported
    templates: list[Signature]
    files: list[str]  # that were read, apart from the system's headers


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    """The parts that may need an edit. The system's headers are most of the text, and need none."""
    start, is_wanted = 0, False
    for marker in _MARKER.finditer(text):
        is_system = "3" in marker[2]
        if is_wanted and is_system and marker[2].startswith(" 1"):
            yield start, marker.start()
            is_wanted = False
        elif not is_wanted and not is_system:
            start, is_wanted = marker.start(), True
    if is_wanted:
        yield start, len(text)


class _Editor:
    def __init__(self, text: str) -> None:
        self.text = text
        found = (match for span in _stretches(text) for match in _TOKEN.finditer(text, *span))
        self.matches = [match for match in found if match[0][0] != "#"]
        self.words = [*(match[0] for match in self.matches), ";"]
        self.changes: dict[int, str] = {}

    def result(self) -> str:
        parts, done = [], 0
        for index, word in sorted(self.changes.items()):
            parts += [self.text[done : self.matches[index].start()], word]
            done = self.matches[index].end()
        return "".join([*parts, self.text[done:]])

    def partner(self, index: int, step: int = 1) -> int:
        """The bracket that matches this one, or the last position tried."""
        own = self.words[index]
        other = _PAIRS[own] if step > 0 else next(left for left, right in _PAIRS.items() if right == own)
        depth = 1
        while depth and 0 <= index + step < len(self.matches):
            index += step
            if own in "<>" and self.words[index] == ("(" if step > 0 else ")"):
                index = self.partner(index, step)  # a comparison in a template's arguments is no bracket
            depth += (self.words[index] == own) - (self.words[index] == other)
        return index

    def erase(self, first: int, last: int) -> None:
        self.changes.update(dict.fromkeys(range(first, last + 1), ""))

    def append(self, index: int, text: str) -> None:
        self.changes[index] = f"{self.changes.get(index, self.words[index])} {text}"

    def launch(self, index: int) -> None:
        """`k<<<blocks, ...>>>` becomes an object that calls `k`, so that its arguments convert as usual."""
        words, first, end = self.words, index - 1, index + 1
        if words[first] == ">":
            first = self.partner(first, -1) - 1
        if first < 0 or not words[first].isidentifier():
            return
        while first >= 2 and words[first - 1] == "::" and words[first - 2].isidentifier():
            first -= 2
        first -= words[first - 1] == "::"
        while words[end : end + 4] != [">", ">", ">", "("]:
            if words[end] == ";":
                return  # no launch after all: the compiler will say what is wrong
            end = self.partner(end) + 1 if words[end] in "([{" else end + 1
        callee = " ".join(words[first:index])
        name = callee.partition("<")[0].split()[-1]
        self.erase(first, end + 2)
        for kept in range(index + 1, end):
            del self.changes[kept]
        self.changes[index] = (
            f'::jumar::ac::launcher("{name}", [&](auto... jumar_args) {{ {callee}(jumar_args...); }}, '
        )
        self.changes[end] = ")"

    def parameter_names(self, first: int, last: int) -> tuple[str, ...]:
        """One with no name gets that of its type, or none."""
        names, name, index = [], "", first + 1
        while index <= last:
            word = self.words[index]
            if word == "," or index == last:
                names.append(name)
                name = ""
            elif not name and word.isidentifier() and self.words[index + 1] in (",", ")", "=", "["):
                name = word
            index = self.partner(index) + 1 if word in _PAIRS else index + 1
        return tuple(names)

    def kernel(self, index: int) -> tuple[Signature, bool, int] | None:
        """For a definition: its signature, whether it is a template, and its closing brace."""
        words, first, opening = self.words, index, index
        while first and words[first - 1] not in ";{}":
            first -= 1
        while words[opening] not in "(;":
            is_qualifier = words[opening] in ("__jumar_task__", "__attribute__") and words[opening + 1] == "("
            opening = self.partner(opening + 1) + 1 if is_qualifier else opening + 1
        body = closing = self.partner(opening) if words[opening] == "(" else opening
        while words[body] not in ";{":
            body += 1
        if words[body] == ";":
            return None
        for task in (at for at in range(first, opening) if words[at] == "__jumar_task__"):
            self.append(body, f"jumar_ac_declare(::jumar::ac::Site::here(), {words[task + 2]}, false);")
        signature = Signature(words[opening - 1], self.parameter_names(opening, closing))
        return signature, "template" in words[first:opening], self.partner(body)


def _export(symbol: str, kernel: str) -> str:
    """What JUMAR_EXPORT_KERNEL expands to."""
    declaration = (
        f'extern "C" __attribute__((visibility("default"))) const jumar_ac_entry jumar_entry_{symbol}'
    )
    return f"{declaration} = ::jumar::ac::Entry<{kernel}>::entry;"


def symbol_of(kernel: str) -> str:
    """The entry's name for a kernel, or for an instance such as `add<half>`."""
    return re.sub(r"\W", lambda match: f"_{ord(match[0]):x}", kernel.replace(" ", ""))


def _rewrite(text: str, instances: Sequence[str]) -> tuple[str, list[Signature], list[Signature]]:
    editor = _Editor(text)
    definitions: list[tuple[Signature, bool, int]] = []
    words = editor.words
    for index, word in enumerate(words):
        if word == "<<<" and words[index - 1] != "operator":
            editor.launch(index)
        elif word == "__jumar_task__":
            editor.erase(index, index + 3)
        elif word == "aicore" and words[index - 1 : index + 2] == ["[", "aicore", "]"]:
            if text[editor.matches[index - 1].start() - 1].isspace():
                editor.erase(index - 1, index + 1)
        elif word == "__jumar_global__":
            editor.erase(index, index)
            definitions += filter(None, [editor.kernel(index)])
    uses = collections.Counter(signature.name for signature, _, _ in definitions)
    kernels = []
    for signature, is_template, end in definitions:
        if is_template:
            named = (
                instance for instance in instances if instance.partition("<")[0].strip() == signature.name
            )
            for instance in named if uses[signature.name] == 1 else ():
                editor.append(end, _export(symbol_of(instance), instance))
        elif uses[signature.name] == 1 and signature.name.isidentifier():
            kernels.append(signature)
            if (f"jumar_entry_{signature.name}", "=") not in itertools.pairwise(words):  # by hand
                editor.append(end, _export(signature.name, signature.name))
    return editor.result(), kernels, [signature for signature, is_template, _ in definitions if is_template]


def _files_read(text: str, source: str) -> list[str]:
    entered = (marker[1] for marker in _MARKER.finditer(text) if marker[2] == " 1")
    names = (
        os.fsdecode(name.encode("latin-1").decode("unicode_escape").encode("latin-1")) for name in entered
    )
    return sorted({os.path.abspath(source), *(os.path.abspath(name) for name in names if name[0] != "<")})


def translate(source: str, flags: Sequence[str], output: Path, instances: Sequence[str] = ()) -> Translation:
    """Write C++ that needs no preprocessing to `output`. `instances` of template kernels get entries too."""
    generates_tiling = b"REGISTER_TILING_DEFAULT" in Path(source).read_bytes()
    marks = [*_MARKING_FLAGS, *["-DJUMAR_GENERATE_TILING"] * generates_tiling]
    toolchain.run(source, [*flags, *marks, "-E", "-x", "c++", os.path.abspath(source), "-o", str(output)])
    preprocessed = output.read_bytes().decode("latin-1")  # which keeps every byte, whatever the encoding
    text, kernels, templates = _rewrite(preprocessed, instances)
    output.write_bytes(text.encode("latin-1"))
    return Translation(kernels, templates, _files_read(preprocessed, source))
