"""Sweeps in this process."""

import csv
import io
import json
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jumar
import pytest
import tilelang
from jumar import settings
from jumar.tuning import Named, Result, Status, as_csv, as_json, as_text, grid, sweep

FACTORIES = Path(__file__).with_name("factories.py")
double, twice, repeat, counts, gather = (
    Named.parse(f"{FACTORIES}:{name}").load() for name in ("double", "twice", "repeat", "counts", "gather")
)


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_sound_are_ranked_and_the_rest_say_why():
    bad = [{"synced": False}, {"tile": 1 << 16}, {"how": "raise"}, {"how": "exit"}, {"how": "assert"}]
    with jumar.collect() as found:
        results = sweep(double, [*bad, {"tile": 32}, {"tile": 4096}])
    fast, slow, racy, large, raising, exiting, asserting = results
    assert [result.rank for result in results] == [1, 2, *[None] * 5]
    assert fast.config == {"tile": 4096}
    assert fast.dur_us == pytest.approx(double(tile=4096).get_profiler().do_bench() * 1e3)
    assert fast.gbps == pytest.approx(8 * 2**16 / fast.dur_us / 1e3)
    assert (racy.status, racy.findings[0].kind) == ("hazard", "race")
    assert "factories.py:" in racy.reason
    assert large.status == "does-not-fit" and "UB" in large.reason
    assert (raising.status, raising.reason) == ("refused", "ValueError: =no such luck (factories.py:16)")
    assert asserting.reason == '`assert how != "assert"` failed (factories.py:14)'
    assert (exiting.status, found) == ("refused", [])


def test_a_reference_drops_what_is_wrong():
    right, wrong = sweep(double, {"factor": [3.0, 2.0]}, reference=twice)
    assert (right.config, right.rank) == ({"factor": 2.0}, 1)
    assert wrong.status == "wrong" and "elements differ" in wrong.reason


def test_stores_to_one_place_are_judged_by_their_values():
    configs = [{"blocks": 2, "stride": 1}, {"blocks": 24, "stride": 0}]
    alike, racy = sweep(gather, configs)
    assert (alike.rank, alike.config) == (1, configs[1])
    assert ["the same bytes" in finding.message for finding in alike.findings] == [True]
    assert (racy.status, racy.dur_us < alike.dur_us) == ("hazard", True)
    with jumar.collect():
        assert tilelang.autotune(configs=configs)(gather)().config == configs[1]


def test_lengths_are_not_made_up():
    (refused,) = sweep(repeat, {"trips": 1})
    assert "`Count` holds indices or lengths" in refused.reason
    short, long = sweep(repeat, {"trips": [1000, 1]}, inputs=counts)
    assert long.dur_us > 10 * short.dur_us


def test_a_shape_larger_than_memory_needs_none():
    (result,) = sweep(double, {"n": 2**29, "tile": 2**15})
    assert result.gbps * result.dur_us * 1e3 == pytest.approx(2**32)


def test_threads_give_the_same_results_for_the_chosen_chip():
    before = settings.current()
    with jumar.override(chip="910b4"), ThreadPoolExecutor(3) as threads:
        tiles = {"tile": [128, 256, 512, 1024]}
        results = sweep(double, tiles, executor=threads)
        assert results == sweep(double, tiles)
    assert {result.chip for result in results} == {"910b4"}
    assert settings.current() is before


def test_a_hang_is_stopped_in_any_thread():
    with ThreadPoolExecutor(1) as thread:
        for executor in (None, thread):
            (result,) = sweep(double, {"how": "hang"}, executor=executor, timeout=0.05)
            assert (result.status, result.reason) == ("timeout", "it took over 0.05 s")


def test_an_interrupted_sweep_resumes_unless_it_has_changed():
    built = []

    def factory(tile):
        built.append(tile)
        if len(built) == 3:
            raise KeyboardInterrupt
        return double(tile=tile, synced=tile != 256)

    tiles = {"tile": [256, 512, 1024, 2048]}
    with pytest.raises(KeyboardInterrupt):
        sweep(factory, tiles, journal="journal")
    with open("journal", "a") as journal:
        journal.write('["cut sho')
    resumed = sweep(factory, tiles, journal="journal")
    assert built == [256, 512, 1024, 1024, 2048]
    assert resumed == sweep(factory, tiles, journal="journal")
    assert len(built) == 5
    assert resumed == sweep(factory, tiles)
    with jumar.override(chip="910b4"):
        assert sweep(factory, tiles, journal="journal")[0].chip == "910b4"


@pytest.mark.parametrize("damage", [{"dur_us": "1"}, {"dur_us": None}, {"findings": [3]}, {"chip": 2}])
def test_a_damaged_result_is_made_again(damage):
    results = sweep(double, {"tile": 4096}, journal="journal")
    identity, key, fields = json.loads(Path("journal").read_text())
    Path("journal").write_bytes(b"\xff\n" + json.dumps([identity, key, fields | damage]).encode())
    assert sweep(double, {"tile": 4096}, journal="journal") == results


@pytest.mark.parametrize(
    ("factory", "configs", "complaint"),
    [
        (double, {"tyle": [1]}, "unexpected keyword argument 'tyle'"),
        (repeat, {}, "missing a required argument: 'trips'"),
        (double, {"tile": []}, "no configurations"),
        (double, [1], "list of dicts"),
        (double, None, "list of dicts"),
        (double, {"n": range(2000), "tile": range(2000)}, "4,000,000"),
        (Named.parse(f"{FACTORIES}:absent"), {}, "no function `absent`"),
    ],
)
def test_what_is_wrong_with_the_whole_sweep_raises(factory, configs, complaint):
    with pytest.raises(ValueError, match=complaint):
        sweep(factory, configs)


def test_values_on_the_command_line_are_literals_or_else_text():
    words = ["a=1,2.5,-3", "b=float16,True", "c=(1,2),(3,4)", "d='x,y'", "e=__import__('os')"]
    assert list(grid.parse(words).values()) == [
        [1, 2.5, -3],
        ["float16", True],
        [(1, 2), (3, 4)],
        ["x,y"],
        ["__import__('os')"],
    ]
    assert grid.expand({"a": [1, 1, 2], "b": (3, 4)}) == [{"a": 1, "b": (3, 4)}, {"a": 2, "b": (3, 4)}]


def test_text_stays_text():
    config = {"status": '=1+1,"\n', "shift": -1, "limit": float("inf")}
    results = [Result(Status.REFUSED, "@sum\x1b[2J", config=config)]
    (row,) = csv.DictReader(io.StringIO(as_csv(results)))
    assert (row["config.status"], row["shift"], row["status"]) == ("'=1+1,\"\n", "-1", "refused")
    assert row["reason"].startswith("'@")
    (entry,) = json.loads(as_json(results), parse_constant=pytest.fail)["results"]
    assert entry["config"] == config | {"limit": "inf"}
    assert "\x1b" not in as_text(results)


def test_the_example_finds_that_two_stages_beat_one(capsys):
    example = runpy.run_path(str(FACTORIES.parents[2] / "examples/12_tuning_sweep.py"), run_name="__main__")
    assert "20 of 24 configurations are sound" in capsys.readouterr().out
    results = sweep(example["gemm"], example["GRID"] | {"size": 1024, "tile_m": 256, "tile_k": 128})
    assert results[0].config["stages"] == 2
    assert [result.config["tile_n"] for result in results if not result.rank] == [512, 512]
