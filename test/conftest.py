import pytest
from support import tree


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not tree.has_gpu():
        pytest.skip("needs a GPU")


def pytest_ignore_collect(collection_path):
    """A tree built without the cmt command, as for the sanitizers, leaves out its tests."""
    needs_command = ("benchmarks", "cli", "preload", "release", "unit/tuner")
    built_without = tree.SHIM.exists() and not tree.CMT.exists()
    if built_without and any(collection_path == tree.SOURCE / "test" / f for f in needs_command):
        return True
    return None
