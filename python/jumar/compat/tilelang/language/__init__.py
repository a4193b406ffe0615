"""The adapter dialect, for Atlas A2 and A3."""

from jumar.adapter import *
from jumar.adapter import __getattr__ as __getattr__
