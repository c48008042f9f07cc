"""Another library's end of DLPack, written on ctypes: a producer and a consumer."""

import ctypes as c
import gc

import numpy as np

CPU, CUDA = (1, 0), (2, 0)
DELETER = c.CFUNCTYPE(None, c.c_void_p)


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    )


class Legacy(c.Structure):
    _fields_ = (("tensor", Tensor), ("context", c.c_void_p), ("deleter", DELETER))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", DELETER),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


def _api(name, result, *params):
    return c.PYFUNCTYPE(result, *params)((name, c.pythonapi))


_new = _api("PyCapsule_New", c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)
_name = _api("PyCapsule_GetName", c.c_char_p, c.py_object)
_pointer = _api("PyCapsule_GetPointer", c.c_void_p, c.py_object, c.c_char_p)
_rename = _api("PyCapsule_SetName", c.c_int, c.py_object, c.c_char_p)
_USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}
_lent = []  # a producer lasts while a tensor of its own is out


class Producer:
    """Offers float32s at an address. `fields` replace those of the tensor."""

    def __init__(self, address, shape, device=CPU, *, flags=0, major=1, strides=None, **fields):
        self.device, self.major, self.streams = device, major, []
        tensor = Tensor(address, device, len(shape), 2, 32, 1, (c.c_int64 * len(shape))(*shape))
        if strides is not None:
            tensor.strides = (c.c_int64 * len(strides))(*strides)
        for name, value in fields.items():
            setattr(tensor, name, value)
        deleter = DELETER(lambda _: _lent.remove(self))
        self._managed = (
            Versioned((major, 0), None, deleter, flags, tensor)
            if major
            else Legacy(tensor, None, deleter)
        )

    @property
    def loans(self):
        gc.collect(0)
        return _lent.count(self)

    def __array__(self):
        return self.array

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None, **newer):
        if newer and not self.major:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        _lent.append(self)
        name = list(_USED)[bool(self.major)]
        return _new(c.addressof(self._managed), name, None)


def producer_of(array, **options):
    made = Producer(array.ctypes.data, options.pop("shape", array.shape), **options)
    made.array = array
    return made


class Consumer:
    """Takes a capsule. `close` calls its deleter without the GIL."""

    def __init__(self, capsule):
        name = _name(capsule)
        self._address = _pointer(capsule, name)
        _rename(capsule, _USED[name])
        self._managed = (Legacy if name == b"dltensor" else Versioned).from_address(self._address)
        tensor = self._managed.tensor
        self.flags = getattr(self._managed, "flags", None)
        self.address = (tensor.data or 0) + tensor.byte_offset
        self.device = tuple(tensor.device)
        self.element = (tensor.code, tensor.bits, tensor.lanes)
        self.shape = tuple(tensor.shape[: tensor.ndim])
        self.strides = tuple(tensor.strides[: tensor.ndim])

    def floats(self):
        return np.ctypeslib.as_array(c.cast(self.address, c.POINTER(c.c_float)), self.shape)

    def close(self):
        DELETER(c.cast(self._managed.deleter, c.c_void_p).value)(self._address)
