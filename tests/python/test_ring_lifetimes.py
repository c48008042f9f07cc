"""Rings that are busy or waited for at Ctrl-C, a close, a fork and the interpreter's exit."""

import gc
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import gpubridge as gb

WAITS = {
    "ask": lambda ring: ring.ask(0, "tick"),
    "ask_batch": lambda ring: ring.ask_batch([0, 1], "tick"),
    "tell": lambda ring: [ring.tell(0, "tick") for _ in range(99)],
    "tell_all": lambda ring: [ring.tell_all("tick") for _ in range(99)],
    "tell_batch": lambda ring: ring.tell_batch([0] * 99, "tick"),
    "spawn": lambda ring: ring.spawn(9),
    "spawn_batch": lambda ring: ring.spawn_batch([8, 9]),
    "read_state": lambda ring: ring.read_state(0),
    "settle": lambda ring: ring.settle(),
    "save": lambda ring: ring.save("never written"),
    "drain": lambda ring: ring.drain(timeout=None),
}


@pytest.fixture
def soon():
    """Calls a function from a signal's handler, a moment from now."""

    def schedule(function):
        signal.signal(signal.SIGALRM, lambda *_: function())
        signal.setitimer(signal.ITIMER_REAL, 0.01)

    before = signal.getsignal(signal.SIGALRM)
    yield schedule
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def press_ctrl_c():
    raise KeyboardInterrupt


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait_and_the_ring_goes_on(bank, paused, soon, wait):
    with paused(bank):
        bank.tell(0, "add", 5)
        with pytest.raises(KeyboardInterrupt):
            soon(press_ctrl_c)
            WAITS[wait](bank)
    assert bank.ask(0, "add", 1) == 6


def test_an_ask_outlasts_a_signal_whose_handler_does_not_raise(bank, paused, soon):
    pause = paused(bank)
    pause.__enter__()
    soon(lambda: pause.__exit__(None, None, None))
    assert bank.ask(0, "add", 5) == 5


def test_a_signals_handler_may_close_the_ring_that_is_waited_for(bank, paused, soon):
    with paused(bank), pytest.raises(gb.ClosedError):
        soon(bank.close)
        bank.ask(0, "tick")


def test_closing_ends_the_waits_of_other_threads(bank, paused):
    with ThreadPoolExecutor(8) as pool:
        with paused(bank):
            bank.tell(0, "tick")
            waits = [pool.submit(WAITS[name], bank) for name in ("ask", "drain", "settle")]
            while bank.stats().queued < 2:  # so this thread runs while another is inside a call
                time.sleep(0.001)
            closing = pool.submit(bank.close)
            assert [type(wait.exception()) for wait in waits] == [gb.ClosedError] * 3
        closing.result()


def test_nothing_works_after_closing(bank):
    bank.tell(0, "circle")
    bank.close()
    bank.close()
    others = [gb.Ring.stats, gb.Ring.ids, gb.Ring.fileno, gb.Ring.stop_ticks]
    for call in [*WAITS.values(), *others, lambda ring: ring.move("cpu")]:
        with pytest.raises(gb.ClosedError):
            call(bank)
    assert "of 'account' (closed)" in repr(bank)


def test_a_dropped_ring_handles_its_messages_and_is_freed(rt, account):
    class Owner:
        def __init__(self):
            self.ring = rt.ring(account, on_dead_letter=self.keep, default_state=(5, 0, 0))

        def keep(self, letter):
            targets.append(letter.target)

    targets = []
    owner = Owner()
    owner.ring.spawn(0)
    owner.ring.tell(0, "pay", (99, 1))
    ring = weakref.ref(owner.ring)
    del owner
    gc.collect()
    rt.close()
    assert (ring(), targets) == (None, [99])


BUSY = f"""
    import asyncio, os, threading
    import gpubridge as gb

    gb._ring._EXIT_PATIENCE_SECONDS = 0.01
    rt = gb.Runtime()
    account = rt.register_actor_file({str(Path(__file__).with_name("account.cl"))!r})
    ring = rt.ring(account, on_dead_letter=lambda letter: None, default_state=(2**40, 0, 0))
    ring.spawn_batch(range(4))
    ring.tell(0, "circle")
    ring.set_tick(0.001, "pay", (99, 1))
"""


def test_the_interpreter_exits_with_a_busy_ring_and_threads_that_wait(run_python):
    script = """
    async def ask():
        while True:
            await ring.ask_async(1, "add", 1)
            has_asked.set()

    has_asked = threading.Event()
    for wait in ring.settle, lambda: ring.drain(timeout=None), lambda: asyncio.run(ask()):
        threading.Thread(target=wait, daemon=True).start()
    has_asked.wait()
    print("done")
    """
    assert run_python(BUSY + script) == "done\n"


def test_the_exit_delivers_dead_letters_and_warns_of_a_ring_that_stays_busy(run_python):
    script = """
    import logging, sys, time
    logging.basicConfig(stream=sys.stdout, format="%(message)s")

    def report(letter):
        time.sleep(0.02)
        print(letter.target)
    """
    settles = """
    ring.close()
    gb._ring._EXIT_PATIENCE_SECONDS = 50
    ring = rt.ring(account, on_dead_letter=report, default_state=(2, 0, 0))
    ring.spawn(0)
    ring.tell_batch([0, 0], "pay", [(98, 1), (99, 1)])
    """
    assert run_python(BUSY + script + settles).endswith("98\n99\n")
    assert "'account' ring is still busy at exit" in run_python(BUSY + script)


def test_a_forked_child_is_refused_and_can_make_its_own(run_python):
    script = """
    import warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    if os.fork() == 0:
        for call in ring.stats, ring.drain, lambda: asyncio.run(ring.ask_async(0, "tick")):
            try:
                call()
            except gb.ForkedError:
                print("refused")
        ring.close()
        del ring
        with gb.Runtime() as own:
            source = "void next(gb_context *cx, int *self, int *reply) { *reply = ++*self; }"
            print(own.ring(own.register_actor("own", source), spawn_on_message=True).ask(0, "next"))
        raise SystemExit
    print(os.wait()[1], ring.ask(0, "add", 0) > 0)
    """
    assert run_python(BUSY + script) == "refused\n" * 3 + "1\n0 True\n"
