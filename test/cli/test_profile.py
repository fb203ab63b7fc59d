import json
import os
import resource
import shutil
import signal
import subprocess

import pytest
from support import tree
from support.cli import COPIES, MIB
from support.profiles import V1

TEXT = (V1 / "v1.txtpb").read_text()


@pytest.fixture
def local(user):
    """The fixture's rules, for the simulated GPU on this machine."""
    tuned = user.home / "tuned.pb"
    user.cmt("tune", "--simulate", "--search=instant", "--direction=upload", "--output", tuned)
    return user.read(V1 / "v1.pb") | {"machine": user.read(tuned)["machine"]}


@pytest.mark.parametrize("name", ["v1.pb", "v1.txtpb", "v1.json"])
def test_format_1_opens(user, name):
    profile = user.read(V1 / name)
    for field, value in json.loads((V1 / "v1.json").read_text()).items():
        if field != "rules":
            assert profile[field] == value
    shown = user.cmt("profile", "show", V1 / name).stdout
    assert "SIMULATED" in shown
    assert "12 threads near the GPU, 16 slots, chunk 4 MiB, piece 1 MiB, avx2_cached" in shown


def test_the_shim_follows_a_named_profile_for_other_hardware(user):
    stats, _ = user.upload(2 * MIB, CMT_PROFILE=V1 / "v1.pb")
    assert stats["staged_copies"] == 0
    stats, log = user.upload(8 * MIB, CMT_PROFILE=V1 / "v1.pb", CMT_LOG="debug")
    assert stats["staged_copies"] == 2
    assert "rep_movsb" in log
    stats, _ = user.upload(MIB // 2, CMT_PROFILE=V1 / "v1.pb")  # No rule covers it.
    assert stats["staged_copies"] == 2


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU stands down anyway")
def test_a_rule_of_one_thread_is_not_taken_for_want_of_workers(user):
    rule = {"direction": "upload", "route": "staged", "threads": 1, "slots": 4}
    rule |= {"chunk_bytes": MIB, "piece_bytes": MIB, "loop": "rep_movsb"}
    profile = user.write("one.pb", user.read(V1 / "v1.pb") | {"rules": [rule]})
    # Too few copies for a trial of the driver.
    stats, _ = user.upload(16 * MIB, count=8, CMT_PROFILE=profile, CMT_ADAPT=1)
    assert stats["staged_copies"] == 8


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one CPU stands down anyway")
@pytest.mark.parametrize("covered", [False, True])
def test_a_rule_for_the_driver_holds_for_express_downloads(user, covered):
    rule = {"direction": "download", "route": "driver", "min_bytes": 8192 + (not covered)}
    profile = user.write("driver.pb", user.read(V1 / "v1.pb") | {"rules": [rule]})
    stats = user.home / "stats.json"
    env = user.environment(shim=True, simulated=True, CMT_PROFILE=profile, CMT_STATS=stats)
    result = tree.run(COPIES, f"upload:{4 * MIB}", "download:8192:1000", env=env)
    assert result.returncode == 0, result.stderr
    counters = json.loads(stats.read_text())
    assert (counters["staged_copies"] == 1) == covered
    assert (counters["forwarded_copies"]["profile"] > 0) == covered


def test_the_shim_finds_an_imported_profile_only_if_it_matches(user, local):
    user.cmt("profile", "import", V1 / "v1.json")
    assert user.upload(2 * MIB)[0]["staged_copies"] == 2
    user.cmt("profile", "import", input=json.dumps(local))
    assert user.upload(2 * MIB)[0]["staged_copies"] == 0

    listed = json.loads(user.cmt("profile", "list", "--simulate", "--json").stdout)["profiles"]
    own = {
        p["profile"]["machine"]["gpu"]: p["in_force_for"] for p in listed if p["source"] == "user"
    }
    assert own == {"Example GPU": [], "cmt simulated GPU": [0]}
    assert json.loads(user.cmt("profile", "show", "--simulate", "--json").stdout) == local


def test_a_moved_tree_finds_its_shipped_profiles(user, local):
    moved = user.home / "moved"
    shutil.copytree(tree.SHIM_DIR, moved / "lib/cmt", symlinks=True)
    shipped = user.write("moved/share/cmt/profiles/sim.pb", local)
    env = user.environment(LD_LIBRARY_PATH=moved / "lib/cmt", CMT_DRIVER=tree.SIM, CMT_LOG="info")
    assert f"using the profile {shipped}" in tree.run(COPIES, f"upload:{MIB}", env=env).stderr


def test_every_shipped_profile_is_valid_and_from_a_real_gpu(user):
    listed = json.loads(user.cmt("profile", "list", "--json").stdout)["profiles"]
    shipped = [entry for entry in listed if entry["source"] == "shipped"]
    assert len(shipped) == len(list((tree.SOURCE / "libcmt/profiles/shipped").glob("*.pb")))
    for entry in shipped:
        assert entry["problem"] == ""
        assert not entry["profile"]["machine"]["simulated"]


@pytest.mark.parametrize("form", ["binary", "text", "json"])
def test_export_pipes_into_import(user, form):
    export = [tree.CMT, "profile", "export", V1 / "v1.pb", "--format", form]
    with subprocess.Popen(export, stdout=subprocess.PIPE) as exporter:
        user.cmt("profile", "import", stdin=exporter.stdout)
    (imported,) = user.cache.iterdir()
    assert imported.read_bytes() == (V1 / "v1.pb").read_bytes()


@pytest.mark.parametrize("name", ["v1.txtpb", "v1.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_hand_edits(user, name, encoding):
    text = "// Ours: it's hand-edited.\n" + (V1 / name).read_text()
    for old, new in {
        "\n": "\r\n",
        "min_bytes": "minBytes",
        "format_version": "formatVersion",
        "UPLOAD": "upload",
        "AVX2_CACHED": "Avx2_Cached",
        "4194304": "4 mb",
        "1048576": "1M",
        "65536": "64KiB",
    }.items():
        assert old in text
        text = text.replace(old, new)
    (user.home / "edited").write_bytes(text.encode(encoding))
    assert user.read(user.home / "edited") == user.read(V1 / "v1.pb")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threads: 12", "threads: 1000000", "rules[2].threads: is 1000000, and must be from 1 to"),
        ("threads: 12", "threads: -1", "rules[2].threads: is '-1'"),
        ("threads: 12", "treads: 12", "rules[2].treads: there is no such field (line 37)"),
        ("threads: 12", "threads: 1 threads: 2", "rules[2].threads: is given twice"),
        ("end_bytes: 4194304", "end_bytes: 5M", "rules[1].min_bytes: the range overlaps"),
        ("end_bytes: 4194304", "end_bytes: 1K", "rules[0].end_bytes: is 1024"),
        ("65536", "65537", "rules[1].piece_bytes: is 65537, and must be a power of two"),
        ("REP_MOVSB", "FAST", "rules[1].loop: is 'FAST', and must be one of REP_MOVSB"),
        ("route: DRIVER", "", "rules[0].route: must be STAGED or DRIVER"),
        ("format_version: 1", "new_field: 1 format_version: 2", "format_version: is 2, newer"),
        ("format_version: 1", "", "format_version: is missing"),
        ("gbps: 4", "gbps: nan", "measurements[0].pinned.gbps"),
        ("Example GPU", "x" * 300, "machine: a name is over 255 bytes"),
        ("gpus_at_once: 1", "rules {", "is cut short"),
        ("gpus_at_once: 1", "rules {}" * 200, "rules: there are more than 128"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(user, old, new, message):
    path = user.home / "bad.txtpb"
    path.write_text(TEXT.replace(old, new))
    assert f"{path}: {message}" in user.cmt("profile", "import", path, code=2).stderr
    assert not user.cache.exists()


WHOLE = (V1 / "v1.pb").read_bytes()
BARE = WHOLE[:2] + WHOLE[7:]  # Without the checksum.
MILLION_THREADS = bytes.fromhex("2208 0802 2801 30c0843d")  # One more rule.
OVERLAP = bytes.fromhex("2204 0801 2802")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (WHOLE[:-2], "checksum: does not fit"),
        (BARE[:40], "is cut short"),
        (WHOLE.replace(b"Example GPU", b"Exbmple GPU"), "checksum: does not fit"),
        (WHOLE + bytes(4 * MIB), "is over 4 MiB"),
        (b"\x08\x02\xff\xff", "format_version: is 2, newer"),
        (BARE + MILLION_THREADS, "rules[3].threads: is 1000000"),
        (BARE + OVERLAP, "rules[3].min_bytes: the range overlaps that of rules[0]"),
    ],
    ids=["empty", "cut", "cut-bare", "corrupt", "oversized", "newer", "threads", "overlap"],
)
def test_the_commands_refuse_and_the_shim_warns_once(user, contents, message):
    path = user.home / "bad.pb"
    path.write_bytes(contents)
    for command in (["profile", "show"], ["check", "--simulate", "--baseline"]):
        assert f"{path}: {message}" in user.cmt(*command, path, code=2).stderr
    stats, log = user.upload(2 * MIB, CMT_PROFILE=path)
    assert stats["staged_copies"] == 2
    (warning,) = log.splitlines()
    assert f"{path}: {message}" in warning


def test_a_file_of_another_kind_is_named(user):
    result = user.cmt("profile", "import", input='{"kind": "bench", "rows": []}', code=2)
    assert "standard input: is of the kind 'bench', and not a profile" in result.stderr


def test_diff(user):
    edited = user.home / "edited.txtpb"
    edited.write_text(TEXT.replace("6.1.0", "6.8.0").replace("threads: 12", "threads: 8"))
    diff = json.loads(user.cmt("profile", "diff", V1 / "v1.pb", edited, "--json").stdout)
    assert diff["machine"] == [{"what": "kernel", "before": "6.1.0", "after": "6.8.0"}]
    assert [rule["what"] for rule in diff["rules"]] == ["download, untouched, 16 MiB and up"]
    assert diff["measurements"] == []
    assert "No differences" in user.cmt("profile", "diff", V1 / "v1.pb", V1 / "v1.json").stdout


@pytest.mark.parametrize(
    ("action", "code"),
    [(signal.SIG_IGN, 2), (signal.SIG_DFL, -signal.SIGXFSZ)],
    ids=["full", "killed"],
)
def test_a_write_that_stops_halfway_leaves_the_old_profile(user, action, code):
    def small_disk():
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    user.cmt("profile", "import", V1 / "v1.pb")
    newer = TEXT.replace("threads: 12", "threads: 8")
    user.cmt("profile", "import", input=newer, preexec_fn=small_disk, code=code)
    assert [path.read_bytes() for path in user.cache.glob("[!.]*")] == [WHOLE]
