"""The kinds of type in portable source: how each is checked against a dtype, written and read."""

from __future__ import annotations

import dataclasses
import math
import numbers
import operator
import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# From the extension: a gb_layout_kind, size, gb_type, count, element, and the fields, each of which
# is a name, an offset and a description.
Description: TypeAlias = tuple[
    int, int, int, int, "Description | None", tuple[tuple[str, int, "Description"], ...]
]
_OPAQUE, _NUMBER, _BOOL, _HALF, _ARRAY, _STRUCT, _UNION = range(7)
_CODES = " bBhHiIqQfd"  # by gb_type


class Place(NamedTuple):
    """Where a part is within a value, for errors."""

    what: str
    path: str = ""

    def field(self, name: object) -> Place:
        return Place(self.what, f"{self.path}.{name}" if self.path else str(name))

    def item(self, index: int) -> Place:
        return Place(self.what, f"{self.path}[{index}]")

    def __str__(self) -> str:
        noun = "item" if self.path.startswith("[") else "field"
        return f"{noun} '{self.path}' of {self.what}" if self.path else self.what


def refuse_masked(value: object, what: object) -> None:
    """Only a subclass is looked at, since numpy.ma is slow to load."""
    is_subclass = isinstance(value, np.ndarray) and type(value) is not np.ndarray
    if is_subclass and isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"a masked array is refused for {what}, since its mask would be ignored")


def _flatten(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], tuple[int, ...]]:
    shape: tuple[int, ...] = ()
    while dtype.subdtype is not None:
        dtype, inner = dtype.subdtype
        shape += inner
    return dtype, shape


def _repeat(dtype: np.dtype[Any], shape: tuple[int, ...]) -> np.dtype[Any]:
    base, inner = _flatten(dtype)
    return np.dtype((base, shape + inner)) if shape + inner else base


def _name(dtype: np.dtype[Any]) -> str:
    base, shape = _flatten(dtype)
    return ("a struct" if base.names else str(base)) + "".join(f"[{n}]" for n in shape)


def _pack_if_fits(form: struct.Struct, *values: object) -> bytes | None:
    try:
        return form.pack(*values)
    except (struct.error, OverflowError):
        return None


class Part(ABC):
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def field_dtype(self) -> np.dtype[Any]:
        """As a field, which need not cover its padding."""
        return self.dtype

    @abstractmethod
    def check(self, dtype: np.dtype[Any], place: Place) -> None:
        """All but the padding at its end."""

    @abstractmethod
    def write_plain(self, room: bytearray, offset: int, value: Any, place: Place) -> None:
        """Write a value that has no dtype."""

    def pack_quickly(self, value: Any) -> bytes | None:
        """For the commonest values, if they fit. `write` takes all others, and explains."""
        return None

    def check_whole(self, dtype: np.dtype[Any], place: Place) -> None:
        self.check(dtype, place)
        if dtype.itemsize != self.size:
            hint = "; make the dtype with align=True, or an itemsize" if dtype.names else ""
            raise TypeError(
                f"{place} takes {self.size} bytes with its padding, "
                f"but the dtype has {dtype.itemsize}{hint}"
            )

    def write(self, room: bytearray, offset: int, value: object, place: Place) -> None:
        if isinstance(value, np.ndarray | np.void):
            refuse_masked(value, place)
            self.check(_repeat(value.dtype, value.shape), place)
            data = value.tobytes()[: self.size]
            room[offset : offset + len(data)] = data
        else:
            self.write_plain(room, offset, value, place)

    def read(self, data: bytes, dtype: np.dtype[Any]) -> Any:
        return np.frombuffer(bytearray(data), dtype)[0]

    def mismatch(self, dtype: np.dtype[Any], place: Place) -> TypeError:
        return TypeError(f"{place} is {_name(self.field_dtype)}, but the dtype has {_name(dtype)}")

    def refusal(self, value: object, place: Place, wanted: str) -> TypeError:
        return TypeError(f"{place} takes {wanted}, not {type(value).__name__}")


class Opaque(Part):
    """Any dtype of its size will do."""

    def __init__(self, size: int) -> None:
        self.dtype = np.dtype(f"V{size}")

    def check(self, dtype: np.dtype[Any], place: Place) -> None:
        if dtype.hasobject or dtype.itemsize != self.size:
            raise TypeError(f"{place} is {self.size} bytes, but the dtype has {_name(dtype)}")

    def write_plain(self, room: bytearray, offset: int, value: Any, place: Place) -> None:
        if not isinstance(value, bytes | bytearray | np.generic):
            raise self.refusal(value, place, "bytes or a NumPy value")
        data = value.tobytes() if isinstance(value, np.generic) else value
        if len(data) != self.size:
            raise ValueError(f"{place} takes {self.size} bytes, not {len(data)}")
        room[offset : offset + self.size] = data


class Number(Part):
    def __init__(self, code: str) -> None:
        self.dtype = np.dtype(np.dtype(code).name)
        self.code = code
        self._format = struct.Struct("<" + code)
        # Those that `struct` packs with no surprise.
        self.plain_types = {"b": (bool,), "f": (float, int)}.get(self.dtype.kind, (int,))

    def check(self, dtype: np.dtype[Any], place: Place) -> None:
        if dtype != self.dtype:
            raise self.mismatch(dtype, place)

    def pack_quickly(self, value: Any) -> bytes | None:
        return _pack_if_fits(self._format, value) if type(value) in self.plain_types else None

    def pack_all_if_plain(self, values: Sequence[object]) -> bytes | None:
        if set(map(type, values)).issubset(self.plain_types):
            return _pack_if_fits(struct.Struct(f"<{len(values)}{self.code}"), *values)
        return None

    def write_plain(self, room: bytearray, offset: int, value: Any, place: Place) -> None:
        if self.dtype.kind == "f":
            if not isinstance(value, numbers.Real) or isinstance(value, np.timedelta64):
                raise self.refusal(value, place, "a real number")
            if isinstance(value, np.longdouble) and np.isfinite(value) and math.isinf(value):
                raise OverflowError(f"{place} is {self.dtype}, which cannot hold {value!s}")
        elif isinstance(value, np.bool_):
            value = bool(value)
        elif hasattr(value, "__index__"):
            value = operator.index(value)
        else:
            raise self.refusal(value, place, "a bool" if self.dtype.kind == "b" else "an integer")
        packed = _pack_if_fits(self._format, value)
        if packed is None or (self.dtype.kind == "b" and value not in (0, 1)):
            raise OverflowError(f"{place} is {self.dtype}, which cannot hold {value}")
        room[offset : offset + len(packed)] = packed

    def read(self, data: bytes, dtype: np.dtype[Any]) -> Any:
        return self._format.unpack(data)[0]


class Array(Part):
    """Also a vector, in which three lanes have the `room` of four."""

    def __init__(self, element: Part, count: int, room: int) -> None:
        self._element = element
        self._counts = (count, room)
        self._is_text = isinstance(element, Number) and element.dtype.char in "bB"
        self.dtype = _repeat(element.dtype, (room,))

    @property
    def field_dtype(self) -> np.dtype[Any]:
        return _repeat(self._element.dtype, self._counts[:1])

    def check(self, dtype: np.dtype[Any], place: Place) -> None:
        base, shape = _flatten(dtype)
        if self._is_text and base.kind == "S" and not shape and base.itemsize in self._counts:
            return
        if not shape or shape[0] not in self._counts:
            raise self.mismatch(dtype, place)
        if isinstance(self._element, Number) and (base != self._element.dtype or shape[1:]):
            raise self.mismatch(dtype, place)
        self._element.check_whole(_repeat(base, shape[1:]), place.item(0))

    def write_plain(self, room: bytearray, offset: int, value: Any, place: Place) -> None:
        count = self._counts[0]
        if self._is_text and isinstance(value, bytes | bytearray):
            if len(value) > count:
                raise ValueError(f"{place} takes up to {count} bytes, not {len(value)}")
            room[offset : offset + len(value)] = value
            return
        if not isinstance(value, Sequence) or isinstance(value, str | bytes | bytearray):
            raise self.refusal(value, place, f"a sequence of {count}")
        if len(value) != count:
            raise ValueError(f"{place} takes {count} values, not {len(value)}")
        for index, item in enumerate(value):
            self._element.write(room, offset + index * self._element.size, item, place.item(index))

    def read(self, data: bytes, dtype: np.dtype[Any]) -> Any:
        return super().read(data, dtype)[: self._counts[0]]


class _Field(NamedTuple):
    offset: int
    part: Part
    is_in_union: bool


class Record(Part):
    """A struct or a union, with the fields of its anonymous members as its own."""

    def __init__(self, description: Description) -> None:
        self._fields: dict[str, _Field] = {}
        self._add_fields(description, 0, False)
        self._has_union = any(field.is_in_union for field in self._fields.values())
        self.dtype = np.dtype(
            {
                "names": list(self._fields),
                "formats": [field.part.field_dtype for field in self._fields.values()],
                "offsets": [field.offset for field in self._fields.values()],
                "itemsize": description[1],
            }
        )
        self._plain_types: list[tuple[type, ...]] = []
        self._format = None if self._has_union else self._flat_format()

    def _flat_format(self) -> struct.Struct | None:
        """For a struct of numbers alone."""
        codes, end = "<", 0
        for offset, part, _ in self._fields.values():
            if not isinstance(part, Number):
                return None
            codes += f"{offset - end}x{part.code}"
            end = offset + part.size
            self._plain_types.append(part.plain_types)
        return struct.Struct(f"{codes}{self.size - end}x")

    def pack_quickly(self, value: Any) -> bytes | None:
        if type(value) is dict and value.keys() == self._fields.keys():
            value = tuple(map(value.get, self._fields))
        if self._format is None or type(value) is not tuple:
            return None
        is_plain = all(map(operator.contains, self._plain_types, map(type, value)))
        return _pack_if_fits(self._format, *value) if is_plain else None

    def _add_fields(self, description: Description, start: int, is_in_union: bool) -> None:
        is_in_union |= description[0] == _UNION
        for name, offset, inner in description[5]:
            if name:
                self._fields[name] = _Field(start + offset, part_of(inner), is_in_union)
            else:
                self._add_fields(inner, start + offset, is_in_union)

    def _listing(self) -> str:
        return "its fields are " + ", ".join(self._fields)

    def check(self, dtype: np.dtype[Any], place: Place) -> None:
        if dtype.fields is None or dtype.names is None:
            raise TypeError(f"{self.mismatch(dtype, place)}; {self._listing()}")
        for name, field in self._fields.items():
            if name in dtype.names:
                inner, offset = dtype.fields[name][:2]
                field.part.check(inner, place.field(name))
                if offset != field.offset:
                    raise TypeError(
                        f"{place.field(name)} is at byte {field.offset}, but the dtype has it at "
                        f"{offset}; make the dtype with align=True, or with offsets"
                    )
            elif not field.is_in_union:
                raise TypeError(f"{place.field(name)} is missing from the dtype")
        for name in dtype.names:
            if name not in self._fields and not self._is_padding(*dtype.fields[name][:2]):
                raise TypeError(f"the dtype has {place.field(name)}, but {self._listing()}")

    def _is_padding(self, dtype: np.dtype[Any], offset: int) -> bool:
        return (
            not dtype.hasobject
            and all(
                offset + dtype.itemsize <= field.offset
                or offset >= field.offset + field.part.field_dtype.itemsize
                for field in self._fields.values()
            )
            and dtype.base.kind == "V"
            and dtype.base.names is None
        )

    def _by_name(self, value: Any, place: Place) -> Mapping[Any, Any]:
        if isinstance(value, Mapping):
            return value
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return dict(zip(value._fields, value, strict=True))
        if self._has_union:
            raise self.refusal(value, place, "a mapping, to say which member of a union is meant")
        if not isinstance(value, tuple | list):
            raise self.refusal(value, place, "a tuple, a mapping, a dataclass or a NumPy record")
        if len(value) != len(self._fields):
            raise ValueError(
                f"{place} takes {len(self._fields)} values, not {len(value)}: {self._listing()}"
            )
        return dict(zip(self._fields, value, strict=True))

    def write_plain(self, room: bytearray, offset: int, value: Any, place: Place) -> None:
        values = self._by_name(value, place)
        for name in values:
            if name not in self._fields:
                raise TypeError(f"{place} has no field {name!r}: {self._listing()}")
        end = 0
        for name, field in self._fields.items():
            if name in values:
                if field.offset < end:
                    raise ValueError(f"{place.field(name)} overlaps another that is given")
                end = field.offset + field.part.size
                field.part.write(room, offset + field.offset, values[name], place.field(name))
            elif not field.is_in_union:
                raise TypeError(f"{place.field(name)} is missing")


def describe_opaque(size: int) -> Description:
    return (_OPAQUE, size, 0, 0, None, ())


def part_of(description: Description) -> Part:
    kind, size, number_type, count, element, _ = description
    if kind == _NUMBER:
        lane = Number(_CODES[number_type])
        return lane if count == 1 else Array(lane, count, size // lane.size)
    if kind in (_BOOL, _HALF):
        return Number("?" if kind == _BOOL else "e")
    if kind == _ARRAY and element is not None:
        return Array(part_of(element), count, count)
    return Record(description) if kind in (_STRUCT, _UNION) else Opaque(size)
