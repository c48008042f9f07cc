"""Actor types, which turn their states, messages and replies into bytes and back.

Nothing here knows where the actors are.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _dlpack
from ._errors import NotFoundError
from ._kernel import Defines, StrPath, compiler_options
from ._layout import Bytes, Layout
from ._parts import Description, describe_opaque

# From the extension. A value has a size, which is 0 if there is none, and portable source gives it
# a description. A type is its ID, whether it is trusted, its state and its handlers.
ValueDescription: TypeAlias = tuple[int, Description | None]
HandlerDescription: TypeAlias = tuple[str, ValueDescription, ValueDescription]
TypeDescription: TypeAlias = tuple[str, bool, ValueDescription, tuple[HandlerDescription, ...]]

Ids: TypeAlias = NDArray[np.uint64] | NDArray[np.int64] | Sequence[int] | _dlpack.SupportsDLPack

_ID = Layout((1, 8, 8, 1, None, ()))  # a ulong


def pack_id(id: int) -> bytes:
    return _ID.pack(id, "an actor's ID")


def pack_ids(ids: Ids) -> NDArray[np.uint64]:
    """An array of uint64, or of int64 with none below 0, is not copied if it is contiguous."""
    if isinstance(ids, range) and ids.step == 1 and 0 <= ids.start <= ids.stop < 2**63:
        return np.arange(ids.start, ids.stop, dtype=np.int64).view(np.uint64)
    ids = _dlpack.unless_tensor(ids, "the batch of IDs")
    if isinstance(ids, np.ndarray) and ids.dtype == np.int64 and ids.ndim == 1:
        if ids.size and ids.min() < 0:
            raise OverflowError(f"an actor's ID is uint64, which cannot hold {ids.min()}")
        ids = ids.view(np.uint64)
    packed = np.frombuffer(_ID.pack_many(ids, None, "an actor's ID"), np.uint64)
    return packed if packed.flags.aligned else packed.copy()


class Codec:
    """A state, a message or a reply. One that is absent has no bytes, and is None."""

    __slots__ = ("_layout", "_what", "dtype", "size")

    def __init__(self, value: ValueDescription, dtype: DTypeLike | None, what: str) -> None:
        self.size, description = value
        self._what = what
        self._layout = None
        if self.size != 0:
            self._layout = Layout(description or describe_opaque(self.size), dtype, what)
        else:
            self._require_none(dtype)
        self.dtype = self._layout.dtype if self._layout is not None else None

    def _require_none(self, value: object) -> bytes:
        if value is not None:
            raise TypeError(f"{self._what} must be left out, since the handler has none")
        return b""

    def pack(self, value: object) -> bytes:
        if self._layout is None:
            return self._require_none(value)
        return self._layout.pack(value, self._what)

    def unpack(self, data: bytes) -> Any:
        return self._layout.unpack(data) if self._layout is not None else None

    def pack_many(self, values: object, count: int) -> Bytes:
        if self._layout is None:
            return self._require_none(values)
        return self._layout.pack_many(_dlpack.unless_tensor(values, self._what), count, self._what)

    def unpack_many(self, data: Bytes) -> Any:
        """An array that shares the memory of `data`."""
        return np.frombuffer(data, self.dtype) if self.dtype is not None else None


class Handler:
    """One kind of message that an actor type takes."""

    __slots__ = ("_kind", "_message", "_name", "_reply")

    def __init__(self, name: str, kind: int, message: Codec, reply: Codec) -> None:
        self._name = name
        self._kind = kind
        self._message = message
        self._reply = reply

    def __repr__(self) -> str:
        return f"<gpubridge.Handler {self._name}({self.message_dtype}) -> {self.reply_dtype}>"

    @property
    def name(self) -> str:
        """The name of its function."""
        return self._name

    @property
    def kind(self) -> int:
        """Its place among the type's handlers, from 0."""
        return self._kind

    @property
    def message_dtype(self) -> np.dtype[Any] | None:
        """None if it takes no message."""
        return self._message.dtype

    @property
    def reply_dtype(self) -> np.dtype[Any] | None:
        """None if it gives no reply."""
        return self._reply.dtype


class ActorType:
    """A state and its handlers, with their dtypes. Runtime.register_actor makes one."""

    def __init__(
        self,
        description: TypeDescription,
        state: DTypeLike | None = None,
        messages: Mapping[str, DTypeLike] | None = None,
        replies: Mapping[str, DTypeLike] | None = None,
    ) -> None:
        self._description = description
        self._given = (state, dict(messages or {}), dict(replies or {}))
        _, messages, replies = self._given
        self._state = Codec(description[2], state, f"the state of '{self.id}'")
        self._handlers = {
            name: Handler(
                name,
                kind,
                Codec(message, messages.get(name), f"the message of '{name}'"),
                Codec(reply, replies.get(name), f"the reply of '{name}'"),
            )
            for kind, (name, message, reply) in enumerate(description[3])
        }
        for name in (*messages, *replies):
            self._find(name)

    def __repr__(self) -> str:
        return f"<gpubridge.ActorType '{self.id}': {', '.join(self._handlers)}>"

    @property
    def id(self) -> str:
        """What it was registered as."""
        return self._description[0]

    @property
    def trusted(self) -> bool:
        """Whether its rings may be rebuilt on the CPU after a device's fault."""
        return self._description[1]

    @property
    def state_dtype(self) -> np.dtype[Any]:
        """Of one actor's state."""
        return np.dtype(self._state.dtype)

    @property
    def handlers(self) -> Mapping[str, Handler]:
        """By name, in the order of their kinds."""
        return MappingProxyType(self._handlers)

    def with_dtypes(
        self,
        *,
        state: DTypeLike | None = None,
        messages: Mapping[str, DTypeLike] | None = None,
        replies: Mapping[str, DTypeLike] | None = None,
    ) -> ActorType:
        """The same type with your own dtypes, of which the last two are by handler.

        Each is checked against the source, and TypeError names the first field that differs.
        """
        return ActorType(
            self._description,
            self._given[0] if state is None else state,
            {**self._given[1], **(messages or {})},
            {**self._given[2], **(replies or {})},
        )

    def _find(self, name: str) -> Handler:
        handler = self._handlers.get(name)
        if handler is not None:
            return handler
        if not isinstance(name, str):
            raise TypeError(f"a handler is given by its name, not by {type(name).__name__}")
        raise NotFoundError(
            f"'{self.id}' has no handler named {name!r}; it has {', '.join(self._handlers)}"
        )


def register_actor_type(
    runtime: _core.Runtime,
    id: str,
    source: str | None,
    path: StrPath | None,
    defines: Defines | None,
    options: str,
    max_sends: int | None,
    trusted: bool,
) -> ActorType:
    if max_sends == 0:
        raise ValueError("`max_sends` cannot be 0; None leaves it to the compiler")
    file = None if path is None else os.fsencode(path)
    flags = compiler_options(defines, options)
    _core.register_actor_type(runtime, id, source, file, flags, max_sends or 0, trusted)
    return ActorType(_core.describe_actor_type(runtime, id))
