"""`python -m jumar.doctor.probe`: tries torch, and a tiny kernel on the engine in force.

Each fact is printed as soon as it is known, so that a crash loses only those after it.
"""

from __future__ import annotations

import json
from typing import Any

from jumar.doctor.checks import MARK

_WIDTH = 64


def _tell(**facts: object) -> None:
    print(f"\n{MARK}{json.dumps(facts)}", flush=True)


def _double_and_compare() -> None:
    import torch

    import jumar.adapter as T
    from jumar.host.kernel import compile
    from jumar.host.options import PassConfigKey
    from jumar.host.platform import activate

    activate()
    row: Any = T.Tensor((2, _WIDTH), "float32")

    def main(X: row, Y: row) -> None:
        with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
            x = T.alloc_ub((_WIDTH,), "float32")
            T.copy(X[vid, :], x)
            T.tile.add(x, x, x)
            T.copy(x, Y[vid, :])

    kernel = compile(T.prim_func(main), -1, pass_configs={PassConfigKey.TL_ASCEND_AUTO_SYNC: True})
    x = torch.arange(2.0 * _WIDTH).reshape(2, _WIDTH)
    if not torch.equal(kernel(x.to("npu")).cpu(), 2 * x):
        raise ArithmeticError("the kernel ran, but its result is wrong")


def _probe() -> None:
    import torch

    _tell(torch=str(torch.__version__))
    _tell(gpus=[torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())])

    from jumar import settings
    from jumar.host.engine import why_unavailable

    _tell(unavailable={engine: why_unavailable(engine) for engine in settings.ENGINES})
    _double_and_compare()
    _tell(ran=True)


if __name__ == "__main__":
    try:
        _probe()
    except Exception as error:
        _tell(error=f"{type(error).__name__}: {str(error).strip()}", missing=getattr(error, "name", None))
