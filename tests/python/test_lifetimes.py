"""Close, the garbage collector, fork and exit, in any order and on any thread."""

import gc
import itertools
import os
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import SCALE, floats, until

import gpubridge as gb

# The start of a script that has a kernel running, for good unless it opens the gate.
IN_FLIGHT = f"""
import sys
sys.path.insert(0, {os.path.dirname(__file__)!r})
import atexit, threading, numpy as np
atexit.register(lambda: last_words())
def last_words(): pass
import gpubridge as gb
from support import Gate, SCALE, until
rt = gb.Runtime()
gate, scale = Gate(rt), rt.register("scale", SCALE)
event = gate.launch(np.ones(1 << 20, np.float32))
until(gate.has_begun)
"""


def uses_of(rt, scale, buffer):
    return [
        lambda: scale(buffer, 1, size=1),
        lambda: scale.launch(floats(1), 1, size=1),
        scale.prepare,
        buffer.read,
        lambda: buffer.write(floats(1)),
        lambda: buffer.map().__enter__(),
        lambda: buffer[:1],
        lambda: rt.buffer(1, "u1"),
        lambda: rt.wrap(floats(1)),
        lambda: rt.register("other", SCALE, private=True),
        rt.wait,
    ]


def test_nothing_can_be_used_once_its_runtime_is_closed(rt, scale):
    buffer = rt.buffer(1, np.float32)
    rt.close()
    assert rt.closed and scale.closed and buffer.closed
    for use in [*uses_of(rt, scale, buffer), rt.__enter__]:
        with pytest.raises(gb.ClosedError, match="the runtime is closed"):
            use()
    for each in (rt, scale, buffer):
        each.close()


def test_a_closed_buffer_or_kernel_leaves_its_work_going(rt, gate, scale):
    v, buffer = floats(1), rt.buffer(1, np.float32)
    events = [gate.launch(buffer), gate.launch(v)]
    buffer.close()
    gate.kernel.close()
    with pytest.raises(gb.ClosedError, match="the buffer is closed"):
        scale(buffer, 2, size=1)
    with pytest.raises(gb.ClosedError, match="the kernel is closed"):
        gate.call(v)
    gate.open()
    assert [event.exception() for event in events] == [None, None]


def test_close_reports_a_wrap_that_holds_no_result_and_closes_all_the_same(rt, scale):
    wrap = rt.wrap(floats(1))
    with wrap.map():
        scale.launch(wrap, 2, size=1).cancel()
    with pytest.raises(gb.DependencyError):
        rt.close()
    rt.close()


def spoilt_wrap(rt, scale):
    wrap = rt.wrap(floats(1))
    with wrap.map():
        event = scale.launch(wrap, 2, size=1)
        event.cancel()
    return wrap, event


@pytest.mark.parametrize("closed", ["wrap", "rt"])
def test_a_launchs_failure_is_not_replaced_by_its_wraps(rt, scale, closed):
    wrap, event = spoilt_wrap(rt, scale)
    with pytest.raises(gb.CancelledError), locals()[closed]:
        event.wait()
    assert wrap.closed


def test_a_dropped_wrap_does_not_print_its_launchs_failure(rt, scale, monkeypatch):
    printed = []
    monkeypatch.setattr("sys.unraisablehook", printed.append)
    alive = weakref.ref(spoilt_wrap(rt, scale)[0])
    assert (alive(), printed) == (None, [])


def test_an_event_that_ended_first_still_returns_the_arrays_of_earlier_work(rt, gate, scale):
    v = floats(1)
    alive = weakref.ref(v)
    gate.launch(v)
    later = scale.launch(rt.buffer(1, np.float32), 2, size=1)
    later.cancel()
    later.exception()
    del v
    gate.open()
    until(lambda: later.done() and alive() is None)


def test_close_ends_a_mapping_that_another_thread_waits_for(rt, scale):
    buffer = rt.buffer(1, np.float32)
    with ThreadPoolExecutor(1) as pool, buffer.map():
        waiter = pool.submit(scale.launch(buffer, 2, size=1).wait)
        rt.close()
        assert waiter.result() is None


@pytest.mark.parametrize("closed_first", ["rt", "scale", "buffer"])
def test_close_can_race_with_every_use(rt, scale, closed_first):
    buffer = rt.wrap(floats(1))
    uses = uses_of(rt, scale, buffer)
    begun = threading.Barrier(len(uses) + 1)

    def keep_using(use):
        use()
        begun.wait()
        with pytest.raises((gb.ClosedError, gb.InvalidArgumentError)):
            while True:
                use()

    with ThreadPoolExecutor(len(uses) + 2) as pool:
        users = [pool.submit(keep_using, use) for use in uses]
        begun.wait()
        closers = [pool.submit(each.close) for each in (locals()[closed_first], rt)]
        rt.close()
        for future in users + closers:
            future.result()


def test_objects_can_be_dropped_in_any_order():
    for order in itertools.permutations(range(4)):
        v = floats(2)
        rt = gb.Runtime()
        scale, wrap = rt.register("scale", SCALE), rt.wrap(v)
        objects = [rt, scale, wrap[1:], scale.launch(wrap, 2, size=2)]
        alive = weakref.ref(rt)
        del rt, scale, wrap
        for index in order:
            objects[index] = None
        until(lambda alive=alive: alive() is None)
        assert v.tolist() == [2, 4]


def test_a_cycle_is_collected_and_its_work_finished():
    v, w = floats(1), floats(1)
    rt = gb.Runtime()
    rt.scale, rt.wrapped = rt.register("scale", SCALE), rt.wrap(v)
    rt.events = [rt.scale.launch(each, 2, size=1) for each in (rt.wrapped, w)]
    arrays = [weakref.ref(v), weakref.ref(w)]
    del rt
    gc.collect()
    assert v.tolist() == w.tolist() == [2]
    del v, w
    assert [array() for array in arrays] == [None, None]


def test_an_object_that_was_not_made_properly_raises(rt, scale):
    with pytest.raises(TypeError):
        scale(gb.Buffer.__new__(gb.Buffer), 2, size=1)
    with pytest.raises(TypeError):
        gb.Kernel.__new__(gb.Kernel)()
    with pytest.raises(TypeError):
        gb.Event()
    with pytest.raises(TypeError, match="twice"):
        rt.__init__()
    buffer = rt.buffer(1, np.float32)
    with pytest.raises(TypeError, match="twice"):
        buffer.__init__(rt, 9, np.int8)
    assert buffer.read().tolist() == [0]


def test_a_forked_child_cannot_use_its_parents_objects_but_makes_its_own(run_python):
    script = """
import os, gc, warnings
warnings.filterwarnings("ignore", ".*multi-threaded")
buffer = rt.buffer(1, np.float32)
if os.fork() == 0:
    for use in (event.wait, event.cancel, buffer.read, rt.wait, lambda: scale(buffer, 2, size=1)):
        try:
            use()
        except gb.ForkedError:
            print("refused")
    rt.close()
    del rt, gate, scale, event, buffer, use
    gc.collect()
    v = np.ones(1, np.float32)
    with gb.Runtime() as own:
        own.register("scale", SCALE)(v, 3, size=1)
    print(v[0])
    sys.exit()
status = os.wait()[1]
gate.open()
event.wait()
sys.exit(status != 0)
"""
    assert run_python(IN_FLIGHT + script).split() == ["refused"] * 5 + ["3.0"]


@pytest.mark.parametrize(
    "ending",
    [
        "",
        "event.cancel(); event.exception()\ndef last_words(): rt.close()",
        """
wrap = rt.wrap(np.ones(1 << 20, np.float32))
gate.launch(wrap)
def launch_for_ever():
    while True:
        scale(np.ones(1 << 16, np.float32), 2, size=1 << 16)
for target in (launch_for_ever, event.wait, wrap.read, rt.wait):
    threading.Thread(target=target, daemon=True).start()
""",
    ],
    ids=["plainly", "closing-late", "with-daemons"],
)
def test_the_interpreter_exits_with_work_in_flight(run_python, ending):
    assert run_python(IN_FLIGHT + ending + "\nprint('over'); sys.exit(3)", status=3) == "over\n"


def test_importing_loads_no_plugin_and_starts_no_thread(run_python):
    script = """
        import os, numpy
        before = os.listdir("/proc/self/task")
        import gpubridge
        assert os.listdir("/proc/self/task") == before
        print(open("/proc/self/maps").read())
    """
    loaded = run_python(script)
    assert "_core.abi3.so" in loaded
    for library in ("gpubridge-cuda", "gpubridge-opencl", "gpubridge-vulkan", "libOpenCL"):
        assert library not in loaded
