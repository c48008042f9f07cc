"""Events, and how an event loop hears of their end."""

import asyncio
import itertools
import weakref
from collections.abc import Generator
from typing import Any

from . import _core, _mappings
from ._errors import BusyError, Error, NotReadyError


class _Listener:
    """One loop's futures for unfinished events."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._bell = _core.Bell()
        self._tokens = itertools.count()
        self._futures: dict[int, asyncio.Future[None]] = {}
        loop.add_reader(self._bell.fileno(), self._answer)

    def _answer(self) -> None:
        for token in reversed(self._bell.take()):
            future = self._futures.get(token)
            if future is not None and not future.done():
                future.set_result(None)

    async def until_ended(self, event: "Event") -> None:
        token = next(self._tokens)
        if event._follow(self._bell, token):
            future = self._futures[token] = asyncio.get_running_loop().create_future()
            try:
                await future
            finally:
                del self._futures[token]


_listeners: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Listener] = (
    weakref.WeakKeyDictionary()
)


class Event(_core.Event):
    """The outcome of work that was submitted without waiting. It can be awaited.

    The work's arrays hold its results once any method here has shown that it has finished. The
    work goes on if the Event is dropped, and is cancelled with a task that awaits it.
    """

    __slots__ = ("__weakref__",)

    def __repr__(self) -> str:
        try:
            state = str(self._failure() or "finished") if self.done() else "unfinished"
        except Error:
            state = "of the parent process"
        return f"<gpubridge.Event: {state}>"

    def __await__(self) -> Generator[Any, None, None]:
        return self._await().__await__()

    async def _await(self) -> None:
        if not self._wait(0):
            if any(map(self._is_behind, _mappings.of_this_task())):
                raise BusyError(
                    "this would wait for ever on work that waits for a buffer that this task has "
                    "mapped; end the `map` block first"
                )
            loop = asyncio.get_running_loop()
            listener = _listeners.get(loop)
            if listener is None:
                listener = _listeners[loop] = _Listener(loop)
            try:
                await listener.until_ended(self)
            except asyncio.CancelledError:
                self._cancel()
                raise
        self.wait()

    def done(self) -> bool:
        """Whether the work has ended, well or not."""
        return self._wait(0)

    def wait(self, timeout: float | None = None) -> None:
        """Wait for the work, and raise its failure.

        After NotReadyError, when `timeout` seconds are up, or Ctrl-C, the work goes on.
        """
        failure = self.exception(timeout)
        if failure is not None:
            try:
                raise failure
            finally:
                del failure  # which its traceback would keep in a cycle

    def exception(self, timeout: float | None = None) -> Error | None:
        """Wait as `wait` does, but give the failure instead of raising it."""
        if not self._wait(timeout):
            raise NotReadyError(f"the work has not finished after {timeout} seconds")
        return self._failure()

    def cancel(self) -> bool:
        """End the work with CancelledError. False if it is too late for that."""
        return self._cancel()

    @property
    def device(self) -> str | None:
        """The selector of the device that a finished launch ran on, or else None."""
        return self._device() if self.done() else None


_core.set_event_class(Event)
