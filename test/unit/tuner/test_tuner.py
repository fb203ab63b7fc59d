import pytest
from support import tree


@pytest.mark.sanitize
@pytest.mark.parametrize("file", ["check", "doctor", "fuzz", "profile", "search"])
def test_units(file):
    output = tree.output_of(tree.PROGRAMS / "tuner-tests", "--filenames-as-tags", f"[#{file}_test]")
    assert "All tests passed" in output
