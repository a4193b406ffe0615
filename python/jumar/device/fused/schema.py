"""An operator's schema, from the annotations of the function that computes it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any


def _type(annotation: str) -> str:
    if annotation.startswith("tuple["):
        return f"({annotation[len('tuple[') : -1]})"
    name = annotation.removesuffix(" | None")
    spelling = {"list[int]": "int[]", "torch.dtype": "ScalarType"}.get(name, name)
    return spelling if name == annotation else spelling + "?"


def schema_of(name: str, function: Callable[..., Any]) -> str:
    """The schema text for `function`, whose annotations must be strings."""
    signature = inspect.signature(function)
    arguments: list[str] = []
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in arguments:
            arguments.append("*")
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        arguments.append(f"{_type(parameter.annotation)} {parameter.name}{default}")
    return f"{name}({', '.join(arguments)}) -> {_type(signature.return_annotation)}"


def refuse(operator: str, **asked: object) -> None:
    """Raise if any option that is not built was asked for: that is, is neither None nor False."""
    for option, value in asked.items():
        if value is not None and value is not False:
            raise NotImplementedError(
                f"torch_npu.{operator} is not built in Jumar for this use of `{option}`. "
                "Write the reference with torch's own operators."
            )
