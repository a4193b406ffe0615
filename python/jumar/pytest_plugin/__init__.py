"""`pytest --jumar`. pytest loads this in every run, so without the flag it only adds the flag and a mark."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("jumar").addoption(
        "--jumar",
        action="store_true",
        help="run TileLang kernels on Jumar's virtual NPU, and fail a test on any error finding",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may import tilelang, so this cannot wait for `pytest_configure`."""
    options = early_config.known_args_namespace
    if options.jumar and not (options.help or options.version):
        if int(pytest.__version__.partition(".")[0]) < 8:
            raise pytest.UsageError("--jumar needs pytest 8 or later: run `pip install --upgrade pytest`")
        from jumar.pytest_plugin.judge import Judge

        early_config.pluginmanager.register(Judge(early_config), "jumar-judge")


def pytest_configure(config: pytest.Config) -> None:
    mark = "jumar_ignore(*kinds): under --jumar, findings of these kinds, or of any, do not fail the test"
    config.addinivalue_line("markers", mark)
