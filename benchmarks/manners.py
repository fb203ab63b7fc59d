#!/usr/bin/env python3
"""Times the shim against the driver where CPUs are scarce: few, shared by ranks, or all busy."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness.checks import check_cmt, check_output, positive
from harness.job import MIB, SkipError

RANKS = 4
SETTINGS = ("1-cpu", "2-cpus", "4-cpus", "ranks", "busy")
HEADING = (
    "Setting            CPUs  Direction   MiB  Driver GB/s  Shim GB/s  Shim/driver  Noise  Staged"
)

Bench = dict[str, Any]


def output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def on_few_cpus(bench: list[str], count: int) -> list[Bench]:
    cpus = sorted(os.sched_getaffinity(0))[-count:]
    if len(cpus) < count:
        raise SkipError(f"needs {count} CPUs")
    return [json.loads(output_of(["taskset", "--cpu-list", ",".join(map(str, cpus)), *bench]))]


def under_torchrun(bench: list[str]) -> list[Bench]:
    if importlib.util.find_spec("torch") is None:
        raise SkipError("needs torch")
    torchrun = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={RANKS}"]
    torchrun += ["--standalone", "--local-addr=127.0.0.1", "--no-python"]
    with tempfile.TemporaryDirectory() as folder:
        output_of([*torchrun, "sh", "-c", 'exec "$@" >"$0/$LOCAL_RANK"', folder, *bench])
        return [json.loads(Path(folder, str(rank)).read_text()) for rank in range(RANKS)]


def measure(setting: str, bench: list[str]) -> list[Bench]:
    """The results of `cmt bench`, one for each process."""
    if setting == "ranks":
        return under_torchrun(bench)
    if setting == "busy":
        return [json.loads(output_of([*bench, "--busy"]))]
    return on_few_cpus(bench, int(setting.split("-")[0]))


def print_rows(label: str, result: Bench) -> None:
    label += " SIMULATED" * result["machine"]["simulated"]
    for row in result["rows"]:
        slower = row["shim_to_driver"] < 1 - row["noise"]
        print(
            f"{label:<18}{result['machine']['usable_cpus']:>5}  {row['direction']:<9}"
            f"{row['size_bytes'] / MIB:>6g}{row['driver']['gbps']:>13.1f}"
            f"{row['shim']['gbps']:>11.1f}{row['shim_to_driver']:>13.2f}{row['noise']:>7.0%}"
            f"{row['staged_share']:>8.0%}{'  slower' * slower}",
            flush=True,
        )
    for reason in result["skipped"]:
        print(f"{label}: skipped {reason}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", metavar="SETTING", help=", ".join(SETTINGS))
    parser.add_argument("--cmt", default="cmt", help="the cmt program (default: the one on PATH)")
    parser.add_argument("--sizes", default="1M,16M,128M", help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=15, help="default: %(default)s")
    parser.add_argument("--output", type=Path, help="also write cmt bench's JSON, by setting")
    parser.add_argument("--simulate", action="store_true", help="use the simulated driver")
    arguments = parser.parse_args()
    for setting in set(arguments.settings) - set(SETTINGS):
        parser.error(f"no setting is named {setting}: choose from {', '.join(SETTINGS)}")
    check_cmt(parser, arguments.cmt)
    check_output(parser, arguments.output)
    return arguments


def main() -> int:
    arguments = parse_arguments()
    bench = [arguments.cmt, "bench", "--json", "--sizes", arguments.sizes]
    bench += ["--rounds", str(arguments.rounds), *["--simulate"] * arguments.simulate]
    results: dict[str, list[Bench]] = {}
    status = 0
    print(HEADING)
    for setting in arguments.settings or SETTINGS:
        try:
            results[setting] = measure(setting, bench)
        except SkipError as reason:
            print(f"{setting}: skipped: {reason}")
        except subprocess.CalledProcessError as error:
            print(f"{setting}: {error}\n{error.stderr[-3000:]}", file=sys.stderr)
            status = 1
        for rank, result in enumerate(results.get(setting, [])):
            print_rows(f"rank {rank}" if setting == "ranks" else setting, result)
        if arguments.output:
            arguments.output.write_text(json.dumps(results, indent=2) + "\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
