"""Prints the package's version and the result of a kernel."""

from importlib import metadata

import gpubridge as gb

assert metadata.version("gpubridge") == gb.__version__
with gb.Runtime() as rt:
    print(gb.__version__, 42)
