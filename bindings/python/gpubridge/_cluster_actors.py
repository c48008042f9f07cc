"""A cluster's actors of one type, wherever they are."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NoReturn

from . import _core, _errors
from ._actor_type import ActorType, Handler
from ._cluster_closing import PATIENCE_SECONDS, leave_block
from ._mailroom import Mailroom, time_limit
from ._records import build
from ._ring_info import Record
from ._sender_async import AsyncSender

_FLUSH_SLICE_SECONDS = 1.0  # how long a thread may outlive a flush_async that is cancelled


@dataclass(frozen=True, kw_only=True)
class ActorsStats:
    """One handle's counts. Asks, reads and releases are messages too. cluster.h explains each."""

    queued: int
    queued_bytes: int
    acknowledged: int
    batches: int
    retries: int
    awaited: int
    timeouts: int
    recalls: int
    dropped_replies: int
    records: int
    lost_records: int
    """Those that came while too many were waiting to be drained."""


class Actors(AsyncSender, _core.ClusterActors):
    """Sends to the actors of one type as a Ring does. Cluster.actors makes one.

    A message to an ID that has no actor makes one. A tell is durable once `flush` has returned.
    """

    _kind_name = "handle to the actors"
    _has_subscribed = False

    def __init__(
        self, cluster: _core.Cluster, type: ActorType | str, *, timeout: float | None = 5
    ) -> None:
        id, dtypes = (type.id, type._given) if isinstance(type, ActorType) else (type, ())
        self._open(cluster, id, timeout, PATIENCE_SECONDS)
        self._shard_count, self._schema, description = self._describe()
        self._type = ActorType(description, *dtypes)
        self._mailroom = Mailroom(lambda record: None)  # it counts them

    def __repr__(self) -> str:
        name = f" of '{self._type.id}'" if hasattr(self, "_type") else ""
        return f"<gpubridge.cluster.Actors{name}{' (closed)' if self.closed else ''}>"

    def __exit__(self, *exception: object) -> None:
        leave_block(self, exception)

    @property
    def runtime(self) -> NoReturn:
        raise AttributeError("a cluster's actors belong to no runtime")

    @property
    def type(self) -> ActorType:
        """As the cluster records it, with the dtypes of its source."""
        return self._type

    @property
    def shard_count(self) -> int:
        """How many shards the type's IDs are hashed to."""
        return self._shard_count

    @property
    def schema(self) -> int:
        """The version that its workers gave the type."""
        return self._schema

    def close(self, timeout: float | None = PATIENCE_SECONDS) -> None:
        """Flush, and end the asks that are waiting. It is closed even after TimeoutError."""
        self._set_patience(timeout)
        super().close()

    def _explain(self, id: int, status: int, code: int) -> _errors.Error:
        if status == _errors.DataLostError.status:
            return _errors.DataLostError(
                f"actor {id} of '{self._type.id}' has handled the message, but its reply is lost"
            )
        return super()._explain(id, status, code)

    def find_handler(self, name: str) -> Handler:
        """Look for a handler that a worker has added since this was opened, and add it here."""
        self._find_kind(name)
        self._type = ActorType(self._describe()[2], *self._type._given)
        return self._type._find(name)

    def flush(self, timeout: float | None = None) -> None:
        """Wait until all that has been sent is in the log, and so will take effect once.

        After TimeoutError it is still being sent.
        """
        self._flush(timeout)

    async def flush_async(self, timeout: float | None = None) -> None:
        """As `flush`, but it is awaited."""
        with contextlib.suppress(_errors.TimeoutError, _errors.BusyError):
            return self._flush(0)
        async with time_limit(timeout, "messages were still unacknowledged after {}"):
            while True:
                with contextlib.suppress(_errors.TimeoutError):
                    return await asyncio.to_thread(self._flush, _FLUSH_SLICE_SECONDS)

    def read_state(self, id: int, *, timeout: float | None = None) -> Any:
        """A copy of an actor's state, after the messages that this thread has sent it."""
        codec = self._type._state
        state = bytearray(codec.size)
        self._read_state(id, state, timeout)
        return codec.unpack(bytes(state))

    def release(self, id: int, *, timeout: float | None = None) -> None:
        """End an actor, after the messages that this thread has sent it."""
        self._release(id, timeout)

    def subscribe(self) -> None:
        """From now on, keep what the type's handlers emit, for `drain` and `records`.

        Records are not stored, so those of a time with no connection are missed.
        """
        self._subscribe(True)
        self._has_subscribed = True

    def unsubscribe(self) -> None:
        """Take no more records. Those that have come can still be drained."""
        self._subscribe(False)

    def _require_subscription(self) -> None:
        if not self._has_subscribed:
            raise _errors.InvalidArgumentError("no records come until subscribe() is called")

    def drain(self, most: int | None = None, *, timeout: float | None = 0) -> list[Record]:
        self._require_subscription()
        return super().drain(most, timeout=timeout)

    async def drain_async(
        self, most: int | None = None, *, timeout: float | None = None
    ) -> list[Record]:
        self._require_subscription()
        return await super().drain_async(most, timeout=timeout)

    def records(self) -> AsyncIterator[Record]:
        self._require_subscription()
        return super().records()

    def stats(self) -> ActorsStats:
        """Its counts. This never waits for the server."""
        fields, lost = self._stats()
        return build(ActorsStats, fields, lost_records=lost + self._mailroom.lost_records)
