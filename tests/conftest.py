"""Tests choose their own settings, whatever the shell that runs them has set."""

import os

for name in ("ENGINE", "CHIP", "SCHEDULE", "POISON", "CHECK", "DUMP"):
    os.environ.pop(f"JUMAR_{name}", None)
os.environ.pop("TL_PLATFORM", None)
