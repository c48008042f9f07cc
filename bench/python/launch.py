"""python.launch: a tiny kernel, from the call until its result is in a NumPy array."""

from __future__ import annotations

from typing import Any

import numpy as np
from harness import Failed, Figures, Side, Skipped, compare, open_runtime
from numpy.typing import NDArray

SOURCE = "kernel void increment(global uint *counter) { counter[0] += 1; }"


def on_pocl() -> tuple[Side, NDArray[np.uint32]]:
    """PyOpenCL at its fastest: the argument is set once, and shared memory needs no read."""
    try:
        cl: Any = __import__("pyopencl")
    except ImportError as error:
        raise Skipped(f"the baseline needs PyOpenCL (pip install pyopencl): {error}") from error
    try:
        platforms = [found for found in cl.get_platforms() if "Portable Computing" in found.name]
        device = platforms[0].get_devices(cl.device_type.CPU)[0]
    except (cl.Error, IndexError) as error:
        raise Skipped("the baseline needs PoCL (pocl-opencl-icd)") from error

    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    kernel = cl.Program(context, SOURCE).build().increment
    counter = cl.fsvm_empty(context, 1, np.uint32)
    counter[0] = 0
    kernel.set_args(cl.SVM(counter))
    enqueue = cl.enqueue_nd_range_kernel

    def run(repeats: int) -> None:
        for _ in range(repeats):
            enqueue(queue, kernel, (1,), (1,)).wait()

    return Side(run), counter


def measure() -> Figures:
    theirs, their_counter = on_pocl()
    runtime, device = open_runtime()
    with runtime:
        increment = runtime.register("increment", SOURCE)
        our_counter = np.zeros(1, np.uint32)

        def run(repeats: int) -> None:
            for _ in range(repeats):
                increment(our_counter, size=1)

        ours = Side(run)
        compare(ours, theirs, rest_seconds=0.002)
        for side, counter in ((ours, our_counter), (theirs, their_counter)):
            if counter[0] != side.total_repeats:
                raise Failed(f"{side.total_repeats} launches have counted to {counter[0]}")
    return Figures(device, ours.median_seconds * 1e6, theirs.median_seconds * 1e6)
