"""A kernel's parameters, and the arguments for them that are more than plain numbers."""

import enum
import numbers
import operator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._layout import Layout
from ._options import Access
from ._parts import Description, describe_opaque

_LAYOUT_NUMBER = 1
_BYTES = 0  # the gb_type of a struct, and of `void`


def is_real(value: object) -> bool:
    return isinstance(value, numbers.Real)


@dataclass(frozen=True)
class Local:
    """The argument for a `local` pointer: this many of its elements, for each group."""

    count: int


@dataclass(frozen=True)
class Output:
    """An array or Buffer that the launch overwrites whole, so its old contents go to no device."""

    array: Any


class ParamKind(enum.IntEnum):
    """What a parameter takes."""

    VALUE = 1
    BUFFER = 2
    LOCAL = 3


@dataclass(frozen=True)
class Param:
    """One parameter of a kernel."""

    name: str
    kind: ParamKind
    dtype: np.dtype[Any] | None
    """Of the value, or of one element. None for a pointer to `void`."""
    access: Access | None
    """What the kernel does to a buffer."""
    optional: bool
    _layout: Layout | None = field(repr=False, compare=False)
    _label: str = field(repr=False, compare=False)


def make_param(
    kernel_id: str,
    name: str,
    kind: int,
    number_type: int,
    lanes: int,
    size: int,
    access: int,
    optional: bool,
    description: Description | None,
) -> Param:
    """From what the extension says of it. A native kernel's has no description."""
    if description is None or description[1] == 0:
        is_void = number_type == _BYTES and size == 1 and kind != ParamKind.VALUE
        if number_type != _BYTES:
            description = (_LAYOUT_NUMBER, size, number_type, lanes, None, ())
        else:
            description = None if is_void else describe_opaque(size)
    layout = None if description is None else Layout(description)
    return Param(
        name,
        ParamKind(kind),
        None if layout is None else layout.dtype,
        Access(access) if kind == ParamKind.BUFFER else None,
        optional,
        layout,
        f"argument '{name}' of '{kernel_id}'",
    )


def pack(param: Param, value: object) -> bytes:
    return (param._layout or Layout.opaque(1)).pack(value, param._label)


def local_bytes(param: Param, value: object) -> int:
    if not isinstance(value, Local):
        raise TypeError(f"{param._label} takes a Local, not {type(value).__name__}")
    return operator.index(value.count) * (1 if param.dtype is None else param.dtype.itemsize)


def check_elements(param: Param, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    """Raise TypeError unless an array of this dtype and shape is one of the parameter's type."""
    if param._layout is None:
        return
    wanted = param._layout.dtype
    if dtype == wanted or (
        dtype == np.bool_ and wanted == np.uint8 and param.access == Access.READ
    ):
        return
    if dtype.names is None and wanted.base.kind != "V":
        if dtype != wanted.base:
            raise TypeError(f"{param._label} takes {wanted.base} elements, not {dtype}")
        lanes = wanted.itemsize // dtype.itemsize
        if len(shape) > 1 and shape[-1] != lanes:
            raise TypeError(
                f"{param._label} takes vectors with room for {lanes} lanes, so the array is flat "
                f"or its shape ends in {lanes}, not {shape}"
            )
        return
    param._layout.check(dtype, param._label)
