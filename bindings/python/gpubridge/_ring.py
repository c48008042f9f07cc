"""Rings: making one, and all that concerns it as a whole."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from numpy.typing import NDArray

from . import _core, _dlpack, _errors
from ._actor_type import ActorType
from ._actors import Actors
from ._buffer import Buffer
from ._mailroom import MOST_HELD_RECORDS, Mailroom
from ._options import DeviceLike, HasName, Priority, PriorityLike, member_of, selector_of
from ._ring_info import DeadLetter, Record, RingMode, RingStats

if TYPE_CHECKING:
    from ._runtime import Runtime

_EXIT_PATIENCE_SECONDS = 1.0  # for all rings together, since one may never settle
_made: weakref.WeakSet[Ring] = weakref.WeakSet()


def settle_all() -> None:
    """For the interpreter's exit, after which no dead letter would be delivered."""
    deadline = time.monotonic() + _EXIT_PATIENCE_SECONDS
    for ring in list(_made):
        with contextlib.suppress(_errors.Error):  # it is closed, has failed or is the parent's
            try:
                ring.settle(max(0, deadline - time.monotonic()))
            except _errors.NotReadyError:
                logging.getLogger("gpubridge").warning(
                    "the '%s' ring is still busy at exit, and its messages are lost", ring.type.id
                )


class RingOptions(TypedDict, total=False):
    """The keywords of Runtime.ring. Times are in seconds, and None is the default."""

    device: DeviceLike | None
    default_state: object
    spawn_on_message: bool
    buffers: Iterable[Buffer | NDArray[Any]] | None
    expire_after: float | None
    on_expire: str | None
    on_dead_letter: Callable[[DeadLetter], object] | None
    mode: RingMode | Literal["resident", "batched"] | None
    queue_capacity: int | None
    grid_size: int | None
    block_size: int | None
    batch_size: int | None
    batch_delay: float | None
    idle_time: float | None
    lease: float | None
    max_actors: int | None
    priority: PriorityLike | None
    tenant: str | HasName | None


# In C, a setting of 0 stands for the default.
def _count(name: str, value: int | None) -> int:
    if value is not None and value == 0:
        raise ValueError(f"`{name}` cannot be 0; None leaves it to the policy")
    return 0 if value is None else value


def _seconds(value: float | None) -> float:
    return 0 if value is None else 1e-9 if value == 0 else value


def _period(name: str, value: float) -> float:
    if not 0 < value < 1e9:
        raise ValueError(f"`{name}` is a finite time of more than 0 seconds, not {value!r}")
    return value


def _bind(runtime: Runtime, buffers: Iterable[Buffer | NDArray[Any]] | None) -> tuple[Buffer, ...]:
    if buffers is None:
        return ()
    if isinstance(buffers, Buffer) or _dlpack.is_producer(buffers):
        raise TypeError("`buffers` is a list, even of one buffer or array")
    return tuple(each if isinstance(each, Buffer) else runtime.to_buffer(each) for each in buffers)


def _deliver(
    function: Callable[[DeadLetter], object],
    handlers: tuple[str, ...],
    reason: int,
    explanation: str,
    has_sender: int,
    is_record: int,
    port: int,
    kind: int,
    sender: int,
    target: int,
    data: bytes,
) -> None:
    has_handler = not is_record and port < 0 and kind < len(handlers)
    function(
        DeadLetter(
            reason=_errors.from_status(reason, explanation),
            sender=sender if has_sender else None,
            target=target,
            handler=handlers[kind] if has_handler else None,
            port=port if port >= 0 else None,
            is_record=bool(is_record),
            data=data,
        )
    )


def _record_loser(
    type_id: str, function: Callable[[DeadLetter], object] | None
) -> Callable[[Record], None]:
    explanation = f"more than {MOST_HELD_RECORDS} records are waiting to be drained"

    @functools.cache
    def warn_once() -> None:
        logging.getLogger("gpubridge").warning(
            "the '%s' ring is losing records: %s", type_id, explanation
        )

    def lose(record: Record) -> None:
        if function is None:
            return warn_once()
        function(
            DeadLetter(
                reason=_errors.LimitError(explanation),
                sender=record.actor,
                target=record.tag,
                handler=None,
                port=None,
                is_record=True,
                data=record.data,
            )
        )

    return lose


class Ring(Actors):
    """A long-lived kernel that hosts many actors of one type. Runtime.ring makes one.

    Closing it handles what the host has sent, and drops the records that have not been drained.
    """

    def __init__(
        self, runtime: Runtime, type: ActorType | str, **options: Unpack[RingOptions]
    ) -> None:
        for name in options.keys() - RingOptions.__optional_keys__:
            raise TypeError(f"a ring has no option {name!r}")
        registered = _core.describe_actor_type(
            runtime, type.id if isinstance(type, ActorType) else type
        )
        if not isinstance(type, ActorType):
            type = ActorType(registered)
        elif type._description != registered:
            raise _errors.InvalidArgumentError(f"'{type.id}' is another type in this runtime")
        on_dead_letter = options.get("on_dead_letter")
        if on_dead_letter is not None and not callable(on_dead_letter):
            raise TypeError(f"`on_dead_letter` must be callable, and is {on_dead_letter!r}")
        device, mode = options.get("device"), options.get("mode")
        priority, tenant = options.get("priority"), options.get("tenant")
        tenant_name = getattr(tenant, "name", tenant)
        if tenant_name is not None and not isinstance(tenant_name, str):
            raise TypeError(f"`tenant` is a tenant or its name, not {tenant!r}")
        state, expire_after = options.get("default_state"), options.get("expire_after")
        buffers = _bind(runtime, options.get("buffers"))
        self._create(
            runtime,
            type.id,
            None if device is None else selector_of(device),
            None if state is None else type._state.pack(state),
            options.get("spawn_on_message", False),
            buffers,
            0 if expire_after is None else _period("expire_after", expire_after),
            options.get("on_expire"),
            None
            if on_dead_letter is None
            else functools.partial(_deliver, on_dead_letter, tuple(type.handlers)),
            0 if mode is None else member_of(RingMode, mode).value,
            _count("queue_capacity", options.get("queue_capacity")),
            _count("grid_size", options.get("grid_size")),
            _count("block_size", options.get("block_size")),
            _count("batch_size", options.get("batch_size")),
            _seconds(options.get("batch_delay")),
            _seconds(options.get("idle_time")),
            _seconds(options.get("lease")),
            _count("max_actors", options.get("max_actors")),
            0 if priority is None else member_of(Priority, priority),
            tenant_name,
        )
        self._type = type
        self._buffers = buffers
        self._mailroom = Mailroom(_record_loser(type.id, on_dead_letter))
        _made.add(self)

    def __repr__(self) -> str:
        name = f" of '{self._type.id}'" if hasattr(self, "_type") else ""
        return f"<gpubridge.Ring{name}{' (closed)' if self.closed else ''} at {id(self):#x}>"

    @property
    def type(self) -> ActorType:
        """Of its actors."""
        return self._type

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """What handlers read through gb_bound. Messages sent after a write see the new values."""
        return self._buffers

    def settle(self, timeout: float | None = None) -> None:
        """Wait until every message is handled, with all that it led to, here and through ports.

        Raises NotReadyError after `timeout` seconds.
        """
        self._settle(timeout)

    def set_tick(self, period: float, handler: str, message: object = None) -> None:
        """Send every actor this message each `period` seconds, in place of any earlier tick."""
        found = self._type._find(handler)
        self._set_tick(_period("period", period), found._kind, found._message.pack(message))

    def stop_ticks(self) -> None:
        """Undo set_tick."""
        self._set_tick(0, 0, b"")

    def connect(self, port: int, target: Ring, handler: str) -> None:
        """Have what handlers send to `port` go to that handler of another ring."""
        if not isinstance(target, Ring):
            raise TypeError(f"a port leads to a Ring, not to {target!r}")
        self._connect(port, target, target._type._find(handler)._kind)

    def disconnect(self, port: int) -> None:
        """Have what handlers send to `port` become dead letters."""
        self._connect(port)

    def move(self, device: DeviceLike) -> None:
        """Take the ring, with its actors and messages, to the best device that matches."""
        self._move(selector_of(device))

    def save(self, path: str | os.PathLike[str], schema: int = 0) -> None:
        """Write a snapshot, whole or not at all. `schema` is your own version of the type."""
        self._save(os.fsencode(path), schema)

    def restore(self, path: str | os.PathLike[str], schema: int = 0) -> None:
        """Load a snapshot into a ring with no actors. After a failure the ring is as it was."""
        self._restore(os.fsencode(path), schema)

    def stats(self) -> RingStats:
        """Its counts. This never waits for the ring."""
        mode, *rest = self._stats()
        stats = RingStats(RingMode(mode), *rest)
        return dataclasses.replace(
            stats, dead_letters=stats.dead_letters + self._mailroom.lost_records
        )
