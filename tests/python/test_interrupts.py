"""Ctrl-C ends every wait. The signal comes from a thread, so each also lets go of the GIL."""

import signal
import threading

import numpy as np
import pytest
from support import Gate, floats, until

import gpubridge as gb


def signal_during(call, handler):
    """Make a call that waits for ever unless `handler`, which SIGINT runs inside it, ends that."""
    began = []
    is_over = threading.Event()
    waits_in = []

    # Signals keep coming, and one counts only if the call is still where the last one found it.
    def handle(number, frame):
        place = (frame, frame.f_lasti)
        if began and waits_in[-3:] == [place] * 3 and not is_over.is_set():
            is_over.set()
            handler(number, frame)
        waits_in.append(place)

    def send():
        while not is_over.wait(0.005):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, handle)
    sender = threading.Thread(target=send)
    sender.start()
    try:
        began.append(True)
        call()
    finally:
        is_over.set()
        sender.join()
        signal.signal(signal.SIGINT, before)


def interrupt(call):
    with pytest.raises(KeyboardInterrupt):
        signal_during(call, signal.default_int_handler)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_call_is_cancelled(threads):
    with gb.Runtime(policy={"cpu": {"threads": threads}}) as rt:
        gate, buffer = Gate(rt), rt.buffer(1, np.float32)
        gate.kernel.prepare()
        interrupt(lambda: gate.call(buffer))
        gate.open()
        with pytest.raises(gb.DependencyError):
            buffer.read()


@pytest.mark.parametrize("threads", [1, 2])
def test_a_kernel_that_has_been_tiny_is_interrupted_when_it_is_long(threads):
    source = """kernel void count(global int *flag, long turns) {
        for (long i = 0; i < turns && atomic_or(flag, 0) == 0; i++) {}
    }"""
    with gb.Runtime(policy={"cpu": {"threads": threads}}) as rt:
        count, flag = rt.register("count", source), np.zeros(1, np.int32)
        for _ in range(200):
            count(flag, 1, size=1)
        interrupt(lambda: count(flag, 1 << 62, size=1))
        flag[0] = 1


@pytest.mark.parametrize("name", ["event", "runtime", "read", "map", "wrap", "overlap"])
def test_a_wait_ends_and_the_work_goes_on(rt, gate, scale, name):
    v = floats(3)
    buffer = rt.buffer(1, np.float32)
    events = [gate.launch(buffer), gate.launch(v[:2])]
    interrupt(
        {
            "event": events[0].wait,
            "runtime": rt.wait,
            "read": buffer.read,
            "map": buffer.map().__enter__,
            "wrap": lambda: rt.wrap(v),
            "overlap": lambda: scale.launch(v[1:], 2, size=2),
        }[name]
    )
    gate.open()
    assert buffer.read().tolist() == [1]
    events[1].wait()
    assert v.tolist() == [2, 2, 3]


@pytest.mark.parametrize("name", ["runtime", "wrap"])
def test_an_interrupted_close_can_be_finished(rt, gate, name):
    v = floats(1)
    wrap = rt.wrap(v)
    gate.launch(wrap)
    closing = rt if name == "runtime" else wrap
    interrupt(closing.close)
    assert closing.closed
    gate.open()
    closing.close()
    assert v.tolist() == [2]


def test_a_block_that_ctrl_c_ends_does_not_wait_for_a_kernel_that_will_not_stop():
    with pytest.raises(KeyboardInterrupt), gb.Runtime() as rt:
        gate = Gate(rt)
        event = gate.launch(floats(1))
        until(gate.has_begun)
        raise KeyboardInterrupt
    assert rt.closed
    assert isinstance(event.exception(), gb.CancelledError)
    gate.open()
    rt.close()


def test_a_signal_handler_can_close_the_runtime_under_a_wait(rt, gate):
    def handler(*_):
        rt.close()
        gate.open()

    v = floats(1)
    signal_during(gate.launch(v).wait, handler)
    assert rt.closed
    assert v.tolist() == [2]
