/* Reads the keywords of a launch that are its options. */
#include "launch.h"

typedef enum option {
    SIZE,
    LOCAL,
    DEVICE,
    FALLBACK,
    TIMEOUT,
    RETRY,
    PRIORITY,
    TENANT,
    TRANSACTIONAL,
    TRACE,
    SPLIT,
    OPTION_COUNT
} option;

static const char *const names[OPTION_COUNT] = {"size",          "local", "device",   "fallback",
                                                "timeout",       "retry", "priority", "tenant",
                                                "transactional", "trace", "split"};

static PyObject *interned[OPTION_COUNT];

/* OPTION_COUNT for any other keyword. Those that are written in a call are interned too. */
static option option_named(PyObject *keyword)
{
    option which = SIZE;
    while (which < OPTION_COUNT && interned[which] != keyword) {
        which++;
    }
    if (which == OPTION_COUNT && PyUnicode_Check(keyword)) {
        const Py_ssize_t length = PyUnicode_GetLength(keyword);
        for (which = SIZE; which < OPTION_COUNT; which++) {
            if (strlen(names[which]) == (size_t)length &&
                PyUnicode_Compare(interned[which], keyword) == 0) {
                break;
            }
        }
    }
    return which;
}

bool gbpy_is_option(PyObject *keyword)
{
    return option_named(keyword) != OPTION_COUNT;
}

/* An int, or 1 to 3 of them. Gives their number. */
static int read_sizes(PyObject *value, const char *name, uint64_t sizes[3])
{
    sizes[1] = sizes[2] = 1;
    if (PyLong_CheckExact(value) || (!PyTuple_Check(value) && !PyList_Check(value))) {
        return gbpy_to_u64(value, sizes) ? 1 : -1;
    }
    PyObject *items = PySequence_Tuple(value);
    Py_ssize_t count = items != NULL ? PyTuple_Size(items) : -1;
    if (count == 0 || count > 3) {
        PyErr_Format(PyExc_ValueError, "`%s` has 1 to 3 dimensions, not %zd", name, count);
        count = -1;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        count = gbpy_to_u64(PyTuple_GetItem(items, i), &sizes[i]) ? count : -1;
    }
    Py_XDECREF(items);
    return (int)count;
}

static int read_local(PyObject *value, gb_range *range)
{
    uint64_t sizes[3];
    if (read_sizes(value, "local", sizes) < 0) {
        return -1;
    }
    for (int d = 0; d < 3; d++) {
        if (sizes[d] == 0 || sizes[d] > UINT32_MAX) {
            PyErr_Format(PyExc_ValueError, "a group cannot have the size %R", value);
            return -1;
        }
        range->local[d] = (uint32_t)sizes[d];
    }
    return 0;
}

/* A str, or an object that has one in `attribute`. */
static int read_name(PyObject *value, const char *attribute, const char *what, PyObject **kept,
                     const char **name)
{
    *kept = !PyUnicode_Check(value) && PyObject_HasAttrString(value, attribute)
                ? PyObject_GetAttrString(value, attribute)
                : Py_NewRef(value);
    *name = *kept != NULL ? gbpy_utf8(*kept, what) : NULL;
    return *name != NULL ? 0 : -1;
}

static int read_flag(PyObject *value, uint32_t flag, gb_launch_desc *desc)
{
    const int is_set = PyObject_IsTrue(value);
    desc->flags |= is_set > 0 ? flag : 0;
    return is_set < 0 ? -1 : 0;
}

int gbpy_to_priority(PyObject *value, void *priority)
{
    PyObject *number = value == Py_None
                           ? PyLong_FromLong(GB_PRIORITY_DEFAULT)
                           : gbpy_call_package("_options", "priority_of", "(O)", value);
    if (number == NULL) {
        return 0;
    }
    *(gb_priority *)priority = (gb_priority)PyLong_AsLong(number);
    Py_DECREF(number);
    return 1;
}

static int read_retry(PyObject *value, gbpy_options *options)
{
    gb_retry_rule *rule = &options->retry;
    *rule = (gb_retry_rule){.struct_size = sizeof *rule};
    options->desc.retry = rule;
    PyObject *packed = gbpy_call_package("_options", "pack_retry", "(O)", value);
    const bool is_read =
        packed != NULL && PyArg_ParseTuple(packed, "IO&O&", &rule->flags, gbpy_to_u32,
                                           &rule->attempts, gbpy_to_timeout, &rule->backoff_ns);
    Py_XDECREF(packed);
    return is_read ? 0 : -1;
}

static int read_trace(PyObject *value, gbpy_options *options)
{
    const char *traceparent = gbpy_utf8(value, "`trace`");
    options->desc.trace = &options->trace;
    return traceparent != NULL ? gbpy_check(gb_trace_context_parse(traceparent, &options->trace))
                               : -1;
}

static int read_split(PyObject *value, gbpy_options *options)
{
    gb_split_desc *split = &options->split;
    unsigned dimension = 0;
    PyObject *divisions = NULL;
    PyObject *shares = NULL;
    options->packed_split = gbpy_call_package("_options", "pack_split", "(O)", value);
    if (options->packed_split == NULL ||
        !PyArg_ParseTuple(options->packed_split, "IO!O!", &dimension, &PyTuple_Type, &divisions,
                          &PyTuple_Type, &shares)) {
        return -1;
    }
    const size_t division_count = (size_t)PyTuple_Size(divisions);
    const size_t share_count = (size_t)PyTuple_Size(shares);
    gb_division *division = PyMem_Calloc(division_count, sizeof *division);
    gb_share *share = PyMem_Calloc(share_count, sizeof *share);
    *split = (gb_split_desc){
        sizeof *split, (gb_split_dimension)dimension, division, division_count, share, share_count};
    if (division == NULL || share == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    for (Py_ssize_t i = 0; (size_t)i < division_count; i++, division++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(divisions, i), "sO&O&O&O&", &division->param,
                              gbpy_to_u64, &division->halo_rows, gbpy_to_u64, &division->row_bytes,
                              gbpy_to_u64, &division->offset_bytes, gbpy_to_u64,
                              &division->items_per_row)) {
            return -1;
        }
    }
    for (Py_ssize_t i = 0; (size_t)i < share_count; i++, share++) {
        if (!PyArg_ParseTuple(PyTuple_GetItem(shares, i), "sd", &share->device, &share->weight)) {
            return -1;
        }
    }
    return 0;
}

static int read_option(gbpy_options *options, option which, PyObject *value)
{
    gb_launch_desc *desc = &options->desc;
    switch (which) {
    case SIZE: {
        const int count = read_sizes(value, "size", desc->range.global);
        desc->range.dimensions = count > 0 ? (uint32_t)count : 0;
        return count;
    }
    case LOCAL:
        return read_local(value, &desc->range);
    case DEVICE:
        return read_name(value, "selector", "`device`", &options->device, &desc->device);
    case FALLBACK:
        return read_flag(value, GB_LAUNCH_FALLBACK, desc);
    case TIMEOUT:
        if (!gbpy_to_timeout(value, &desc->timeout_ns)) {
            return -1;
        }
        desc->timeout_ns += desc->timeout_ns == 0; /* which would be no limit */
        return 0;
    case RETRY:
        return read_retry(value, options);
    case PRIORITY:
        return gbpy_to_priority(value, &desc->priority) ? 0 : -1;
    case TENANT:
        return read_name(value, "name", "`tenant`", &options->tenant, &desc->tenant);
    case TRANSACTIONAL:
        return read_flag(value, GB_LAUNCH_TRANSACTIONAL, desc);
    case TRACE:
        return read_trace(value, options);
    default:
        return read_split(value, options);
    }
}

Py_ssize_t gbpy_options_read(gbpy_options *options, PyObject *kwargs)
{
    options->desc = (gb_launch_desc){.struct_size = sizeof options->desc};
    options->split = (gb_split_desc){0};
    options->device = options->tenant = options->packed_split = NULL;
    Py_ssize_t count = 0;
    PyObject *keyword = NULL;
    PyObject *value = NULL;
    Py_ssize_t left = kwargs != NULL ? PyDict_Size(kwargs) : 0;
    for (Py_ssize_t at = 0; left > 0 && PyDict_Next(kwargs, &at, &keyword, &value); left--) {
        const option which = option_named(keyword);
        count += which != OPTION_COUNT;
        if (which != OPTION_COUNT && value != Py_None && read_option(options, which, value) < 0) {
            return -1;
        }
    }
    if (options->desc.range.dimensions == 0 && options->desc.range.local[0] != 0) {
        PyErr_SetString(PyExc_TypeError, "`local` needs `size`");
        return -1;
    }
    return count;
}

void gbpy_options_finish(gbpy_options *options)
{
    Py_XDECREF(options->device);
    Py_XDECREF(options->tenant);
    if (options->packed_split != NULL) {
        PyMem_Free((void *)options->split.divisions);
        PyMem_Free((void *)options->split.shares);
        Py_DECREF(options->packed_split);
    }
}

int gbpy_add_options(PyObject *Py_UNUSED(module))
{
    for (int i = 0; i < OPTION_COUNT; i++) {
        interned[i] = PyUnicode_InternFromString(names[i]);
        if (interned[i] == NULL) {
            return -1;
        }
    }
    return 0;
}
