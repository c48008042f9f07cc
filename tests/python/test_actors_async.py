"""Asks, tells and records in asyncio."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gpubridge as gb
from gpubridge import _mailroom


async def started(*coroutines):
    tasks = [asyncio.create_task(each) for each in coroutines]
    await asyncio.sleep(0)
    return tasks


def digest_of(values):
    digest = 0
    for value in values:
        digest = (digest * 31 + value) % 2**64
    return digest


def test_many_asks_pass_a_small_queue_in_order(bank, paused):
    async def main():
        with paused(bank):
            asks = await started(*(bank.ask_async(i % 4, "add", 1) for i in range(1000)))
            assert not any(ask.done() for ask in asks)
        return await asyncio.gather(*asks)

    assert asyncio.run(main()) == [i // 4 + 1 for i in range(1000)]


def test_tells_and_batches_keep_their_order_while_they_wait_for_room(bank, paused):
    async def main():
        with paused(bank):
            sends = await started(
                bank.tell_batch_async([0] * 100, "fold", range(100)),
                bank.tell_async(0, "fold", 100),
                bank.tell_all_async("fold", 101),
                bank.ask_batch_async([0] * 50, "fold", range(102, 152)),
            )
        await asyncio.gather(*sends)

    asyncio.run(main())
    assert bank.read_state(0)["digest"] == digest_of(range(152))


def test_failures_are_those_of_the_plain_calls(bank):
    async def main():
        with pytest.raises(gb.HandlerError) as refusal:
            await bank.ask_async(0, "pay", (1, 5))
        assert refusal.value.code == -7
        with pytest.raises(gb.NotFoundError):
            await bank.ask_async(99, "tick")
        with pytest.raises(OverflowError):
            await bank.ask_async(0, "add", 2**31)
        with pytest.raises(ValueError, match="0 seconds or more"):
            await bank.ask_async(0, "add", 1, timeout=float("nan"))
        with pytest.raises(gb.NotFoundError) as stopped:
            await bank.tell_batch_async([1] * 40 + [99, 0], "add", [1] * 42)
        assert stopped.value.taken == 40
        with pytest.raises(gb.NotFoundError) as failed:
            await bank.ask_batch_async([1, 99, 0, 1], "pay", [(3, 4)] * 4)
        statuses = [0, gb.NotFoundError.status, gb.HandlerError.status, 0]
        assert failed.value.statuses.tolist() == statuses
        assert failed.value.replies["balance"].tolist() == [36, 0, 0, 32]
        assert (await bank.ask_batch_async([], "add", [])).shape == (0,)

    asyncio.run(main())


def test_a_reply_after_a_timeout_or_a_cancellation_reaches_nobody(bank, paused):
    async def main():
        with paused(bank):
            with pytest.raises(gb.TimeoutError, match="may still be handled"):
                await bank.ask_async(0, "add", 1, timeout=0.001)
            with pytest.raises(gb.TimeoutError) as late:
                await bank.ask_batch_async([0, 0], "add", [1, 1], timeout=0.001)
            assert late.value.statuses.tolist() == [gb.TimeoutError.status] * 2
            (queued,) = await started(bank.ask_async(0, "add", 1))
            queued.cancel()
            with pytest.raises(gb.TimeoutError) as full:
                await bank.tell_batch_async([1] * 99, "add", [1] * 99, timeout=0.001)
            unsent, last = await started(
                bank.ask_async(0, "add", 50), bank.ask_async(0, "add", 100)
            )
            unsent.cancel()
        assert await last == 104
        assert await bank.ask_async(1, "add", 0) == full.value.taken
        assert queued.cancelled() and unsent.cancelled()

    asyncio.run(main())


def test_with_no_time_a_full_queue_is_busy_as_for_a_plain_call(bank, paused):
    async def main():
        with paused(bank):
            with pytest.raises(gb.TimeoutError) as partly:
                await bank.ask_batch_async([0] * 99, "add", [1] * 99, timeout=0)
            statuses = partly.value.statuses.tolist()
            sent = statuses.index(gb.BusyError.status)
            assert statuses == [gb.TimeoutError.status] * sent + [gb.BusyError.status] * (99 - sent)
            for send in (bank.tell_async, bank.ask_async):
                with pytest.raises(gb.BusyError):
                    await send(0, "add", 1, timeout=0)
            (waiting,) = await started(bank.ask_async(0, "add", 100))
            with pytest.raises(gb.BusyError, match="earlier messages"):
                await bank.tell_all_async("add", 1, timeout=0)
        assert await waiting == sent + 100

    asyncio.run(main())


def test_records_are_drained_beside_asks(bank):
    async def main():
        assert await bank.drain_async(timeout=0.001) == []
        (cancelled,) = await started(bank.drain_async())
        cancelled.cancel()
        asks = asyncio.gather(*(bank.ask_async(1, "note", i) for i in range(300)))
        noted = []
        async for record in bank.records():
            noted.append(record.decode(np.int32))
            if len(noted) == 300:
                assert await asks == noted == list(range(300))
                bank.close()

    asyncio.run(main())


def test_records_that_an_ask_has_passed_are_kept_up_to_a_limit(rt, account, monkeypatch):
    monkeypatch.setattr(_mailroom, "MOST_HELD_RECORDS", 10)
    letters = []
    ring = rt.ring(account, spawn_on_message=True, on_dead_letter=letters.append)
    ring.tell_batch([0] * 13, "note", range(13))
    asyncio.run(ring.ask_async(0, "tick"))
    assert [record.decode("i4") for record in ring.drain()] == list(range(10))
    assert [letter.decode("i4") for letter in letters] == [10, 11, 12]
    assert ring.stats().dead_letters == 3


def test_loops_on_several_threads_and_a_plain_drain_share_a_ring(bank):
    async def ask(actor):
        return await asyncio.gather(*(bank.ask_async(actor, "note", i) for i in range(200)))

    with ThreadPoolExecutor(3) as pool:
        replies = pool.map(lambda actor: asyncio.run(ask(actor)), range(3))
        records = []
        while len(records) < 600:
            records += bank.drain(7, timeout=None)
        assert list(replies) == [list(range(200))] * 3
    for actor in range(3):
        assert [each.decode("i4") for each in records if each.actor == actor] == list(range(200))


@pytest.mark.parametrize("closed", ["ring", "runtime"])
def test_closing_ends_every_coroutine_that_waits(rt, bank, paused, closed):
    async def main():
        with paused(bank):
            waits = await started(
                bank.drain_async(),
                bank.ask_async(0, "add", 1),
                bank.tell_batch_async([0] * 99, "tick"),
                bank.ask_async(0, "add", 1),
            )
        (bank if closed == "ring" else rt).close()
        return await asyncio.gather(*waits, return_exceptions=True)

    assert [type(each) for each in asyncio.run(main())] == [gb.ClosedError] * 4


def test_a_loop_leaves_no_descriptor_behind(bank):
    def count_flags():
        links = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
        return sum("eventfd" in link for link in links)

    bank.fileno()
    before = count_flags()
    for total in range(1, 4):
        assert asyncio.run(bank.ask_async(0, "add", 1)) == total
    assert 0 < count_flags() <= before


def test_a_failure_that_comes_behind_replies_reaches_each_drain(bank, monkeypatch):
    """The stand-in fails as the library does: only once it has no results to give."""
    collect = bank._collect

    def collect_or_fail(*args):
        if count := collect(*args):
            return count
        raise gb.DataLostError("the ring has failed")

    async def main():
        (early,) = await started(bank.drain_async())
        with monkeypatch.context() as patch:
            patch.setattr(bank, "_collect", collect_or_fail)
            await bank.ask_async(0, "tick")
            for drain in (early, bank.drain_async()):
                with pytest.raises(gb.DataLostError):
                    await drain
        (later,) = await started(bank.drain_async())
        bank.tell(0, "note", 7)
        assert [record.decode("i4") for record in await later] == [7]

    asyncio.run(main())
