"""Python modules that only some machines have."""

import importlib.util

import pytest


def need(*modules):
    """Skips unless each is installed. Importing them here would take seconds."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"needs {module}")
