"""The mainline dialect, for the Ascend 950."""

import sys

from jumar.mainline import *
from jumar.mainline import __getattr__ as __getattr__
from jumar.mainline import simd

sys.modules[f"{__name__}.simd"] = simd
