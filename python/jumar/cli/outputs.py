"""The files that a command is asked to write."""

from __future__ import annotations

import json
import os
import pathlib
import tempfile

from jumar.cli import UsageError
from jumar.cli.formats import Json
from jumar.files import write_whole


def check_writable(path: str) -> None:
    """Refuse a file now, rather than after the work that it is to hold."""
    try:
        if not os.path.exists(path):
            pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=pathlib.Path(path).parent).close()
        elif os.path.isdir(path) or not os.access(path, os.W_OK):
            open(path, "ab").close()  # for the system's own reason
    except OSError as error:
        raise UsageError(f"cannot write {path!r}: {error.strerror}") from None


def write_file(path: str, document: Json | str | bytes) -> None:
    """Replace a plain file in one step, so that a reader never sees half. Anything else is written to."""
    text = json.dumps(document, indent=1) + "\n" if isinstance(document, dict) else document
    content = text.encode(errors="backslashreplace") if isinstance(text, str) else text
    if os.path.islink(path) or (os.path.exists(path) and not os.path.isfile(path)):
        pathlib.Path(path).write_bytes(content)
    else:
        write_whole(pathlib.Path(path), content)
