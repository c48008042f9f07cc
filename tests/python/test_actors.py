"""Actor types, and the calls that reach actors and wait on the calling thread."""

import select
import tracemalloc

import numpy as np
import pytest
from dlpack_peer import producer_of

import gpubridge as gb

OVERDRAWN = -7


def test_types_come_from_source_or_a_file_and_are_listed(rt, account):
    source = "void put(gb_context *cx, T *self) { for (T i = 0; i < *self; i++) gb_emit(cx, 0); }"
    made = rt.register_actor("box", source, defines={"T": "short"}, max_sends=2, trusted=True)
    assert (made.id, made.trusted, made.state_dtype) == ("box", True, np.int16)
    assert (account.id, account.trusted) == ("account", False)
    assert list(rt.actor_types) == ["account", "box"]
    assert list(rt.actor_types["account"].handlers)[:2] == ["add", "pay"]


def test_a_bad_type_is_refused(rt, account, tmp_path):
    with pytest.raises(gb.CompileError, match="bad:1:"):
        rt.register_actor("bad", "void put(gb_context *cx, int *self) { oops; }")
    with pytest.raises(gb.AlreadyExistsError):
        rt.register_actor("account", "void put(gb_context *cx, int *self) {}")
    with pytest.raises(gb.Error, match="absent.cl"):
        rt.register_actor_file(tmp_path / "absent.cl")
    with pytest.raises(TypeError, match="register_actor_file"):
        rt.register_actor("path", tmp_path)
    with pytest.raises(ValueError, match="null"):
        rt.register_actor("cut", "void put(gb_context *cx, int *self) {}\0 oops")
    assert list(rt.actor_types) == ["account"]


def test_an_actor_lives_from_spawn_to_release(rt, account):
    ring = rt.ring(account, default_state=(5, 0, 0))
    ring.spawn(2**64 - 1)
    ring.spawn(np.uint8(7), {"balance": 100, "ticks": 0, "digest": 0})
    ring.tell(7, "add", 1)
    ring.tell_all("add", 10)
    assert ring.ask(7, "add", 0) == 111
    assert ring.ask(7, "tick") is None
    assert ring.read_state(2**64 - 1)["balance"] == 15
    ring.write_state(7, (1, 2, 3))
    assert ring.read_state(7).item() == (1, 2, 3)
    assert ring.ids().tolist() == [7, 2**64 - 1]
    with pytest.raises(gb.AlreadyExistsError):
        ring.spawn_batch([8, 7])
    ring.release(7)
    assert ring.ids().tolist() == [2**64 - 1]
    for call in (ring.release, ring.read_state, lambda id: ring.tell(id, "tick")):
        with pytest.raises(gb.NotFoundError, match="no actor 7"):
            call(7)


def test_a_refusal_is_raised_with_its_code(bank):
    with pytest.raises(gb.HandlerError) as refusal:
        bank.ask(0, "pay", (1, 5))
    assert refusal.value.code == OVERDRAWN
    bank.tell(0, "add", 8)
    assert bank.ask(0, "pay", {"to": 1, "amount": 5})["balance"] == 3


@pytest.mark.parametrize(
    ("ids", "error"),
    [
        ([-1], OverflowError),
        ([2**64], OverflowError),
        ([0.0], TypeError),
        (np.array([0, -1]), OverflowError),
        (range(0, -2, -1), OverflowError),
        (np.zeros(1), TypeError),
        (np.zeros(2, np.uint32), TypeError),
        (np.zeros((1, 1), np.uint64), TypeError),
        (0, TypeError),
        (np.ma.array([0, 1], mask=[0, 1]), TypeError),
        (bytes(8), TypeError),
        ({0}, TypeError),
    ],
)
def test_ids_that_do_not_fit_are_refused(bank, ids, error):
    for call in (bank.spawn_batch, lambda ids: bank.tell_batch(ids, "tick")):
        with pytest.raises(error):
            call(ids)
    if isinstance(ids, list):
        for call in (bank.spawn, bank.release, lambda id: bank.ask(id, "tick")):
            with pytest.raises(error):
                call(*ids)
    bank.settle()
    assert (bank.stats().handled, bank.stats().actors) == (0, 4)


def test_a_bad_call_sends_nothing(bank):
    with pytest.raises(gb.NotFoundError, match="no handler named 'ad'; it has add, pay"):
        bank.tell(0, "ad", 1)
    with pytest.raises(TypeError, match="by its name"):
        bank.tell(0, 0, 1)
    with pytest.raises(ValueError, match="0 seconds or more"):
        bank.ask(0, "add", 1, timeout=-1)
    with pytest.raises(TypeError, match="is int32, but the dtype has int64"):
        bank.tell_batch([0, 1], "add", np.array([1, 2]))
    with pytest.raises(ValueError, match="2 IDs, but 1 values"):
        bank.tell_batch([0, 1], "add", [1])
    with pytest.raises(OverflowError, match="at index 1"):
        bank.ask_batch([0, 1], "add", [1, 2**31])
    with pytest.raises(TypeError, match="an array or a sequence"):
        bank.tell_batch([0, 1], "add", 1)
    with pytest.raises(TypeError, match="masked"):
        bank.tell_batch([0, 1], "add", np.ma.masked_all(2, np.int32))
    bank.settle()
    assert bank.stats().handled == 0


def test_batches_are_read_where_they_lie(rt, account):
    ring = rt.ring(account)
    states = np.zeros(1000, account.state_dtype)
    states["balance"] = np.arange(1000)
    ring.spawn_batch(np.arange(1000), states)
    ids, amounts = np.arange(200_000) % 1000, np.full(200_000, 3, np.int32)
    ids.flags.writeable = amounts.flags.writeable = False
    tracemalloc.start()
    ring.tell_batch(ids, "add", amounts)
    _, most_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert most_bytes < amounts.nbytes / 4
    replies = ring.ask_batch(range(1000), "add", np.zeros(1000, np.int32))
    assert replies.dtype == np.int64
    assert np.array_equal(replies, np.arange(1000) + 600)


def test_a_batch_may_be_another_librarys_tensors(bank):
    ids = producer_of(np.int64([1, 1, 2]), code=0, bits=64)
    amounts = producer_of(np.int32([5, 6, 7]), code=0)
    assert bank.ask_batch(ids, "add", amounts).tolist() == [5, 11, 7]
    assert (ids.loans, amounts.loans) == (0, 0)


def test_a_batch_may_be_strided_unaligned_or_empty(bank):
    table = np.array([(0, 3, 30), (0, 1, 10)], [("", "u1"), ("id", "u8"), ("amount", "i4")])
    assert bank.ask_batch(table["id"], "add", table["amount"]).tolist() == [30, 10]
    assert bank.ask_batch(table["id"][:1], "add", table["amount"][:1]).tolist() == [60]
    assert bank.ask_batch(range(3, 0, -2), "add", (0, 0)).tolist() == [60, 10]
    assert bank.ask_batch([], "pay", []).shape == (0,)
    assert bank.ask_batch([0], "tick") is None
    bank.spawn_batch([], [])


def test_a_batch_that_fails_says_how_far_it_came(bank):
    with pytest.raises(gb.NotFoundError) as stopped:
        bank.tell_batch([0, 1, 99, 2], "add", [10] * 4)
    assert stopped.value.taken == 2
    with pytest.raises(gb.HandlerError) as failed:
        bank.ask_batch([0, 2, 99, 1], "pay", [(3, 4)] * 4)
    assert failed.value.code == OVERDRAWN
    assert failed.value.statuses.tolist() == [0, gb.HandlerError.status, gb.NotFoundError.status, 0]
    assert failed.value.replies["balance"].tolist() == [6, 0, 0, 6]


def test_a_full_queue_raises_and_a_late_reply_is_dropped(bank, paused):
    with paused(bank):
        with pytest.raises(gb.TimeoutError):
            bank.ask(0, "add", 1, timeout=0.001)
        with pytest.raises(gb.BusyError) as full:
            bank.tell_batch([0] * 100, "add", [1] * 100, timeout=0)
        with pytest.raises(gb.BusyError):
            bank.tell_all("add", 1, timeout=0)
        with pytest.raises(TimeoutError):
            bank.tell(0, "add", 1, timeout=0.001)
        with pytest.raises(gb.NotReadyError):
            bank.settle(0.001)
    assert bank.ask(0, "add", 0) == 1 + full.value.taken


def test_records_are_drained_in_order(bank):
    assert bank.drain() == bank.drain(timeout=0.001) == []
    bank.tell_batch([2] * 5, "note", range(5))
    assert select.select([bank], [], [], 60)[0]
    bank.settle()
    first, rest = bank.drain(2), bank.drain()
    assert [[each.decode("i4") for each in part] for part in (first, rest)] == [[0, 1], [2, 3, 4]]
    bank.tell(3, "leave")
    assert bank.drain(timeout=None) == [gb.Record(actor=3, tag=2, data=bytes(8))]
    with pytest.raises(TypeError, match="4 bytes, but the dtype has 8"):
        first[0].decode(np.int64)
    with pytest.raises(ValueError, match="at least 1"):
        bank.drain(0)
