"""Lends a Buffer's memory to other libraries, through DLPack."""

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _dlpack
from ._dlpack import CUDA, HOST, DLDevice
from ._options import Access

if TYPE_CHECKING:
    from ._buffer import Buffer


def dl_device_of(runtime: _core.Runtime, selector: str) -> DLDevice:
    found = _core.find_selector(runtime, selector)
    backend, _, index = found.partition(":")
    if backend not in ("cpu", "cuda"):
        raise BufferError(f"DLPack reaches the CPU and CUDA devices, and not {found}")
    return HOST if backend == "cpu" else (CUDA, int(index))


def _checked_stream(stream: int | None, device: DLDevice) -> int:
    if device == HOST and stream is not None:
        raise ValueError("`stream` is for CUDA memory; on the CPU it is None")
    # With -1 the consumer does its own ordering, and is not held up by the legacy stream's.
    number = _dlpack.LEGACY_STREAM if stream in (None, -1) else operator.index(stream or 0)
    if number <= 0:
        raise ValueError(
            f"`stream` is None, -1, 1 (legacy), 2 (per thread) or a stream's address, not {number}"
        )
    return number


def _lend(buffer: "Buffer", device: DLDevice, access: Access, stream: int) -> tuple[object, int]:
    """What keeps the bytes lent, and their address."""
    mapping = _core.Mapping()
    if device == HOST:
        array = np.frombuffer(mapping.map(buffer, access, True), np.uint8)
        return (array, mapping), array.ctypes.data
    keeper, address = mapping.acquire(buffer, access, device[1], stream)
    return (keeper, mapping), address


class Export:
    """A Buffer on one device, for another library's `from_dlpack`. Buffer.on makes one."""

    def __init__(self, buffer: "Buffer", device: DLDevice, access: Access) -> None:
        self._buffer = buffer
        self._device = device
        self._access = access

    def __repr__(self) -> str:
        place = "cpu" if self._device == HOST else f"cuda:{self._device[1]}"
        return f"{self._buffer!r}.on({place!r}, {self._access.name.lower()!r})"

    def __dlpack_device__(self) -> DLDevice:
        return self._device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: DLDevice | None = None,
        copy: bool | None = None,
    ) -> Any:
        buffer = self._buffer
        element = _dlpack.type_of(buffer.dtype)
        device = self._device if dl_device is None else (int(dl_device[0]), int(dl_device[1]))
        if device != HOST and (device[0] != CUDA or device[1] < 0):
            raise BufferError(f"DLPack's device {device} is neither the CPU nor CUDA")
        if device != self._device and copy is False:
            raise BufferError("another device takes a copy; Buffer.on shares the memory there")
        stream = _checked_stream(stream, device)
        is_versioned = max_version is not None and max_version[0] >= 1
        owner: object
        if not copy and device == self._device:
            flags = _dlpack.READ_ONLY if self._access == Access.READ else 0
            if flags and not is_versioned:
                raise BufferError("the memory is read-only, which takes a consumer of DLPack 1.0")
            owner, address = _lend(buffer, device, self._access, stream)
        elif device == HOST:
            array = buffer.read()
            flags, owner, address = _dlpack.IS_COPIED, array, array.ctypes.data
        else:
            flags = _dlpack.IS_COPIED
            twin = buffer.runtime.to_buffer(buffer.read())
            owner, address = _lend(twin, device, Access.READ_WRITE, stream)
        return _core.make_dlpack(
            owner, address, device, element, buffer.shape, flags if is_versioned else None
        )
