/* Turns a status into its exception. The classes are in _errors.py. */
#include "binding.h"

PyObject *gbpy_exception(gb_status status, const char *message)
{
    const char *sentence = message[0] != '\0' ? message : gb_status_message(status);
    return gbpy_call_package("_errors", "from_status", "(iN)", (int)status, gbpy_text(sentence));
}

PyObject *gbpy_raise(gb_status status)
{
    PyObject *exception = gbpy_exception(status, gb_last_error());
    if (exception != NULL) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

bool gbpy_error_forgive(gb_status status)
{
    const gbpy_saved_error raised = gbpy_error_save();
    PyObject *sample = gbpy_exception(status, "");
    gbpy_error_restore(raised);
    const bool matches = sample != NULL && PyErr_ExceptionMatches((PyObject *)Py_TYPE(sample));
    Py_XDECREF(sample);
    if (matches) {
        PyErr_Clear();
    }
    return matches;
}

void gbpy_report_closing(PyObject *object)
{
    if (!gbpy_error_forgive(GB_ERROR_DEPENDENCY)) {
        PyErr_WriteUnraisable(object);
    }
}

gbpy_saved_error gbpy_error_save(void)
{
    gbpy_saved_error saved;
    PyErr_Fetch(&saved.type, &saved.value, &saved.traceback);
    return saved;
}

bool gbpy_error_restore(gbpy_saved_error saved)
{
    if (saved.type != NULL) {
        PyErr_Restore(saved.type, saved.value, saved.traceback);
    }
    return saved.type != NULL;
}
