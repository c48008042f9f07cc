"""Buffers: typed memory that follows the work from device to device."""

import contextlib
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, Self, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _dlpack
from ._dlpack import AnyArray
from ._event import Event
from ._export import Export, dl_device_of
from ._mappings import BlockMapping, Span
from ._options import Access, AccessLike, DeviceLike, member_of, selector_of
from ._parts import refuse_masked

ShapeLike: TypeAlias = SupportsIndex | Sequence[SupportsIndex]


def _lengths(shape: ShapeLike) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))


def _dtype_of(dtype: DTypeLike) -> np.dtype[Any]:
    if dtype is None:  # which NumPy would take for float64
        raise TypeError("a buffer needs a dtype")
    return np.dtype(dtype)


def as_array(value: Any, what: str) -> NDArray[Any]:
    """An array of the same memory. Nothing is converted: a list is refused."""
    if isinstance(value, np.ndarray):
        refuse_masked(value, what)
        return value
    if _dlpack.is_producer(value):
        return _dlpack.host_array(value, what)
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        raise TypeError(f"{what} must be an array, {_dlpack.not_an_array(value)}") from None


class Buffer(_core.Buffer):
    """A C-contiguous array that belongs to a runtime, and stays on the devices that use it.

    Runtime.buffer, to_buffer and wrap make one. Reads, writes and mappings are ordered with
    launches: each comes after the earlier work that it conflicts with.
    """

    _home: _dlpack.DLDevice | None = None  # of wrapped memory
    _most_access = Access.READ_WRITE
    _offset_bytes = 0

    def __init__(self, runtime: _core.Runtime, shape: ShapeLike, dtype: DTypeLike) -> None:
        if hasattr(self, "_shape"):
            raise TypeError("a buffer cannot be initialized twice")
        self._describe(_lengths(shape), _dtype_of(dtype))
        self._create(runtime, self.nbytes)

    def _describe(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        if any(length < 0 for length in shape):
            raise ValueError(f"a shape has no negative lengths, and this is {shape}")
        if dtype.itemsize == 0:
            raise TypeError(f"the dtype {dtype} has no size")
        self._set_element(np.empty(0, dtype))
        self._shape = shape + dtype.shape
        self._dtype = dtype.base
        self._storage = object()  # a view takes its parent's

    @classmethod
    def _wrapping(cls, runtime: _core.Runtime, array: object, access: AccessLike | None) -> Self:
        """With no `access`, it allows all that the array does."""
        chosen = None if access is None else member_of(Access, access)
        if _dlpack.is_on_cuda(array):
            tensor = _dlpack.take(array)
            chosen = chosen or (Access.READ if tensor.is_read_only else Access.READ_WRITE)
            tensor.check_wrappable(chosen != Access.READ, "the tensor")
            buffer = cls._spanning(runtime, [tensor], chosen)
            buffer._describe(tensor.shape, tensor.dtype)
            return buffer
        typed = as_array(array, "what is wrapped")
        chosen = chosen or (Access.READ_WRITE if typed.flags.writeable else Access.READ)
        buffer = cls._unopened_wrap(typed.shape, typed.dtype, _dlpack.HOST, chosen)
        buffer._wrap(runtime, typed.data, chosen)
        return buffer

    @classmethod
    def _unopened_wrap(
        cls, shape: tuple[int, ...], dtype: np.dtype[Any], home: _dlpack.DLDevice, access: Access
    ) -> Self:
        buffer = cls.__new__(cls)
        buffer._describe(shape, dtype)
        buffer._home = home
        buffer._most_access = Access.READ if access == Access.READ else Access.READ_WRITE
        return buffer

    @classmethod
    def _spanning(
        cls, runtime: _core.Runtime, tensors: Sequence[_dlpack.Tensor], access: Access
    ) -> Self:
        """A wrap of the bytes of CUDA tensors, from the first one's address on."""
        first = tensors[0]
        size_bytes = max(tensor.address + tensor.nbytes for tensor in tensors) - first.address
        buffer = cls._unopened_wrap((size_bytes,), np.dtype(np.uint8), first.device, access)
        buffer._wrap_cuda(runtime, tensors, first.address, size_bytes, access)
        return buffer

    def _part(self, offset_bytes: int, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Self:
        view = type(self).__new__(type(self))
        view._describe(shape, dtype)
        view._view(self, offset_bytes, view.nbytes)
        view._home, view._most_access = self._home, self._most_access
        view._storage, view._offset_bytes = self._storage, self._offset_bytes + offset_bytes
        return view

    def _span(self) -> Span:
        return self._storage, range(self._offset_bytes, self._offset_bytes + self.nbytes)

    def __repr__(self) -> str:
        closed = " (closed)" if self.closed else ""
        return f"<gpubridge.Buffer shape={self._shape} dtype={self._dtype}{closed}>"

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each dimension."""
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._dtype

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        """The size in bytes."""
        return self.size * self._dtype.itemsize

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a buffer of no dimensions has no length")
        return self._shape[0]

    def __bool__(self) -> bool:
        return True

    def __contains__(self, value: object) -> NoReturn:
        """Python would compare the value with views, and never find it."""
        raise TypeError("a Buffer cannot be searched; look in the array that read() gives")

    def __getitem__(self, index: SupportsIndex | slice) -> Self:
        """A view of one row, or of a slice of rows with no step."""
        if not isinstance(index, slice) and not hasattr(index, "__index__"):
            raise TypeError(
                f"a Buffer's index is a row or a slice of rows, not {index!r}; "
                "read() and map() give an array that takes any"
            )
        inner = self._shape[1:]
        if isinstance(index, slice):
            rows = range(len(self))[index]
            if rows.step != 1:
                raise ValueError("a view is contiguous, so its slice has no step")
            first, shape = rows.start, (len(rows), *inner)
        else:
            first, shape = operator.index(index), inner
            if not -len(self) <= first < len(self):
                raise IndexError(f"row {first} is out of range for a buffer of {len(self)}")
            first %= len(self)
        return self._part(first * math.prod(inner) * self._dtype.itemsize, shape, self._dtype)

    def reshape(self, shape: ShapeLike, /, *more: SupportsIndex) -> Self:
        """A view of the same elements in another shape, in which one length may be -1."""
        lengths = _lengths(shape) + _lengths(more)
        known = math.prod(length for length in lengths if length != -1)
        if lengths.count(-1) == 1 and known > 0:
            lengths = tuple(self.size // known if length == -1 else length for length in lengths)
        if math.prod(lengths) != self.size:
            raise ValueError(f"{self.size} elements cannot have the shape {lengths}")
        return self._part(0, lengths, self._dtype)

    def view(self, dtype: DTypeLike) -> Self:
        """A view of the same bytes as another type. The last dimension takes up any difference."""
        other = _dtype_of(dtype)
        shape = self._shape
        if other.itemsize != self._dtype.itemsize:
            row_bytes = math.prod(shape[-1:]) * self._dtype.itemsize
            if other.itemsize == 0 or row_bytes % other.itemsize != 0:
                raise ValueError(f"rows of {row_bytes} bytes do not divide into {other}")
            shape = (*shape[:-1], row_bytes // other.itemsize)
        return self._part(0, shape, other)

    def _matching(self, array: object, what: str) -> NDArray[Any]:
        typed = as_array(array, what)
        if typed.dtype != self._dtype:
            raise TypeError(f"the buffer holds {self._dtype}, and {what} {typed.dtype}")
        if typed.shape != self._shape:
            raise ValueError(f"the buffer has the shape {self._shape}, and {what} {typed.shape}")
        return typed

    def _source(self, array: object) -> NDArray[Any]:
        source = self._matching(array, "what is written")
        return source if source.flags.c_contiguous else source.copy()

    def read(self, out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Copy it into a new array, or into `out`, which has its dtype and shape."""
        out = np.empty(self._shape, self._dtype) if out is None else out
        self._transfer(self._matching(out, "`out`"), True, True)
        return out

    def write(self, array: AnyArray) -> None:
        """Copy in an array of its dtype and shape."""
        self._transfer(self._source(array), False, True)

    def read_async(self, out: NDArray[Any]) -> Event:
        """Start a read. Leave `out` alone until the Event has finished."""
        return self._transfer(self._matching(out, "`out`"), True, False)

    def write_async(self, array: AnyArray) -> Event:
        """Start a write. Leave `array` alone until the Event has finished."""
        return self._transfer(self._source(array), False, False)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a Buffer becomes an array without a copy only through map()")
        return self.read() if dtype is None else self.read().astype(dtype, copy=False)

    def on(self, device: DeviceLike, access: AccessLike | None = None) -> Export:
        """Offer its memory on the CPU or a CUDA device to another library's `from_dlpack`.

        That library's array is no copy. While it lives, work that conflicts with `access` waits.
        By default that is all that the buffer allows.
        """
        place = dl_device_of(self.runtime, selector_of(device))
        if self._home not in (None, place):
            raise BufferError("a wrap is shared only on the device whose memory it wraps")
        return Export(self, place, member_of(Access, access or self._most_access))

    def __dlpack_device__(self) -> tuple[int, int]:
        """The device of the memory that it wraps, or else the CPU."""
        return self._home or _dlpack.HOST

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Lend its memory to another library, as `on` does."""
        export = Export(self, self.__dlpack_device__(), self._most_access)
        return export.__dlpack__(
            stream=stream, max_version=max_version, dl_device=dl_device, copy=copy
        )

    @contextlib.contextmanager
    def map(self, access: AccessLike = Access.READ_WRITE) -> Iterator[NDArray[Any]]:
        """Lend its memory to a `with` block, as an array that is no copy.

        Work that conflicts with `access` waits until the block ends. The array is read-only after
        that, and what it holds is unspecified.
        """
        chosen = member_of(Access, access)
        mapping = BlockMapping(self._span(), chosen)
        try:
            pages = mapping.map(self, chosen, False)
            array = np.frombuffer(pages, self._dtype).reshape(self._shape)
            try:
                yield array
            finally:
                array.flags.writeable = False
        finally:
            mapping.close()
