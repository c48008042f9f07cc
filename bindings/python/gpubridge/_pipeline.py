"""Pipelines: any number of items through a chain of kernels, in batches, over all devices."""

import operator
import threading
from collections.abc import AsyncIterable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core, _dlpack
from ._arguments import Output, ParamKind, check_elements
from ._buffer import Buffer
from ._errors import BusyError
from ._flow import Flow, Message, Plan
from ._kernel import Kernel
from ._mappings import BlockMapping
from ._options import Access, WorkOptions
from ._parts import refuse_masked
from ._stream import Chunk, FlowReport, Source, Stream

Shape: TypeAlias = int | tuple[int, ...]
_ITEMS, _RESULTS, _SUMMARY, _BATCH_COUNT, _BATCH_FIRST = range(256, 261)  # gb_stage_arg_kind


@dataclass(frozen=True)
class Items:
    """A stage's argument: the batch's items, which it may change in place.

    With `steps_back`, they are as they were before that many Results took their place.
    """

    steps_back: int = 0


@dataclass(frozen=True)
class Results:
    """A stage's argument: room for one result of this dtype and shape for each item.

    The kernel must write all of it. These are the items from the next stage on.
    """

    dtype: DTypeLike
    shape: Shape = ()


@dataclass(frozen=True)
class Summary:
    """The last stage's argument: zeros, for one result of the whole batch, such as a histogram."""

    dtype: DTypeLike
    shape: Shape = ()


@dataclass(frozen=True)
class BatchCount:
    """A stage's argument, for any type of integer: how many items the batch has."""


@dataclass(frozen=True)
class BatchFirst:
    """A stage's argument, for any type of integer: how many items came before the batch."""


class FlowOptions(WorkOptions, total=False):
    """The keywords of a pipeline's run. `timeout` is for all of it, and none is transactional."""

    batch_timeout: float | None
    batch_items: int | None
    """The items in each batch but the last. By default batches are sized to suit each device."""
    memory_bytes: int | None
    """The most that undelivered batches may hold together. By default 256 MiB."""
    count: int | None
    """How many items to make, for a pipeline that takes none."""
    progress: Callable[[FlowReport], object] | None
    """Called after each batch, on the caller's thread."""


def _form(dtype: DTypeLike, shape: Shape) -> np.dtype[Any]:
    """One dtype for a whole item, whose `base` is that of an array of them."""
    if dtype is None:
        raise TypeError("a result needs a dtype")  # NumPy would take it for float64
    given = np.dtype(dtype)
    lengths = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    form = np.dtype((given.base, lengths + given.shape))
    if form.hasobject or form.itemsize == 0:
        raise TypeError(f"an item needs some bytes and no Python objects, and {form} will not do")
    return form


def _check_array(array: object, form: np.dtype[Any], what: str) -> NDArray[Any]:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{what} must be a NumPy array, {_dlpack.not_an_array(array)}")
    refuse_masked(array, what)
    if array.dtype != form.base:
        raise TypeError(f"{what} must be {form.base}, not {array.dtype}")
    if array.ndim == 0 or array.shape[1:] != form.shape:
        wanted = ", ".join(map(str, ("n", *form.shape))) + ("" if form.shape else ",")
        raise ValueError(f"{what} must have the shape ({wanted}), not {array.shape}")
    if not array.flags.c_contiguous:
        raise ValueError(f"{what} must be C-contiguous; numpy.ascontiguousarray makes such a copy")
    return array


def _positive(name: str, value: int | None) -> int:
    if value is not None and operator.index(value) < 1:
        raise ValueError(f"{name} is 1 or more, or None, and not {value}")
    return value or 0


class Pipeline(_core.Pipeline):
    """A chain of kernels, which Runtime.pipeline makes. It has one run at a time.

    Copies overlap kernels, results come in order, and memory is bounded.
    """

    def __init__(self, runtime: _core.Runtime, dtype: DTypeLike | None, shape: Shape = ()) -> None:
        self._input = None if dtype is None else _form(dtype, shape)
        self._forms = [] if self._input is None else [self._input]  # the items, then each result
        self._is_summary = False
        self._stages: list[str] = []
        self._arguments: list[object] = []
        self._uses: list[tuple[Buffer, Access]] = []
        self._flow: Flow | None = None
        self._report: FlowReport | None = None
        self._lock = threading.RLock()  # guards the stages and `_flow`
        self._create(runtime, 0 if self._input is None else self._input.itemsize)

    def __repr__(self) -> str:
        stages = " | ".join(self._stages) or "with no stages"
        return f"<gpubridge.Pipeline {stages}{' (closed)' if self.closed else ''}>"

    @property
    def report(self) -> FlowReport | None:
        """How far the latest run came, if it reached its end or failed."""
        return self._report

    def add(self, kernel: Kernel | str, /, *args: object, **keywords: object) -> Self:
        """Append a stage, which is one launch for each batch, and return the pipeline.

        Arguments are as for a call of the kernel, with Items, Results, Summary, BatchCount and
        BatchFirst for what differs between batches. A Buffer is shared by all batches. `size` is
        the work items for one item: by default 1, or what a built-in works out for itself.
        """
        if isinstance(kernel, str):
            kernel = self.runtime.kernels[kernel]
        elif not isinstance(kernel, Kernel):
            raise TypeError(f"a stage is a Kernel or its ID, not {type(kernel).__name__}")
        if keywords.get("size") is None and not kernel.has_own_size:
            keywords["size"] = 1
        self._check_open()
        with self._lock:
            self._check_idle()
            if self._flow is not None:
                self._flow.join()
            self._add(
                kernel,
                tuple(self._resolve(kernel, *given) for given in enumerate(args)),
                {name: self._resolve(kernel, name, value) for name, value in keywords.items()},
            )
            for value in (*args, *keywords.values()):
                self._arguments.append(value)  # a wrap that was collected would be closed
                if isinstance(value, Results | Summary):
                    self._forms.append(_form(value.dtype, value.shape))
                    self._is_summary = isinstance(value, Summary)
            for index, param in enumerate(kernel.params):
                value = args[index] if index < len(args) else keywords.get(param.name)
                value = value.array if isinstance(value, Output) else value
                if isinstance(value, Buffer) and param.access is not None:
                    self._uses.append((value, param.access))
            self._stages.append(kernel.id)
        return self

    def run(
        self,
        items: Chunk | Iterable[Chunk] = None,
        *,
        out: NDArray[Any] | None = None,
        **options: Unpack[FlowOptions],
    ) -> NDArray[Any]:
        """Run all the items, and return an array with a row for each, or for each batch's Summary.

        `items` is an array whose first axis counts them, or an iterable of such arrays. `out`,
        which may be `items` itself, takes the results of an array or of `count` items.
        """
        with self._open_stream(items, out, True, options) as stream:
            return _gather(stream._plan, list(stream))

    async def run_async(
        self,
        items: Chunk | Source = None,
        *,
        out: NDArray[Any] | None = None,
        **options: Unpack[FlowOptions],
    ) -> NDArray[Any]:
        """run(), for an event loop. Cancelling it ends the run."""
        with self._open_stream(items, out, True, options) as stream:
            return _gather(stream._plan, [batch async for batch in stream])

    def stream(self, items: Chunk | Source = None, **options: Unpack[FlowOptions]) -> Stream:
        """Give each batch's results, or its Summary, as it is ready: `for` or `async for`.

        `items` is an array, or an iterable or async iterable of arrays of any lengths. That is read
        only as fast as results are taken, and may reuse an array's memory for the next. If it gives
        None, all that it has given so far is run and delivered before it is asked again.
        """
        return self._open_stream(items, None, False, options)

    def _resolve(self, kernel: Kernel, place: int | str, value: object) -> object:
        """The argument as the extension takes it. `place` is its position or its keyword."""
        steps_back = 0
        match value:
            case Items(steps_back):
                if not 0 <= steps_back < len(self._forms):
                    raise ValueError(f"the pipeline has no items {steps_back} steps back")
                kind, form = _ITEMS, self._forms[-1 - steps_back]
            case Results(dtype, shape):
                kind, form = _RESULTS, _form(dtype, shape)
            case Summary(dtype, shape):
                kind, form = _SUMMARY, _form(dtype, shape)
            case BatchCount():
                return _core.stage_argument(_BATCH_COUNT, 0, 0)
            case BatchFirst():
                return _core.stage_argument(_BATCH_FIRST, 0, 0)
            case _:
                return value
        for index, param in enumerate(kernel.params):
            if place in (index, param.name) and param.kind == ParamKind.BUFFER:
                check_elements(param, form.base, (1, *form.shape))
        return _core.stage_argument(kind, 0 if kind == _ITEMS else form.itemsize, steps_back)

    def _check_open(self) -> None:
        self.__enter__()

    def _check_idle(self) -> None:
        if self._flow is not None and not self._flow.is_over:
            raise BusyError("the pipeline is in a run; finish or close its stream first")

    def _check_items(self, items: object) -> NDArray[Any]:
        assert self._input is not None
        return _check_array(_dlpack.unless_tensor(items, "an input"), self._input, "the items")

    def _count(self, items: object, count: int | None) -> int | None:
        """None for a source, whose length is unknown."""
        if self._input is None:
            if items is not None or count is None:
                raise TypeError("a pipeline with no dtype takes count=, and no items")
            if operator.index(count) < 0:
                raise ValueError(f"count is 0 or more, not {count}")
            return count
        if count is not None:
            raise TypeError("count= is for a pipeline with no dtype; slice the items instead")
        if isinstance(items, np.ndarray):
            return len(self._check_items(items))
        is_whole = isinstance(items, str | bytes) or hasattr(type(items), "to_numpy")
        if is_whole or not isinstance(items, Iterable | AsyncIterable):
            refusal = _dlpack.not_an_array(items)
            raise TypeError(f"items are an array or an iterable of arrays, {refusal}")
        return None

    def _open_stream(
        self, items: Any, out: NDArray[Any] | None, gathers: bool, options: FlowOptions
    ) -> Stream:
        self._check_open()
        if unknown := options.keys() - FlowOptions.__optional_keys__:
            raise TypeError(f"a pipeline's run has no option {min(unknown)!r}")
        if not self._stages or not self._forms:
            raise ValueError("the pipeline has no stages, or none that gives Results")
        items = _dlpack.unless_tensor(items, "the input")
        count = self._count(items, options.pop("count", None))
        form = self._forms[-1]
        fills_array = gathers and count is not None and not self._is_summary
        if out is not None:
            if not fills_array:
                raise TypeError("out= needs an array or count=, and a last stage with no Summary")
            if len(_check_array(out, form, "`out`")) != count:
                raise ValueError(f"`out` has {len(out)} rows, and there are {count} items")
        elif fills_array:
            out = np.empty(count or 0, form)
        progress = options.pop("progress", None)
        if progress is not None and not callable(progress):
            raise TypeError(f"`progress` must be callable, not {type(progress).__name__}")
        plan = Plan(
            items=None if count is None else items,
            out=out,
            count=count or 0,
            has_source=count is None,
            has_progress=progress is not None,
            stage_count=len(self._stages),
            result_dtype=form,
            is_summary=self._is_summary,
            batch_items=_positive("batch_items", options.pop("batch_items", None)),
            memory_bytes=_positive("memory_bytes", options.pop("memory_bytes", None)),
            batch_timeout=options.pop("batch_timeout", None),
            options=options,
        )
        return Stream(self, plan, items if count is None else None, progress)

    def _start(
        self, plan: Plan, post: Callable[[Message], object], held: list[BlockMapping]
    ) -> Flow:
        """The run has a thread of its own, so the library cannot see what the caller has `held`."""
        self._check_open()
        with self._lock:
            self._check_idle()
            for buffer, access in self._uses:
                if any(mapping.conflicts_with(buffer._span(), access) for mapping in held):
                    raise BusyError(
                        "a stage would wait for ever for a buffer that its caller has mapped; end "
                        "the `map` block first"
                    )
            if plan.stage_count != len(self._stages):
                raise ValueError("a stage has been added since this stream was made")
            flow = self._flow = Flow(self, plan, self._flow, post)
            self._report = None
            flow.start()
            return flow


def _gather(plan: Plan, batches: list[Any]) -> NDArray[Any]:
    if plan.out is not None:
        return plan.out
    out = np.empty(len(batches) if plan.is_summary else sum(map(len, batches)), plan.result_dtype)
    if batches:
        (np.stack if plan.is_summary else np.concatenate)(batches, out=out)
    return out
