"""Kernels and helpers that several files of tests use."""

import time
from pathlib import Path

import numpy as np

C_OPTIONS = f"-I{Path(__file__).parents[2] / 'include'}"

SCALE = "kernel void scale(global float *v, float k) { v[get_global_id(0)] *= k; }"

ADD = """kernel void add(global const float *a, global const float *b, global float *sum) {
    size_t i = get_global_id(0);
    sum[i] = a[i] + b[i];
}"""

# It says that it has begun, waits to be let through, and adds 1 to v[0].
GATE = """kernel void gate(global int *flags, global float *v) {
    atomic_xchg(flags + 1, 1);
    while (atomic_or(flags, 0) == 0) {}
    v[0] += 1;
}"""


def floats(count, first=1):
    return np.arange(first, first + count, dtype=np.float32)


def until(condition):
    while not condition():
        time.sleep(0.001)


class Gate:
    """A kernel that runs on the CPU until the test opens it, through memory that they share."""

    def __init__(self, runtime):
        self.kernel = runtime.register("gate", GATE)
        self.flags = np.zeros(2, np.int32)

    def call(self, v, **options):
        self.kernel(self.flags, v, size=1, **options)

    def launch(self, v, **options):
        return self.kernel.launch(self.flags, v, size=1, **options)

    def has_begun(self):
        return self.flags[1] == 1

    def open(self):
        self.flags[0] = 1
