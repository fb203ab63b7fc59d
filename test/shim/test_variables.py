"""The CMT_* variables, in a running program."""

import json
import re

import pytest
from shim_support import run
from shim_user import COPY_BYTES
from support import tree

SETTINGS = (tree.SOURCE / "libcmt/base/settings.cc").read_text()
VARIABLES = dict(re.findall(r'\{"(CMT_\w+)", (\w+)', SETTINGS))
OTHER_PATHS = [name for name, kind in VARIABLES.items() if kind == "Path" and name != "CMT_DRIVER"]


def test_the_table_of_variables_was_read():
    assert set(VARIABLES) == set(re.findall(r'"(CMT_\w+)"', SETTINGS))
    assert OTHER_PATHS


@pytest.mark.parametrize("name", [name for name, kind in VARIABLES.items() if kind != "Path"])
@pytest.mark.parametrize("value", ["-3", "two\nlines {} %s" * 200], ids=["negative", "text"])
def test_nonsense_gives_one_line_and_the_default(name, value):
    # Only with CMT_ADAPT at its default, and one CPU, is the driver preferred.
    result = run("staged_copies() + counter('forwarded_copies.slower')", **{name: value})
    assert result.value == 2
    assert result.line().startswith(f"cmt: ignoring {name}={value[:2]}")
    assert ": expected " in result.line()


@pytest.mark.parametrize("name", OTHER_PATHS)
def test_a_path_that_leads_nowhere_gives_one_line(tmp_path, name):
    (tmp_path / "file").touch()
    path = tmp_path / "file/below"
    result = run("staged_copies()", **{name: path})
    assert result.value == 2
    assert str(path) in result.line()


@pytest.mark.parametrize(
    ("variable", "reason"), [({"CMT_DISABLE": 1}, "disabled"), ({"CMT_PINNED_MIB": 0}, "no_pool")]
)
def test_staging_can_be_turned_off(variable, reason):
    steps = f"staged_copies(), counter('forwarded.{reason}'), counter('pinned_bytes')"
    assert run(steps, **variable) == ([0, 2 * COPY_BYTES, 0], [])


@pytest.mark.parametrize("mib", [2, 3, 9])
def test_caps_hold(mib):
    steps = "staged_copies(), counter('pinned_bytes'), [name for name, _ in threads()]"
    (copies, pinned, names), errors = run(steps, CMT_PINNED_MIB=mib, CMT_THREADS=1)
    assert (copies, errors) == (2, [])
    assert 0 < pinned <= mib << 20
    assert "cmt-worker" not in names


def test_the_most_talkative_log_stays_on_standard_error():
    copies, errors = run("staged_copies()", CMT_LOG="debug")
    assert copies == 2
    assert all(line.startswith("cmt: ") for line in errors)
    assert any(str(tree.SIM) in line for line in errors)


def test_stats_replace_the_file_and_count_by_reason(tmp_path):
    path = tmp_path / "stats.json"
    path.write_text("x" * 100000)
    small = "CDLL('libcuda.so.1').cuMemcpyHtoD_v2(c_uint64(0), b'abc', c_size_t(3))"
    assert run("round_trip()", small, CMT_STATS=path).errors == []
    stats = json.loads(path.read_text())
    assert (stats["staged_copies"], stats["staged_bytes"]) == (2, 2 * COPY_BYTES)
    assert {reason: size for reason, size in stats["forwarded"].items() if size} == {"small": 3}


def test_a_relative_stats_path_outlasts_a_change_of_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    steps = ["round_trip()", "os.chdir('elsewhere')", "os.getpid()"]
    pid, errors = run(*steps, cwd=tmp_path, CMT_STATS="%p-%p.json")
    assert errors == []
    assert list(tmp_path.rglob("*.json")) == [tmp_path / f"{pid}-{pid}.json"]


@pytest.mark.parametrize(("pattern", "copies"), [("%p.json", [0]), ("shared.json", [])])
def test_an_idle_child_writes_only_a_stats_file_of_its_own(tmp_path, pattern, copies):
    after_the_childs_exit = run(
        "round_trip()",
        "if os.fork() == 0: raise SystemExit",
        "os.wait()",
        "[json.loads(path.read_text())['staged_copies'] for path in Path().iterdir()]",
        cwd=tmp_path,
        CMT_STATS=pattern,
    )
    assert after_the_childs_exit.value == copies


def test_a_full_disk_gives_one_line():
    assert (
        "cannot write CMT_STATS to /dev/full" in run("round_trip()", CMT_STATS="/dev/full").line()
    )
