"""`python -m jumar`."""

import sys

from jumar.cli import main

if __name__ == "__main__":
    sys.exit(main())
