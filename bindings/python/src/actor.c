/* The methods of a ring that reach its actors. Values come and go as bytes: _ring.py converts them,
 * and the library checks their sizes. */
#include "ring.h"

/* The library takes NULL for what has no bytes. */
static const void *unless_empty(const void *bytes, Py_ssize_t size_bytes)
{
    return size_bytes != 0 ? bytes : NULL;
}

/* Counts an array of IDs, and checks that `values` has as many of that size. */
static int count_batch(const Py_buffer *ids, const Py_buffer *values, uint32_t value_bytes,
                       size_t *count)
{
    *count = (size_t)ids->len / sizeof(uint64_t);
    if ((uintptr_t)ids->buf % _Alignof(uint64_t) != 0 && *count != 0) {
        PyErr_SetString(PyExc_ValueError, "the IDs are not aligned");
        return -1;
    }
    if ((size_t)values->len != *count * value_bytes) {
        PyErr_Format(PyExc_ValueError, "%zu values of %u bytes do not take %zd", *count,
                     value_bytes, values->len);
        return -1;
    }
    return 0;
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
    if (count_batch(&ids, &states, state_bytes, &count) == 0 &&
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

/* ---- Single messages ---- */

typedef struct message {
    uint64_t id;
    gb_kind kind;
    const char *bytes;
    Py_ssize_t size_bytes;
    uint64_t timeout_ns;
} message;

#define MESSAGE_FORMAT "O&Iy#O&"
#define MESSAGE_FIELDS(sent)                                                                       \
    gbpy_to_u64, &(sent).id, &(sent).kind, &(sent).bytes, &(sent).size_bytes, gbpy_to_timeout,     \
        &(sent).timeout_ns

static gb_status tell_within(gb_ring *ring, const message *sent, uint64_t timeout_ns)
{
    return gb_actor_tell(ring, sent->id, sent->kind, sent->bytes, (size_t)sent->size_bytes,
                         timeout_ns);
}

static PyObject *tell(gbpy_object *self, PyObject *args)
{
    message sent;
    if (!PyArg_ParseTuple(args, MESSAGE_FORMAT, MESSAGE_FIELDS(sent)) || gbpy_enter(self) < 0) {
        return NULL;
    }
    /* With room in the queue it keeps the GIL, which a busy thread would not soon give back. */
    const gb_status status = tell_within(self->handle, &sent, 0);
    gbpy_leave(self);
    if (status != GB_ERROR_BUSY || sent.timeout_ns == 0) {
        return gbpy_none(gbpy_check(status));
    }
    gbpy_ring_call call;
    if (gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(&call, tell_within(self->handle, &sent, sent.timeout_ns)));
}

static PyObject *tell_all(gbpy_object *self, PyObject *args)
{
    message sent;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "Iy#O&", &sent.kind, &sent.bytes, &sent.size_bytes, gbpy_to_timeout,
                          &sent.timeout_ns) ||
        gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(
        gbpy_ring_call_end(&call, gb_actor_tell_all(self->handle, sent.kind, sent.bytes,
                                                    (size_t)sent.size_bytes, sent.timeout_ns)));
}

static PyObject *ask(gbpy_object *self, PyObject *args)
{
    message sent;
    uint32_t reply_bytes = 0;
    char reply[GB_MAX_MESSAGE_BYTES]; /* the library refuses any size but the handler's */
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, MESSAGE_FORMAT "I", MESSAGE_FIELDS(sent), &reply_bytes) ||
        gbpy_ring_call_begin(&call, self) < 0 ||
        gbpy_ring_call_end(&call, gb_actor_ask(self->handle, sent.id, sent.kind, sent.bytes,
                                               (size_t)sent.size_bytes, reply, reply_bytes,
                                               sent.timeout_ns)) < 0) {
        return NULL;
    }
    return PyBytes_FromStringAndSize(reply, reply_bytes);
}

/* It never waits. */
static PyObject *post_ask(gbpy_object *self, PyObject *args)
{
    message sent;
    uint64_t tag = 0;
    if (!PyArg_ParseTuple(args, "O&Iy#O&", gbpy_to_u64, &sent.id, &sent.kind, &sent.bytes,
                          &sent.size_bytes, gbpy_to_u64, &tag) ||
        gbpy_enter(self) < 0) {
        return NULL;
    }
    const gb_status status = gb_actor_ask_async(self->handle, sent.id, sent.kind, sent.bytes,
                                                (size_t)sent.size_bytes, tag, 0);
    gbpy_leave(self);
    return gbpy_none(gbpy_check(status));
}

/* ---- Batches, which are read where they lie ---- */

typedef struct batch {
    gb_messages given;
    uint32_t message_bytes;
    uint64_t timeout_ns;
    Py_buffer ids;
    Py_buffer messages;
} batch;

#define BATCH_FORMAT "y*Iy*IO&"
#define BATCH_FIELDS(sent)                                                                         \
    &(sent).ids, &(sent).given.kind, &(sent).messages, &(sent).message_bytes, gbpy_to_timeout,     \
        &(sent).timeout_ns

static int prepare_batch(batch *sent)
{
    sent->given.struct_size = sizeof sent->given;
    sent->given.ids = sent->ids.buf;
    sent->given.messages = sent->messages.buf;
    sent->given.message_bytes = sent->message_bytes;
    return count_batch(&sent->ids, &sent->messages, sent->message_bytes, &sent->given.count);
}

static void finish_batch(batch *sent)
{
    PyBuffer_Release(&sent->ids);
    PyBuffer_Release(&sent->messages);
}

/* With `tags` they are asynchronous asks. An exception has how many were sent, as `taken`. */
static PyObject *send_batch(gbpy_object *self, PyObject *args)
{
    batch sent = {0};
    Py_buffer tags = {0};
    if (!PyArg_ParseTuple(args, BATCH_FORMAT "|y*", BATCH_FIELDS(sent), &tags)) {
        return NULL;
    }
    const bool asks = tags.obj != NULL;
    size_t taken = 0;
    gbpy_ring_call call;
    int result = -1;
    if (prepare_batch(&sent) == 0 &&
        (!asks || count_batch(&sent.ids, &tags, sizeof(uint64_t), &sent.given.count) == 0) &&
        gbpy_ring_call_begin(&call, self) == 0) {
        sent.given.tags = tags.buf;
        result = gbpy_ring_call_end(&call, (asks ? gb_actor_ask_async_batch : gb_actor_tell_batch)(
                                               self->handle, &sent.given, sent.timeout_ns, &taken));
    }
    if (result < 0) {
        gbpy_annotate("taken", (long long)taken);
    }
    PyBuffer_Release(&tags);
    finish_batch(&sent);
    return gbpy_none(result);
}

static PyObject *ask_batch(gbpy_object *self, PyObject *args)
{
    batch sent = {0};
    Py_buffer replies;
    uint32_t reply_bytes = 0;
    Py_buffer statuses;
    if (!PyArg_ParseTuple(args, BATCH_FORMAT "w*Iw*", BATCH_FIELDS(sent), &replies, &reply_bytes,
                          &statuses)) {
        return NULL;
    }
    gbpy_ring_call call;
    int result = -1;
    if (prepare_batch(&sent) == 0 &&
        count_batch(&sent.ids, &replies, reply_bytes, &sent.given.count) == 0 &&
        count_batch(&sent.ids, &statuses, sizeof(gb_status), &sent.given.count) == 0 &&
        gbpy_ring_call_begin(&call, self) == 0) {
        result = gbpy_ring_call_end(&call,
                                    gb_actor_ask_batch(self->handle, &sent.given,
                                                       reply_bytes != 0 ? replies.buf : NULL,
                                                       reply_bytes, statuses.buf, sent.timeout_ns));
    }
    PyBuffer_Release(&replies);
    PyBuffer_Release(&statuses);
    finish_batch(&sent);
    return gbpy_none(result);
}

PyTypeObject *gbpy_actors_type_create(PyObject *module)
{
    static PyMethodDef methods[] = {{"_spawn", GBPY_METHOD(spawn), METH_VARARGS, NULL},
                                    {"_release", GBPY_METHOD(release), METH_O, NULL},
                                    {"_read_state", GBPY_METHOD(read_state), METH_VARARGS, NULL},
                                    {"_write_state", GBPY_METHOD(write_state), METH_VARARGS, NULL},
                                    {"_list", GBPY_METHOD(list), METH_VARARGS, NULL},
                                    {"_tell", GBPY_METHOD(tell), METH_VARARGS, NULL},
                                    {"_tell_all", GBPY_METHOD(tell_all), METH_VARARGS, NULL},
                                    {"_ask", GBPY_METHOD(ask), METH_VARARGS, NULL},
                                    {"_post_ask", GBPY_METHOD(post_ask), METH_VARARGS, NULL},
                                    {"_send_batch", GBPY_METHOD(send_batch), METH_VARARGS, NULL},
                                    {"_ask_batch", GBPY_METHOD(ask_batch), METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Actors", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return gbpy_add_type(module, &spec, gbpy_object_type);
}
