"""Runs libcmt's unit tests, one process for each tag."""

import re
from pathlib import Path

import pytest
from support import tree

SOURCES = "".join(path.read_text() for path in Path(__file__).parent.glob("*.cc"))
ONE_TAG = r'"\[(\w+)\]"\)'
TAGS = sorted(set(re.findall(ONE_TAG, SOURCES)))
THREADED = {
    "bits",
    "engine",
    "faults",
    "forecast",
    "handout",
    "lap",
    "pace",
    "pipeline",
    "standby",
    "workers",
}


def test_each_case_has_one_tag():
    """With none or with two, it would never run."""
    cases = re.findall(r"^\w*(?:TEST_CASE|SCENARIO)\w*\(.*?\) \{", SOURCES, re.M | re.S)
    assert cases
    assert [case for case in cases if not re.search(ONE_TAG, case)] == []


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "tag", [pytest.param(tag, marks=[pytest.mark.race] * (tag in THREADED)) for tag in TAGS]
)
def test_unit(tag):
    output = tree.output_of(
        tree.PROGRAMS / "unit", f"[{tag}]", env=tree.environment(simulated=True)
    )
    assert "All tests passed" in output
