"""Helpers for test files."""

from jumar.host.tensors import torch_assert_close as torch_assert_close
from jumar.host.testing import *  # noqa: F403
