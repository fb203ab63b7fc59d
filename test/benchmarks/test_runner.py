"""benchmarks/run, on the simulated driver. No figure here says anything about speed."""

import json
import os
import signal
import subprocess
import sys

import pytest
from support import tree

RUNNER = tree.SOURCE / "benchmarks/run"
COPY = f"""
import sys
sys.path.insert(0, {str(tree.SOURCE / "benchmarks")!r})
from workloads.driver_api import Gpu
received = bytes(4 << 20)  # Large enough to be staged after a pause too.
Gpu(len(received)).copy_through(received, bytes(range(256)) * (len(received) // 256))
print(sum(received))
"""


def run(*arguments, env=None):
    options = ["--cmt", tree.CMT, "--simulate", "--turns", 2]
    return tree.run(sys.executable, RUNNER, *options, *arguments, env=env)


def only_row(*arguments, status=0, env=None):
    result = run("--json", *arguments, env=env)
    assert result.returncode == status, result.stderr
    (row,) = json.loads(result.stdout)["rows"]
    return row


def test_list_describes_the_chosen_workloads():
    result = run("--list", "host-*")
    assert result.returncode == 0, result.stderr
    assert "host-alloc " in result.stdout
    assert "torch-to " not in result.stdout


def test_list_ends_quietly_without_a_reader():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = subprocess.run(
            [sys.executable, RUNNER, "--list"], stdout=pipe, stderr=subprocess.PIPE, check=False
        )
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")


def test_workloads_are_reported_as_simulated(tmp_path):
    output = tmp_path / "results.json"
    result = run("--output", output, "torch-to", "driver-*", "host-alloc")
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("SIMULATED")
    assert "driver-copies" in result.stdout

    results = json.loads(output.read_text())
    assert results["kind"] == "workloads"
    assert results["cmt_version"] in tree.run(tree.CMT, "--version").stdout
    assert results["machine"]["simulated"]
    assert results["skipped"][0].startswith("torch-to: needs ")
    copies, allocation = results["rows"][:2]
    assert (copies["name"], allocation["name"]) == ("driver-copies", "host-alloc")
    assert copies["counters"]["staged_bytes"] == 2 * 2 * 64 << 20
    assert (copies["staged_share"], allocation["staged_share"]) == (1, 0)
    for row in results["rows"]:
        assert row["outputs_equal"] is True
        assert row["speedup"] == row["driver_seconds"] / row["shim_seconds"]
        assert row["speedup_low"] <= row["speedup"] <= row["speedup_high"]


def test_a_failed_workload_does_not_stop_the_next(tmp_path):
    # Each worker dies as it sets up the first workload, which alone asks for so many bytes.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, random\n"
        "random.Random.randbytes = lambda _, n: os._exit(9) if n > 32 << 20 else bytes(n)\n"
    )
    result = run("--json", "driver-copies", "host-alloc", env=tree.environment(PYTHONPATH=tmp_path))
    assert result.returncode == 1
    assert "driver-copies: failed: with the driver, in prepare: exit status 9" in result.stderr
    assert {row["name"] for row in json.loads(result.stdout)["rows"]} == {"host-alloc"}


@pytest.mark.parametrize("shim_is_on", [False, True])
def test_command_is_staged_on_one_side(shim_is_on):
    env = tree.environment(shim=shim_is_on, simulated=shim_is_on)
    row = only_row("--", sys.executable, "-c", COPY, env=env)
    assert row["outputs_equal"] is True
    assert row["counters"]["staged_copies"] == 4
    assert row["staged_share"] == 1


def test_command_whose_output_differs_fails():
    row = only_row("--", "sh", "-c", "echo $CMT_DRIVER", status=1)
    assert row["outputs_equal"] is False
    assert row["staged_share"] is None


def test_command_whose_output_always_varies_is_not_compared():
    assert only_row("--", "sh", "-c", "echo $$")["outputs_equal"] is None


def test_server_is_timed_until_it_is_ready():
    row = only_row("--until", "ready", "--", "sh", "-c", "sleep 0.1; echo ready >&2; sleep 600")
    assert row["shim_seconds"] >= 0.1
    assert row["outputs_equal"] is None


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "sh", "-c", "echo broken >&2; exit 7"], 1, "exit status 7\nbroken"),
        (["--timeout", 1, "--", "sleep", 600], 1, "--timeout ran out"),
        (["--until", "ready", "--", "true"], 1, "never printed 'ready'"),
        (["torch-too"], 2, "no workload is named torch-too"),
        (["--turns", 0], 2, "not a positive whole number"),
        (["torch-to", "--", "true"], 2, "either"),
        (["--host-copies", "torch-to"], 2, "for a command"),
        (["--", "./missing"], 2, "cannot find ./missing"),
        (["--cmt", "./missing"], 2, "cannot find ./missing"),
        (["--output", "missing/results.json"], 2, "cannot write"),
    ],
)
def test_failure_is_explained(arguments, status, message):
    result = run(*arguments)
    assert result.returncode == status
    assert message in result.stderr
    assert "Traceback" not in result.stderr
