"""Python values and NumPy arrays to and from the bytes of a type of portable source.

Nothing here knows of a runtime. `what` names the value in errors: "the message of 'pay'".
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._dlpack import not_an_array
from ._parts import Description, Number, Place, describe_opaque, part_of, refuse_masked

Bytes: TypeAlias = NDArray[Any] | bytes | bytearray


class Layout:
    """One type. With a `dtype`, that is checked and then used for what is unpacked."""

    __slots__ = ("_checked", "_root", "dtype", "size")

    def __init__(
        self, description: Description, dtype: DTypeLike | None = None, what: str = "the value"
    ) -> None:
        self._root = part_of(description)
        self._checked = {self._root.dtype}
        self.size = self._root.size
        self.dtype = self._root.dtype if dtype is None else np.dtype(dtype)
        self.check(self.dtype, what)

    @classmethod
    def opaque(cls, size: int) -> Layout:
        """Bytes of which only the size is known."""
        return cls(describe_opaque(size))

    def check(self, dtype: np.dtype[Any], what: str) -> None:
        """Raise TypeError, naming the first field that differs, unless `dtype` has this layout."""
        if dtype not in self._checked:
            self._root.check_whole(dtype, Place(what))
            self._checked.add(dtype)

    def pack(self, value: object, what: str) -> bytes:
        """The bytes of a number, sequence, mapping, dataclass or NumPy record that fits."""
        packed = self._root.pack_quickly(value)
        if packed is not None:
            return packed
        if isinstance(value, np.void):
            self.check(value.dtype, what)
            return value.tobytes()
        room = bytearray(self.size)
        self._root.write(room, 0, value, Place(what))
        return bytes(room)

    def unpack(self, data: bytes) -> Any:
        """A Python number, or else a NumPy record or array that is the caller's own."""
        return self._root.read(data, self.dtype)

    def pack_many(self, values: Any, count: int | None, what: str) -> Bytes:
        """`count` values, or any number, end to end. A contiguous array is not copied."""
        is_array = isinstance(values, np.ndarray) and values.ndim != 0
        is_sequence = isinstance(values, Sequence) and not isinstance(
            values, str | bytes | bytearray
        )
        if not is_array and not is_sequence:
            raise TypeError(
                f"a batch takes an array or a sequence for {what}, {not_an_array(values)}"
            )
        if count is not None and len(values) != count:
            raise ValueError(f"there are {count} IDs, but {len(values)} values for {what}")
        if is_array:
            refuse_masked(values, what)
            shape = values.shape[1:]
            self.check(np.dtype((values.dtype, shape)) if shape else values.dtype, what)
            return np.ascontiguousarray(values)
        if type(self._root) is Number and (packed := self._root.pack_all_if_plain(values)):
            return packed
        return b"".join(
            self._root.pack_quickly(value) or self.pack(value, f"{what} at index {index}")
            for index, value in enumerate(values)
        )
