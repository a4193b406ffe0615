"""`kernel.get_profiler()`: checking and timing a kernel on made-up inputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from jumar.errors import JumarValueError
from jumar.host.bench import do_bench
from jumar.host.tensors import KernelParam, TensorSupplyType, get_tensor_supply, torch_assert_close

Function = Callable[..., Any]


def _as_list(result: Any) -> list[Tensor]:
    return [] if result is None else [result] if isinstance(result, Tensor) else list(result)


@dataclasses.dataclass
class Profiler:
    """Runs a kernel, its `adapter`, on the inputs given or on ones that `supply_type` describes."""

    params: list[KernelParam]
    result_idx: list[int]
    workspace_idx: list[int]
    supply_type: TensorSupplyType = TensorSupplyType.Auto
    adapter: Function | None = None

    def with_default_adapter(self, adapter: Function) -> Profiler:
        self.adapter = adapter
        return self

    @property
    def func(self) -> Function:
        if self.adapter is None:
            raise JumarValueError("this profiler has no kernel", "get one from `kernel.get_profiler()`")
        return self.adapter

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.func(*args, **kwargs)

    def input_params(self) -> list[KernelParam]:
        allocated = {index % len(self.params) for index in (*self.result_idx, *self.workspace_idx)}
        return [param for index, param in enumerate(self.params) if index not in allocated]

    def _get_inputs(self, given: Sequence[Any] | None = None) -> Sequence[Any]:
        return list(map(get_tensor_supply(self.supply_type), self.input_params())) if given is None else given

    def run_once(self, func: Function | None = None) -> Any:
        return (func or self.func)(*self._get_inputs())

    def _both_results(
        self, reference: Function, given: Sequence[Any] | None
    ) -> tuple[list[Tensor], list[Tensor]]:
        inputs = self._get_inputs(given)
        expected = _as_list(reference(*inputs))
        actual = _as_list(self.func(*inputs))
        if len(actual) != len(expected):
            raise AssertionError(
                f"the kernel returns {len(actual)} tensors, and the reference {len(expected)}"
            )
        return actual, expected

    def assert_allclose(
        self,
        reference_program: Function,
        input_tensors: Sequence[Any] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        """Assert that the kernel returns what `reference_program` does."""
        for actual, expected in zip(*self._both_results(reference_program, input_tensors), strict=True):
            names: dict[str, Any] = {"base_name": "the kernel's result", "ref_name": "the reference"}
            torch_assert_close(actual, expected, rtol, atol, max_mismatched_ratio, **names)

    def manual_assert_close(
        self,
        reference_program: Function,
        input_tensors: Sequence[Any] | None = None,
        manual_check_prog: Function = torch.testing.assert_close,
    ) -> None:
        """Give the kernel's results and the reference's, as two lists, to `manual_check_prog`."""
        manual_check_prog(*self._both_results(reference_program, input_tensors))

    def assert_consistent(self, repeat: int = 10) -> None:
        """Assert that the same inputs keep giving the same results."""
        inputs = self._get_inputs()
        first = _as_list(self.func(*inputs))
        for _ in range(repeat):
            torch.testing.assert_close(_as_list(self.func(*inputs)), first, equal_nan=True)

    def do_bench(
        self,
        func: Function | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[Any] | None = None,
        **options: Any,
    ) -> Any:
        """Time the kernel, or `func` on the kernel's inputs, as `tilelang.profiler.do_bench` does."""
        timed, inputs = func or self.func, self._get_inputs(input_tensors)
        return do_bench(lambda: timed(*inputs), warmup, rep, n_warmup, n_repeat, **options)
