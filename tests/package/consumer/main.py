"""Prints the package's version and the result of a kernel."""

from importlib import metadata

import numpy as np

import gpubridge as gb

assert metadata.version("gpubridge") == gb.__version__
values = np.array([1, 21], np.float32)
with gb.Runtime() as rt:
    source = "kernel void scale(global float *v, float k) { v[get_global_id(0)] *= k; }"
    rt.register("scale", source)(values, 2.0, size=len(values))
print(gb.__version__, int(values[1]))
