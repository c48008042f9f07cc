"""NumPy arrays as arguments: in place on the CPU, and there and back on a device with copies."""

import contextlib
import gc
import random
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ADD, SCALE, floats, until

import gpubridge as gb


class Adder:
    """`sum = a + b` on one device. Launches wait in line while the test holds them."""

    def __init__(self, runtime, device):
        source = ADD.replace("float *sum", "float *sum, global const int *turn")
        self.kernel = runtime.register("add", source, private=True)
        self.turn = runtime.buffer(1, np.int32)
        self.device = device

    def launch(self, a, b, total, turn=None):
        return self.kernel.launch(a, b, total, turn or self.turn, size=len(a), device=self.device)

    def __call__(self, a, b, total):
        self.kernel(a, b, total, self.turn, size=len(a), device=self.device)

    @contextlib.contextmanager
    def held(self):
        turn = self.kernel.runtime.buffer(1, np.int32)
        with turn.map():
            yield turn


@pytest.fixture(params=["cpu", "opencl"])
def add(request):
    runtime = request.getfixturevalue("rt" if request.param == "cpu" else "opencl_runtime")
    return Adder(runtime, request.param)


def test_the_cpu_works_in_the_arrays_own_memory(gate):
    event = gate.launch(floats(1))
    until(gate.has_begun)  # which the kernel wrote, and it is still running
    assert not event.done()


def test_each_call_sees_the_array_as_it_is_then(add):
    a, total = floats(4), np.zeros(4, np.float32)
    for value in (1, 5):
        a[:] = value
        add(a, a, total)
        assert total.tolist() == [2 * value] * 4


def test_one_array_can_be_every_argument(add):
    a = floats(4)
    add(a, a, a)
    assert a.tolist() == [2, 4, 6, 8]


def test_slices_of_one_array_may_overlap_or_not(add):
    a = floats(9)
    add(a[0:4], a[1:5], a[5:9])
    assert a.tolist() == [1, 2, 3, 4, 5, 3, 5, 7, 9]
    add(a[0:1], a[0:9][:1], a[0:2])
    assert a[:2].tolist() == [2, 2]


def test_a_read_only_array_can_be_read(add):
    a = np.frombuffer(floats(2).tobytes(), np.float32)
    total = np.zeros(2, np.float32)
    add(a, a, total)
    assert total.tolist() == [2, 4]


def test_a_chain_on_one_array_is_queued_without_a_wait(add):
    a, b = floats(4), np.zeros(4, np.float32)
    with add.held() as turn:
        events = [add.launch(a, a, b, turn), add.launch(b, b, a), add.launch(a[:2], b[:2], a[:2])]
        assert not any(event.done() for event in events)
    events[-1].wait()
    assert (a.tolist(), b.tolist()) == ([6, 12, 12, 16], [2, 4, 6, 8])


def test_a_result_is_there_while_later_work_still_waits_for_the_array(add):
    a, b = floats(4), np.zeros(2, np.float32)
    with add.held() as last_turn:
        with add.held() as turn:
            first = add.launch(a, a, a, turn)
            add.launch(a[:2], a[:2], b, last_turn)
            add.launch(a[3:], a[3:], a[3:], last_turn)
        first.wait()
        assert a[:3].tolist() == [2, 4, 6]
    add.kernel.runtime.wait()
    assert (a.tolist(), b.tolist()) == ([2, 4, 6, 16], [4, 8])


def test_random_launches_on_slices_match_numpy(add):
    generator = random.Random(1)
    actual = np.arange(48, dtype=np.float32) % 3 - 1
    expected = actual.copy()
    for _ in range(30):
        for _ in range(6):
            count = generator.choice([1, 4, 8, 16])
            places = [count * generator.randrange(48 // count) for _ in range(3)]
            a, b, total = (slice(at, at + count) for at in places)
            event = add.launch(actual[a], actual[b], actual[total])
            expected[total] = expected[a] + expected[b]
            if generator.random() < 0.3:
                event.wait()
                assert np.array_equal(actual[total], expected[total])
                actual[total] = expected[total] = generator.randrange(5)
        add.kernel.runtime.wait()
        assert np.array_equal(actual, expected)


def test_many_arrays_can_be_in_chains_at_once(add):
    rows = np.ones((20, 2), np.float32)
    with add.held() as turn:
        for row in [*rows, *rows]:
            add.launch(row, row, row, turn)
    add(*[rows.ravel()] * 3)
    assert rows.tolist() == [[8, 8]] * 20


def test_a_dropped_array_lives_until_its_launch_is_done(rt, gate):
    v = floats(1)
    alive = weakref.ref(v)
    gate.launch(v)
    del v
    gc.collect()
    assert alive() is not None
    gate.open()
    rt.wait()
    assert alive() is None


def test_an_array_outlives_a_cancelled_kernel_that_goes_on(rt, gate):
    v = floats(1)
    alive = weakref.ref(v)
    event = gate.launch(v)
    until(gate.has_begun)
    event.cancel()
    assert isinstance(event.exception(), gb.CancelledError)
    del v, event
    assert alive() is not None
    gate.open()
    rt.wait()
    assert alive() is None


def test_an_array_in_use_cannot_be_resized(gate):
    memory = bytearray(4)
    gate.launch(memoryview(memory).cast("f"))
    with pytest.raises(BufferError):
        memory.extend(bytes(4096))


def test_threads_share_inputs_and_take_turns_on_outputs(rt):
    add = Adder(rt, "cpu")
    ones, total = np.ones(8, np.float32), np.zeros(12, np.float32)

    def work(first):
        for _ in range(200):
            part = total[first : first + 8]
            add(ones, part, part)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [0, 0, 4, 4]))
    assert total.tolist() == [400] * 4 + [800] * 4 + [400] * 4


def test_launches_wait_for_room_when_too_many_are_pending():
    with gb.Runtime(policy={"placement": {"max_pending": 2}}) as rt:
        scale, v = rt.register("scale", SCALE), floats(1)
        for _ in range(20):
            scale.launch(v, 2, size=1)
    assert v.tolist() == [2**20]
