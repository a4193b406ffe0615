"""The adapter dialect, for Atlas A2 and A3."""

import sys as _sys

from jumar.adapter import *
from jumar.host.dialects import SharedLanguage as _SharedLanguage

_sys.modules[__name__].__class__ = _SharedLanguage
