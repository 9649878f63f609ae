"""The parts of tests/imports.py."""
