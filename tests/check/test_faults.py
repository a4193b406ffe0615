"""Each program in faults/ has one bug. Its first line names the kind, `# <- here` marks the lines, and
`--fixed` runs it without the bug."""

import re
import runpy
import sys
from pathlib import Path

import jumar
import pytest

FAULTS = sorted(Path(__file__).with_name("faults").glob("*.py"))
MISSING_SYNCS = [path for path in FAULTS if path.stem.startswith("race") and "two_" not in path.stem]
ADDITION = re.compile(r"just (before|after) line (\d+), add ([^;]*)")


@pytest.fixture
def run_script(monkeypatch):
    """Runs a script in this process. Gives its findings, and whether it ran to its end."""

    def run(path, *args):
        monkeypatch.setattr(sys, "argv", [str(path), *args])
        with jumar.collect() as findings:
            try:
                runpy.run_path(str(path), run_name="__main__")
            except (jumar.KernelError, AssertionError):
                return findings, False
        return findings, True

    return run


def errors_of(findings):
    return [finding for finding in findings if finding.is_error]


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@each(FAULTS)
def test_the_bug_is_found_once_at_its_line(path, run_script):
    lines = path.read_text().splitlines()
    marked = {number for number, line in enumerate(lines, 1) if line.endswith("# <- here")}
    [error] = errors_of(run_script(path)[0])
    assert error.kind == lines[0].removeprefix("# expect: ")
    assert marked & {place.line for place in error.locations}
    assert error.fix


@each(FAULTS)
@pytest.mark.parametrize("schedule", ["program", "lazy", "random:1"])
def test_the_mended_twin_is_clean_and_right(path, schedule, run_script):
    with jumar.override(schedule=schedule, poison=True):
        findings, passed = run_script(path, "--fixed")
    assert passed
    assert not errors_of(findings)


@each(MISSING_SYNCS)
def test_the_suggested_fix_silences_a_race(path, run_script, tmp_path):
    [race] = errors_of(run_script(path)[0])
    lines = path.read_text().splitlines()
    for side, number, calls in sorted(ADDITION.findall(race.fix), key=lambda found: -int(found[1])):
        at = int(number) - (side == "before")
        indent = re.match(r" *", lines[int(number) - 1])[0]
        lines[at:at] = [indent + call for call in calls.split(" and ")]
    mended = tmp_path / path.name
    mended.write_text("\n".join(lines))
    for schedule in ["program", "lazy"]:
        with jumar.override(schedule=schedule):
            findings, passed = run_script(mended)
        assert passed
        assert not errors_of(findings)
