/* Waits for actors. They cannot be cut into slices, since a timeout drops an ask's reply, so the
 * library interrupts them instead. */
#include "sender.h"

static bool should_stop(void *user)
{
    gbpy_ring_call *call = user;
    if (!call->has_raised) {
        PyEval_RestoreThread(call->saved);
        call->has_raised = PyErr_CheckSignals() < 0 || gbpy_check_open(call->ring) < 0;
        call->saved = PyEval_SaveThread();
    }
    return call->has_raised;
}

int gbpy_ring_call_begin(gbpy_ring_call *call, gbpy_object *ring)
{
    if (gbpy_enter(ring) < 0) {
        return -1;
    }
    *call = (gbpy_ring_call){.ring = ring, .saved = PyEval_SaveThread()};
    gbpy_calls_of(ring)->set_interrupt(should_stop, call);
    return 0;
}

int gbpy_ring_call_end(gbpy_ring_call *call, gb_status status)
{
    const gbpy_sender_kind *calls = gbpy_calls_of(call->ring);
    calls->set_interrupt(NULL, NULL);
    PyEval_RestoreThread(call->saved);
    gbpy_leave(call->ring);
    if (call->has_raised) {
        return -1;
    }
    const int32_t code = status == GB_ERROR_HANDLER ? calls->last_refusal() : 0;
    const int result = gbpy_check(status);
    if (status == GB_ERROR_HANDLER) {
        gbpy_annotate("code", code);
    }
    return result;
}

void gbpy_annotate(const char *name, long long value)
{
    gbpy_saved_error error = gbpy_error_save();
    PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
    PyObject *number = PyLong_FromLongLong(value);
    if (number != NULL) {
        (void)PyObject_SetAttrString(error.value, name, number);
        Py_DECREF(number);
    }
    gbpy_error_restore(error);
}
