"""Makes frozen dataclasses of the dicts that the extension gives for the library's structs."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=Enum)


def build(make: Callable[..., T], fields: Mapping[str, Any], **converted: Any) -> T:
    """Nanoseconds become seconds. Fields of a nested struct are left to `nested`."""
    values = {}
    for name, value in fields.items():
        if name.endswith("_ns") and not name.endswith("_unix_ns"):
            name, value = name.removesuffix("_ns") + "_seconds", value / 1e9
        if "." not in name:
            values[name] = value
    return make(**(values | converted))


def nested(make: Callable[..., T], fields: Mapping[str, Any], struct: str) -> T:
    prefix = struct + "."
    inner = {name.removeprefix(prefix): fields[name] for name in fields if name.startswith(prefix)}
    return build(make, inner)


def member(enum: type[E], number: int, first: int) -> E:
    """For an enum that lists C's enumerators in order, from the one whose value is `first`."""
    return list(enum)[number - first]
