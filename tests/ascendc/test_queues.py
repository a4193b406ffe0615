"""Queues, task types, and what the checker says of mistakes."""

import re
from pathlib import Path

import jumar
import pytest
import torch
from jumar.profiling import clock

SOURCE = "queues.cpp"
LINES = dict(enumerate(Path(__file__).with_name(SOURCE).read_text().splitlines(), 1))
TILE, TILES = 128, 6


def lines_of(kernel):
    first = next(number for number, text in LINES.items() if text.startswith(f"KERNEL {kernel}("))
    return range(first, next(number for number, text in LINES.items() if number > first and text == "}"))


@pytest.mark.parametrize("name", ["ordinary", "in_place"])
@pytest.mark.parametrize("blocks", [2, 50])
def test_an_add_through_queues(run, name, blocks):
    x, y = torch.randn(blocks * TILES, 2, TILE), torch.empty(blocks * TILES, TILE)
    run(name, x, y, 0, blocks=blocks)
    assert torch.equal(y, x.sum(1))


@pytest.mark.parametrize(
    ("name", "line"),
    [(name, line) for name in ("ordinary", "in_place") for line in lines_of(name) if "STEP" in LINES[line]],
)
def test_a_queue_call_that_is_left_out_is_found_beside_its_place(kernel, name, line):
    found = jumar.check(kernel(name), torch.randn(TILES, 2, TILE), torch.empty(TILES, TILE), line)
    assert any(each.is_error for each in found)
    assert all(Path(place.file).name == SOURCE for place in found[0].locations)
    side = "in" if "inputs" in LINES[line] else "out"
    assert found[0].locations[0].line in lines_of(name)
    assert f"q.{side}" in found[0].locations[0].source


@pytest.mark.parametrize("line", [line for line in lines_of("mistakes") if "case __LINE__" in LINES[line]])
def test_a_mistake_is_named_at_its_line(kernel, line):
    kind, words = re.search(r"// ([\w-]+): (.*)", LINES[line]).groups()
    (found,) = jumar.check(kernel("mistakes"), torch.zeros(256), line)
    assert (found.kind, found.locations[0].line) == (kind, line)
    assert words in f"{found.message} {found.fix}"


def test_with_no_mistake_there_is_no_finding(run):
    run("mistakes", torch.zeros(256), 0)


def test_pools_bound_queues_and_event_ids(run):
    x, y, facts = torch.randn(4 * TILE), torch.empty(4 * TILE), torch.zeros(5).int()
    run("pooled", x, y, facts)
    assert torch.equal(x, y)
    assert facts.tolist() in ([2, 2, 10, 64, 32], [2, 2, 1, 64, 32])  # C++ may take the ids in either order


def test_signals_through_global_memory(kernel):
    counts = torch.zeros(5).int()
    found = jumar.check(kernel("relay")[4], torch.zeros(32).int(), counts, 0)
    assert not any(each.is_error for each in found)
    assert counts.tolist() == [4, 3, 2, 1, 0]
    (found,) = jumar.check(kernel("relay")[4], torch.zeros(32).int(), counts, 1)
    assert (found.kind, found.locations[0].source[:6]) == ("deadlock", "IBWait")
    (found,) = jumar.check(kernel("relay")[49], torch.zeros(512).int(), torch.zeros(50).int(), 0)
    assert "runs 48 at a time" in found.message


@pytest.mark.parametrize(("key", "ratios"), [(0, [1, 1, 0, 0, 2, 2, 2, 2]), (7, [1, 1, 0, 0, 1, 1, 0, 0])])
def test_a_tiling_key_overrides_the_task_type(kernel, key, ratios):
    seen = torch.zeros(8, 16).int()
    assert jumar.check(kernel("which_cores", task_type="AIV_ONLY")[2], seen, tiling_key=key) == []
    assert seen[:, 0].tolist() == ratios


def test_a_call_that_only_the_wrong_core_reaches(kernel):
    (found,) = jumar.check(kernel("on_the_wrong_core"), torch.zeros(8))
    assert (found.kind, found.locations[0].source[:8]) == ("wrong-core", "DataCopy")


def test_without_the_vendors_syncs_vector_calls_race_at_the_lines_that_they_claim(kernel):
    assert jumar.check(kernel("with_two_vector_steps"), torch.zeros(64)) == []
    (found,) = jumar.check(kernel("with_two_vector_steps", vendor_sync=False), torch.zeros(64))
    assert {(place.file, place.line) for place in found.locations} == {("made.py", 7), ("made.py", 9)}
    assert "PipeBarrier<PIPE_V>()" in found.fix


def test_two_buffers_are_modelled_as_quicker_than_one(kernel):
    with clock.tasks() as tasks:
        for name in ("ordinary", "in_place"):
            kernel(name)(torch.randn(TILES, 2, TILE), torch.empty(TILES, TILE), 0)
    assert 0 < tasks[0].dur_us < tasks[1].dur_us
    assert {task.timing.read_bytes for task in tasks} == {TILES * 2 * TILE * 4}
