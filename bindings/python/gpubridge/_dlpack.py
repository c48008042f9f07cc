"""DLPack's tensors: taking them from any producer, and describing memory as one."""

import array
import contextlib
import math
import mmap
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

from . import _core

DLDevice: TypeAlias = tuple[int, int]

CPU, CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
HOST: DLDevice = (CPU, 0)
READ_ONLY, IS_COPIED = 1, 2
LEGACY_STREAM = 1

_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_DTYPES: dict[tuple[int, int], np.dtype[Any]] = {
    (_CODES[dtype.kind], 8 * dtype.itemsize): dtype for dtype in map(np.dtype, "?bBhHiIlLefdFD")
}


class SupportsDLPack(Protocol):
    """An array of any library that speaks DLPack."""

    def __dlpack__(self) -> Any: ...

    def __dlpack_device__(self) -> Any: ...


_Memory: TypeAlias = memoryview | bytes | bytearray | mmap.mmap
AnyArray: TypeAlias = Union[NDArray[Any], SupportsDLPack, _Memory, "array.array[Any]"]


def type_of(dtype: np.dtype[Any]) -> tuple[int, int]:
    """DLPack's code and bits."""
    key = (_CODES.get(dtype.kind, -1), 8 * dtype.itemsize)
    if key not in _DTYPES or not dtype.isnative:
        raise BufferError(f"DLPack has no type for {dtype}; export a view of plain numbers")
    return key


def is_producer(value: object) -> bool:
    kind = type(value)
    speaks = hasattr(kind, "__dlpack__") and hasattr(kind, "__dlpack_device__")
    return speaks and not isinstance(value, _core.Buffer)


def not_an_array(value: object) -> str:
    """The end of a refusal."""
    advice = "; pass its to_numpy()" if hasattr(type(value), "to_numpy") else ""
    return f"not {type(value).__name__}{advice}"


def is_on_cuda(value: Any) -> bool:
    return is_producer(value) and value.__dlpack_device__()[0] in (CUDA, _CUDA_MANAGED)


@dataclass(frozen=True)
class Tensor:
    """Another library's memory, which lasts as long as `keeper`."""

    keeper: object
    address: int
    device: DLDevice
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In elements. None in C order."""
    is_read_only: bool

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def __array_interface__(self) -> dict[str, Any]:
        interface = {
            "version": 3,
            "data": (self.address, self.is_read_only),
            "typestr": self.dtype.str,
            "shape": self.shape,
        }
        if self.strides is not None:  # NumPy leaks a reference to a None here
            interface["strides"] = tuple(s * self.dtype.itemsize for s in self.strides)
        return interface

    def check_wrappable(self, writes: bool, what: str) -> None:
        if self.strides is not None:
            raise ValueError(f"{what} is not C-contiguous; pass a contiguous copy")
        if writes and self.is_read_only:
            raise ValueError(f"{what} is read-only, and would be written")


def _is_in_c_order(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return 0 in shape or all(
        shape[d] == 1 or strides[d] == math.prod(shape[d + 1 :]) for d in range(len(shape))
    )


def _says_it_is_writable(producer: Any, address: int, on_cuda: bool) -> bool:
    """A tensor from before DLPack 1.0 has no flags, and JAX gives its immutable arrays as such."""
    with contextlib.suppress(Exception):  # each library has its own way to say that it cannot tell
        if on_cuda:
            return not producer.__cuda_array_interface__["data"][1]
        view = producer.__array__()
        return bool(view.flags.writeable and view.ctypes.data == address)
    return False


def take(producer: Any) -> Tensor:
    """CUDA memory is ready for whatever follows the legacy default stream."""
    # PyTorch would export such a view without its sign.
    if hasattr(type(producer), "is_neg") and producer.is_neg():
        raise BufferError("the tensor is a negated view of its memory; pass its resolve_neg()")
    claimed = producer.__dlpack_device__()[0]
    if claimed not in (CPU, CUDA, _CUDA_HOST, _CUDA_MANAGED):
        raise BufferError(f"DLPack's device type {claimed!r} is neither the CPU nor CUDA")
    kinds = (CUDA, _CUDA_MANAGED) if claimed in (CUDA, _CUDA_MANAGED) else (CPU, _CUDA_HOST)
    stream = {"stream": LEGACY_STREAM} if kinds[0] == CUDA else {}
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:  # it is from before DLPack 1.0
        capsule = producer.__dlpack__(**stream)
    keeper, address, device, (code, bits, lanes), shape, strides, flags = _core.take_dlpack(capsule)
    if device[0] not in kinds:
        raise BufferError(f"the tensor is on DLPack's device type {device[0]}, not on {claimed!r}")
    if (code, bits) not in _DTYPES or lanes == 0:
        raise BufferError(
            f"NumPy has no dtype for DLPack's type {code} with {lanes} x {bits} bits; "
            "view the tensor as integers"
        )
    if lanes != 1:
        shape = (*shape, lanes)
        strides = None if strides is None else (*(s * lanes for s in strides), 1)
    if any(length < 0 for length in shape) or (address == 0 and 0 not in shape):
        raise BufferError(f"the tensor is malformed: it has the shape {shape} at {address:#x}")
    if flags is None:
        is_writable = 0 in shape or _says_it_is_writable(producer, address, kinds[0] == CUDA)
        flags = 0 if is_writable else READ_ONLY
    # PyTorch's capsule keeps the tensor alone, whose memory `tensor.data = ...` would still free.
    if hasattr(type(producer), "untyped_storage"):
        keeper = (keeper, producer.untyped_storage())
    return Tensor(
        keeper,
        address,
        (CUDA, device[1]) if kinds[0] == CUDA else HOST,
        _DTYPES[code, bits],
        shape,
        None if strides is None or _is_in_c_order(shape, strides) else strides,
        flags & (READ_ONLY | IS_COPIED) != 0,  # what was written to a copy would be lost
    )


def host_array(producer: object, what: str) -> NDArray[Any]:
    """An array of the producer's own memory."""
    if is_on_cuda(producer):
        raise TypeError(f"{what} is CUDA memory; make a Buffer of it with Runtime.from_dlpack")
    tensor = take(producer)
    return np.asarray(tensor) if tensor.nbytes != 0 else np.empty(tensor.shape, tensor.dtype)


def unless_tensor(value: object, what: str) -> Any:
    """`value`, or an array of its memory if it is another library's. That must be the host's."""
    if isinstance(value, array.array | memoryview):  # which would pass for sequences
        return np.asarray(memoryview(value))
    if isinstance(value, np.ndarray) or not is_producer(value):
        return value
    if is_on_cuda(value):
        raise TypeError(f"{what} is CUDA memory; copy it to the host")
    return host_array(value, what)
