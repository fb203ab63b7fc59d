"""Runs each case on a driver with and without the shim, and compares what the runs observed."""

import difflib
import json
import os
import signal
import warnings

import pytest
from support import tree

PROGRAM = tree.PROGRAMS / "conformance"
LISTING = tree.run(PROGRAM, "--list", env=tree.environment(simulated=True))
CASES = sorted(map(json.loads, LISTING.stdout.splitlines()), key=lambda case: case["name"])


def environment(*, shim, simulated, **variables):
    # Memory in the address sanitizer's quarantine would look like growth.
    options = f"quarantine_size_mb=8:{os.environ.get('ASAN_OPTIONS', '')}"
    defaults = {"CMT_ADAPT": 0, "ASAN_OPTIONS": options}
    return tree.environment(shim=shim, simulated=simulated, **(defaults | variables))


class Run:
    def __init__(self, case, *, shim, simulated):
        self.name = ("simulated driver" if simulated else "real driver") + " with the shim" * shim
        variables = dict(word.split("=", 1) for word in case["variables"].split())
        env = environment(shim=shim, simulated=simulated, **variables)
        result = tree.run(PROGRAM, case["name"], env=env, timeout=300)
        self.output = result.stdout.splitlines()
        self.problems = self.lines("FAILED")
        if result.returncode == -signal.SIGALRM:
            self.problems.append("the watchdog ended the case")
        elif result.returncode != -case["fatal_signal"]:
            self.problems.append(f"exit status {result.returncode}")
        if ("note shim: 1" in self.output) != shim:
            self.problems.append("the wrong libcuda.so.1 was loaded")
        if shim and case["shim_says"] not in result.stderr:
            self.problems.append(f"standard error lacks {case['shim_says']}")
        if self.problems:
            self.problems += ["last lines:", *self.output[-6:], "standard error:", result.stderr]

    def lines(self, *kinds):
        return [line for line in self.output if line.split(" ", 1)[0] in kinds]

    def report(self):
        return [f"== {self.name}", *self.problems] if self.problems else []


def differences(first, second, *kinds):
    before, after = first.lines(*kinds), second.lines(*kinds)
    return list(difflib.unified_diff(before, after, first.name, second.name, n=0, lineterm=""))


def compare(driver, shim):
    """What is wrong with either run, or tells the two apart."""
    problems = driver.report() + shim.report() + differences(driver, shim, "expect", "ask", "skip")
    return problems + [
        f"only the shim waited: {after}"
        for before, after in zip(driver.lines("wait"), shim.lines("wait"))
        if before.endswith(": 0") and after.endswith(": 1")
    ]


def conclude(driver, problems):
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
    for reason in driver.lines("skip"):
        pytest.skip(reason)


def test_cases_are_listed():
    assert CASES, LISTING.stderr


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=case["name"], marks=[] if case["slow"] else pytest.mark.sanitize)
        for case in CASES
    ],
)
def test_simulated(case):
    driver = Run(case, shim=False, simulated=True)
    conclude(driver, compare(driver, Run(case, shim=True, simulated=True)))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case["name"]) for case in CASES if not case["simulated_only"]]
)
def test_real(case):
    driver = Run(case, shim=False, simulated=False)
    problems = compare(driver, Run(case, shim=True, simulated=False))
    # Both drivers are held to the same expectations. Where there is none, the real one is right.
    if driver.lines("ask"):
        answers = differences(Run(case, shim=False, simulated=True), driver, "ask")
        if answers:
            warnings.warn("\n".join(["the simulated driver differs:", *answers]), stacklevel=1)
    conclude(driver, problems)


def soak(*arguments, simulated):
    env = environment(shim=True, simulated=simulated)
    result = tree.run(tree.PROGRAMS / "soak", *arguments, env=env, timeout=900)
    print(result.stdout, result.stderr)
    assert result.returncode == 0
    assert "note staged_bytes" in result.stdout


@pytest.mark.sanitize
@pytest.mark.race
def test_soak_simulated():
    soak("--bytes", "1e9", "--largest", 4 << 20, simulated=True)


@pytest.mark.gpu
def test_soak_one_terabyte():
    soak("--bytes", "1e12", simulated=False)
