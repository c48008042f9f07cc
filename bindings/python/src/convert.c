/* Turns plain Python values into C ones and back, refusing what would not arrive whole. */
#include "binding.h"

#include <math.h>

int gbpy_to_timeout(PyObject *seconds, void *timeout_ns)
{
    const double value = seconds == Py_None ? INFINITY : PyFloat_AsDouble(seconds);
    if (value == -1 && PyErr_Occurred()) {
        return 0;
    }
    if (!(value >= 0)) {
        PyErr_Format(PyExc_ValueError, "a time is 0 seconds or more, not %R", seconds);
        return 0;
    }
    const double ns = ceil(value * 1e9);
    *(uint64_t *)timeout_ns = ns < 0x1p63 ? (uint64_t)ns : GB_WAIT_FOREVER;
    return 1;
}

static int to_unsigned(PyObject *integer, unsigned long long most, uint64_t *value)
{
    PyObject *index = PyLong_CheckExact(integer) ? Py_NewRef(integer) : PyNumber_Index(integer);
    if (index == NULL) {
        return 0;
    }
    *value = PyLong_AsUnsignedLongLong(index);
    Py_DECREF(index);
    if ((*value == UINT64_MAX && PyErr_Occurred()) || *value > most) {
        PyErr_Clear();
        PyErr_Format(PyExc_OverflowError, "%R is not from 0 to %llu", integer, most);
        return 0;
    }
    return 1;
}

int gbpy_to_u64(PyObject *integer, void *u64)
{
    return to_unsigned(integer, UINT64_MAX, u64);
}

int gbpy_to_u32(PyObject *integer, void *u32)
{
    uint64_t value = 0;
    const int result = to_unsigned(integer, UINT32_MAX, &value);
    *(uint32_t *)u32 = (uint32_t)value;
    return result;
}

PyObject *gbpy_text(const char *text)
{
    return text != NULL ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                        : Py_NewRef(Py_None);
}

const char *gbpy_utf8(PyObject *text, const char *what)
{
    if (!PyUnicode_Check(text)) {
        PyErr_Format(PyExc_TypeError, "%s must be a str, not %R", what, Py_TYPE(text));
        return NULL;
    }
    Py_ssize_t size_bytes = 0;
    const char *utf8 = PyUnicode_AsUTF8AndSize(text, &size_bytes);
    if (utf8 != NULL && strlen(utf8) != (size_t)size_bytes) {
        PyErr_Format(PyExc_ValueError, "%s has a NUL character in it", what);
        return NULL;
    }
    return utf8;
}

/* In a format, the names of fields stand between colons. */
static bool holds_objects(const char *format)
{
    for (bool is_name = false; format != NULL && *format != '\0'; format++) {
        is_name ^= *format == ':';
        if (*format == 'O' && !is_name) {
            return true;
        }
    }
    return false;
}

static bool is_contiguous(const Py_buffer *view)
{
    return (view->ndim == 1 && view->strides != NULL && view->strides[0] == view->itemsize) ||
           PyBuffer_IsContiguous(view, 'C');
}

int gbpy_borrow(PyObject *array, bool writes, const char *what, Py_buffer *view)
{
    if (!PyObject_CheckBuffer(array)) {
        PyErr_Format(PyExc_TypeError, "%s must be an array, not %R", what, Py_TYPE(array));
        return -1;
    }
    if (PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO) < 0) {
        return -1;
    }
    if (holds_objects(view->format)) {
        PyErr_Format(PyExc_TypeError, "%s holds Python objects", what);
    } else if (!is_contiguous(view)) {
        PyErr_Format(PyExc_ValueError,
                     "%s is not C-contiguous; numpy.ascontiguousarray makes a copy that is", what);
    } else if (writes && view->readonly) {
        PyErr_Format(PyExc_ValueError, "%s is read-only, and would be written", what);
    } else {
        return 0;
    }
    PyBuffer_Release(view);
    return -1;
}
