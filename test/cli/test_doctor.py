import json
import shutil

import pytest
from support import tree
from support.cli import COPIES, COPIES_WITH_RPATH, cmt, started, under_shim

WITHOUT_DRIVER = {"CMT_DRIVER": "/no/such/driver"}


def doctor(*words, **variables):
    """The exit code, and the last finding on each topic."""
    done = cmt("doctor", "--json", *words, env=tree.environment(**variables))
    findings = json.loads(done.stdout)["findings"]
    assert all(bool(one["advice"]) == (one["status"] != "ok") for one in findings)
    return done.returncode, {one["topic"]: one for one in findings}


def test_every_topic_is_covered():
    code, found = doctor("--simulate")
    assert code == 0
    assert set(found) >= {"link", "numa", "cpus", "huge_pages", "memory", "storage", "rdma"}
    assert [found[topic]["status"] for topic in ("driver", "exports", "gpu")] == ["ok"] * 3
    assert found["shim"]["status"] == "note"
    assert "built-in table" in found["profile"]["text"]
    assert "with the right bytes" in found["copy"]["text"]
    assert "did not stage" not in found["copy"]["text"]


def test_it_says_which_driver_and_why():
    done = cmt("doctor", env=tree.environment(LD_LIBRARY_PATH=f"{tree.SHIM_DIR}:{tree.SIM_DIR}"))
    text = " ".join(done.stdout.split())
    assert text.startswith("SIMULATED")
    assert f"{tree.SIM}, found through LD_LIBRARY_PATH. {tree.SHIM} is cmt itself." in text
    assert "Programs started from here get the shim" in text


@pytest.mark.parametrize(
    ("topic", "variables"),
    [("driver", WITHOUT_DRIVER), ("gpu", {"CMT_DRIVER": tree.SIM, "CMT_SIM_DEVICES": 0})],
)
def test_without_a_gpu_it_still_describes_the_host(topic, variables):
    code, found = doctor(**variables)
    assert (code, found[topic]["status"]) == (3, "problem")
    assert "GB/s" in found["memory"]["text"]
    assert "cpus" in found


def test_a_device_that_is_not_there_is_wrong_usage():
    assert cmt("doctor", "--simulate", "--device", "1").returncode == 2


def test_settings_that_turn_staging_off_are_pointed_out():
    _, found = doctor("--simulate", CMT_DISABLE=1)
    assert "CMT_DISABLE" in found["shim"]["text"]
    assert "did not stage" in found["copy"]["text"]


def test_the_profile_in_force_is_named(user):
    machine = {"gpu": "cmt simulated GPU", "cpu": "any", "simulated": True}
    path = user.write("named.pb", {"format_version": 1, "machine": machine})
    assert f"{path} " in doctor("--simulate", CMT_PROFILE=path)[1]["profile"]["text"]


def test_exports_that_the_shim_lacks_are_named(tmp_path):
    newer = tmp_path / "libcuda.so.1"
    newer.write_bytes(tree.SIM.read_bytes().replace(b"\0cuMemFreeAsync\0", b"\0cuNewInTheYear\0"))
    _, found = doctor(CMT_DRIVER=newer, CMT_SIM_DEVICES=0)
    assert found["exports"]["text"].endswith("1 function of the driver's: cuNewInTheYear.")


@pytest.mark.sanitize
def test_whether_a_program_would_get_the_shim(tmp_path):
    def verdict(program, **variables):
        return doctor("--", program, **WITHOUT_DRIVER, **variables)[1]["program"]

    def executable(contents):
        (tmp_path / "program").write_bytes(contents)
        (tmp_path / "program").chmod(0o755)
        return tmp_path / "program"

    assert verdict(COPIES)["status"] == "ok"
    assert verdict("no-such-program")["status"] == "problem"
    assert "--preload" in verdict(COPIES_WITH_RPATH)["advice"]
    script = executable(b"#!/usr/bin/env -S copies-with-rpath\n")
    assert "DT_RPATH" in verdict(script, PATH=tree.PROGRAMS)["text"]
    assert verdict(executable(b"#!/bin/sh\n"))["status"] == "unknown"
    assert verdict(executable(COPIES.read_bytes()[:500]))["status"] == "unknown"


def test_whether_a_running_process_has_the_shim():
    for program, code, status in [(COPIES, 0, "ok"), (COPIES_WITH_RPATH, 1, "problem")]:
        with started(program, "upload:8", "say:ready", "wait", env=under_shim()) as process:
            exit_code, found = doctor("--simulate", "--pid", process.pid)
        assert (exit_code, found["process"]["status"]) == (code, status)


@pytest.mark.gpu
def test_on_a_gpu():
    code, found = doctor()
    assert code == 0
    assert "did not stage" not in found["copy"]["text"]
    if shutil.which("nvidia-smi"):
        names = tree.run("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").stdout
        assert any(name in found["gpu"]["text"] for name in names.splitlines())
