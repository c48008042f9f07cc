"""Pipelines: runs, streams and async streams, and the ways that they end."""

import asyncio
import contextlib
import itertools
import signal
import threading

import numpy as np
import pytest
from dlpack_peer import producer_of
from numpy.testing import assert_array_equal
from support import ADD

import gpubridge as gb

X = np.arange(1000, dtype=np.float32)
SOURCE = """
kernel void number(ulong first, global short *out)
{
    out[get_global_id(0)] = first + get_global_id(0);
}
kernel void widen(global const short *in, global float *out)
{
    out[get_global_id(0)] = in[get_global_id(0)];
}
"""


def doubler(rt):
    return rt.pipeline(np.float32).add("vector-add", gb.Items(), gb.Items(), gb.Results("f4"))


@pytest.fixture
def double(rt):
    return doubler(rt)


def test_an_array_comes_back_whole(double):
    assert_array_equal(double.run(X), 2 * X, strict=True)
    assert double.report.items_delivered == len(X)
    assert double.report.device == "cpu:0"
    assert_array_equal(double.run(X[:0]), X[:0], strict=True)
    assert_array_equal(double.run([]), X[:0], strict=True)
    own = X.copy()
    assert double.run(own, out=own, batch_items=64) is own
    assert_array_equal(own, 2 * X)


def test_items_may_be_another_librarys_tensors(double):
    tensor = producer_of(X)
    assert_array_equal(double.run(tensor), 2 * X, strict=True)
    assert_array_equal(double.run([tensor, tensor]), np.tile(2 * X, 2), strict=True)


def test_a_field_named_mask_makes_no_masked_array(rt):
    flip = rt.register(
        "flip",
        """typedef struct { int mask; } Cell;
        kernel void flip(global Cell *cells) { cells[get_global_id(0)].mask ^= 1; }""",
    )
    cells = np.zeros(2, flip.params[0].dtype).view(np.recarray)
    assert rt.pipeline(cells.dtype).add(flip, gb.Items()).run(cells)["mask"].tolist() == [1, 1]


def test_stages_make_items_and_look_back(rt):
    pipeline = rt.pipeline(None)
    pipeline.add(rt.register("number", SOURCE), gb.BatchFirst(), gb.Results(np.int16))
    pipeline.add(rt.register("widen", SOURCE), gb.Items(), out=gb.Results(np.float32))
    pipeline.add("vector-add", gb.Items(), gb.Items(), gb.Results(np.float32))
    pipeline.add("saxpy", 10, gb.Items(steps_back=1), gb.Items())
    assert_array_equal(pipeline.run(count=1000, batch_items=300), 12 * X, strict=True)
    assert repr(pipeline) == "<gpubridge.Pipeline number | widen | vector-add | saxpy>"


def test_items_have_shapes_and_batches_have_summaries(rt):
    rows = rt.pipeline(np.float32, 4).add("softmax", gb.Items(), 4, gb.Results(np.float32, 4))
    assert_array_equal(rows.run(np.ones((9, 4), np.float32)), np.full((9, 4), 0.25))
    total = rt.pipeline(np.float32).add("sum", gb.Items(), gb.Summary(np.float32))
    assert_array_equal(total.run(X, batch_items=250), X.reshape(4, 250).sum(1), strict=True)
    count = rt.pipeline(np.uint8).add("histogram", gb.Items(), gb.Summary(np.uint32, 256))
    assert_array_equal(sum(count.stream(np.arange(512).astype(np.uint8))), np.full(256, 2))


def test_a_stage_keeps_its_wrap(rt):
    table = rt.pipeline(np.uint32).add("gather", rt.wrap(X * 3), gb.Items(), gb.Results("f4"))
    assert table.run(np.array([5, 2], np.uint32)).tolist() == [15, 6]


def test_a_source_runs_on_the_callers_thread_and_may_reuse_its_array(double):
    threads = set()

    def chunks():
        room = np.empty(125, np.float32)
        for part in X.reshape(-1, 125):
            threads.add(threading.current_thread())
            room[:] = part
            yield room
            yield room[:0]

    def note(report):
        threads.add(threading.current_thread())
        delivered.append(report.items_delivered)

    delivered = []
    batches = list(double.stream(chunks(), batch_items=300, progress=note))
    assert_array_equal(np.concatenate(batches), 2 * X)
    assert delivered == [300, 600, 900, 1000]
    assert threads == {threading.current_thread()}


def test_none_delivers_what_a_live_source_has_given(double):
    seen = []

    def live():
        yield X[:3]
        yield None
        assert seen == [0, 2, 4]
        yield X[3:4]

    for batch in double.stream(live(), batch_items=100):
        seen += batch.tolist()
    assert seen == [0, 2, 4, 6]


def test_an_endless_source_is_read_only_as_needed_and_break_frees_the_pipeline(double):
    taken = itertools.count()
    for _ in double.stream((X for _ in taken), batch_items=1000, memory_bytes=32000):
        with pytest.raises(gb.BusyError):
            double.run(X)
        break
    assert next(taken) <= 6
    assert_array_equal(double.run(X), 2 * X)


@pytest.mark.parametrize("last", [ZeroDivisionError, TypeError])
def test_a_sources_failure_comes_after_its_items(double, last):
    def failing():
        yield X
        yield 1 / 0 if last is ZeroDivisionError else X.astype(float)

    stream = double.stream(failing(), batch_items=300)
    seen = []
    with pytest.raises(last):
        for batch in stream:
            seen += batch.tolist()
    assert seen == (2 * X).tolist()
    assert stream.report.items_delivered == len(X)


def test_progress_can_end_a_run(double):
    with pytest.raises(ZeroDivisionError):
        double.run(X, batch_items=1, progress=lambda report: 1 / 0)
    assert_array_equal(double.run(X), 2 * X)


def test_a_failed_stage_is_reported(rt, double):
    code = "#error no good"
    double.add(gb.Kernel(rt, "fail", [gb.Variant("c", code)], signature="float *v"), gb.Items())
    with pytest.raises(gb.CompileError, match="no good"):
        double.run(X)
    assert double.report.failed_stage == 1


def test_async_sources_and_results(double):
    async def main():
        is_seen = asyncio.Event()

        async def live():
            yield X[:2]
            await is_seen.wait()  # so the first results must come while the source is silent
            yield X[2:]

        stream = double.stream(live())
        seen = []
        while len(seen) < 2:
            seen += (await anext(stream)).tolist()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(stream), 0.02)
        is_seen.set()
        async for batch in stream:
            seen += batch.tolist()
        assert seen == (2 * X).tolist()
        assert_array_equal(await double.run_async(X), 2 * X)
        async with contextlib.aclosing(double.stream(itertools.repeat(X))) as endless:
            await anext(endless)
        assert_array_equal(await double.run_async([X, X]), np.tile(2 * X, 2))

    asyncio.run(main())


def test_cancelling_an_async_run_frees_the_pipeline(double):
    async def main():
        is_reading = asyncio.Event()

        async def silent():
            is_reading.set()
            yield await asyncio.Future()

        task = asyncio.create_task(double.run_async(silent()))
        await is_reading.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert_array_equal(await double.run_async(X), 2 * X)

    asyncio.run(main())


@pytest.mark.parametrize("what", ["pipeline", "runtime"])
def test_closing_ends_a_stream_that_nobody_reads(rt, double, what):
    stream = double.stream(itertools.repeat(X))
    next(stream)
    (double if what == "pipeline" else rt).close()
    with pytest.raises(gb.ClosedError):
        next(stream)
    with pytest.raises(gb.ClosedError):
        double.run(X)


def test_ctrl_c_ends_a_run(rt):
    pipeline = rt.pipeline(None).add(
        rt.register("number", SOURCE), gb.BatchFirst(), gb.Results("i2")
    )
    pipeline.add(rt.register("widen", SOURCE), gb.Items(), gb.Results("f4"))
    pipeline.add("sum", gb.Items(), gb.Summary("f4"))
    main = threading.get_ident()

    def interrupt():
        while rt.metrics().sum("gpubridge_kernel_launches_total") == 0:
            threading.Event().wait(0.005)
        signal.pthread_kill(main, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread = threading.Thread(target=interrupt)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        pipeline.run(count=1 << 60)
    thread.join()
    signal.signal(signal.SIGINT, handler)
    assert pipeline.run(count=4, batch_items=4).tolist() == [6]


def test_a_fork_raises_and_an_exit_is_clean_while_pipelines_are_busy(run_python):
    script = """
        import itertools, os, sys, threading, warnings
        import numpy as np, gpubridge as gb
        warnings.simplefilter("ignore", DeprecationWarning)
        rt = gb.Runtime()
        x = np.ones(1 << 16, np.float32)
        def start():
            pipeline = rt.pipeline("f4").add("sum", gb.Items(), gb.Summary("f4"))
            stream = pipeline.stream(itertools.repeat(x))
            next(stream)
            return stream
        waiting = start()
        if os.fork() == 0:
            try:
                next(waiting)
            except gb.ForkedError:
                print("refused")
            sys.exit()
        assert os.wait()[1] == 0
        threading.Thread(target=sum, args=(start(),), daemon=True).start()
    """
    assert run_python(script) == "refused\n"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda p: p.run(X.astype(float)), TypeError, "float32"),
        (lambda p: p.run(X.reshape(-1, 2)), ValueError, r"\(n,\)"),
        (lambda p: p.run(X[::2]), ValueError, "contiguous"),
        (lambda p: p.run([1.0]), TypeError, "not float"),
        (lambda p: p.run(np.ma.array(X, mask=X > 2)), TypeError, "masked"),
        (lambda p: p.run(X[:0], progress=1), TypeError, "`progress` must be callable"),
        (lambda p: p.add("sum", gb.Items(), gb.Summary(None)), TypeError, "needs a dtype"),
        (lambda p: p.run(X, progress=lambda _: next(iter(()))), RuntimeError, "StopIteration"),
        (lambda p: p.run(), TypeError, "items"),
        (lambda p: p.run(X, count=3), TypeError, "count"),
        (lambda p: p.run(X, out=X[1:].copy()), ValueError, "999 rows"),
        (lambda p: p.run(X, out=np.frombuffer(X.tobytes(), "f4")), ValueError, "read-only"),
        (lambda p: p.run([X], out=X.copy()), TypeError, "out="),
        (lambda p: p.run(X, batch_items=0), ValueError, "batch_items"),
        (lambda p: p.run(X, devise="cpu"), TypeError, "devise"),
        (lambda p: p.run(X, device="gpu"), gb.NoDeviceError, "gpu"),
        (lambda p: p.run(X, tenant="nobody"), gb.NotFoundError, "nobody"),
        (lambda p: p.add("sum/i32", gb.Items(), gb.Summary("i8")), TypeError, "not float32"),
        (lambda p: p.add("sum", gb.Items(), out=gb.Summary("i4")), TypeError, "not int32"),
        (lambda p: p.add("sum", gb.Items(2), gb.Summary("f4")), ValueError, "2 steps"),
        (lambda p: p.add("saxpy", 2, X, gb.Items()), TypeError, "must be a Buffer"),
        (lambda p: p.add("saxpy", gb.Items(), gb.Items(), gb.Items()), ValueError, "saxpy"),
        (lambda p: p.add("saxpy", 2, gb.Items(), gb.Items(), device="cpu"), TypeError, "option"),
        (lambda p: p.runtime.pipeline(object), TypeError, "objects"),
        (lambda p: p.runtime.pipeline("f4").run(X), ValueError, "no stages"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(double, call, error, words):
    with pytest.raises(error, match=words):
        call(double)
    assert_array_equal(double.run(X), 2 * X, strict=True)


def test_a_run_that_the_callers_own_mapping_would_hold_up_raises(rt):
    table = rt.to_buffer(np.arange(8, dtype=np.float32))
    add = rt.register("add", ADD)
    pipeline = rt.pipeline(np.float32).add(add, gb.Items(), b=table[2:][:2], sum=gb.Results("f"))
    items = np.ones(2, np.float32)

    async def main():
        with table[3:].map():
            with pytest.raises(gb.BusyError, match="has mapped"):
                await pipeline.run_async(items)
            elsewhere = asyncio.create_task(pipeline.run_async(items, batch_items=2))
            await asyncio.sleep(0)
        return await elsewhere

    assert asyncio.run(main()).tolist() == [3, 4]
    with table.map(), pytest.raises(gb.BusyError, match="has mapped"):
        pipeline.run(items)
    with table[:4].map("read"), table[4:].map(), rt.buffer(8, "f").map():
        assert pipeline.run(items, batch_items=2).tolist() == [3, 4]
