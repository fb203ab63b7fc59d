"""Runs the chosen workloads, or one command. A failure ends only its own workload."""

from __future__ import annotations

import importlib.util
import shlex
import time

from workloads.catalog import Workload

from harness.command_side import CommandSide
from harness.contest import contest, row_of, together
from harness.install import Install
from harness.job import SkipError
from harness.report import Report
from harness.side import Flags, RunError
from harness.worker_side import WorkerSide


def time_workload(workload: Workload, sides: list[WorkerSide], turns: int, report: Report) -> None:
    start = time.monotonic()
    try:
        together(lambda side: side.prepare(workload), sides)
        together(WorkerSide.turn, sides)
        driver, *shims = contest(sides, turns)
        for shim in shims:
            report.add(
                row_of(workload.name, driver, shim) | {"wall_seconds": time.monotonic() - start}
            )
    except SkipError as reason:
        report.skip(workload.name, reason)
    except RunError as error:
        report.fail(workload.name, error)
    together(WorkerSide.release, sides)


class Suite:
    """One worker for each framework and set of flags."""

    def __init__(self, install: Install, report: Report) -> None:
        self._install = install
        self._report = report
        self._workers: dict[tuple[str, Flags | None], WorkerSide] = {}

    def run(self, chosen: list[Workload], turns: int | None) -> None:
        workloads = [workload for workload in chosen if self._can_run(workload)]
        try:
            # All import at once, and none while another is being timed.
            plan = [(workload, self._sides(workload, workloads)) for workload in workloads]
            together(WorkerSide.wait_until_ready, list(self._workers.values()))
            while plan:
                workload, sides = plan.pop(0)
                time_workload(workload, sides, turns or workload.turns, self._report)
                needed = {side for _, later in plan for side in later}
                together(WorkerSide.close, [side for side in sides if side not in needed])
        finally:
            for worker in self._workers.values():
                worker.close()

    def _can_run(self, workload: Workload) -> bool:
        missing = [name for name in workload.needs if importlib.util.find_spec(name) is None]
        if missing:
            self._report.skip(workload.name, f"needs {', '.join(missing)}")
        elif workload.needs and self._install.machine["simulated"]:
            self._report.skip(workload.name, "needs a real GPU")
        else:
            return True
        return False

    def _sides(self, workload: Workload, workloads: list[Workload]) -> list[WorkerSide]:
        modules = [other.module for other in workloads if other.framework == workload.framework]
        sides = []
        for flags in dict.fromkeys([None, (), workload.flags]):  # The driver's side comes first.
            key = (workload.framework, flags)
            try:
                if key not in self._workers:
                    self._workers[key] = WorkerSide(self._install.launch(flags), modules)
                sides.append(self._workers[key])
            except SkipError as reason:
                self._report.skip(" ".join([workload.name, *workload.flags]), reason)
        return sides


def time_command(command: list[str], sides: list[CommandSide], turns: int, report: Report) -> None:
    name = shlex.join(command)
    try:
        for side in sides:  # Not together: two runs may need the same port, or all the memory.
            side.turn()
        driver, shim = contest(sides, turns)
    except (RunError, OSError) as error:
        report.fail(name, error)
        return
    row = row_of(name, driver, shim)
    if len(set(driver.checksums)) > 1:  # It prints times, say, so a difference proves nothing.
        row["outputs_equal"] = None
    report.add(row)
