"""A ring as a whole: its options, ports, ticks, dead letters, snapshots and counts."""

import gc
import queue
import sys
import time

import numpy as np
import pytest

import gpubridge as gb


def test_options_reach_the_ring(rt, account):
    ring = rt.ring(
        "account",
        device="cpu",
        mode="batched",
        queue_capacity=32,
        grid_size=2,
        batch_size=8,
        batch_delay=0,
        idle_time=0.002,
        lease=0.05,
        max_actors=2,
        priority="high",
        buffers=None,
        spawn_on_message=True,
    )
    assert ring.ask_batch([5, 6], "add", [1, 2]).tolist() == [1, 2]
    with pytest.raises(gb.LimitError):
        ring.spawn(7)
    ring.settle()
    stats = ring.stats()
    assert (stats.mode, stats.device) == (gb.RingMode.BATCHED, "cpu:0")
    assert (stats.queue_capacity, stats.grid_size, stats.state_bytes) == (32, 2, 24)
    assert (stats.actors, stats.handled, stats.queued, stats.recoveries) == (2, 2, 0, 0)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"capacity": 16}, TypeError, "no option 'capacity'"),
        ({"queue_capacity": 17}, gb.InvalidArgumentError, "queue_capacity"),
        ({"grid_size": 2**32}, OverflowError, "4294967296"),
        ({"block_size": 2**31}, gb.InvalidArgumentError, "block_size"),
        ({"batch_size": 2**31}, gb.InvalidArgumentError, "batch_size"),
        ({"batch_delay": 1e6}, gb.InvalidArgumentError, "batch_delay"),
        ({"idle_time": 1e6}, gb.InvalidArgumentError, "idle_time"),
        ({"lease": 0}, gb.InvalidArgumentError, "lease"),
        ({"max_actors": 0}, ValueError, "cannot be 0"),
        ({"max_actors": 1.5}, TypeError, "integer"),
        ({"expire_after": 0}, ValueError, "more than 0"),
        ({"on_expire": "leave"}, gb.InvalidArgumentError, "never run"),
        ({"mode": "fast"}, ValueError, "'resident'"),
        ({"priority": "first"}, ValueError, "'urgent'"),
        ({"tenant": "nobody"}, gb.NotFoundError, "nobody"),
        ({"tenant": 3}, TypeError, "`tenant`"),
        ({"device": "cuda"}, gb.Error, "cuda"),
        ({"default_state": 1}, TypeError, "the state of 'account'"),
        ({"on_dead_letter": 1}, TypeError, "callable"),
        ({"buffers": np.zeros((2, 2))}, TypeError, "is a list"),
        ({"buffers": [np.zeros(1)] * 9}, gb.LimitError, "at most 8"),
    ],
)
def test_a_bad_option_is_refused(rt, account, options, error, words):
    with pytest.raises(error, match=words):
        rt.ring(account, **options)


def test_a_rings_tenant_is_charged_until_it_closes(rt, account):
    tenant = rt.tenants.define("web")
    with rt.ring(account, tenant=tenant, spawn_on_message=True) as ring:
        ring.ask_batch(range(100), "tick")
        assert rt.tenants["web"].memory_bytes >= 100 * account.state_dtype.itemsize
        assert rt.tenants["default"].memory_bytes == 0
    assert rt.tenants["web"].memory_bytes == 0
    assert rt.tenants["web"].device_seconds > rt.tenants["default"].device_seconds == 0


def test_a_ring_outlasts_its_tenant(rt, account):
    rt.tenants.define("web")
    ring = rt.ring(account, tenant="web", spawn_on_message=True)
    rt.tenants.remove("web")
    assert ring.ask(0, "add", 5) == 5


def test_what_belongs_to_another_runtime_is_refused(rt, bank):
    with gb.Runtime() as other:
        with pytest.raises(gb.NotFoundError, match="register it first"):
            other.ring(bank.type)
        stranger = other.register_actor("account", "void add(gb_context *cx, int *self) {}")
        with pytest.raises(gb.InvalidArgumentError, match="another type"):
            rt.ring(stranger)
        with pytest.raises(gb.InvalidArgumentError, match="another runtime"):
            other.ring(stranger, buffers=bank.buffers)
        with pytest.raises(gb.InvalidArgumentError, match="another runtime"):
            bank.connect(0, other.ring(stranger), "add")


def test_handlers_read_bound_buffers_which_the_ring_keeps_alive(rt, account):
    ring = rt.ring(account, buffers=[np.float32([1, 2])], spawn_on_message=True)
    assert ring.ask(0, "weigh", 1) == 2
    ring.buffers[0].write(np.float32([3, 4]))
    assert ring.ask(0, "weigh", 1) == 4
    ring = rt.ring(account, buffers=[rt.wrap(np.full(1 << 18, 5, "f4"))], spawn_on_message=True)
    gc.collect()
    assert ring.ask(0, "weigh", 1000) == 5
    ring.buffers[0].close()
    with pytest.raises(gb.Error):
        ring.ask(0, "weigh", 1000)


def test_a_port_leads_to_another_ring_or_to_dead_letters(rt, account, bank):
    letters = []
    ring = rt.ring(account, on_dead_letter=letters.append, spawn_on_message=True)
    ring.connect(3, bank, "add")
    ring.tell(8, "wire", (2, 50))
    ring.settle()
    assert (bank.ask(2, "add", 0), ring.stats().carried) == (50, 1)
    ring.disconnect(3)
    ring.tell(8, "wire", (2, 60))
    ring.settle()
    (letter,) = letters
    assert (letter.sender, letter.target, letter.port, letter.handler) == (8, 2, 3, None)
    with pytest.raises(gb.InvalidArgumentError, match="ports are 0 to 15"):
        ring.connect(16, bank, "add")
    bank.close()
    with pytest.raises(gb.ClosedError):
        ring.connect(3, bank, "add")


def test_a_dead_letter_has_its_reason_and_bytes(rt, account, monkeypatch):
    letters, unraisable = [], []

    def keep(letter):
        letters.append((letter, ring.stats().actors))
        raise RuntimeError("the callback's own")

    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)
    ring = rt.ring(account, on_dead_letter=keep, default_state=(100, 0, 0))
    ring.spawn(1)
    ring.tell_batch([1, 1], "pay", [(99, 30), (99, 40)])
    ring.settle()
    assert [(letter.decode("i4"), actors) for letter, actors in letters] == [(30, 1), (40, 1)]
    letter = letters[0][0]
    assert isinstance(letter.reason, gb.NotFoundError)
    assert (letter.sender, letter.target, letter.port) == (1, 99, None)
    assert (letter.handler, letter.is_record) == ("add", False)
    assert (len(unraisable), ring.stats().dead_letters) == (2, 2)


def test_a_dead_letters_callback_may_close_its_ring(rt, account):
    seen = queue.Queue()
    ring = rt.ring(account, on_dead_letter=lambda _: seen.put(ring.close()))
    ring.spawn(1, (1, 0, 0))
    ring.tell(1, "pay", (99, 1))
    seen.get()
    assert ring.closed


def test_ticks_start_and_stop(bank):
    bank.set_tick(0.001, "add", 2)
    while bank.read_state(3)["balance"] < 6:
        time.sleep(0.001)
    bank.stop_ticks()
    bank.settle()
    handled = bank.stats().handled
    time.sleep(0.01)
    bank.settle()
    assert bank.stats().handled == handled
    with pytest.raises(ValueError, match="more than 0"):
        bank.set_tick(0, "tick")


def test_an_idle_actor_expires(rt, account):
    ring = rt.ring(account, expire_after=0.01, on_expire="leave", default_state=(12, 0, 0))
    ring.spawn(4)
    (record,) = ring.drain(timeout=None)
    assert (record.actor, record.decode("i8")) == (4, 12)


def test_a_snapshot_is_restored_only_into_what_it_suits(rt, bank, tmp_path):
    path = tmp_path / "banque à terre"
    bank.tell(2, "add", 42)
    bank.save(path, schema=3)
    ring = rt.ring("account")
    with pytest.raises(gb.MismatchError):
        ring.restore(path)
    with pytest.raises(gb.DamagedError):
        ring.restore(__file__)
    with pytest.raises(gb.AlreadyExistsError):
        bank.restore(path, 3)
    with pytest.raises(ValueError, match="null"):
        bank.save(f"{path}\0")
    ring.restore(str(path), 3)
    assert ring.ask_batch(ring.ids(), "add", [0] * 4).tolist() == [0, 0, 42, 0]


def test_a_ring_moves_with_its_actors(tmp_path, monkeypatch):
    (tmp_path / "policy.yaml").write_text("backends: [vulkan, cpu]")
    monkeypatch.setenv("GPUBRIDGE_POLICY", str(tmp_path / "policy.yaml"))
    source = "void add(gb_context *cx, int *self, const int *n, int *sum) { *sum = *self += *n; }"
    with gb.Runtime() as rt:
        ring = rt.ring(rt.register_actor("sum", source), device="cpu", spawn_on_message=True)
        ring.tell(1, "add", 40)
        with pytest.raises(gb.Error, match="cuda"):
            ring.move("cuda")
        try:
            ring.move("vulkan")
        except gb.NoDeviceError:
            pytest.skip("there is no Vulkan device to move to")
        assert ring.ask(1, "add", 2) == 42
        assert ring.stats().device.startswith("vulkan:") and ring.stats().moves == 1
