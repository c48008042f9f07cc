"""One run of a pipeline, on a thread of its own.

The library's run is one long call with callbacks. Here each callback becomes a message to whoever
iterates or waits, and blocks for the answer. So the user's source and progress function run on the
user's own thread or event loop, which stays free to answer Ctrl-C.
"""

import os
import queue
import threading
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import CancelledError

# How long a stopped run is waited for, since a kernel that has started cannot be called back.
PATIENCE_SECONDS = 1.0
_POLL_SECONDS = 0.02


class News(Enum):
    NEED = auto()  # answered with an array of items (an empty one ends them), None, or an exception
    BATCH = auto()  # with a bytearray
    PROGRESS = auto()  # with a report's fields
    END = auto()  # with a report's fields or None, and an exception or None. It needs no answer


Message: TypeAlias = tuple[News, Any]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a run is given. The arrays have been checked."""

    items: NDArray[Any] | None
    out: NDArray[Any] | None
    count: int
    has_source: bool
    has_progress: bool
    stage_count: int
    result_dtype: np.dtype[Any]
    is_summary: bool
    batch_items: int
    memory_bytes: int
    batch_timeout: float | None
    options: Mapping[str, Any]


_running: set["Flow"] = set()
_exiting = threading.Event()
os.register_at_fork(after_in_child=_running.clear)


class Flow:
    def __init__(
        self,
        pipeline: _core.Pipeline,
        plan: Plan,
        previous: "Flow | None",
        post: Callable[[Message], object],
    ) -> None:
        self._pipeline = weakref.ref(pipeline)  # which keeps its latest flow
        self._number: int = previous._number + 1 if previous is not None else 1
        self._post = post
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._rest: NDArray[Any] = np.empty(0)  # of the source's latest array
        self.is_over = False  # it has ended, or been told to
        self._thread = threading.Thread(
            target=self._work, args=(pipeline, plan, previous), name="gb-pipeline", daemon=True
        )

    def start(self) -> None:
        try:
            self._thread.start()
        except BaseException:  # Ctrl-C, or no thread to be had
            self.stop()
            raise

    def answer(self, value: object = None) -> None:
        self._answers.put(value)

    def stop(self) -> None:
        """It takes no lock and does not wait, so a finalizer may call it."""
        pipeline = self._pipeline()
        if not self.is_over and pipeline is not None:
            self.is_over = True
            pipeline._stop(self._number)
            self.answer(CancelledError("the run was stopped"))

    def join(self, timeout: float | None = None) -> None:
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _work(self, pipeline: _core.Pipeline, plan: Plan, previous: "Flow | None") -> None:
        _running.add(self)
        try:
            if previous is not None:
                previous.join()
            outcome = pipeline._run(
                self._number,
                plan.items,
                plan.out,
                plan.count,
                self._give if plan.has_source else None,
                (lambda batch: self._ask(News.BATCH, batch)) if plan.out is None else None,
                (lambda report: self._ask(News.PROGRESS, report)) if plan.has_progress else None,
                plan.result_dtype.itemsize,
                plan.is_summary,
                plan.batch_items,
                plan.memory_bytes,
                plan.batch_timeout,
                **plan.options,
            )
        except Exception as refusal:
            outcome = (None, refusal)
        self._rest = np.empty(0)
        self.is_over = True
        _running.discard(self)
        self._post((News.END, outcome))

    def _ask(self, news: News, value: object = None) -> Any:
        if not self.is_over:
            self._post((news, value))
        # Closing the runtime waits for this thread, while nobody may be iterating any more.
        pipeline = self._pipeline()
        while not (self.is_over or pipeline is None or pipeline.closed):
            try:
                answer = self._answers.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if isinstance(answer, BaseException):
                raise answer
            return answer
        raise CancelledError("the run was stopped")

    def _give(self, capacity: int) -> NDArray[Any] | None:
        if len(self._rest) == 0:
            chunk = self._ask(News.NEED)
            if chunk is None:
                return None
            self._rest = chunk
        given, self._rest = self._rest[:capacity], self._rest[capacity:]
        return given


def end_daemon_at_exit() -> None:
    """A daemon thread whose run the exit has stopped ends with no traceback, as it would have."""
    if _exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit


def stop_all() -> None:
    """For the interpreter's exit."""
    _exiting.set()
    flows = list(_running)
    for flow in flows:
        flow.stop()
    for flow in flows:
        flow.join(PATIENCE_SECONDS)
