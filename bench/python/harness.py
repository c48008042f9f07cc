"""What a row is made with: a runtime, a stopwatch and ways to give up. It mirrors ../harness.h."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import gpubridge as gb

MIN_TURN_SECONDS = 0.02  # long enough that the clock and one slow start do not show
SURE_TURN_SECONDS = 0.2
MIN_ROUNDS = 5
MAX_ROUNDS = 61
BUDGET_SECONDS = 4


class Skipped(Exception):
    """The row cannot run here."""


class Failed(Exception):
    """A result is wrong."""


@dataclass(frozen=True)
class Figures:
    """What a row has measured, in the row's unit."""

    device: str
    value: float
    baseline_value: float


@dataclass
class Side:
    """One way of doing a row's work. `run(repeats)` does it that many times."""

    run: Callable[[int], None]
    total_repeats: int = 0  # for checking the result
    median_seconds: float = 0  # of one repeat

    def take_turn(self, repeats: int) -> float:
        start = time.perf_counter()
        self.run(repeats)
        seconds = time.perf_counter() - start
        self.total_repeats += repeats
        return seconds

    def calibrate(self) -> int:
        """Warms the side up, and returns how many repeats make a turn."""
        self.take_turn(1)  # this one compiles, and touches new pages
        repeats = 1
        while True:
            seconds = self.take_turn(repeats)
            # One lost time slice would otherwise leave a quick side with turns of a few repeats.
            if seconds >= SURE_TURN_SECONDS or (
                seconds >= MIN_TURN_SECONDS and self.take_turn(repeats) >= MIN_TURN_SECONDS
            ):
                return repeats
            repeats *= 2


def compare(ours: Side, theirs: Side, rest_seconds: float = 0) -> None:
    """Times the two sides in turn. The rest before each lets the other's threads stop spinning."""
    plan: list[tuple[Side, int, list[float]]] = [
        (side, side.calibrate(), []) for side in (ours, theirs)
    ]
    deadline = time.monotonic() + BUDGET_SECONDS
    for rounds in range(MAX_ROUNDS):
        if rounds >= MIN_ROUNDS and time.monotonic() > deadline:
            break
        for side, repeats, samples in plan:
            time.sleep(rest_seconds)
            samples.append(side.take_turn(repeats) / repeats)
    for side, _, samples in plan:
        side.median_seconds = statistics.median(samples)


def load_policy() -> gb.Policy:
    """The policy that GPUBRIDGE_POLICY names, or the defaults."""
    path = os.environ.get("GPUBRIDGE_POLICY")
    return gb.Policy.load(path) if path else gb.Policy()


def open_runtime() -> tuple[gb.Runtime, str]:
    """A runtime with the CPU alone, and that device's name for the report."""
    policy = load_policy()
    policy.set("backends", ["cpu"])
    policy.set("placement.remember", False)  # no row may depend on what an earlier one has learned
    runtime = gb.Runtime(policy=policy)
    info = runtime.find_device("cpu").info()
    return runtime, f"{info.selector} {info.name}"
