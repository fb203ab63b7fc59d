import pytest
from support import tree


@pytest.mark.sanitize
@pytest.mark.parametrize("file", ["check", "doctor", "fuzz", "profile", "search"])
def test_units(file):
    result = tree.run(tree.PROGRAMS / "tuner-tests", "--filenames-as-tags", f"[#{file}_test]")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "All tests passed" in result.stdout
