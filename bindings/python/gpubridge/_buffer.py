"""Buffers: typed memory that follows the work from device to device."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core


class Buffer(_core.Buffer):
    """An array that belongs to a runtime."""

    def __init__(self, runtime: _core.Runtime, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._describe(shape, np.dtype(dtype))
        self._create(runtime, math.prod(shape) * self._dtype.itemsize)

    def _describe(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._set_element(np.empty(0, dtype))
        self._shape = shape
        self._dtype = dtype
