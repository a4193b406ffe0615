"""Finding and reading exception dumps. Nothing here needs torch."""

from __future__ import annotations

import collections
import datetime
import os
import re
import tempfile
import urllib.parse
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jumar.native.dump import Argument, Buffer, Dump, DumpError

__all__ = ["Argument", "Buffer", "Dump", "DumpError", "parse_exception_dump", "read", "read_msaicerr_bin"]

SUBFOLDER = Path("extra-info", "data-dump")  # which has a folder for each device
AnyPath = str | os.PathLike[str]
_FILE_NAME = re.compile(r"(.*)\.custom\.([0-9]+)")
_LONGEST_STEM = 140  # in bytes, of the 255 that a file's name may have


def _stem(kernel: str) -> str:
    """Upstream calls the kernel of `main` `main_kernel`. No name may lead out of the folder."""
    safe = re.sub(r"[^\w.-]", lambda odd: urllib.parse.quote(odd[0], safe=""), kernel)
    if len(safe.encode()) > _LONGEST_STEM:
        safe = f"{safe[: _LONGEST_STEM // 4]}-{zlib.crc32(safe.encode()):08x}"
    return f"{safe}_kernel"


def new_path(folder: Path, kernel: str) -> Path:
    """Its number is the time to the microsecond, and three digits that keep processes apart."""
    now = datetime.datetime.now(datetime.timezone.utc)
    return folder / f"{_stem(kernel)}.custom.{now:%Y%m%d%H%M%S%f}{os.getpid() % 1000:03}"


def newest(root: AnyPath, kernel: str | None = None) -> Path:
    """The latest dump in or under a dump folder, of any kernel or of one, with or without its `_kernel`."""
    stems = None if kernel is None else {_stem(kernel), _stem(kernel.removesuffix("_kernel"))}
    found = [
        (int(parts[2]), path)
        for path in (*Path(root).glob("*"), *Path(root, SUBFOLDER).glob("*/*"))
        if (parts := _FILE_NAME.fullmatch(path.name)) and (stems is None or parts[1] in stems)
    ]
    if not found:
        what = f"exception dump of `{kernel}`" if kernel else "exception dump"
        raise FileNotFoundError(
            f"there is no {what} under {os.fspath(root)!r}: a kernel leaves one when it faults with "
            "TL_ASCEND_EXCEPTION_DUMP on and ASCEND_DUMP_SCENE=aic_err_brief_dump"
        )
    return max(found)[1]


def read(path: AnyPath) -> Dump:
    """The dump in a file, or the newest under a folder. Nothing in it is run."""
    return Dump.read(newest(path) if os.path.isdir(path) else path)


def parse_exception_dump(
    dump_path: AnyPath,
    kernel_name: str = "main_kernel",
    output_dir: AnyPath | None = None,
    wait_seconds: float = 2.0,
) -> list[dict[str, Any]]:
    """The tensors in a kernel's newest dump, in the order of its parameters.

    Each has a `name`, a `type` (input, output or workspace), its `index` among those of that type, a `dtype`,
    its `data` as the fault left it, and the `file` under `output_dir` that holds a copy of that. A dump is
    whole before the kernel raises, so there is no need to wait.
    """
    path = newest(dump_path, kernel_name)
    arguments = Dump.read(path).arguments
    parent = Path(dump_path, "parsed") if output_dir is None else Path(output_dir)
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="exception-dump-", dir=parent))
    counts: collections.Counter[str] = collections.Counter()
    tensors = []
    for argument in arguments:
        role, data = argument.role, argument.value
        if role == "scalar" or data is None:
            continue
        file = folder / f"{path.name}.{role}.{counts[role]}.{data.dtype}.bin"
        file.write_bytes(data.tobytes())
        facts = {"name": argument.name, "type": role, "index": counts[role], "dtype": argument.dtype}
        tensors.append(facts | {"data": data, "file": str(file)})
        counts[role] += 1
    return tensors


def read_msaicerr_bin(
    file_path: AnyPath, dtype: Any = "float32", shape: Sequence[int] | None = None, header_size: int = 0
) -> Any:
    """The array in a file of bare elements, such as `parse_exception_dump` leaves; flat by default."""
    import numpy as np

    if header_size < 0:
        raise ValueError(f"header_size cannot be {header_size}: give the number of bytes to skip")
    flat = np.fromfile(file_path, dtype, offset=header_size)
    return flat if shape is None else flat.reshape(shape)
