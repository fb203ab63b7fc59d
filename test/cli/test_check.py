"""Speeds are not asserted here: the baselines are so slow or so fast that no noise matters."""

import copy
import json
import xml.etree.ElementTree as ElementTree

import pytest
from support import tree
from support.profiles import V1, User

CHECK = ["check", "--simulate", "--baseline"]
PASSED_OR_NOISY = (0, 4)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("baseline"))
    user.cmt(*CHECK, f"{user.home}/new/", "--update")
    (path,) = (user.home / "new").iterdir()
    return user.read(path)


def with_ratio(profile, ratio):
    profile = copy.deepcopy(profile)
    del profile["measurements"][2:]
    for one in profile["measurements"]:
        one.update(tuned={"gbps": ratio}, pinned={"gbps": 1})
    return profile


def test_the_folders_baseline_for_this_hardware_passes(user, measured):
    user.write("all/a.pb", user.read(V1 / "v1.pb"))
    ours = user.write("all/b.json", with_ratio(measured, 0.0001))
    result = user.cmt(*CHECK, user.home / "all", "--json", code=None)
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"]) in [(0, "PASSED"), (4, "TOO_NOISY")]
    assert (report["baseline"], report["changes"]) == (str(ours), [])


def test_a_failure_says_what_changed(user, measured):
    baseline = with_ratio(measured, 1000)
    baseline["machine"]["kernel"] = "<old> & gone"
    path, junit = user.write("fast.pb", baseline), user.home / "out/junit.xml"
    result = user.cmt(*CHECK, path, "--junit", junit, env={"CMT_THREADS": 1}, code=1)
    assert "SIMULATED" in result.stdout
    assert "kernel: <old> & gone -> " in result.stdout
    assert "CMT_THREADS: none -> 1" in result.stdout

    (suite,) = ElementTree.parse(junit).getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("3", "2")
    assert len(suite.findall("testcase/failure")) == 2
    assert "<old> & gone" in suite.findtext("system-out")
    assert user.cmt(*CHECK, path, "--tolerance=99.99999%", code=None).returncode in PASSED_OR_NOISY


def test_the_baselines_table_runs_and_no_other(user, measured):
    rule = {"direction": "UPLOAD", "route": "STAGED", "threads": 1, "slots": 2}
    rule |= {"chunk_bytes": "1M", "piece_bytes": "64K", "loop": "SSE2_CACHED"}
    path = user.write("table.txtpb", with_ratio(measured, 0.0001) | {"rules": [rule]})
    env = {"CMT_LOG": "debug", "CMT_PROFILE": V1 / "v1.pb"}
    log = user.cmt(*CHECK, path, env=env, code=None).stderr
    uploads = [line for line in log.splitlines() if "upload of" in line]
    assert uploads
    assert all("sse2_cached" in line for line in uploads)


def test_update_keeps_the_table_and_the_form(user, measured):
    rules = user.read(V1 / "v1.pb")["rules"]
    path = user.write("old.json", with_ratio(measured, 1000) | {"rules": rules})
    user.cmt(*CHECK, path, "--update")
    updated = json.loads(path.read_text())
    assert updated["rules"] == rules
    assert len(updated["measurements"]) == 2
    assert all(one["tuned"]["rounds"] >= 5 for one in updated["measurements"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([V1 / "v1.pb"], "is for other hardware (Example GPU"),
        ([V1], "has no baseline for cmt simulated GPU"),
        ([V1 / "missing.pb"], "No such file"),
        ([V1, "--tolerance=0.2"], "is ambiguous: write 20% or 0.2%"),
        ([V1, "--tolerance=much"], "is not a percentage"),
        ([V1, "--device=5"], "there is no GPU 5"),
    ],
)
def test_refusals(user, words, message):
    assert message in user.cmt(*CHECK, *words, code=2).stderr


def test_a_baseline_needs_measurements_and_a_gpu(user, measured):
    path = user.write("bare.pb", measured | {"measurements": []})
    assert "add them with --update" in user.cmt(*CHECK, path, code=2).stderr
    user.cmt(*CHECK, path, env={"CMT_SIM_DEVICES": 0}, code=3)


def test_the_example_job(user, measured):
    user.write("baselines/fast.pb", with_ratio(measured, 1000))
    job = tree.SOURCE / "docs/examples/check-copies.sh"
    env = user.environment(CMT_DRIVER=tree.SIM)
    env["PATH"] = f"{tree.CMT.parent}:{env['PATH']}"
    assert tree.run(job, "baselines", env=env, cwd=user.home).returncode == 1
    assert json.loads((user.home / "cmt-check.json").read_text())["verdict"] == "FAILED"
    assert ElementTree.parse(user.home / "cmt-check.xml").find(".//failure") is not None
