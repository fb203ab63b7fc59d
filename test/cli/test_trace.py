import json
import resource
import shutil
from collections import Counter

import pytest
from support import tree
from support.cli import COPIES, MIB, cmt, cmt_json, under_shim
from support.traces import V1_TRACE, header, message, record

MIX = [f"upload:{2 * MIB}:3", f"download:{MIB}", "upload:100:7", f"pinned:{MIB}", "within:64"]


@pytest.fixture
def trace(tmp_path):
    return tmp_path / "cmt.trace"


def record_with(trace, *words):
    return cmt("trace", "--simulate", *words, cwd=trace.parent, env=tree.environment(CMT_ADAPT=0))


def events(trace, tmp_path):
    assert cmt("report", trace, "--perfetto", tmp_path / "events.json").returncode == 0
    return json.loads((tmp_path / "events.json").read_text())["traceEvents"]


def slices(all_events, *categories):
    return [event for event in all_events if event.get("cat") in categories]


def test_totals_equal_the_counters_over_threads_forks_and_a_kill(trace, tmp_path):
    steps = ["fork", *MIX, "close", "threads:4", "upload:8:3000", "kill"]
    record_with(trace, "--counters", "c", "--", COPIES, *steps)
    counters = cmt_json("counters", tmp_path / "c")["total"]
    summary = cmt_json("report", trace)
    assert summary["staged"]["bytes"] == counters["staged_bytes"] == 2 * 7 * MIB
    assert summary["staged"]["copies"] == counters["staged_copies"]
    for field, group in [("bytes", "forwarded"), ("copies", "forwarded_copies")]:
        traced = {one["reason"]: one["calls"][field] for one in summary["reasons"]}
        assert traced == {reason: count for reason, count in counters[group].items() if count}
    saved = (counters["one_thread_ns"] - counters["staging_ns"]) / 1e9
    assert summary["estimated_saved_seconds"] == pytest.approx(saved)
    assert [one["forwarded"]["copies"] for one in summary["processes"]] == [12009, 12009]
    assert summary["warning"] == ""


def test_processes_that_run_at_once_share_the_file(trace):
    script = 'cd /; for i in 1 2 3 4; do "$0" upload:8:5000 & done; wait'
    record_with(trace, "--", "sh", "-c", script, COPIES)
    processes = cmt_json("report", trace)["processes"]
    assert [one["forwarded"]["copies"] for one in processes] == [5000] * 4


@pytest.mark.parametrize("disabled", [False, True])
def test_each_copy_is_described(trace, tmp_path, disabled):
    record_with(trace, *["--disable"] * disabled, "--", COPIES, *MIX)
    copies = slices(events(trace, tmp_path), "staged", "forwarded")
    seen = Counter((e["name"], e["args"]["memory"], e["args"].get("reason")) for e in copies)
    expected = {
        ("upload 2 MiB", "pageable", None): 3,
        ("download 1 MiB", "pageable", None): 1,
        ("upload 100 B", "pageable", "small"): 7,
        ("upload 1 MiB", "pinned", "not_pageable"): 1,
        ("other 64 B", "other", "small"): 1,
    }
    if disabled:
        expected = {(*key[:2], "disabled"): count for key, count in expected.items()}
    assert seen == expected
    assert all(
        e["tid"] == e["pid"] and e["dur"] > 0 and e["args"]["stream"] == "0x1" for e in copies
    )
    assert all(e["args"]["threads"] >= 1 for e in slices(copies, "staged"))
    assert cmt_json("report", trace)["stageable"]["bytes"] == 7 * MIB


def test_woven_copies_are_marked(trace, tmp_path):
    program = [tree.PROGRAMS / "conformance", "Rule7LargeWovenDownloads"]
    cmt("trace", "--simulate", "--", *program, cwd=trace.parent)
    assert {e["args"]["woven"] for e in slices(events(trace, tmp_path), "staged")} == {False, True}


@pytest.mark.parametrize("direction", ["upload", "download"])
def test_detail_has_every_piece_and_chunk(trace, tmp_path, direction):
    record_with(trace, "--detail", "--", COPIES, f"{direction}:{5 * MIB + 1}")
    all_events = events(trace, tmp_path)
    (copy,) = slices(all_events, "staged")
    for kind in ("piece", "chunk"):
        offset = 0
        for step in sorted(slices(all_events, kind), key=lambda step: step["args"]["offset"]):
            assert step["args"]["offset"] == offset
            assert copy["ts"] <= step["ts"] <= copy["ts"] + copy["dur"]
            offset += step["args"]["bytes"]
        assert offset == 5 * MIB + 1


def test_an_old_trace_is_replaced_and_any_other_file_is_kept(trace):
    for _ in range(2):
        record_with(trace, "--", COPIES, "upload:8")
    assert cmt_json("report", trace)["forwarded"]["copies"] == 1
    trace.write_text("precious")
    assert record_with(trace, "--", "true").returncode == 2
    done = tree.run(COPIES, "upload:8", env=under_shim(CMT_TRACE=trace))
    assert (done.returncode, trace.read_text()) == (0, "precious")
    assert "is not a trace" in done.stderr


@pytest.mark.parametrize("limit", [2 << 16, 150_000])
def test_a_limit_on_file_size_ends_the_trace_and_not_the_program(trace, limit):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = tree.run(COPIES, "upload:8:20000", env=under_shim(CMT_TRACE=trace), preexec_fn=set_limit)
    assert done.returncode == 0
    assert done.stderr.count("The trace ends here") == 1
    assert 2000 < cmt_json("report", trace)["forwarded"]["copies"] < 20000


def test_a_full_disk_ends_the_trace_and_not_the_program(trace):
    unshare = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
    mount = f"mount -t tmpfs -o size=100k none '{trace.parent}'"
    if not shutil.which("unshare") or tree.run(*unshare, mount).returncode != 0:
        pytest.skip("needs mount namespaces")
    script = f'{mount} && exec "$0" upload:8:20000'
    done = tree.run(*unshare, script, COPIES, env=under_shim(CMT_TRACE=trace))
    assert done.returncode == 0
    assert "No space left" in done.stderr


@pytest.mark.sanitize
def test_a_trace_of_format_1_still_opens(tmp_path):
    summary = cmt_json("report", V1_TRACE)
    assert (summary["staged"]["copies"], summary["staged"]["bytes"]) == (8, 14 * MIB)
    reasons = {one["reason"]: one["calls"]["bytes"] for one in summary["reasons"]}
    assert reasons == {"small": 2 * 764, "not_pageable": 2 * MIB}
    assert (len(summary["processes"]), summary["simulated"], summary["warning"]) == (2, True, "")
    pieces = slices(events(V1_TRACE, tmp_path), "piece")
    assert sum(piece["args"]["bytes"] for piece in pieces) == 14 * MIB


@pytest.mark.sanitize
def test_a_cut_trace_is_read_up_to_the_cut(trace):
    record_with(trace, "--", COPIES, "upload:8:1000")
    whole = trace.read_bytes()
    counts = []
    for size in [20, 9000, 9001, 20_000, len(whole) - 1]:
        trace.write_bytes(whole[:size])
        done = cmt("report", trace, "--json")
        assert "is cut off" in done.stderr
        counts.append(json.loads(done.stdout)["forwarded"]["copies"])
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (0, 1000)


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("middle", "warning"),
    [
        (b"\x03\x00\x01\x08", ""),  # Unfinished when its process was killed.
        (record(f99=b"a later kind of record"), ""),
        (b"\xff" * 40, "is damaged"),
        (b"\x02\x1a\x7f", "is damaged"),
    ],
    ids=["unfinished", "unknown", "length", "body"],
)
def test_reading_goes_on_after(trace, middle, warning):
    copy = record(f3=message(f1=2**64 - 1, f2=5, f5=10, f6=77, f10=200, f99=1))
    trace.write_bytes(header() + record(f3=message(f5=10)) + middle + header() + copy)
    summary = cmt_json("report", trace, "-o", trace.with_suffix(".html"))
    assert summary["forwarded"]["bytes"] == 20
    assert warning in summary["warning"]
    assert bool(warning) == bool(summary["warning"])


def test_a_later_format_is_refused(trace):
    trace.write_bytes(header(version=2))
    done = cmt("report", trace, "--json")
    assert done.returncode == 2
    assert "format 2" in done.stderr
