/* Turns the structs and the text that the library fills into plain Python values. */
#include "service.h"

PyObject *gbpy_selector(gb_device *device)
{
    gb_device_info info = {.struct_size = sizeof info};
    const gb_status status = device != NULL ? gb_device_get_info(device, &info) : GB_OK;
    return status == GB_OK ? gbpy_text(info.selector) : gbpy_raise(status);
}

static PyObject *read_field(const void *field, gbpy_field_kind kind)
{
    switch (kind) {
    case GBPY_BOOL:
        return PyBool_FromLong(*(const bool *)field);
    case GBPY_I32:
        return PyLong_FromLong(*(const int32_t *)field);
    case GBPY_U32:
        return PyLong_FromUnsignedLong(*(const uint32_t *)field);
    case GBPY_I64:
        return PyLong_FromLongLong(*(const int64_t *)field);
    case GBPY_U64:
        return PyLong_FromUnsignedLongLong(*(const uint64_t *)field);
    case GBPY_DOUBLE:
        return PyFloat_FromDouble(*(const double *)field);
    case GBPY_TEXT:
        return gbpy_text(*(const char *const *)field);
    case GBPY_CHARS:
        return gbpy_text(field);
    case GBPY_DEVICE:
    default:
        return gbpy_selector(*(gb_device *const *)field);
    }
}

PyObject *gbpy_record(const void *record, const gbpy_field *fields)
{
    PyObject *dict = PyDict_New();
    for (const gbpy_field *field = fields; dict != NULL && field->name != NULL; field++) {
        PyObject *value = read_field((const char *)record + field->offset_bytes, field->kind);
        if (value == NULL || PyDict_SetItemString(dict, field->name, value) < 0) {
            Py_CLEAR(dict);
        }
        Py_XDECREF(value);
    }
    return dict;
}

void gbpy_append(PyObject **list, PyObject *item)
{
    if (*list != NULL && (item == NULL || PyList_Append(*list, item) < 0)) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

PyObject *gbpy_format(gbpy_formatter format, void *subject)
{
    for (size_t capacity = 8192;;) {
        char *text = malloc(capacity);
        if (text == NULL) {
            return PyErr_NoMemory();
        }
        size_t length = 0;
        const gb_status status = format(subject, text, capacity, &length);
        if (status != GB_OK || length < capacity) {
            PyObject *result = status == GB_OK ? gbpy_text(text) : gbpy_raise(status);
            free(text);
            return result;
        }
        free(text);
        capacity = 2 * length;
    }
}
