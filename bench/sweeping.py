"""A sweep of 100 GEMMs at 4096 cubed through `jumar tune`: each is compiled, checked and timed."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FACTORY = f"{Path(__file__).parents[1] / 'examples/12_tuning_sweep.py'}:gemm"
# All of these fit the chip, so that none is dropped before it has run.
GRID = "size=4096 tile_m=96,128,160,192,256 tile_n=96,128,160,192,256 tile_k=64,128 stages=1,2"


def sweep_time():
    """Seconds for the whole command on two processes, its start included."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "results.json")
        words = ["tune", FACTORY, *GRID.split(), "--jobs", "2", "--restart", "--out", out]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "jumar", *words], check=True, capture_output=True)
        taken = time.perf_counter() - start
        results = json.loads(out.read_text())["results"]
    if dropped := [result for result in results if not result["rank"]]:
        raise RuntimeError(f"{len(dropped)} configurations were dropped: {dropped[0]['reason']}")
    return taken, f"for {len(results)} GEMMs of 4096^3, checked and timed with values off"
