"""Runs libcmt's unit tests, one process for each tag."""

import re
from pathlib import Path

import pytest
from support import tree

SOURCES = "".join(path.read_text() for path in Path(__file__).parent.glob("*.cc"))
TAGS = sorted(set(re.findall(r'"\[(\w+)\]"\)', SOURCES)))
THREADED = {"bits", "engine", "pace", "workers"}


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "tag", [pytest.param(tag, marks=[pytest.mark.race] * (tag in THREADED)) for tag in TAGS]
)
def test_unit(tag):
    output = tree.output_of(
        tree.PROGRAMS / "unit", f"[{tag}]", env=tree.environment(simulated=True)
    )
    assert "All tests passed" in output
