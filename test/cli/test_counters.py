import json
import resource
import struct

import pytest
from support import tree
from support.cli import COPIES, MIB, cmt, cmt_json, started, under_shim


def test_counters_are_live_and_outlast_kill(tmp_path):
    env = under_shim(CMT_COUNTERS=tmp_path)
    with started(COPIES, f"upload:{MIB}:3", "say:ready", "wait", env=env) as program:
        (live,) = cmt_json("counters", tmp_path)["processes"]
        assert "running" in cmt("counters", env=tree.environment(CMT_COUNTERS=tmp_path)).stdout
    (dead,) = cmt_json("counters", tmp_path)["processes"]
    assert (live["pid"], live["running"], dead["running"]) == (program.pid, True, False)
    assert live["counters"]["staged_bytes"] == dead["counters"]["staged_bytes"] == 3 * MIB
    assert live["counters"]["pinned_bytes"] > dead["counters"]["pinned_bytes"] == 0


def test_without_a_folder_it_finds_those_of_cmt_run():
    steps = ["upload:12345", "say:ready", "wait"]
    with started(tree.CMT, "run", "--simulate", "--", COPIES, *steps) as run:
        found = cmt_json("counters")["processes"]
        run.communicate("")
    assert 12345 in [one["counters"]["forwarded"]["small"] for one in found]


def test_they_equal_the_file_written_at_exit(tmp_path):
    env = under_shim(CMT_COUNTERS=tmp_path, CMT_STATS=tmp_path / "stats.json")
    tree.run(COPIES, f"upload:{MIB}", f"pinned:{MIB}", "download:8", env=env)
    at_exit = json.loads((tmp_path / "stats.json").read_text())
    assert at_exit["staging_ns"] > 0
    assert cmt_json("counters", tmp_path)["total"] == at_exit | {"pinned_bytes": 0}


def test_the_layout_is_as_documented(tmp_path):
    tree.run(COPIES, f"upload:{MIB}", "upload:7:2", env=under_shim(CMT_COUNTERS=tmp_path))
    page = (tmp_path / "0.counters").read_bytes()
    assert len(page) == 4096
    assert struct.unpack_from("8sI", page) == (b"cmtcount", 1)
    assert struct.unpack_from("6Q", page, 256) == (1, MIB, 0, 0, 2, 14)
    assert struct.unpack_from("Q", page, 1024)[0] >= MIB


def test_files_do_not_pile_up_and_nothing_is_lost(tmp_path):
    env = under_shim(CMT_COUNTERS=tmp_path)
    with started(COPIES, "upload:1000", "say:ready", "wait", env=env) as survivor:
        tree.run("sh", "-c", 'for i in $(seq 80); do "$0" upload:1 kill; done', COPIES, env=env)
        seen = cmt_json("counters", tmp_path)
    assert len(list(tmp_path.iterdir())) == 64
    assert seen["earlier_processes"] == 81 - 64
    assert seen["total"]["forwarded"]["small"] == 1080
    assert [one["pid"] for one in seen["processes"] if one["running"]] == [survivor.pid]


@pytest.mark.parametrize("folder", ["/no/such/folder", "/proc", "/dev/null", None])
def test_a_folder_that_cannot_be_written_only_warns(tmp_path, folder):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    env = under_shim(CMT_COUNTERS=folder or tmp_path)
    done = tree.run(COPIES, f"upload:{MIB}", env=env, preexec_fn=no_room)
    assert done.returncode == 0
    assert done.stderr.startswith("cmt: cannot keep counters in CMT_COUNTERS=")
    assert not list(tmp_path.iterdir())


def test_other_files_are_neither_read_nor_overwritten(tmp_path):
    (tmp_path / "0.counters").write_bytes(b"x" * 4096)
    tree.run(COPIES, "upload:1", 'say:"\\\x1b', env=under_shim(CMT_COUNTERS=tmp_path))
    (only,) = cmt_json("counters", tmp_path)["processes"]
    assert only["command_line"].endswith('say:"\\\ufffd')
    assert (tmp_path / "0.counters").read_bytes() == b"x" * 4096
    assert cmt("counters", tmp_path / "0.counters").returncode == 2
