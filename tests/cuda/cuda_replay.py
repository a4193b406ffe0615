"""A pytest plugin that runs each sound launch of other tests again on the GPU, and compares the results.

PYTHONPATH=tests/cuda pytest -p cuda_replay tests/adapter tests/mainline
"""

import ctypes
import re

import jumar
import pytest
import torch
from jumar.cuda import CudaEngine, why_unavailable
from jumar.host.engine import CpuEngine

MOST_LAUNCHES = 4  # of one test
# Each float's name in the IR, and its tolerance relative to a tensor's largest value.
FLOATS = {
    "float64": ("f64", 1e-9),
    "float32": ("f32", 2e-5),
    "float16": ("f16", 2e-3),
    "bfloat16": ("bf16", 2e-2),
    "float8_e4m3fn": ("f8e4m3", 0),
    "float8_e5m2": ("f8e5m2", 0),
}
# The order of atomic updates is not promised, and printing again would confuse a test's capture.
UNREPEATABLE = re.compile(r"^ *(printf|dump|fetch_accumulate) ", re.MULTILINE)


def pytest_configure():
    if reason := why_unavailable():
        raise pytest.UsageError(reason)


def contents_of(program, args):
    """The bytes of each tensor, or None if two overlap or one has no data."""
    spans = {i: (arg.data, arg.bytes) for i, arg in enumerate(args) if program.params[i].is_tensor}
    if not all(start and size > 0 for start, size in spans.values()):
        return None
    edges = [edge for start, size in sorted(spans.values()) for edge in (start, start + size)]
    return {i: ctypes.string_at(*span) for i, span in spans.items()} if edges == sorted(edges) else None


def outcome(engine, args, contents, device):
    tensors = {
        i: torch.frombuffer(bytearray(raw), dtype=torch.uint8).to(device) for i, raw in contents.items()
    }
    for index, tensor in tensors.items():
        args[index].data = tensor.data_ptr()
    engine.launch(args)
    return {index: tensor.cpu() for index, tensor in tensors.items()}


def agreeing_bytes(got, wanted, dtype, is_declared, may_round):
    """All NaNs are alike."""
    kind = getattr(torch, dtype)
    if len(got) % kind.itemsize:
        return torch.zeros_like(got, dtype=torch.bool)
    ours, theirs = (raw.view(kind).double() for raw in (got, wanted))
    tolerance = FLOATS[dtype][1] * may_round
    bound = tolerance * theirs.nan_to_num(0, 0, 0).abs().max().item() * is_declared
    return torch.isclose(ours, theirs, rtol=tolerance, atol=bound, equal_nan=True).repeat_interleave(
        kind.itemsize
    )


def replay(program, args, contents):
    with jumar.override(check=True), jumar.collect() as findings:
        expected = outcome(CpuEngine(program), args, contents, "cpu")
    if any(finding.is_error or finding.kind != "portability" for finding in findings):
        return
    is_inexact = bool(re.search(r"^ *(vexp|vln) ", program.machine_ir, re.MULTILINE))
    actual = outcome(CudaEngine(program), args, contents, "cuda")
    for index, wanted in expected.items():
        param, got = program.params[index], actual[index]
        if param.is_hidden or index in program.workspaces or torch.equal(got, wanted):
            continue
        agrees = got == wanted
        for dtype, (name, _) in FLOATS.items():
            # Tests also pass floats as raw bytes.
            if dtype == param.dtype or (
                "int" in param.dtype and re.search(rf"\b{name}\b", program.machine_ir)
            ):
                agrees |= agreeing_bytes(
                    got, wanted, dtype, dtype == param.dtype, dtype == param.dtype or is_inexact
                )
        assert agrees.all(), f"{param.name} differs at bytes {(~agrees).nonzero().flatten()[:8].tolist()}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    launches, launch = [], CpuEngine.launch

    def record(self, args, *rest, **options):
        is_wanted = len(launches) < MOST_LAUNCHES and not UNREPEATABLE.search(self.program.machine_ir)
        saved = type(args).from_buffer_copy(args), is_wanted and contents_of(self.program, args)
        launch(self, args, *rest, **options)
        if saved[1]:
            launches.append((self.program, *saved))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CpuEngine, "launch", record)
        result = yield
    for recorded in launches:
        replay(*recorded)
    item.user_properties.append(("replays", len(launches)))
    return result


def pytest_terminal_summary(terminalreporter):
    passed = terminalreporter.stats.get("passed", [])
    count = sum(dict(report.user_properties).get("replays", 0) for report in passed)
    terminalreporter.write_line(f"{count} launches were recorded for the GPU")
