"""The caller's side of a pipeline's run: an iterator, and an async iterator, over its batches."""

import contextlib
import queue
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._dlpack import SupportsDLPack
from ._errors import CancelledError
from ._flow import PATIENCE_SECONDS, Flow, Message, News, Plan, end_daemon_at_exit
from ._mappings import of_this_task, of_this_thread
from ._records import build

if TYPE_CHECKING:
    import asyncio

    from ._pipeline import Pipeline

Chunk: TypeAlias = NDArray[Any] | SupportsDLPack | None
Source: TypeAlias = Iterable[Chunk] | AsyncIterable[Chunk]

# An async source that is silent for this long has what it has given so far run and delivered.
_LINGER_SECONDS = 0.005
_END = np.empty(0)
_NOTHING_YET = object()


@dataclass(frozen=True, kw_only=True)
class FlowReport:
    """How far a pipeline's run has come."""

    items_taken: int
    items_delivered: int
    batches_delivered: int
    elapsed_seconds: float
    device: str | None
    """Where the last stage of the latest batch ran."""
    failed_stage: int | None
    """From 0, if the run has ended with a stage's failure."""


def _make_report(fields: dict[str, Any]) -> FlowReport:
    stage = fields["failed_stage"]
    return build(FlowReport, fields, failed_stage=stage if stage >= 0 else None)


class Stream:
    """The results of Pipeline.stream, a batch at a time, for `for` or `async for`.

    The run begins with the first step, and ends at the last, at close(), or when the stream is
    dropped. A failure is raised after all the batches before it have been given.
    """

    def __init__(
        self,
        pipeline: "Pipeline",
        plan: Plan,
        source: Source | None,
        progress: Callable[[FlowReport], object] | None,
    ) -> None:
        self._flow: Flow | None = None
        self._fetch: asyncio.Future[Chunk] | None = None  # an async source's next array
        self._pipeline = pipeline
        self._plan = plan
        self._source: Any = source
        self._progress = progress
        self._inbox: queue.SimpleQueue[Message] | None = None
        self._async_inbox: asyncio.Queue[Message] | None = None
        self._is_needed = False  # an async step was cancelled while the run waited for items
        self._has_paused = False
        self._is_done = False
        self._report: FlowReport | None = None

    @property
    def report(self) -> FlowReport | None:
        """How far the run came, once it has reached its end or failed."""
        return self._report

    def close(self) -> None:
        """End the run, and drop the batches that have not been given."""
        was_done = self._is_done
        self._stop()
        if not was_done and self._flow is not None and self._async_inbox is None:
            self._flow.join(PATIENCE_SECONDS)

    async def aclose(self) -> None:
        """close(), as an async generator has it. It does not wait."""
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._stop()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __aiter__(self) -> AsyncIterator[Any]:
        return self

    def __next__(self) -> Any:
        if self._flow is None and not self._is_done:
            if self._source is not None and not isinstance(self._source, Iterable):
                raise TypeError("an async source needs `async for`, or run_async")
            self._source = iter(self._source if self._source is not None else ())
            self._inbox = queue.SimpleQueue()
            self._flow = self._pipeline._start(self._plan, self._inbox.put, of_this_thread())
        try:
            while flow := self._live_flow(self._inbox):
                assert self._inbox is not None
                news, value = self._inbox.get()
                if news is News.NEED:
                    flow.answer(self._take())
                elif (batch := self._handle(flow, news, value)) is not _NOTHING_YET:
                    return batch
        except BaseException:
            self.close()
            raise
        raise StopIteration

    async def __anext__(self) -> Any:
        import asyncio  # here, since most programs never need it and it is slow to load

        if self._flow is None and not self._is_done:
            self._start_async(asyncio.get_running_loop(), asyncio.Queue())
        try:
            while flow := self._live_flow(self._async_inbox):
                assert self._async_inbox is not None
                if self._is_needed:
                    flow.answer(await self._take_async())
                    self._is_needed = False
                    continue
                news, value = await self._async_inbox.get()
                if news is News.NEED:
                    self._is_needed = True
                elif (batch := self._handle(flow, news, value)) is not _NOTHING_YET:
                    return batch
        except Exception:  # a step that is cancelled, as by a timeout, can be taken again
            self._stop()
            raise
        raise StopAsyncIteration

    def _start_async(
        self, loop: "asyncio.AbstractEventLoop", inbox: "asyncio.Queue[Message]"
    ) -> None:
        def post(message: Message) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(inbox.put_nowait, message)

        if isinstance(self._source, AsyncIterable):
            self._source = aiter(self._source)
        elif self._source is not None:
            self._source = iter(self._source)
        self._async_inbox = inbox
        self._flow = self._pipeline._start(self._plan, post, of_this_task())

    def _live_flow(self, inbox: object) -> Flow | None:
        if self._is_done:
            return None
        if inbox is None:
            raise TypeError("a stream is for `for` or for `async for`, and not both")
        self._pipeline._check_open()
        return self._flow

    def _stop(self) -> None:
        self._is_done = True
        if self._flow is not None:
            self._flow.stop()
        if self._fetch is not None and not self._fetch.get_loop().is_closed():
            self._fetch.get_loop().call_soon_threadsafe(self._fetch.cancel)

    def _handle(self, flow: Flow, news: News, value: Any) -> Any:
        if self._is_done:
            return _NOTHING_YET
        if news is News.BATCH:
            flow.answer()
            batch = np.frombuffer(value, self._plan.result_dtype)
            return batch[0] if self._plan.is_summary else batch
        if news is News.PROGRESS:
            assert self._progress is not None
            try:
                self._progress(_make_report(value))
            except (StopIteration, StopAsyncIteration) as stop:  # it would pass for the run's end
                raise RuntimeError(f"`progress` raised {type(stop).__name__}") from stop
            flow.answer()
            return _NOTHING_YET
        fields, failure = value
        self._is_done = True
        self._report = self._pipeline._report = _make_report(fields) if fields else None
        if isinstance(failure, CancelledError):
            end_daemon_at_exit()
            self._pipeline._check_open()
        if failure is not None:
            raise failure
        return _NOTHING_YET

    def _take(self) -> Chunk | Exception:
        """A source's failure goes to the run, which first delivers what came before it."""
        try:
            chunk: Chunk
            for chunk in self._source:
                if chunk is None or len(chunk := self._pipeline._check_items(chunk)) != 0:
                    return chunk
        except Exception as failure:
            return failure
        return _END

    async def _take_async(self) -> Chunk | Exception:
        import asyncio

        if not isinstance(self._source, AsyncIterator):
            return self._take()
        while True:
            if self._fetch is None:
                self._fetch = asyncio.ensure_future(anext(self._source, _END))
            fetch = self._fetch
            may_pause = self._plan.batch_items == 0 and not self._has_paused
            await asyncio.wait([fetch], timeout=_LINGER_SECONDS if may_pause else None)
            self._has_paused = not fetch.done()
            if self._has_paused or self._is_done:
                return None
            self._fetch = None
            try:
                chunk = fetch.result()
                if chunk is None or chunk is _END:
                    return chunk
                if len(chunk := self._pipeline._check_items(chunk)) != 0:
                    return chunk
            except Exception as failure:
                return failure
