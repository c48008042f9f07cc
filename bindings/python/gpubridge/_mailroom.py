"""Shares a ring's one stream of results among the coroutines and threads that wait for them.

Whoever drains the ring gets replies and records alike. Replies go on to their askers' event loops,
and records wait here. The deques and dicts are shared between threads, one atomic step at a time.
"""

from __future__ import annotations

import asyncio
import builtins
import contextlib
import itertools
import operator
import os
import select
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator

from . import _core, _errors
from ._ring_info import Record

INDEX_BITS = 32  # a tag is the serial number of a call, and then the index of an ask within it
MOST_AT_ONCE = 4096  # results that an event loop takes before it does something else
MOST_HELD_RECORDS = 1 << 20
_ALL = 1 << 62
_SLICE_SECONDS = 0.02


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout >= 0:
        raise ValueError(f"a time is 0 seconds or more, not {timeout!r}")


@contextlib.asynccontextmanager
async def _time_limit(timeout: float, lateness: str) -> AsyncIterator[None]:
    check_timeout(timeout)
    scope = asyncio.timeout(timeout)
    try:
        async with scope:
            yield
    except builtins.TimeoutError:
        if scope.expired():
            raise _errors.TimeoutError(lateness.format(f"{timeout} s")) from None
        raise


def time_limit(
    timeout: float | None, lateness: str
) -> contextlib.AbstractAsyncContextManager[None]:
    """Raises the package's TimeoutError. `lateness` has {} for the time."""
    return contextlib.nullcontext() if timeout is None else _time_limit(timeout, lateness)


class Listener:
    """One event loop's watch on a ring, for as long as some coroutine there is waiting."""

    def __init__(self, mailroom: Mailroom, ring: _core.Sender) -> None:
        self.loop = asyncio.get_running_loop()
        self._mailroom = mailroom
        self._users = 0
        self._sleepers: dict[asyncio.Future[None], bool] = {}  # and whether each wants room
        self._turn = asyncio.Lock()
        self._senders = 0  # that hold or want the turn
        # The ring's own would be closed, and its number reused, behind the loop's back.
        self._descriptor = os.dup(ring._descriptor())
        self.loop.add_reader(self._descriptor, mailroom.collect_for_loop, ring)

    def __enter__(self) -> Listener:
        self._users += 1
        return self

    def __exit__(self, *exception: object) -> None:
        self._users -= 1
        if self.loop.is_closed():
            self._retire()
        elif self._users == 0:
            self.loop.call_soon(self._retire)  # not yet, since one ask often follows another

    def _retire(self) -> None:
        if self._users == 0 and self._descriptor >= 0:
            del self._mailroom.listeners[self.loop]
            self.loop.remove_reader(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = -1

    def call(self, function: Callable[[], None]) -> None:
        """Has the loop call it, from any thread."""
        if asyncio._get_running_loop() is self.loop:
            function()
        else:
            self.call_soon(function)

    def call_soon(self, function: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop is closed, so nobody is waiting
            self.loop.call_soon_threadsafe(function)

    def wake(self) -> None:
        for sleeper in self._sleepers:
            if not sleeper.done():
                sleeper.set_result(None)

    def wake_senders(self) -> None:
        for sleeper, wants_room in self._sleepers.items():
            if wants_room and not sleeper.done():
                sleeper.set_result(None)

    async def sleep(self, *, wants_room: bool) -> None:
        """Until there may be room or else records, or the ring has failed or ended."""
        sleeper = self.loop.create_future()
        self._sleepers[sleeper] = wants_room
        try:
            await sleeper
        finally:
            del self._sleepers[sleeper]

    async def send(self, attempt: Callable[[], None], timeout: float | None) -> None:
        """Repeats it while it raises BusyError, unless `timeout` is 0. Senders go in order."""
        if self._senders == 0:
            try:
                return attempt()
            except _errors.BusyError:
                if timeout == 0:
                    raise
        elif timeout == 0:
            raise _errors.BusyError("earlier messages are waiting for room in the actors' queues")
        self._senders += 1
        try:
            async with self._turn:
                while True:
                    with contextlib.suppress(_errors.BusyError):
                        return attempt()
                    await self.sleep(wants_room=True)
        finally:
            self._senders -= 1


class Asks:
    """The asks of one call, and what has come of each: a status, a code and a reply."""

    def __init__(self, listener: Listener, serial: int, count: int) -> None:
        self.listener = listener
        self.first_tag = serial << INDEX_BITS
        self.results: dict[int, tuple[int, int, bytes]] = {}
        self.count = count
        self.ended: asyncio.Future[None] = listener.loop.create_future()
        if count == 0:
            self.end()

    def answer(self, index: int, status: int, code: int, reply: bytes) -> None:
        self.results[index] = (status, code, reply)
        if len(self.results) == self.count:
            self.listener.call(self.end)

    def end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)


class Mailroom:
    """It has no reference to its ring, which can then be freed as soon as it is dropped."""

    def __init__(self, lose_record: Callable[[Record], None]) -> None:
        self.listeners: dict[asyncio.AbstractEventLoop, Listener] = {}
        self.lost_records = 0
        self._lose_record = lose_record
        self._records: deque[tuple[int, int, bytes]] = deque()
        self._replies: deque[tuple[int, int, int, bytes]] = deque()
        self._asks: dict[int, Asks] = {}
        self._serials = itertools.count()

    def listen(self, ring: _core.Sender) -> Listener:
        loop = asyncio.get_running_loop()
        listener = self.listeners.get(loop)
        if listener is None:
            listener = self.listeners[loop] = Listener(self, ring)
        return listener

    @contextlib.contextmanager
    def expect(self, ring: _core.Sender, count: int) -> Iterator[Asks]:
        """Replies that come after the block are dropped."""
        serial = next(self._serials) % (1 << 64 - INDEX_BITS)
        with self.listen(ring) as listener:
            asks = self._asks[serial] = Asks(listener, serial, count)
            try:
                yield asks
            finally:
                del self._asks[serial]

    def end(self) -> None:
        """Wakes everyone, to find that the ring is closed. A signal's handler may call this."""
        for asks in list(self._asks.values()):
            asks.listener.call_soon(asks.end)
        for listener in list(self.listeners.values()):
            listener.call_soon(listener.wake)

    def _collect(self, ring: _core.Sender, most: int) -> int:
        """It uses up the descriptor's news of room or of a failure, so it passes that on."""
        count = None
        try:
            count = ring._collect(self._records.append, self._replies.append, most)
            return count
        finally:
            self._pass_replies_on()
            for listener in list(self.listeners.values()):
                # After nothing at all, two drains would wake each other for ever.
                listener.call(listener.wake_senders if count == 0 else listener.wake)

    def _pass_replies_on(self) -> None:
        with contextlib.suppress(IndexError):
            while self._replies:
                tag, status, code, reply = self._replies.popleft()
                serial, index = divmod(tag, 1 << INDEX_BITS)
                asks = self._asks.get(serial)
                if asks is not None:
                    asks.answer(index, status, code, reply)

    def collect_for_loop(self, ring: _core.Sender) -> None:
        held = max(len(self._records), MOST_HELD_RECORDS)
        try:
            self._collect(ring, MOST_AT_ONCE)
        except _errors.Error:  # each waiter finds it out for itself
            if ring.closed:
                self.end()
        # Waiting for replies takes records past the ring's own limit, so there is another here.
        for record in reversed(self._take(self._records.pop, len(self._records) - held)):
            self.lost_records += 1
            self._lose_record(record)

    @staticmethod
    def _take(pop: Callable[[], tuple[int, int, bytes]], count: int) -> list[Record]:
        records: list[Record] = []
        with contextlib.suppress(IndexError):
            while len(records) < count:
                records.append(Record(*pop()))
        return records

    @staticmethod
    def _limit(most: int | None, timeout: float | None) -> int:
        check_timeout(timeout)
        if most is not None and operator.index(most) < 1:
            raise ValueError(f"`most` is at least 1, or None for all, and not {most}")
        return _ALL if most is None else min(most, _ALL)

    def _gather(self, ring: _core.Sender, count: int) -> None:
        """Until that many records are here, or the ring has no more. It may give replies first."""
        try:
            while (wanted := count - len(self._records)) > 0:
                if self._collect(ring, wanted) < wanted:
                    break
        except _errors.Error:
            if not self._records:
                raise

    def drain(self, ring: _core.Sender, most: int | None, timeout: float | None) -> list[Record]:
        limit = self._limit(most, timeout)
        deadline = None if timeout is None else time.monotonic() + timeout
        while True:
            poll = select.poll()
            poll.register(ring._descriptor(), select.POLLIN)
            self._gather(ring, limit)
            records = self._take(self._records.popleft, limit)
            left = _SLICE_SECONDS if deadline is None else deadline - time.monotonic()
            if records or left <= 0:
                return records
            poll.poll(min(left, _SLICE_SECONDS) * 1000)

    async def drain_async(
        self, ring: _core.Sender, most: int | None, timeout: float | None
    ) -> list[Record]:
        limit = self._limit(most, timeout)
        if not self._records:
            with self.listen(ring) as listener, contextlib.suppress(builtins.TimeoutError):
                async with asyncio.timeout(timeout):
                    while not self._records:
                        # The ring raises its failure only once it has no results to give.
                        if self._collect(ring, min(limit, MOST_AT_ONCE)) == 0:
                            await listener.sleep(wants_room=False)
                        elif not self._records:
                            await asyncio.sleep(0)
        if not self._records:
            self._gather(ring, min(limit, MOST_AT_ONCE))  # a TimeoutError may have been the ring's
        return self._take(self._records.popleft, limit)
