/* The methods that reach a ring's actors and that a cluster's lack. Values come and go as bytes:
 * _ring.py converts them, and the library checks their sizes. */
#include "ring.h"

/* The library takes NULL for what has no bytes. */
static const void *unless_empty(const void *bytes, Py_ssize_t size_bytes)
{
    return size_bytes != 0 ? bytes : NULL;
}

static PyObject *spawn(gbpy_object *self, PyObject *args)
{
    Py_buffer ids;
    Py_buffer states;
    uint32_t state_bytes = 0;
    if (!PyArg_ParseTuple(args, "y*y*O&", &ids, &states, gbpy_to_u32, &state_bytes)) {
        return NULL;
    }
    size_t count = 0;
    gbpy_ring_call call;
    int result = -1;
    if (gbpy_count_batch(&ids, &states, state_bytes, &count) == 0 &&
        gbpy_ring_call_begin(&call, self) == 0) {
        result = gbpy_ring_call_end(
            &call, gb_actor_spawn_batch(self->handle, ids.buf, count,
                                        unless_empty(states.buf, states.len), state_bytes));
    }
    PyBuffer_Release(&ids);
    PyBuffer_Release(&states);
    return gbpy_none(result);
}

static PyObject *release(gbpy_object *self, PyObject *actor)
{
    uint64_t id = 0;
    gbpy_ring_call call;
    if (!gbpy_to_u64(actor, &id) || gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(&call, gb_actor_release(self->handle, id)));
}

static PyObject *read_state(gbpy_object *self, PyObject *args)
{
    uint64_t id = 0;
    uint32_t size_bytes = 0;
    if (!PyArg_ParseTuple(args, "O&O&", gbpy_to_u64, &id, gbpy_to_u32, &size_bytes)) {
        return NULL;
    }
    PyObject *state = PyBytes_FromStringAndSize(NULL, size_bytes);
    char *bytes = state != NULL ? PyBytes_AsString(state) : NULL;
    gbpy_ring_call call;
    if (bytes == NULL || gbpy_ring_call_begin(&call, self) < 0 ||
        gbpy_ring_call_end(&call, gb_actor_read_state(self->handle, id, bytes, size_bytes)) < 0) {
        Py_CLEAR(state);
    }
    return state;
}

static PyObject *write_state(gbpy_object *self, PyObject *args)
{
    uint64_t id = 0;
    const char *state = NULL;
    Py_ssize_t size_bytes = 0;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "O&y#", gbpy_to_u64, &id, &state, &size_bytes) ||
        gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(
        &call, gb_actor_write_state(self->handle, id, state, (size_t)size_bytes)));
}

/* Fills an array of IDs, and gives how many actors there are. */
static PyObject *list(gbpy_object *self, PyObject *args)
{
    Py_buffer ids;
    if (!PyArg_ParseTuple(args, "w*", &ids)) {
        return NULL;
    }
    size_t count = 0;
    gbpy_ring_call call;
    int result = gbpy_ring_call_begin(&call, self);
    if (result == 0) {
        result =
            gbpy_ring_call_end(&call, gb_actor_list(self->handle, ids.buf,
                                                    (size_t)ids.len / sizeof(uint64_t), &count));
    }
    PyBuffer_Release(&ids);
    return result == 0 ? PyLong_FromSize_t(count) : NULL;
}

static PyObject *tell_all(gbpy_object *self, PyObject *args)
{
    gb_kind kind = 0;
    const char *message = NULL;
    Py_ssize_t size_bytes = 0;
    uint64_t timeout_ns = 0;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "Iy#O&", &kind, &message, &size_bytes, gbpy_to_timeout,
                          &timeout_ns) ||
        gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(
        &call, gb_actor_tell_all(self->handle, kind, message, (size_t)size_bytes, timeout_ns)));
}

PyTypeObject *gbpy_actors_type_create(PyObject *module)
{
    static PyMethodDef methods[] = {{"_spawn", GBPY_METHOD(spawn), METH_VARARGS, NULL},
                                    {"_release", GBPY_METHOD(release), METH_O, NULL},
                                    {"_read_state", GBPY_METHOD(read_state), METH_VARARGS, NULL},
                                    {"_write_state", GBPY_METHOD(write_state), METH_VARARGS, NULL},
                                    {"_list", GBPY_METHOD(list), METH_VARARGS, NULL},
                                    {"_tell_all", GBPY_METHOD(tell_all), METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Actors", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return gbpy_add_type(module, &spec, gbpy_sender_type);
}
