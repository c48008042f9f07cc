/* Checks a launch that a sequence or a pipeline is to keep. */
#include "capture.h"

static int read_range(PyObject *kwargs, gb_range *range)
{
    gbpy_options options;
    const Py_ssize_t count = gbpy_options_read(&options, kwargs);
    *range = options.desc.range;
    gbpy_options_finish(&options);
    if (count < 0) {
        return -1;
    }
    if (count > (PyDict_GetItemString(kwargs, "size") != NULL) +
                    (PyDict_GetItemString(kwargs, "local") != NULL)) {
        PyErr_SetString(PyExc_TypeError,
                        "add() takes no option but size and local; give the others when it is run");
        return -1;
    }
    return 0;
}

/* A call's array is lent only until that call's work is done. */
static int refuse_arrays(const gbpy_arguments *arguments, const gbpy_kernel *kernel)
{
    for (size_t i = 0; i < arguments->count; i++) {
        if (arguments->arrays[i] != NULL) {
            PyErr_Format(PyExc_TypeError,
                         "%s is kept for later, so it must be a Buffer: Runtime.to_buffer copies "
                         "an array into one, and Runtime.wrap shares its memory",
                         kernel->params[i].label);
            return -1;
        }
    }
    return 0;
}

PyObject *gbpy_capture(gbpy_object *keeper, PyObject *args, gbpy_special_argument special,
                       gbpy_keep_function keep)
{
    gbpy_kernel *kernel = NULL;
    PyObject *values = NULL;
    PyObject *kwargs = NULL;
    gb_range range;
    if (!PyArg_ParseTuple(args, "O!O!O!", gbpy_kernel_type, &kernel, &PyTuple_Type, &values,
                          &PyDict_Type, &kwargs) ||
        read_range(kwargs, &range) < 0 || gbpy_enter(keeper) < 0) {
        return NULL;
    }
    int result = gbpy_enter(&kernel->base);
    if (result == 0) {
        gbpy_arguments arguments;
        result = gbpy_arguments_bind(&arguments, kernel, values, kwargs, special);
        result = result == 0 ? refuse_arrays(&arguments, kernel) : result;
        if (result == 0) {
            gb_status status = GB_OK;
            GBPY_UNLOCKED(status, keep(keeper->handle, kernel->base.handle, range, arguments.args,
                                       arguments.count));
            result = gbpy_check(status);
        }
        gbpy_arguments_finish(&arguments);
        gbpy_leave(&kernel->base);
    }
    gbpy_leave(keeper);
    return gbpy_none(result);
}
