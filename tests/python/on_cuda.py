"""DLPack with CUDA memory, on whichever libcuda.so.1 the library path leads to.

It needs one, so pytest runs this file only when it is named.
"""

import contextlib
import ctypes as c
import itertools
import signal
import threading
import time

import numpy as np
import pytest
from dlpack_peer import CPU, CUDA, Consumer, Producer
from support import SCALE

import gpubridge as gb

NEW = {"max_version": (1, 0)}
LEGACY = 1
GLANCE = 0.04  # seconds that work which is held back gets to show that it is not
FILLED = np.frombuffer(b"\x3f" * 4, np.float32)[0]  # what a memset with 0x3f makes
HOST_FUNCTION = c.CFUNCTYPE(None, c.c_void_p)


class Card:
    """The application's own CUDA code."""

    def __init__(self):
        self.driver = c.CDLL("libcuda.so.1")
        self.allocations = []
        self.is_open = threading.Event()
        self.stay = HOST_FUNCTION(lambda _: self.is_open.wait())
        self.call("cuInit", 0)
        self.call("cuCtxPushCurrent_v2", self.make("cuDevicePrimaryCtxRetain", 0))
        self.stream = self.make("cuStreamCreateWithPriority", 1, 0)

    def call(self, name, *args):
        wide = [c.c_uint64(arg) if isinstance(arg, int) else arg for arg in args]
        assert getattr(self.driver, name)(*wide) == 0

    def make(self, name, *args):
        made = c.c_uint64()
        self.call(name, c.byref(made), *args)
        return made.value

    def put(self, *values):
        array = np.array(values, np.float32)
        address = self.make("cuMemAlloc_v2", array.nbytes)
        self.allocations.append(address)
        self.call("cuMemcpyHtoDAsync_v2", address, array.ctypes.data, array.nbytes, self.stream)
        self.call("cuStreamSynchronize", self.stream)
        return address

    def get(self, address, count, stream=None):
        array = np.empty(count, np.float32)
        stream = stream or self.stream
        self.call("cuMemcpyDtoHAsync_v2", array.ctypes.data, address, array.nbytes, stream)
        self.call("cuStreamSynchronize", stream)
        return array.tolist()

    def fill_later(self, address, count, stream):
        """It happens once `is_open` is set."""
        self.call("cuLaunchHostFunc", stream, self.stay, 0)
        self.call("cuMemsetD8Async", address, 0x3F, 4 * count, stream)

    def close(self):
        self.is_open.set()
        self.call("cuCtxSynchronize")
        for address in self.allocations:
            self.call("cuMemFree_v2", address)
        self.call("cuStreamDestroy_v2", self.stream)
        self.make("cuCtxPopCurrent_v2")
        self.call("cuDevicePrimaryCtxRelease_v2", 0)


@pytest.fixture
def card():
    made = Card()
    yield made
    made.close()


@pytest.fixture
def rt(card):
    with gb.Runtime({"backends": ["cuda", "cpu"]}) as runtime:
        yield runtime
        card.is_open.set()


@pytest.mark.parametrize("device", ["cuda:0", "cpu"])
@pytest.mark.parametrize("major", [0, 1])
def test_tensors_are_arguments_even_if_they_overlap(rt, card, device, major):
    address = card.put(1, 2, 3, 4)
    head, tail = (Producer(address + at, (2,), CUDA, major=major) for at in (0, 8))
    saxpy = rt.kernels["saxpy"]
    if major == 0:  # it has no flags, so it must say in another way that it may be written
        for interface in (None, {"data": (address + 8, True)}):
            tail.__cuda_array_interface__ = interface
            with pytest.raises(ValueError, match="read-only"):
                saxpy(10, head, tail, device=device)
        head.__cuda_array_interface__ = {"data": (address, False)}
        tail.__cuda_array_interface__ = {"data": (address + 8, False)}
    saxpy(10, head, tail, device=device)
    assert card.get(address, 4) == [1, 2, 13, 24]
    saxpy.launch(1, head, y=head, device=device).wait()
    saxpy(1, np.ones(2, np.float32), tail, device=device)
    assert card.get(address, 4) == [2, 4, 14, 25]
    assert (head.loans, tail.loans, set(head.streams)) == (0, 0, {LEGACY})


def test_builtins_take_tensors_and_other_calls_refuse_them(rt, card):
    address = card.put(3, 1, 2)
    tensor = Producer(address, (3,), CUDA)
    ordered = rt.builtins.sort(tensor, device="cpu")
    assert isinstance(ordered, gb.Buffer)
    assert rt.builtins.saxpy(10, ordered, tensor, device="cuda") is tensor
    assert card.get(address, 3) == [13, 21, 32]
    with pytest.raises(TypeError, match="copy it to the host"):
        rt.pipeline("f4").add("sum", gb.Items(), gb.Summary("f4")).run(tensor)
    assert tensor.loans == 0


def test_an_import_follows_what_its_producer_has_queued(rt, card):
    address = card.put(1, 2)
    rt.from_dlpack(Producer(address, (2,), CUDA)).read()
    card.fill_later(address, 2, LEGACY)
    buffer = rt.from_dlpack(Producer(address, (2,), CUDA))
    out = np.zeros(2, np.float32)
    event = buffer.read_async(out)
    with pytest.raises(gb.NotReadyError):
        event.wait(GLANCE)
    card.is_open.set()
    event.wait()
    assert (out == FILLED).all()


def test_ctrl_c_ends_a_call_whose_tensor_is_not_ready(rt, card):
    tensor = Producer(card.put(1), (1,), CUDA)
    rt.kernels["saxpy"](1, tensor, tensor, device="cuda")
    card.fill_later(card.allocations[0], 1, LEGACY)

    def interrupt_once_it_is_submitted():
        with contextlib.suppress(gb.NotReadyError):
            while True:
                rt.wait(GLANCE)
                time.sleep(0.001)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt_once_it_is_submitted).start()
    with pytest.raises(KeyboardInterrupt):
        rt.kernels["saxpy"](1, tensor, tensor, device="cuda")


def test_an_export_of_an_import_is_the_same_memory_ordered_on_the_consumers_stream(rt, card):
    address = card.put(1, 2, 3)
    rt.from_dlpack(Producer(address, (3,), CUDA)).close()
    card.fill_later(address, 3, LEGACY)
    buffer = rt.from_dlpack(Producer(address, (3,), CUDA, flags=1))
    assert buffer[1:].__dlpack_device__() == CUDA
    peer = Consumer(buffer[1:].__dlpack__(stream=card.stream, **NEW))
    assert (peer.device, peer.address, peer.shape, peer.flags) == (CUDA, address + 4, (2,), 1)
    threading.Timer(GLANCE, card.is_open.set).start()
    assert card.get(peer.address, 2) == [FILLED] * 2
    peer.close()


@pytest.mark.parametrize("stream", [None, -1, 1, 2])
def test_later_work_follows_a_consumer_on_any_stream(rt, card, stream):
    buffer = rt.to_buffer(np.array([1, 2], np.float32))
    rt.kernels["saxpy"].launch(1, buffer, buffer, device="cpu")
    export = buffer.on("cuda")
    assert export.__dlpack_device__() == CUDA
    peer = Consumer(export.__dlpack__(stream=stream))
    assert card.get(peer.address, 2) == [2, 4]
    card.fill_later(peer.address, 2, card.stream)
    threading.Timer(GLANCE, card.is_open.set).start()
    peer.close()
    assert (buffer.read() == FILLED).all()


def test_another_device_gets_a_copy(rt, card):
    buffer = rt.from_dlpack(Producer(card.put(1, 2), (2,), CUDA))
    on_host = Consumer(buffer.__dlpack__(dl_device=CPU, **NEW))
    on_card = Consumer(buffer.__dlpack__(copy=True, **NEW))
    buffer.write(np.zeros(2, np.float32))
    assert (on_host.device, on_host.flags, on_host.floats().tolist()) == (CPU, 2, [1, 2])
    assert (on_card.device, on_card.flags, card.get(on_card.address, 2)) == (CUDA, 2, [1, 2])
    on_host.close()
    on_card.close()


def test_bad_tensors_and_streams_are_refused(rt, card):
    address = card.put(1, 2, 3, 4)
    x = np.ones(2, np.float32)
    for producer, error, words in [
        (Producer(address, (2,), CUDA, flags=1), ValueError, "'y' of 'saxpy' is read-only"),
        (Producer(address, (2,), CUDA, strides=(2,)), ValueError, "contiguous"),
        (Producer(address, (2,), CUDA, code=0), TypeError, "float32"),
        (Producer(address, (1 << 30,), CUDA), gb.InvalidArgumentError, "past the end"),
        (Producer(x.ctypes.data, (2,), CUDA), gb.InvalidArgumentError, "not CUDA device memory"),
    ]:
        with pytest.raises(error, match=words):
            rt.kernels["saxpy"](1, x, producer)
        assert producer.loans == 0
    assert card.get(address, 4) == [1, 2, 3, 4]
    with pytest.raises(TypeError, match="from_dlpack"):
        rt.to_buffer(Producer(address, (2,), CUDA))
    with pytest.raises(ValueError, match="not 0"):
        rt.buffer(1, "f").on("cuda").__dlpack__(stream=0)
    with pytest.raises(BufferError, match="only on the device"):
        rt.wrap(x).on("cuda")


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_consumer_the_buffer_and_the_runtime_end_in_any_order(rt, card, wraps, order):
    producer = Producer(card.put(7, 7), (2,), CUDA)
    buffer = rt.from_dlpack(producer) if wraps else rt.to_buffer(np.full(2, 7, np.float32))
    peer = Consumer(buffer.on("cuda").__dlpack__())
    for done, step in enumerate(order, 1):
        (peer.close, buffer.close, rt.close)[step]()
        if 0 not in order[:done]:
            assert card.get(peer.address, 2) == [7, 7]
            assert producer.loans == wraps
    assert producer.loans == 0


def test_a_trusted_kernel_goes_to_the_cpu_after_a_fault(run_python):
    """In a process of its own, which the fault leaves without CUDA."""
    trap = 'extern "C" __global__ void scale(float *v, float k) { __trap(); }'
    script = f"""
        import numpy as np, gpubridge as gb
        v = np.ones(1, np.float32)
        with gb.Runtime(dict(backends=["cuda", "cpu"])) as rt:
            card, trap = rt.find_device("cuda"), gb.Variant("cuda_c", {trap!r})
            scale = rt.register("scale", {SCALE!r}, variants=[trap], trusted=True)
            scale.prepare(card)
            scale(v, 2, size=1, device=card, fallback=True)
            print(v[0], card.info().health.name)
    """
    assert run_python(script) == "2.0 LOST\n"
