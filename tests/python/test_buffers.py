"""Typed buffers: views, transfers, mappings and wraps."""

import gc
import pickle

import numpy as np
import pytest
from support import SCALE, floats

import gpubridge as gb


def test_a_new_buffer_is_zeros_of_its_shape_and_dtype(rt):
    buffer = rt.buffer((2, 3), "i2")
    assert (buffer.shape, buffer.dtype, buffer.ndim) == ((2, 3), np.int16, 2)
    assert (len(buffer), buffer.size, buffer.nbytes) == (2, 6, 12)
    assert np.asarray(buffer).tolist() == [[0] * 3] * 2
    assert repr(buffer) == "<gpubridge.Buffer shape=(2, 3) dtype=int16>"


@pytest.mark.parametrize(
    "array",
    [
        np.array(2.5),
        np.zeros((0, 3), np.uint8),
        np.arange(12).reshape(3, 4).T,
        np.array([(1, 2.5)], [("Odd", "i1"), ("b", "f8")]),
    ],
)
def test_an_array_goes_in_and_comes_out(rt, array):
    buffer = rt.to_buffer(array)
    out = np.empty(array.shape, array.dtype)
    assert buffer.read(out) is out
    with buffer.map("read") as mapped:
        for copy in (out, buffer.read(), mapped):
            assert (copy.dtype, copy.shape, copy.tolist()) == (
                array.dtype,
                array.shape,
                array.tolist(),
            )


@pytest.mark.parametrize(
    ("error", "shape", "dtype"),
    [
        (ValueError, -1, "f4"),
        (TypeError, 1.5, "f4"),
        (TypeError, 1, None),
        (TypeError, 1, object),
        (TypeError, 1, "S0"),
        (OverflowError, (1 << 40, 1 << 40), "f4"),
    ],
)
def test_a_bad_buffer_is_refused(rt, error, shape, dtype):
    with pytest.raises(error):
        rt.buffer(shape, dtype)


def test_a_transfer_converts_nothing(rt):
    buffer = rt.to_buffer(floats(4))
    for error, bad in [(TypeError, np.ones(4)), (TypeError, [1.0] * 4), (ValueError, floats(3))]:
        for transfer in (buffer.read, buffer.write, buffer.read_async, buffer.write_async):
            with pytest.raises(error):
                transfer(bad)
    for out in (floats(8)[::2], np.frombuffer(bytes(16), np.float32)):
        with pytest.raises(ValueError, match="`out` is"):
            buffer.read(out)
    assert buffer.read().tolist() == [1, 2, 3, 4]


def test_a_mask_is_never_ignored(rt, scale):
    masked, buffer = np.ma.array(floats(2), mask=[True, False]), rt.buffer(2, np.float32)
    for use in (rt.to_buffer, rt.wrap, buffer.write, buffer.read, lambda v: scale(v, 2, size=2)):
        with pytest.raises(TypeError, match="masked"):
            use(masked)
    scale(masked.data.view(np.recarray), 2, size=2)
    assert masked.data.tolist() == [2, 4]


def test_views_share_bytes_and_outlive_their_buffer(rt, scale):
    buffer = rt.to_buffer(floats(6)).reshape(3, -1)
    rows, last = buffer[1:], buffer[-1]
    scale(rows, 10, size=4)
    last[0].write(np.array(7, np.float32))
    assert buffer.read().tolist() == [[1, 2], [30, 40], [7, 60]]
    assert buffer.view(np.uint8).shape == (3, 8)
    buffer.close()
    assert [row.read().tolist() for row in rows] == [[30, 40], [7, 60]]
    for error, view in [
        (IndexError, lambda: rows[2]),
        (TypeError, lambda: rows[:, 0]),
        (TypeError, lambda: 0 in rows[0]),
        (ValueError, lambda: rows[::2]),
        (ValueError, lambda: rows.reshape(3)),
        (ValueError, lambda: rows.view("S3")),
        (TypeError, lambda: rows.view(None)),
    ]:
        with pytest.raises(error):
            view()


def test_transfers_are_ordered_with_launches_on_their_arrays(rt, scale):
    v, out = floats(2), np.zeros(2, np.float32)
    buffer = rt.buffer(2, np.float32)
    scale.launch(v, 2, size=2)
    buffer.write_async(v)
    scale.launch(v, 0, size=2)
    scale.launch(buffer, 3, size=2)
    buffer.read_async(out)
    scale(out, 5, size=2)
    assert out.tolist() == [30, 60]


def test_a_mapping_is_the_buffers_own_memory(rt, scale):
    buffer = rt.buffer((2, 2), np.float32)
    with buffer.map("overwrite") as first:
        first[:] = 3
    scale.launch(buffer, 2, size=4)
    with buffer.map("read") as second:
        assert second.ctypes.data == first.ctypes.data
        assert second.tolist() == [[6, 6], [6, 6]]
        assert not second.flags.writeable
    assert not first.flags.writeable


def test_a_mapped_array_can_be_touched_after_everything_has_closed():
    with gb.Runtime() as rt, rt.buffer(1 << 22, np.uint8).map() as array:
        part = array[1 << 21 :]
    del rt, array
    gc.collect()
    part[:] = 1
    assert part.sum() == 1 << 21


def test_a_view_of_a_mapped_array_never_reaches_another_buffer(rt):
    with rt.buffer(1024, np.float32) as first, first.map() as array:
        stale = array[:]
    second = rt.to_buffer(floats(1024))
    stale[:] = 0
    assert (second.read() == floats(1024)).all()


def test_a_wait_for_ones_own_mapping_is_refused_and_changes_nothing(rt, scale):
    buffer = rt.to_buffer(floats(2))
    with buffer.map():
        for call in (lambda: scale(buffer[1:], 5, size=1), buffer.read, buffer.map().__enter__):
            with pytest.raises(gb.BusyError):
                call()
        event = scale.launch(buffer, 2, size=2)
        for call in (event.wait, rt.wait):
            with pytest.raises(gb.BusyError):
                call()
    assert buffer.read().tolist() == [2, 4]


def test_closing_a_wrap_brings_its_array_up_to_date(opencl_runtime):
    scale = opencl_runtime.register("scale", SCALE, private=True)
    v = floats(2)
    with opencl_runtime.wrap(v) as wrap:
        scale.launch(wrap, 2, size=2, device="opencl")
        with pytest.raises(gb.InvalidArgumentError, match="pass that Buffer"):
            scale(v, 2, size=2)
    assert v.tolist() == [2, 4]


def test_a_wrap_keeps_its_array_and_a_view_keeps_its_wrap(rt):
    view = rt.wrap(floats(1 << 20))[:2]
    gc.collect()
    with view.map() as array:
        assert array.tolist() == [1, 2]
    rt.close()
    assert array.tolist() == [1, 2]


def test_a_view_is_closed_with_its_wrap(rt):
    with rt.wrap(floats(2)) as wrap:
        view = wrap[:1][0]
    assert view.closed
    with pytest.raises(gb.ClosedError):
        view.read()


def test_a_read_only_wrap_is_never_written(rt, scale):
    frozen = np.frombuffer(bytes(4), np.float32)
    with pytest.raises(ValueError, match="read-only"):
        rt.wrap(frozen)
    with pytest.raises(ValueError, match="read-only"):
        scale(rt.wrap(frozen, "read"), 2, size=1)


def test_a_buffer_has_no_pickle(rt):
    with pytest.raises(TypeError, match="belongs to this process"):
        pickle.dumps(rt.buffer(1, "u1"))
