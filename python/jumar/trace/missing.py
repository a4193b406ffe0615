"""Answers for the names that a dialect's module does not define."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn

from jumar.errors import JumarAttributeError, NotBuiltError


class _Unbuilt:
    """Can be imported and named, like upstream's operation, and raises when it is used."""

    def __init__(self, name: str, fix: str) -> None:
        self._name = name
        self._fix = fix

    def __call__(self, *args: object, **keywords: object) -> NoReturn:
        raise NotBuiltError(f"{self._name} is not built in Jumar", self._fix)

    __getitem__ = __call__

    def __or__(self, other: object) -> Any:
        """It may stand in an annotation."""
        return object

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self()


def explain_missing(
    prefix: str,
    defined: Mapping[str, object],
    unbuilt: Mapping[str, str],
    elsewhere: Mapping[str, str] | None = None,
) -> Callable[[str], Any]:
    """A module's `__getattr__`.

    `unbuilt` maps space-separated globs to advice, and `elsewhere` a name to what was probably meant.
    """
    advice = {name: fix for names, fix in unbuilt.items() for name in names.split()}

    def missing(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        for pattern, fix in advice.items():
            if fnmatch.fnmatchcase(name, pattern):
                return _Unbuilt(f"{prefix}.{name}", fix)
        meant = (elsewhere or {}).get(name) or _nearest(prefix, name, defined)
        fix = f"did you mean {meant}?" if meant else "see the language reference for the operations"
        raise JumarAttributeError(f"there is no {prefix}.{name}", fix)

    return missing


def _nearest(prefix: str, name: str, names: Iterable[str]) -> str | None:
    spellings = {other.lower(): other for other in names if not other.startswith("_")}
    close = difflib.get_close_matches(name.lower(), spellings, n=1)
    # Such as `sub` for `subtract`.
    close = close or [short for short in spellings if len(short) > 2 and name.lower().startswith(short)]
    return f"{prefix}.{spellings[close[0]]}" if close else None
