"""Events, with and without asyncio."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import floats

import gpubridge as gb


def test_a_wait_that_runs_out_leaves_the_work_going(rt, gate):
    v = floats(1)
    event = gate.launch(v)
    for wait in (event.wait, event.exception, rt.wait):
        for timeout in (0, 0.025):
            with pytest.raises(gb.NotReadyError):
                wait(timeout)
    assert (event.done(), event.device) == (False, None)
    assert "unfinished" in repr(event)
    gate.open()
    assert event.exception() is None
    assert (event.done(), event.device, event.cancel()) == (True, "cpu:0", False)
    assert v.tolist() == [2]


def test_cancelling_fails_what_depends_on_it_until_that_is_overwritten(rt, scale):
    buffer = rt.buffer(1, np.float32)
    with buffer.map():
        first, second = (scale.launch(buffer, 2, size=1) for _ in range(2))
        assert first.cancel()
    for error, call in [
        (gb.CancelledError, first.wait),
        (gb.DependencyError, second.wait),
        (gb.DependencyError, buffer.read),
    ]:
        with pytest.raises(error):
            call()
    buffer.write(floats(1))
    assert buffer.read().tolist() == [1]


def test_an_event_keeps_its_outcome_after_close(rt, scale):
    v = floats(1)
    event = scale.launch(v, 2, size=1)
    rt.close()
    event.wait()
    assert v.tolist() == [2]


def test_the_loop_runs_while_an_event_is_awaited(gate):
    async def main():
        v = floats(1)
        event = gate.launch(v)
        asyncio.get_running_loop().call_soon(gate.open)
        await asyncio.gather(event, event)
        await event
        return v.tolist()

    assert asyncio.run(main()) == [2]


def test_many_awaited_events_take_one_descriptor(rt, scale):
    async def main():
        buffer = rt.to_buffer(floats(1))
        before = len(os.listdir("/proc/self/fd"))
        with buffer.map():
            every = asyncio.gather(*[scale.launch(buffer, -1, size=1) for _ in range(501)])
            await asyncio.sleep(0)
            assert len(os.listdir("/proc/self/fd")) <= before + 1
        await every
        return buffer.read().tolist()

    scale.prepare()
    assert asyncio.run(main()) == [-1]


def test_awaiting_work_behind_the_tasks_own_mapping_raises(rt, scale):
    async def main():
        buffer, copy = rt.to_buffer(floats(2)), rt.buffer(1, np.float32)
        with buffer[:1].map():
            await scale.launch(buffer[1:], 5, size=1)
            direct = scale.launch(buffer, 2, size=2)
            indirect = rt.kernels["saxpy"].launch(1, buffer[1:], copy)
            for event in (direct, indirect, buffer.read_async(floats(2))):
                with pytest.raises(gb.BusyError, match="this task has mapped"):
                    await event
        await indirect
        exported = [np.from_dlpack(copy)]  # which whoever is given it may free
        asyncio.get_running_loop().call_soon(exported.clear)
        await scale.launch(copy, 3, size=1)
        return buffer.read().tolist(), copy.read().tolist()

    assert asyncio.run(main()) == ([2, 20], [60])


def test_another_tasks_mapping_is_waited_for_even_beside_ones_own(rt, scale):
    async def main():
        theirs, mine = rt.to_buffer(floats(1)), rt.to_buffer(floats(1))
        has_mapped, may_unmap = asyncio.Event(), asyncio.Event()

        async def hold():
            with theirs.map() as array:
                has_mapped.set()
                await may_unmap.wait()
                array[0] = 4

        holder = asyncio.create_task(hold())
        await has_mapped.wait()
        with gb.Runtime() as other, other.buffer(1, "f").map(), mine.map():
            blocked = scale.launch(mine, 2, size=1)
            with pytest.raises(gb.BusyError):
                await blocked
            may_unmap.set()
            await scale.launch(theirs, 2, size=1)
        await asyncio.gather(holder, blocked)
        return theirs.read().tolist(), mine.read().tolist()

    assert asyncio.run(main()) == ([8], [2])


@pytest.mark.parametrize("is_shielded", [False, True])
def test_cancelling_the_task_cancels_the_work_unless_shielded(gate, is_shielded):
    async def main():
        event = gate.launch(floats(1))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(asyncio.shield(event) if is_shielded else event, 0.01)
        gate.open()
        return (await asyncio.gather(event, return_exceptions=True))[0]

    outcome = asyncio.run(main())
    assert outcome is None if is_shielded else isinstance(outcome, gb.CancelledError)


def test_loops_and_threads_can_all_wait_for_one_event(gate):
    v = floats(1)
    event = gate.launch(v)

    async def awaiting():
        await event

    def waiter(uses_loop):
        asyncio.run(awaiting()) if uses_loop else event.wait()
        return v.tolist()

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(waiter, [True, True, False, False])
        with pytest.raises(gb.NotReadyError):
            event.wait(0.02)
        gate.open()
        assert list(results) == [[2]] * 4


def test_work_can_end_after_its_loop_has_closed(rt, gate):
    event = gate.launch(floats(1))
    loop = asyncio.new_event_loop()
    steps = event.__await__()
    loop.call_soon(next, steps)
    loop.run_until_complete(asyncio.sleep(0))
    loop.close()
    steps.close()
    del loop, steps
    gate.open()
    assert event.exception() is None
