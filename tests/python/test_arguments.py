"""Arguments are checked against the signature, and nothing is converted in silence."""

import array
import ctypes
import fractions

import numpy as np
import pytest
from support import floats

import gpubridge as gb

NUMBERS = """kernel void numbers(global long *whole, global double *real, char i8, uchar u8,
        short i16, ushort u16, int i32, uint u32, long i64, ulong u64, float f32, double f64) {
    whole[0] = i8; whole[1] = u8; whole[2] = i16; whole[3] = u16;
    whole[4] = i32; whole[5] = u32; whole[6] = i64; whole[7] = u64;
    real[0] = f32; real[1] = f64;
}"""
INTEGERS = {
    f"{sign}{bits}": np.iinfo(f"{sign}{bits // 8}") for bits in (8, 16, 32, 64) for sign in "iu"
}

RECORDS = """typedef struct { char tag; double weight; } Body;
kernel void records(global Body *bodies, Body first, global float3 *points, float3 shift,
        int size) {
    bodies[0] = first;
    bodies[1].tag = size;
    points[1] += shift;
}"""
BODY = np.dtype([("tag", "i1"), ("weight", "f8")], align=True)


@pytest.fixture
def numbers(rt):
    kernel = rt.register("numbers", NUMBERS)

    def call(**given):
        whole, real = np.zeros(8, np.int64), np.zeros(2)
        kernel(whole, real, **(dict.fromkeys([*INTEGERS, "f32", "f64"], 0) | given), size=1)
        return [*whole[:7].tolist(), int(whole.view(np.uint64)[7]), *real.tolist()]

    return call


def test_each_integer_arrives_at_its_limits_and_is_refused_past_them(numbers):
    for limit in ("min", "max"):
        given = {name: getattr(info, limit) for name, info in INTEGERS.items()}
        assert numbers(**given)[:8] == list(given.values())
    for name, info in INTEGERS.items():
        for value in (info.min - 1, info.max + 1, 1 << 200):
            with pytest.raises(OverflowError, match=f"argument '{name}' of 'numbers'"):
                numbers(**{name: value})


def test_any_real_number_serves_as_a_float_unless_it_overflows(numbers):
    assert numbers(f32=3, f64=np.float32(0.5), i32=np.uint8(9))[4:] == [9, 0, 0, 0, 3, 0.5]
    assert numbers(f32=-np.inf, f64=fractions.Fraction(1, 4))[8:] == [-np.inf, 0.25]
    for given in ({"f32": 1e39}, {"f64": 10**400}):
        with pytest.raises(OverflowError):
            numbers(**given)


def test_a_value_of_another_kind_is_refused(numbers):
    for name in ("i32", "f32"):
        for value in ("1", None, 1j, np.complex64(1), [1], np.ones(1, name[0] + "4")):
            with pytest.raises(TypeError):
                numbers(**{name: value})
    for value in (2.0, np.float32(2)):
        with pytest.raises(TypeError, match="'i32' of 'numbers' takes an integer"):
            numbers(i32=value)


def test_arguments_are_matched_as_in_a_python_call(scale):
    v = floats(1)
    scale(k=3, v=v, size=1)
    for message, args, kwargs in [
        ("'k' of 'scale' is missing", [v], {}),
        ("takes 2 arguments", [v, 1, 1], {}),
        ("given twice", [v, 1], {"k": 1}),
        ("no parameter or option 'factor'", [v], {"factor": 1}),
    ]:
        with pytest.raises(TypeError, match=message):
            scale(*args, **kwargs, size=1)
    assert v.tolist() == [3]


def test_an_array_that_does_not_suit_is_refused_untouched(rt, scale):
    v = floats(4)
    frozen = v.view()
    frozen.flags.writeable = False
    for error, message, bad in [
        (TypeError, "takes float32 elements, not float64", np.ones(4)),
        (TypeError, "not int32", v.view(np.int32)),
        (TypeError, "not >f4", v.view(">f4")),
        (TypeError, "not uint8", bytearray(16)),
        (TypeError, "not int32", rt.buffer(4, np.int32)),
        (TypeError, "Python objects", np.array([1.0], object)),
        (TypeError, "not list", [1.0]),
        (TypeError, "not NoneType", None),
        (ValueError, "not C-contiguous", v[::2]),
        (ValueError, "not C-contiguous", v.reshape(2, 2).T),
        (ValueError, "read-only", frozen),
    ]:
        with pytest.raises(error, match=message):
            scale(bad, 2, size=1)
    assert v.tolist() == [1, 2, 3, 4]


def test_any_buffer_of_the_right_type_serves_as_an_array(scale):
    unaligned = np.zeros(9, np.uint8)[1:].view(np.float32)
    unaligned[:] = 1, 2
    for v in (array.array("f", [1, 2]), (ctypes.c_float * 2)(1, 2), unaligned):
        scale(v, 2, size=2)
        assert list(v) == [2, 4]


def test_structs_and_vectors_are_checked_field_by_field(rt):
    records = rt.register("records", RECORDS)
    bodies, points = np.zeros(2, BODY), np.ones((3, 4), np.float32)
    for first in (np.array((7, 0.5), BODY)[()], {"tag": 7, "weight": 0.5}, (7, 0.5)):
        records(bodies, first, points, (1, 2, 3), 9, size=1)
        assert bodies.tolist() == [(7, 0.5), (9, 0)]
    assert points[1, :3].tolist() == [4, 7, 10]
    records(gb.Output(bodies), (1, 2), points, (0, 0, 0), 3, size=1)
    assert bodies["tag"].tolist() == [1, 3]

    good = [bodies, (7, 0.5), points, (1, 2, 3), 9]
    for error, message, index, bad in [
        (TypeError, "weight", 0, np.zeros(2, [("tag", "i1"), ("weight", "f8")])),
        (TypeError, "'bodies'", 0, rt.buffer(4, np.float64)),
        (OverflowError, "tag", 1, (300, 0.5)),
        (TypeError, "room for 4 lanes", 2, np.ones((4, 3), np.float32)),
        (ValueError, "'shift'", 3, (1, 2)),
    ]:
        with pytest.raises(error, match=message):
            records(*good[:index], bad, *good[index + 1 :], size=1)
    with pytest.raises(TypeError, match="give it by position"):
        records(*good[:4], size=1)


def test_local_memory_is_counted_in_elements(rt):
    reverse = rt.register(
        "reverse",
        """kernel void reverse(global float *v, local float *tile) {
            size_t i = get_local_id(0);
            tile[i] = v[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            v[get_global_id(0)] = tile[get_local_size(0) - 1 - i];
        }""",
    )
    v = floats(8)
    reverse(v, gb.Local(4), size=8, local=4)
    assert v.tolist() == [4, 3, 2, 1, 8, 7, 6, 5]
    with pytest.raises(TypeError, match="takes a Local"):
        reverse(v, 4, size=8, local=4)
    with pytest.raises(gb.InvalidArgumentError):
        reverse(v, gb.Local(0), size=8, local=4)


def test_a_buffer_of_another_runtime_is_refused(scale):
    with gb.Runtime() as other, pytest.raises(gb.InvalidArgumentError, match="another runtime"):
        scale(other.buffer(1, np.float32), 2, size=1)
