"""DLPack on the CPU, against NumPy and against a peer that shows every field."""

import contextlib
import itertools
import signal
import threading
import weakref
from array import array as StandardArray
from pathlib import Path

import numpy as np
import pytest
from dlpack_peer import CPU, Consumer, Producer, producer_of
from support import C_OPTIONS

import gpubridge as gb

NEW = {"max_version": (1, 0)}


def floats(*values):
    return np.array(values, np.float32)


class Foreign:
    """A NumPy array that is taken only by DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __array__(self):  # NumPy 1 has no flag to say that it is writable
        return self.array


@pytest.mark.parametrize("dtype", "bBhHiIlLefdFD")
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3)])
def test_numpy_and_a_buffer_share_memory_both_ways(rt, dtype, shape):
    array = np.arange(np.prod(shape, dtype=int)).astype(dtype).reshape(shape)
    buffer = rt.from_dlpack(Foreign(array))
    assert (buffer.shape, buffer.dtype) == (shape, array.dtype)
    back = np.from_dlpack(buffer)
    assert back.dtype == array.dtype
    assert np.array_equal(back, array)
    assert array.size == 0 or np.shares_memory(back, array)


@pytest.mark.parametrize("options", [{}, NEW, {"max_version": (0, 8)}, {"max_version": (9, 0)}])
def test_a_capsule_describes_the_buffer_and_holds_it_until_it_is_deleted(rt, options):
    buffer = rt.to_buffer(np.ones((3, 2, 4), np.float32))
    rt.kernels["saxpy"].launch(1, buffer, buffer)
    assert buffer.__dlpack_device__() == CPU
    peer = Consumer(buffer[1:].__dlpack__(**options))
    assert (peer.device, peer.element) == (CPU, (2, 32, 1))
    assert (peer.shape, peer.strides) == ((2, 2, 4), (8, 4, 1))
    assert peer.flags == (0 if options.get("max_version", (0,))[0] else None)
    peer.floats()[...] += 1
    with pytest.raises(gb.BusyError):
        buffer.read()
    thread = threading.Thread(target=peer.close)
    thread.start()
    thread.join()
    assert buffer.read()[:, 0, 0].tolist() == [2, 3, 3]


@contextlib.contextmanager
def soon(act):
    """A handler runs in a wait's own turns, so no load on the machine can make it too late."""
    earlier = signal.signal(signal.SIGALRM, lambda *_: act())
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.04)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


def test_an_array_that_its_consumer_frees_a_moment_late_is_waited_for(rt, scale):
    buffer, arrays = rt.to_buffer(floats(1)), []
    scale.prepare()
    for use in (
        lambda: scale(buffer, 2, size=1),
        lambda: scale.launch(buffer, 2, size=1).wait(),
        lambda: (scale.launch(buffer, 2, size=1), rt.wait()),
        lambda: np.from_dlpack(buffer),
        buffer.read,
    ):
        arrays.append(np.from_dlpack(buffer))
        with soon(arrays.clear):
            use()
            assert not arrays
    assert buffer.read() == 8


def test_a_kernel_that_is_busy_itself_is_not_run_again_when_an_export_ends(rt):
    source = """#include <gpubridge/kernel.h>
    gb_status busy(const gb_call *call) {
        static int calls;
        return call->fail(GB_ERROR_BUSY, "call %d", ++calls);
    }"""
    variant = gb.Variant("c", source, options=C_OPTIONS)
    busy = rt.register("busy", variants=[variant], signature="const float *v")
    busy.prepare()
    buffer = rt.to_buffer(floats(1, 2))
    arrays = [np.from_dlpack(buffer[1:])]
    with soon(arrays.clear), pytest.raises(gb.BusyError, match="call 1"):
        busy(buffer[:1], size=1)


def test_a_capsule_that_nobody_takes_gives_the_buffer_back(rt):
    buffer = rt.to_buffer(floats(1))
    buffer.__dlpack__()
    buffer.__dlpack__(**NEW)
    assert buffer.read() == 1


def test_a_read_only_export_is_flagged_and_lets_launches_read(rt):
    x, y = rt.to_buffer(floats(1, 2)), floats(0, 0)
    fixed = floats(5)
    fixed.flags.writeable = False
    for export in (x.on("cpu", "read"), rt.from_dlpack(fixed).reshape(1, 1)):
        peer = Consumer(export.__dlpack__(**NEW))
        assert peer.flags == 1
        rt.kernels["saxpy"](1, x, y)
        peer.close()
        with pytest.raises(BufferError, match="read-only"):
            export.__dlpack__()
    assert y.tolist() == [2, 4]


def test_a_copy_is_flagged_and_holds_nothing(rt):
    buffer = rt.to_buffer(floats(1, 2))
    peer = Consumer(buffer.__dlpack__(copy=True, dl_device=CPU, **NEW))
    buffer.write(floats(3, 4))
    assert (peer.flags, peer.floats().tolist()) == (2, [1, 2])
    peer.close()


def test_what_cannot_be_exported_is_refused(rt):
    buffer = rt.buffer(2, np.float32)
    for dtype in ("i4,f4", ">f4", "S4"):
        with pytest.raises(BufferError, match="no type"):
            rt.buffer(2, dtype).__dlpack__()
    with pytest.raises(ValueError, match="stream"):
        buffer.__dlpack__(stream=1)
    with pytest.raises(BufferError, match="neither"):
        buffer.__dlpack__(dl_device=(10, 0))
    with pytest.raises(BufferError, match="takes a copy"):
        buffer.__dlpack__(dl_device=(2, 0), copy=False)
    with pytest.raises(gb.NoDeviceError):
        buffer.on("cuda")
    buffer.close()
    with pytest.raises(gb.ClosedError):
        buffer.__dlpack__()


@pytest.mark.parametrize("major", [0, 1])
def test_a_producers_tensor_is_an_argument_until_its_launch_is_done(rt, major):
    x, y = floats(9, 1, 2), floats(10, 20)
    source = producer_of(x, major=major, shape=(2,), byte_offset=4, strides=(1,))
    target = producer_of(y, major=major)
    rt.kernels["saxpy"](2, source, target)
    rt.kernels["saxpy"].launch(1, x=target, y=target).wait()
    assert y.tolist() == [24, 48]
    assert (source.loans, target.loans, source.streams) == (0, 0, [None])


def test_a_tensor_serves_wherever_an_array_does(rt):
    out = np.zeros((2, 2), np.float32)
    buffer = rt.to_buffer(producer_of(floats(1, 2, 3, 4), shape=(2, 2), strides=(1, 2)))
    buffer.read(Foreign(out))
    assert out.tolist() == [[1, 3], [2, 4]]
    assert rt.wrap(producer_of(out, shape=(1,), lanes=4)).shape == (1, 4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"flags": 1}, ValueError, "read-only"),
        ({"flags": 2}, ValueError, "read-only"),
        ({"shape": (2,), "strides": (2,)}, ValueError, "contiguous"),
        ({"code": 0}, TypeError, "float32"),
        ({"code": 4, "bits": 16}, BufferError, "no dtype"),
        ({"lanes": 0}, BufferError, "no dtype"),
        ({"shape": (-1,)}, BufferError, "malformed"),
        ({"data": None}, BufferError, "malformed"),
        ({"ndim": -1}, BufferError, "dimensions"),
        ({"device": (10, 0)}, BufferError, "neither"),
    ],
)
def test_a_bad_tensor_is_refused_and_given_back(rt, options, error, words):
    y = floats(1, 2, 3, 4)
    producer = producer_of(y, **options)
    with pytest.raises(error, match=words):
        rt.kernels["saxpy"](1, y.copy(), producer)
    assert (producer.loans, y.tolist()) == (0, [1, 2, 3, 4])


@pytest.mark.parametrize("shown", ["read-only", "a copy", "nothing"])
def test_a_tensor_without_flags_is_written_only_if_its_library_allows_that(rt, scale, shown):
    memory = floats(1, 2)
    tensor = Producer(memory.ctypes.data, (2,), major=0)
    if shown != "nothing":
        tensor.array = memory.view() if shown == "read-only" else memory.copy()
        tensor.array.flags.writeable = shown != "read-only"
    for write in (
        lambda: scale(tensor, 2, size=2),
        lambda: scale(gb.Output(tensor), 2, size=2),
        lambda: rt.builtins.sort(floats(4, 3), out=tensor),
        lambda: rt.buffer(2, "f").read(tensor),
        lambda: rt.wrap(tensor),
        lambda: rt.from_dlpack(tensor, "read_write"),
        lambda: scale(rt.from_dlpack(tensor), 2, size=2),
    ):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert (rt.builtins.sum(tensor), memory.tolist()) == (3, [1, 2])


class LikeTorch(Foreign):
    def __init__(self, array, is_negated=False):
        super().__init__(array)
        self.is_negated, self.storage = is_negated, floats()

    def is_neg(self):
        return self.is_negated

    def untyped_storage(self):
        return self.storage


def test_a_negated_view_is_refused(rt):
    assert rt.builtins.sum(LikeTorch(floats(1))) == 1
    for use in (rt.builtins.sum, rt.to_buffer, rt.from_dlpack):
        with pytest.raises(BufferError, match="resolve_neg"):
            use(LikeTorch(floats(1), is_negated=True))


def test_storage_that_a_lent_tensor_has_given_up_is_kept(rt):
    tensor = LikeTorch(floats(1))
    storage = weakref.ref(tensor.storage)
    with rt.from_dlpack(tensor, "read"):
        tensor.storage = None
        assert storage() is not None
    assert storage() is None


def test_what_only_resembles_an_array_is_refused_by_name(rt, scale, bank):
    class Tracer:
        def __dlpack__(self):
            raise AssertionError

    class Series:
        def to_numpy(self):
            raise AssertionError

        def __iter__(self):
            return iter([1.0])

    for use in (
        lambda value: scale(value, 2, size=1),
        lambda value: bank.tell_batch([0], "add", value),
        rt.to_buffer,
        rt.pipeline("f").add(scale, gb.Items(), 2).run,
    ):
        with pytest.raises(TypeError, match=r"not Tracer$"):
            use(Tracer())
        with pytest.raises(TypeError, match="not Series; pass its to_numpy"):
            use(Series())


def test_the_standard_librarys_arrays_are_arrays_and_not_sequences(rt, scale, bank):
    values = StandardArray("f", [1, 2])
    scale(values, 2, size=2)
    doubling = rt.pipeline("f").add(scale, gb.Items(), 2)
    assert doubling.run(values).tolist() == doubling.run(memoryview(values)).tolist() == [4, 8]
    with pytest.raises(TypeError, match="the dtype has int8"):
        bank.tell_batch(StandardArray("Q", [0]), "add", StandardArray("b", [1]))


def test_a_capsule_that_is_unknown_or_used_is_refused(rt):
    with pytest.raises(BufferError, match="DLPack 2"):
        rt.from_dlpack(Producer(0, (), major=2))
    capsule = floats(1).__dlpack__()

    class Repeater(Foreign):
        def __dlpack__(self, **_):
            return capsule

    rt.from_dlpack(Repeater(floats(1)))
    with pytest.raises(BufferError, match="unused"):
        rt.from_dlpack(Repeater(floats(1)))
    with pytest.raises(TypeError, match="must be an array"):
        rt.from_dlpack([1.0])


@pytest.mark.parametrize("wraps", [False, True])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_consumer_the_buffer_and_the_runtime_end_in_any_order(wraps, order):
    rt = gb.Runtime()
    producer = producer_of(np.full(4096, 7, np.float32))
    buffer = rt.from_dlpack(producer) if wraps else rt.to_buffer(producer)
    arrays = [np.from_dlpack(buffer)]
    for step in order:
        (arrays.clear, buffer.close, rt.close)[step]()
        assert all((array == 7).all() for array in arrays)
        assert producer.loans or not (wraps and arrays)
    assert producer.loans == 0


def test_the_interpreter_exits_and_forks_with_tensors_out(run_python):
    script = f"""
        import os, sys
        sys.path.insert(0, {str(Path(__file__).parent)!r})
        import numpy as np, gpubridge as gb, dlpack_peer
        rt = gb.Runtime()
        buffer = rt.from_dlpack(dlpack_peer.producer_of(np.ones(4, "f")))
        array, capsule = np.from_dlpack(buffer), rt.buffer(1, "f").__dlpack__()
        rt.kernels["saxpy"].launch(1, buffer, buffer)
        if os.fork() == 0:
            del array, capsule, buffer
            os._exit(0)
        print(os.wait()[1])
    """
    assert run_python(script) == "0\n"
