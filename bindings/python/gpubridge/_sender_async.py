"""The methods that send to actors and wait in an asyncio event loop, which they never block."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _errors
from ._actor_type import Handler, Ids, pack_ids
from ._mailroom import Asks, time_limit
from ._ring_info import Record
from ._sender import Sender

STILL_FULL = "the actors' queue was still full after {}"
_NO_REPLY = "there was no reply within {}; the message may still be handled"


class _Batch:
    """Messages that are sent a part at a time, as there is room."""

    def __init__(self, ring: Sender, ids: Ids, handler: Handler, messages: object) -> None:
        self.ids = pack_ids(ids)
        self.taken = 0
        self._ring = ring
        self._handler = handler
        self._data = np.frombuffer(handler._message.pack_many(messages, len(self.ids)), np.uint8)

    def send_rest(self, *tags: NDArray[np.uint64]) -> None:
        start, size = self.taken, self._handler._message.size
        try:
            self._ring._send_batch(
                self.ids[start:],
                self._handler._kind,
                self._data[start * size :],
                size,
                0,
                *(each[start:] for each in tags),
            )
        except _errors.Error as error:
            self.taken += error.taken or 0
            raise
        self.taken = len(self.ids)

    def ask_rest(self, asks: Asks, tags: NDArray[np.uint64]) -> None:
        while self.taken < len(self.ids):
            try:
                self.send_rest(tags)
            except _errors.NotFoundError as error:
                asks.answer(self.taken, error.status or 0, 0, b"")
                self.taken += 1


class AsyncSender(Sender):
    _kind_name = "ring"

    def _explain(self, id: int, status: int, code: int) -> _errors.Error:
        actor = f"actor {id} of '{self._type.id}'"
        if status == _errors.HandlerError.status:
            refusal = _errors.HandlerError(f"{actor} refused the message, with code {code}")
            refusal.code = code
            return refusal
        if status == _errors.NotFoundError.status:
            return _errors.NotFoundError(
                f"there is no {actor}: it was never spawned, was released, or has expired"
            )
        if status == _errors.TimeoutError.status:
            return _errors.TimeoutError(f"{actor} did not reply in time")
        return _errors.from_status(status, f"{actor} could not reply")

    async def _await_replies(self, asks: Asks) -> None:
        await asks.ended
        if len(asks.results) < asks.count:
            _errors.raise_closed(self._kind_name)

    async def tell_async(
        self, id: int, handler: str, message: object = None, *, timeout: float | None = None
    ) -> None:
        """As `tell`, but a full queue is awaited."""
        found = self._type._find(handler)
        data = found._message.pack(message)
        with self._mailroom.listen(self) as listener:
            async with time_limit(timeout, STILL_FULL):
                await listener.send(lambda: self._tell(id, found._kind, data, 0), timeout)

    async def tell_batch_async(
        self, ids: Ids, handler: str, messages: object = None, *, timeout: float | None = None
    ) -> None:
        """As `tell_batch`, but a full queue is awaited. Leave the arrays alone meanwhile."""
        batch = _Batch(self, ids, self._type._find(handler), messages)
        try:
            with self._mailroom.listen(self) as listener:
                async with time_limit(timeout, STILL_FULL):
                    await listener.send(batch.send_rest, timeout)
        except _errors.Error as error:
            error.taken = batch.taken
            raise

    async def ask_async(
        self, id: int, handler: str, message: object = None, *, timeout: float | None = None
    ) -> Any:
        """As `ask`, but room and the reply are awaited.

        After a timeout or a cancellation, a message that had been queued is still handled.
        """
        found = self._type._find(handler)
        data = found._message.pack(message)
        with self._mailroom.expect(self, 1) as asks:
            async with time_limit(timeout, _NO_REPLY):
                await asks.listener.send(
                    lambda: self._post_ask(id, found._kind, data, asks.first_tag), timeout
                )
                await self._await_replies(asks)
        status, code, reply = asks.results[0]
        if status != 0:
            raise self._explain(id, status, code)
        return found._reply.unpack(reply)

    async def ask_batch_async(
        self, ids: Ids, handler: str, messages: object = None, *, timeout: float | None = None
    ) -> Any:
        """As `ask_batch`, but room and replies are awaited. Leave the arrays alone meanwhile."""
        found = self._type._find(handler)
        batch = _Batch(self, ids, found, messages)
        count, size = len(batch.ids), found._reply.size
        failure: _errors.Error | None = None
        with self._mailroom.expect(self, count) as asks:
            tags = np.arange(count, dtype=np.uint64) + np.uint64(asks.first_tag)
            try:
                async with time_limit(timeout, _NO_REPLY):
                    await asks.listener.send(lambda: batch.ask_rest(asks, tags), timeout)
                    await self._await_replies(asks)
            except _errors.Error as error:
                if error.status is None:
                    raise
                failure = error
        unanswered = (failure.status or 0 if failure is not None else 0, 0, b"")
        if isinstance(failure, _errors.BusyError):  # which is true only of those not sent
            for index in range(batch.taken):
                asks.results.setdefault(index, (_errors.TimeoutError.status or 0, 0, b""))
        results = [asks.results.get(index, unanswered) for index in range(count)]
        zeros = bytes(size)
        replies = found._reply.unpack_many(bytearray().join(each[2] or zeros for each in results))
        statuses = np.fromiter((each[0] for each in results), np.int32, count)
        if not statuses.any():
            return replies
        first = int(statuses.nonzero()[0][0])
        if failure is None or first in asks.results:
            failure = self._explain(int(batch.ids[first]), *results[first][:2])
        failure.replies, failure.statuses = replies, statuses
        raise failure

    async def drain_async(
        self, most: int | None = None, *, timeout: float | None = None
    ) -> list[Record]:
        """As `drain`, but by default it awaits a record. Cancelling it loses none."""
        return await self._mailroom.drain_async(self, most, timeout)

    async def records(self) -> AsyncIterator[Record]:
        """Each record as it comes, until this is closed."""
        self._descriptor()  # which raises if it is closed already
        with contextlib.suppress(_errors.ClosedError):
            while True:
                for record in await self._mailroom.drain_async(self, 1, None):
                    yield record
