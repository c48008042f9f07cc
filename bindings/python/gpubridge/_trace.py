"""Traces: where work ran and what it waited for. docs/tracing.md explains them."""

import os
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from . import _core
from ._options import Priority
from ._records import build, member, nested


class SpanKind(StrEnum):
    QUEUE = "queue"
    COMPILE = "compile"
    COPY = "copy"
    KERNEL = "kernel"
    SLICE = "slice"
    RING = "ring"


class SpanClock(StrEnum):
    """Where a span's times come from, the best first."""

    DEVICE = "device"
    HOST = "host"
    BATCH = "batch"
    ESTIMATE = "estimate"


@dataclass(frozen=True, kw_only=True)
class SpanWaits:
    """The parts of a QUEUE span, which add up to its length."""

    earlier_work_seconds: float
    compile_seconds: float
    memory_seconds: float
    copy_seconds: float
    turn_seconds: float
    retry_seconds: float


@dataclass(frozen=True, kw_only=True)
class Span:
    """One piece of work, or one wait. IDs are hexadecimal and times whole, as in OpenTelemetry."""

    kind: SpanKind
    name: str
    trace_id: str | None
    parent_span_id: str | None
    span_id: str
    start_unix_ns: int
    end_unix_ns: int
    clock: SpanClock
    error: str | None
    """The name of the status that it ended with, such as "GB_ERROR_TIMEOUT"."""
    device: str | None
    tenant: str | None
    priority: Priority | None
    attempt: int
    launch: int
    """The same for all that one call caused, or 0."""
    items: int
    size_bytes: int
    waits: SpanWaits


@dataclass(frozen=True, kw_only=True)
class TraceStats:
    """Counts of spans, since the runtime was made."""

    recorded: int
    dropped: int
    """Not recorded, because the buffer was full."""
    unwritten: int
    """Recorded, but the file could not take them."""
    undelivered: int
    """Recorded, but `on_span` was a whole buffer behind."""


_open: weakref.WeakSet["Trace"] = weakref.WeakSet()


def close_all() -> None:
    """For the interpreter's exit, which closes no runtime: a file would lack its last spans."""
    for trace in list(_open):
        trace.close()


class Trace:
    """A trace that Runtime.trace has started. It lasts until close(), or the end of its `with`."""

    def __init__(self, runtime: _core.Runtime, on_span: Callable[[Span], object] | None) -> None:
        self._runtime = runtime
        self._on_span = on_span
        self._is_on = False

    def _start(
        self,
        file: str | os.PathLike[str] | None,
        sample_rate: float | None,
        buffer_bytes: int | None,
        isolate: bool,
        contexts_only: bool,
    ) -> None:
        if sample_rate is not None and not 0 <= sample_rate <= 1:
            raise ValueError(f"sample_rate is from 0 to 1, not {sample_rate}")
        _core.trace_start(
            self._runtime,
            self._on_span is not None,
            isolate,
            contexts_only or sample_rate == 0,  # to the library, a rate of 0 is the policy's
            sample_rate or 0,
            buffer_bytes or 0,
            *(() if file is None else (os.fsencode(file),)),
        )
        self._is_on = True
        _open.add(self)

    def _deliver(
        self, fields: dict[str, Any], trace: bytes, parent: bytes, own: bytes, error: str | None
    ) -> None:
        if self._on_span is None or fields["kind"] > len(SpanKind):
            return
        span = build(
            Span,
            fields,
            kind=member(SpanKind, fields["kind"], first=1),
            clock=member(SpanClock, fields["clock"], first=1),
            trace_id=trace.hex() if any(trace) else None,
            parent_span_id=parent.hex() if any(parent) else None,
            span_id=own.hex(),
            error=error,
            tenant=fields["tenant"] or None,
            priority=Priority(fields["priority"]) if fields["priority"] else None,
            waits=nested(SpanWaits, fields, "waits"),
        )
        self._on_span(span)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def stats(self) -> TraceStats:
        """How many spans have been recorded, and how many lost."""
        return build(TraceStats, _core.trace_stats(self._runtime))

    def flush(self) -> None:
        """Return once the spans of all finished work are in the file and with `on_span`."""
        _core.trace_flush(self._runtime, False)

    def close(self) -> None:
        """Flush, and end the trace. Closing the runtime does so too."""
        was_on, self._is_on = self._is_on, False
        if was_on and not self._runtime.closed:
            _core.trace_flush(self._runtime, True)
