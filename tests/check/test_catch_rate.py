"""Whatever harm a broken sync can do, the checker reports, and what it calls clean does none."""

import contextlib
import pathlib
import runpy
import sys

import pytest
from mutation import Tally, recording
from random_kernels import mixed_case, vector_case

EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"


def tally_of(launches, limit):
    tally = Tally()
    for launch in launches:
        tally.add(launch, limit)
    assert (tally.misses, tally.unsteady, tally.flagged) == ([], [], [])
    return tally


@pytest.mark.parametrize("make", [vector_case, mixed_case])
def test_random_kernels_with_inserted_syncs(make, tmp_path):
    with recording() as launches:
        for case in map(make, range(8)):
            case.run(case.compile(tmp_path))
    tally = tally_of(launches, limit=25)
    assert tally.races >= 15
    assert tally.hangs >= 15


def test_an_example_with_flags_written_by_hand(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["double_buffering.py"])
    with recording() as launches, contextlib.suppress(SystemExit):
        runpy.run_path(str(EXAMPLES / "03_double_buffering.py"), run_name="__main__")
    tally = tally_of(launches, limit=20)
    assert tally.races >= 3
    assert tally.hangs >= 3
