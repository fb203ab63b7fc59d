"""Counters and traces from several threads. Without the cmt command, for the sanitizers' sake."""

import struct

import pytest
from support import tree
from support.cli import COPIES, MIB, under_shim

pytestmark = [pytest.mark.race, pytest.mark.sanitize]


def test_a_forked_child_gets_its_own_counters_when_it_copies(tmp_path):
    env = under_shim(CMT_COUNTERS=tmp_path)
    assert tree.run(COPIES, "fork", "say:idle", env=env).returncode == 0
    assert len(list(tmp_path.iterdir())) == 1
    assert tree.run(COPIES, "fork", "threads:4", "upload:10:50", env=env).returncode == 0
    small = [struct.unpack_from("Q", path.read_bytes(), 288)[0] for path in tmp_path.iterdir()]
    assert sorted(small) == [0, 200, 200]


def test_the_variable_alone_gives_a_trace_for_each_process(tmp_path):
    env = under_shim(CMT_TRACE=tmp_path / "%p.trace", CMT_TRACE_DETAIL=1)
    env["ASAN_OPTIONS"] = "detect_leaks=0"  # The child abandons its parent's trace.
    done = tree.run(COPIES, "fork", "threads:3", "upload:8:1000", f"upload:{2 * MIB}", env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert [path.read_bytes()[5:14] for path in tmp_path.iterdir()] == [b"cmt-trace"] * 2
