"""Usage: python -m harness.worker MODULE... Holds one workload at a time, and runs it on request.

Each line of standard input is [method, argument...] for `Worker`, and gets one line in reply.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import gc
import hashlib
import importlib
import json
import os
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from harness.job import Job, SkipError


def loaded_library(name: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(name, os.RTLD_NOLOAD)
    except OSError:
        return None


def read_counters(names: list[str]) -> dict[str, int]:
    """Empty in a process without the shim."""
    libcmt = loaded_library("libcmt.so.1")
    if libcmt is None:
        return {}
    libcmt.cmt_counter.restype = ctypes.c_int64
    return {name: libcmt.cmt_counter(name.encode()) for name in names}


def context_is_broken() -> bool:
    success, not_initialized, no_context = 0, 3, 201
    cuda = loaded_library("libcuda.so.1")
    status = success if cuda is None else cuda.cuCtxSynchronize()
    return status not in (success, not_initialized, no_context)


class Worker:
    job: Job
    output: Any = None

    def ready(self) -> None:
        """Answers once the imports are done."""

    def prepare(self, module: str, function: str, arguments: list[Any], folder: str) -> None:
        self.job = getattr(importlib.import_module(module), function)(Path(folder), *arguments)

    def turn(self, counters: list[str]) -> tuple[float, dict[str, int]]:
        self.output = None
        self.job.before()
        before = read_counters(counters)
        start = time.perf_counter()
        output = self.job.run()
        seconds = time.perf_counter() - start
        after = read_counters(counters)
        self.output = self.job.finish(output)
        return seconds, {name: after[name] - before.get(name, 0) for name in after}

    def time_pinned(self) -> float | None:
        if self.job.pinned is None:
            return None
        start = time.perf_counter()
        self.job.pinned()
        return time.perf_counter() - start

    def checksum(self) -> str:
        return hashlib.sha256(repr(self.job.checksum(self.output)).encode()).hexdigest()

    def release(self) -> None:
        if context_is_broken():
            raise RuntimeError("the CUDA context is broken")
        vars(self).clear()
        gc.collect()
        if "torch" in sys.modules:
            sys.modules["torch"].cuda.empty_cache()


def answer(worker: Worker, method: str, *arguments: Any) -> dict[str, Any]:
    try:
        return {"value": getattr(worker, method)(*arguments)}
    except SkipError as reason:
        return {"skip": str(reason)}
    except Exception:
        return {"error": traceback.format_exc(limit=-8)}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Frameworks print.
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, all_threads=False, chain=True)  # Shows where it hung.
    for module in sys.argv[1:]:
        with contextlib.suppress(Exception):  # It fails again, aloud, when its workload is due.
            importlib.import_module(module)
    gc.freeze()  # A collection in a timed turn need not walk all that was imported.
    worker = Worker()
    for line in sys.stdin:
        print(json.dumps(answer(worker, *json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
