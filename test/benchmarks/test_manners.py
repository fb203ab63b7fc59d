"""benchmarks/manners.py, on the simulated driver. No figure here says anything about speed."""

import json
import sys

from support import tree


def run(*arguments):
    options = ["--cmt", tree.CMT, "--simulate", "--sizes", "1M", "--rounds", 1]
    return tree.run(sys.executable, tree.SOURCE / "benchmarks/manners.py", *options, *arguments)


def test_a_setting_is_shown_and_kept(tmp_path):
    output = tmp_path / "results.json"
    result = run("--output", output, "1-cpu")
    assert result.returncode == 0, result.stderr
    assert [line.split()[:5] for line in result.stdout.splitlines()[1:]] == [
        ["1-cpu", "SIMULATED", "1", direction, "1"] for direction in ("upload", "download")
    ]
    (bench,) = json.loads(output.read_text())["1-cpu"]
    assert len(bench["rows"]) == 2


def test_an_unwritable_output_is_refused_before_measuring(tmp_path):
    result = run("--output", tmp_path / "missing/results.json")
    assert (result.returncode, result.stdout) == (2, "")
    assert "cannot write" in result.stderr
