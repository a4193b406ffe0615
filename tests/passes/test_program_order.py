"""What the passes make of random kernels computes what the kernels say, under every schedule.

Set JUMAR_TEST_SEEDS for a longer search.
"""

import os

import jumar
import numpy as np
import pytest
from jumar import native
from random_kernels import mixed_case, vector_case

SEEDS = range(int(os.environ.get("JUMAR_TEST_SEEDS", "60")))


def assert_same(case, kernel, expected, **settings):
    with jumar.override(**settings), jumar.collect() as found:
        results = case.run(kernel)
    assert not [finding for finding in found if finding.severity == "error"], case.source
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, wanted, err_msg=f"{settings}\n{case.source}")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("make", [vector_case, mixed_case])
def test_every_schedule_gives_program_order(make, seed, tmp_path):
    case = make(seed)
    kernel, expected = case.compile(tmp_path), case.expected()
    for schedule in ("program", "lazy", f"random:{seed}", f"random:{seed + 1000}"):
        assert_same(case, kernel, expected, schedule=schedule, poison=True)


@pytest.mark.parametrize("isa", native.available_isas())
@pytest.mark.parametrize("threads", [1, 3])
def test_every_instruction_set_and_thread_count_agrees(isa, threads, tmp_path):
    case = mixed_case(7)
    assert_same(case, case.compile(tmp_path), case.expected(), isa=isa, threads=threads)
