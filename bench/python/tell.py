"""python.tell: a batch of a million messages, from the call until all have been handled."""

from __future__ import annotations

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import Failed, Figures, Side, Skipped, compare, open_runtime

from gpubridge import _core

MESSAGES = 1 << 20
ACTORS = 1024
HERE = Path(__file__).resolve().parent
COUNTER = HERE.parent / "actor" / "counter.cl"


class Baseline:
    """tell.c, built here so that it calls the very library that the package has loaded."""

    def __init__(self) -> None:
        compiler = shlex.split(os.environ.get("CC") or "cc")
        flags = ["-O2", "-shared", "-fPIC", f"-I{HERE.parent.parent / 'include'}"]
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "tell.so")
            try:
                subprocess.run([*compiler, *flags, "-o", built, HERE / "tell.c"], check=True)
                self._package = ctypes.CDLL(_core.__file__, ctypes.RTLD_GLOBAL)
                self._functions = ctypes.CDLL(str(built))
            except (OSError, subprocess.CalledProcessError) as error:
                raise Skipped(f"cannot build the baseline: {error}") from error
        self._package.gb_last_error.restype = ctypes.c_char_p

    def call(self, name: str, *arguments: Any) -> None:
        converted = [
            ctypes.c_size_t(each) if isinstance(each, int) else getattr(each, "ctypes", each)
            for each in arguments
        ]
        if self._functions[name](*converted) != 0:
            raise Failed(f"the baseline failed: {self._package.gb_last_error().decode()}")


def measure() -> Figures:
    random = np.random.default_rng(1)
    actors = np.arange(ACTORS, dtype=np.uint64)
    ids = random.choice(actors, MESSAGES)
    amounts = random.integers(1, 100, MESSAGES, np.uint32)
    baseline = Baseline()
    runtime, device = open_runtime()
    with runtime:
        ring = runtime.ring(runtime.register_actor_file(COUNTER))
        ring.spawn_batch(actors)
        policy = runtime.get_policy().format().encode()
        baseline.call("tell_open", policy, bytes(COUNTER), actors, ACTORS)

        def run(repeats: int) -> None:
            for _ in range(repeats):
                ring.tell_batch(ids, "add", amounts)
                ring.settle()

        ours = Side(run)
        theirs = Side(lambda repeats: baseline.call("tell_run", ids, amounts, MESSAGES, repeats))
        compare(ours, theirs, rest_seconds=0.002)
        our_totals = ring.ask_batch(actors, "add", np.zeros(ACTORS, np.uint32))
    their_totals = np.zeros(ACTORS, np.uint32)
    baseline.call("tell_close", actors, their_totals, ACTORS)

    once = np.bincount(ids.astype(np.intp), amounts, ACTORS).astype(np.uint64)
    for side, totals in ((ours, our_totals), (theirs, their_totals)):
        if not np.array_equal(totals, (once * side.total_repeats).astype(np.uint32)):
            raise Failed("an actor's total is not the sum of what it was sent")
    return Figures(device, ours.median_seconds * 1e3, theirs.median_seconds * 1e3)
