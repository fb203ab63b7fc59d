import contextlib
import json
import os
import signal
import subprocess

import pytest
from support import tree
from support.cli import COPIES, MIB
from support.profiles import V1

TUNE = ["tune", "--simulate", "--search", "instant"]
APP = ["--quiet", "--", "sh", "-c", "echo ran; exit 7"]


@contextlib.contextmanager
def rank(user, *flags, **variables):
    """A `cmt tune -- APP` in the background, which does not outlive the block."""
    with subprocess.Popen(
        [tree.CMT, *TUNE, *flags, *APP],
        env=user.environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(process):
    """Asserts that the program ran, and gives standard error."""
    out, err = process.communicate(timeout=100)
    assert (process.returncode, out) == (7, "ran\n"), err
    return err


def directions(profile):
    return {measurement["direction"] for measurement in profile["measurements"]}


@pytest.mark.parametrize("search", ["instant", "quick", "full"])
def test_a_search_stores_a_profile_that_programs_pick_up(user, search):
    tuner = tree.PREFIX / "bin/cmt-tuner"
    result = tree.run(tuner, "--simulate", "--search", search, env=user.environment())
    assert result.returncode == 0, result.stderr
    assert "SIMULATED" in result.stdout
    (path,) = user.cache.iterdir()
    profile = user.read(path)
    assert (profile["search"], profile["machine"]["simulated"]) == (search, True)
    assert directions(profile) == {"UPLOAD", "DOWNLOAD"}
    for measurement in profile["measurements"]:
        assert all(
            measurement[way]["gbps"] > 0 for way in ("driver", "defaults", "tuned", "pinned")
        )
    assert f"using the profile {path}" in user.upload(MIB, CMT_LOG="info")[1]


def test_one_direction_leaves_the_other_alone(user):
    path = user.home / "profile.json"
    user.cmt(*TUNE, "--direction", "download", "--output", path)
    before = user.read(path)
    assert directions(before) == {"DOWNLOAD"}
    user.cmt(*TUNE, "--direction", "upload", "--output", path)
    after = user.read(path)["measurements"]
    assert [one for one in after if one["direction"] == "DOWNLOAD"] == before["measurements"]
    assert len(after) > len(before["measurements"])


@pytest.mark.parametrize(("device", "at_once"), [("1", 1), ("each", 1), ("all", 2)])
def test_gpus_of_one_kind_share_a_profile(user, device, at_once):
    result = user.cmt(*TUNE, "--device", device, "--json", env={"CMT_SIM_DEVICES": 2})
    (entry,) = json.loads(result.stdout)["profiles"]
    assert entry["profile"]["gpus_at_once"] == at_once
    assert entry["profile"] == user.read(entry["path"])


def test_caps_hold_for_the_search_and_the_program(user):
    echo = ["--quiet", "--", "sh", "-c", "echo $CMT_THREADS $CMT_PINNED_MIB $CMT_PROFILE"]
    path = user.home / "capped.pb"
    result = user.cmt(*TUNE, "--threads=1", "--pinned=4 mb", "--output", path, *echo)
    assert result.stdout == f"1 4 {path}\n"
    profile = user.read(path)
    assert all(rule["threads"] <= 1 and rule["slots"] <= 4 for rule in profile["rules"])
    assert all(len(one["by_threads"]) <= 1 for one in profile["measurements"])


@pytest.mark.parametrize(
    ("flags", "variables", "code", "message"),
    [
        (["--device=3"], {}, 2, "there is no GPU 3"),
        (["--device=some"], {}, 2, "--device: 'some'"),
        (["--pinned=lots"], {}, 2, "--pinned: 'lots'"),
        (["--trace", V1 / "v1.pb"], {}, 2, "trace"),
        ([], {"HOME": ""}, 2, "there is no home folder"),
        ([], {"HOME": V1 / "v1.pb"}, 2, "choose another place with --output"),
        ([], {"CMT_SIM_DEVICES": 0}, 3, "GPU"),
        ([], {"CMT_SIM_FAIL": "cuMemHostRegister_v2:801"}, 3, "copies cannot be staged here"),
    ],
)
def test_what_stops_tuning_is_said(user, flags, variables, code, message):
    assert message in user.cmt(*TUNE, *flags, env=variables, code=code).stderr
    assert not list(user.cache.glob("*"))
    if not flags:
        with rank(user, **variables) as process:
            assert "running without tuning" in finish(process)


def test_eight_ranks_tune_once(user):
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(rank(user)) for _ in range(8)]
        assert sum("tuning GPU" in finish(process) for process in ranks) == 1
    assert len(list(user.cache.iterdir())) == 1
    with rank(user) as later:
        assert "tuning GPU" not in finish(later)


def test_a_named_profile_is_the_users_own(user):
    with rank(user, "--profile", V1 / "v1.pb") as process:
        assert "tuning GPU" not in finish(process)


def test_a_stuck_holder_delays_and_a_killed_one_does_not(user):
    with rank(user, CMT_SIM_LATENCY_US=20000) as holder:
        assert "tuning GPU" in holder.stderr.readline()
        os.killpg(holder.pid, signal.SIGSTOP)
        with rank(user, "--wait=1") as impatient:
            assert "not done after 1 s" in finish(impatient)
        with rank(user) as heir:
            holder.kill()
            assert "Saved as" in finish(heir)


@pytest.mark.parametrize("size", [300000, 3 * MIB])
def test_a_trace_decides_what_is_tuned(user, size):
    trace = user.home / "app.trace"
    user.cmt(
        "trace", "--simulate", "--output", trace, "--", COPIES, f"upload:{size}:9", "pinned:999999"
    )
    (entry,) = json.loads(user.cmt(*TUNE, "--trace", trace, "--json").stdout)["profiles"]
    measured = [(one["direction"], one["size_bytes"]) for one in entry["profile"]["measurements"]]
    assert measured == [("UPLOAD", str(size))]

    user.cmt("trace", "--simulate", "--output", trace, "--", COPIES, "upload:4096")
    assert "no copies that tuning could" in user.cmt(*TUNE, "--trace", trace, code=2).stderr
