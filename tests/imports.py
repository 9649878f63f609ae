#!/usr/bin/env python3
"""Checks that imports run one way: between crates, and between the modules of each.

    python3 tests/imports.py              # the whole workspace
    python3 tests/imports.py scan txlog   # only the crates in these folders; `.` is photic

It also counts `doc(hidden)` items. It reads the source and builds nothing.
"""

import sys
from pathlib import Path

from structure.workspace import faults

if __name__ == "__main__":
    found = faults(Path(__file__).resolve().parent.parent, sys.argv[1:])
    print("\n\n".join(found) or "Imports run one way.")
    sys.exit(1 if found else 0)
