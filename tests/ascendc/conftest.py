"""Each source here is compiled once, into a cache of this run's own."""

import functools
from pathlib import Path

import jumar
import pytest
from jumar import ascendc


def pytest_collection_modifyitems(items):
    if reason := ascendc.why_unavailable():
        for item in items:
            if Path(__file__).parent in item.path.parents:
                item.add_marker(pytest.mark.skip(reason=reason))


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "ascendc-cache"))


@functools.cache
def _library(source):
    return ascendc.build_file(Path(__file__).with_name(source), flags=["-O0"])


@pytest.fixture
def kernel(request):
    """Gives a kernel of the source that the test's module names."""
    return lambda name, chip="a2", **options: ascendc.Kernel(
        _library(request.module.SOURCE).entry(name), chip, **options
    )


@pytest.fixture(params=["program", "random:3"])
def run(request, kernel):
    """Runs a kernel, which must have no finding, in order and under an unkind schedule."""

    def launch(name, *values, blocks=1, chip="a2"):
        with jumar.override(schedule=request.param, poison=True):
            assert [str(found) for found in jumar.check(kernel(name, chip)[blocks], *values)] == []

    return launch
