import json
import re
from xml.etree import ElementTree

import pytest
from support import tree
from support.cli import COPIES, MIB, cmt, cmt_json
from support.traces import V1_TRACE, header, message, record

pytestmark = pytest.mark.sanitize

MARKUP = "</title></svg><script>alert('&\"')</script>"


def speeds(**gbps):
    return {name: {"gbps": value} for name, value in gbps.items()}


def bench(name="A GPU"):
    rows = [
        {"case": case, "direction": direction, "size_bytes": size * MIB, "shim_to_driver": size}
        | speeds(driver=2, shim=2 * size, pinned=50)
        for case in ("sizes", name)
        for direction in ("upload", "download")
        for size in (1, 16)
    ]
    loops = [{"loop": name, "direction": "upload", "threads": n, "gbps": 7 * n} for n in (1, 2)]
    return {"kind": "bench", "machine": {"gpu": name}, "rows": rows, "loops": loops, "new": [1]}


def workloads(name="load"):
    row = {"name": name, "driver_seconds": 3, "shim_seconds": 0.5, "speedup": 6, "new": {}}
    rows = [
        row | {"flags": ["--host-copies"], "staged_share": None, "outputs_equal": None},
        row | {"flags": "--fast-pinning", "staged_share": 0.9, "outputs_equal": False},
    ]
    return {"kind": "workloads", "machine": {"gpu": name}, "rows": rows, "skipped": [name]}


def profile(name="A GPU"):
    measurements = [
        {"direction": "UPLOAD", "size_bytes": size * MIB, "by_threads": [{"threads": 2, "gbps": 9}]}
        | speeds(driver=2, defaults=size, tuned=2 * size, pinned=50)
        for size in (1, 16)
    ]
    rules = [{"direction": "UPLOAD", "end_bytes": MIB, "route": "DRIVER"}]
    machine = {"gpu": name, "cpu": "A CPU"}
    return {"format_version": 1, "machine": machine, "rules": rules, "measurements": measurements}


def report(folder, source, *flags):
    """The page, and the text of each plot by its name. Parsing proves a plot well formed."""
    if isinstance(source, dict):
        (folder / "input.json").write_text(json.dumps(source))
        source = folder / "input.json"
    done = cmt("report", source, "-o", folder / "page.html", "--svg", folder / "svg", *flags)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    plots = {
        path.stem: " ".join(ElementTree.parse(path).getroot().itertext())
        for path in (folder / "svg").glob("*.svg")
    }
    html = (folder / "page.html").read_text()
    assert html.count("<svg ") == len(plots)
    assert not re.search(r"<script|<link|<img|url\(|[ \"ML-](nan|inf)\b", html)
    return html, plots


def test_a_trace(tmp_path):
    html, plots = report(tmp_path, V1_TRACE)
    assert set(plots) >= {"sizes", "reasons", "saved", "timeline", "bandwidth-upload"}
    assert "<b>14 MiB</b>staged, in 8 copies" in html
    assert "2 MiB · 12%" in plots["reasons"]
    assert "estimate" in plots["saved"]
    assert all("SIMULATED" in text for text in [html, *plots.values()])


def test_a_baseline_turns_the_estimate_into_a_measurement(tmp_path):
    def trace(name, nanoseconds, **route):
        copy = message(f2=nanoseconds, f5=8 * MIB, f6=1, f7=1, **route)
        (tmp_path / name).write_bytes(header() + record(f3=copy))
        return tmp_path / name

    baseline = trace("before", 5_000_000, f10=0)
    assert "<b>5.00 ms</b>spent in those" in report(tmp_path / "alone", baseline)[0]
    _, plots = report(tmp_path, trace("after", 1_000_000, f9=b""), "--baseline", baseline)
    assert "Time saved: 4.00 ms" in plots["saved"]


def test_a_program_that_never_called_the_shim(tmp_path):
    cmt("trace", "--", "true", cwd=tmp_path)
    assert cmt("report", "cmt.trace", cwd=tmp_path).returncode == 0
    assert "No process called the shim" in (tmp_path / "cmt-report.html").read_text()


def test_the_summary_is_bounded_whatever_the_trace_holds(tmp_path):
    copies = (header(pid) + record(f3=message(f1=pid**3, f5=1)) for pid in range(1, 2001))
    (tmp_path / "trace").write_bytes(b"".join(copies))
    with (tmp_path / "trace").open() as trace:
        summary = cmt_json("report", "-", stdin=trace)
    assert len(summary["processes"]) <= 257
    assert len(summary["periods"]) <= 96
    assert sum(one["forwarded"]["bytes"] for one in summary["processes"]) == 2000
    assert sum(one["forwarded_bytes"] for one in summary["periods"]) == 2000


def test_a_benchmark(tmp_path):
    html, plots = report(tmp_path, bench())
    assert set(plots) == {"bandwidth-upload", "bandwidth-download", "threads-upload", "cases"}
    assert all(words in plots["bandwidth-upload"] for words in ["shim: 32", "pinned: 50", "16 MiB"])
    assert "<b>32.0 GB/s</b>upload of 16 MiB" in html


def test_a_benchmark_of_a_file(tmp_path):
    row = {"source": "disk", "way": "staged", "size_bytes": MIB, "speed": {"gbps": 6.5}}
    html, plots = report(tmp_path, {"kind": "bench", "file_rows": [row]})
    assert "disk, staged 6.5" in plots["file"]
    assert "<td>1 MiB</td><td>6.5</td>" in html


def test_a_result_can_be_piped_in(tmp_path):
    assert cmt("report", "-", input=json.dumps(bench()), cwd=tmp_path).returncode == 0
    assert "upload of 16 MiB" in (tmp_path / "cmt-report.html").read_text()


def test_workloads(tmp_path):
    html, plots = report(tmp_path, workloads())
    assert "load --host-copies" in plots["workloads"]
    assert "3.00 s to 500 ms" in plots["saved"]
    assert "load --fast-pinning gave other outputs" in html
    assert "load --host-copies gave" not in html


def test_a_profile(tmp_path):
    html, plots = report(tmp_path, profile())
    assert set(plots) == {"bandwidth-upload", "threads-upload"}
    assert "shim, tuned: 32" in plots["bandwidth-upload"]
    assert "<b>32.0 GB/s</b>" in html


def test_a_folder_of_profiles_becomes_a_site(tmp_path):
    (tmp_path / "in").mkdir()
    for number, name in enumerate(["Same", "Same", "../" + MARKUP]):
        (tmp_path / f"in/{number}.json").write_text(json.dumps(profile(name)))
    (tmp_path / "in/broken.pb").write_text("no")
    done = cmt("report", "in", cwd=tmp_path)
    assert done.returncode == 0
    assert "leaving out in/broken.pb" in done.stderr
    site = tmp_path / "cmt-report"
    links = re.findall(r'href="\./([^"]+)"', (site / "index.html").read_text())
    assert sorted(path.name for path in site.iterdir()) == sorted([*links, "index.html"])
    assert len(links) == 6
    gpus = [cmt_json("profile", "show", path)["machine"]["gpu"] for path in site.glob("*.pb")]
    assert sorted(gpus) == ["../" + MARKUP, "Same", "Same"]
    assert not any("<script" in path.read_text() for path in site.glob("*.html"))


@pytest.mark.parametrize("make", [bench, workloads, profile])
def test_names_stay_text(tmp_path, make):
    html, plots = report(tmp_path, make(MARKUP))
    assert "&lt;script&gt;" in html
    assert any("</title></svg>" in text for text in plots.values())


def test_a_command_line_stays_text(tmp_path):
    odd = MARKUP + "\\é\x1b\udcff"
    cmt(
        "trace", "--simulate", "--", COPIES, "upload:8", "say:" + odd, cwd=tmp_path, errors="ignore"
    )
    html, _ = report(tmp_path, tmp_path / "cmt.trace", "--perfetto", tmp_path / "events.json")
    clean = MARKUP + "\\é\ufffd\ufffd"
    assert "&lt;script&gt;" in html
    assert cmt_json("report", tmp_path / "cmt.trace")["processes"][0]["command_line"].endswith(
        clean
    )
    events = json.loads((tmp_path / "events.json").read_text())["traceEvents"]
    assert events[0]["args"]["name"].endswith(clean)


@pytest.mark.parametrize("value", [0, -1, 1e300, 1e-300, "NaN", "Infinity"])
def test_absurd_figures_are_not_drawn(tmp_path, value):
    result = bench()
    result["rows"][0] |= {"size_bytes": value}
    result["rows"][1] |= {"shim_to_driver": value} | speeds(shim=value)
    assert "bandwidth-upload" in report(tmp_path, result)[1]


@pytest.mark.parametrize("contents", [b"", b"hello", b"\x7fELF\0\1", b'{"kind": "check"}', b"[1]"])
def test_another_kind_of_file_is_told_what_was_expected(tmp_path, contents):
    (tmp_path / "file").write_bytes(contents)
    for words, expected in [
        (["file"], "expected a trace, a profile, a benchmark result"),
        (["file", "--json"], "file is not a trace"),
        ([V1_TRACE, "--baseline", "file"], "file is not a trace"),
        (["."], "expected a folder of profiles"),
        (["missing"], "cannot read missing"),
        (["file", "-o", "./file"], "is an input"),
    ]:
        done = cmt("report", *words, cwd=tmp_path)
        assert done.returncode == 2
        assert expected in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_output_that_cannot_be_written_is_an_error_and_no_crash(tmp_path):
    done = tree.run("sh", "-c", '"$0" report "$1" --json >/dev/full', tree.CMT, V1_TRACE)
    assert (done.returncode, done.stderr) == (2, "cmt: cannot write standard output\n")
    done = tree.run("sh", "-c", '"$0" report "$1" 2>/dev/full', tree.CMT, V1_TRACE, cwd=tmp_path)
    assert done.returncode == 0
