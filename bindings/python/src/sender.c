/* The methods that send to actors, whether a ring has those or a cluster. Values come and go as
 * bytes: _sender.py converts them, and the library checks their sizes. */
#include "sender.h"

PyTypeObject *gbpy_sender_type;

int gbpy_count_batch(const Py_buffer *ids, const Py_buffer *values, uint32_t value_bytes,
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

static gb_status tell_within(gbpy_object *self, const message *sent, uint64_t timeout_ns)
{
    return gbpy_calls_of(self)->tell(self->handle, sent->id, sent->kind, sent->bytes,
                                     (size_t)sent->size_bytes, timeout_ns);
}

static PyObject *tell(gbpy_object *self, PyObject *args)
{
    message sent;
    if (!PyArg_ParseTuple(args, MESSAGE_FORMAT, MESSAGE_FIELDS(sent)) || gbpy_enter(self) < 0) {
        return NULL;
    }
    /* With room in the queue it keeps the GIL, which a busy thread would not soon give back. */
    const gb_status status = tell_within(self, &sent, 0);
    gbpy_leave(self);
    if (status != GB_ERROR_BUSY || sent.timeout_ns == 0) {
        return gbpy_none(gbpy_check(status));
    }
    gbpy_ring_call call;
    if (gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(&call, tell_within(self, &sent, sent.timeout_ns)));
}

static PyObject *ask(gbpy_object *self, PyObject *args)
{
    message sent;
    uint32_t reply_bytes = 0;
    char reply[GB_MAX_MESSAGE_BYTES]; /* the library refuses any size but the handler's */
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, MESSAGE_FORMAT "I", MESSAGE_FIELDS(sent), &reply_bytes) ||
        gbpy_ring_call_begin(&call, self) < 0 ||
        gbpy_ring_call_end(&call, gbpy_calls_of(self)->ask(self->handle, sent.id, sent.kind,
                                                           sent.bytes, (size_t)sent.size_bytes,
                                                           reply, reply_bytes, sent.timeout_ns)) <
            0) {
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
    const gb_status status = gbpy_calls_of(self)->post_ask(
        self->handle, sent.id, sent.kind, sent.bytes, (size_t)sent.size_bytes, tag);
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
    return gbpy_count_batch(&sent->ids, &sent->messages, sent->message_bytes, &sent->given.count);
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
    const gbpy_sender_kind *calls = gbpy_calls_of(self);
    const bool asks = tags.obj != NULL;
    size_t taken = 0;
    gbpy_ring_call call;
    int result = -1;
    if (prepare_batch(&sent) == 0 &&
        (!asks || gbpy_count_batch(&sent.ids, &tags, sizeof(uint64_t), &sent.given.count) == 0) &&
        gbpy_ring_call_begin(&call, self) == 0) {
        sent.given.tags = tags.buf;
        result = gbpy_ring_call_end(&call, (asks ? calls->post_asks : calls->tell_batch)(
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
        gbpy_count_batch(&sent.ids, &replies, reply_bytes, &sent.given.count) == 0 &&
        gbpy_count_batch(&sent.ids, &statuses, sizeof(gb_status), &sent.given.count) == 0 &&
        gbpy_ring_call_begin(&call, self) == 0) {
        result = gbpy_ring_call_end(
            &call, gbpy_calls_of(self)->ask_batch(self->handle, &sent.given,
                                                  reply_bytes != 0 ? replies.buf : NULL,
                                                  reply_bytes, statuses.buf, sent.timeout_ns));
    }
    PyBuffer_Release(&replies);
    PyBuffer_Release(&statuses);
    finish_batch(&sent);
    return gbpy_none(result);
}

/* ---- Replies and records ---- */

static PyObject *get_descriptor(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(self) < 0) {
        return NULL;
    }
    int fd = -1;
    const gb_status status = gbpy_calls_of(self)->descriptor(self->handle, &fd);
    gbpy_leave(self);
    return gbpy_check(status) == 0 ? PyLong_FromLong(fd) : NULL;
}

typedef struct collection {
    PyObject *add_record;
    PyObject *add_reply;
    size_t count;
    bool has_failed;
} collection;

static void collect_result(void *user, const gb_result *result)
{
    collection *into = user;
    if (into->has_failed) {
        return;
    }
    const unsigned long long actor = result->actor;
    const unsigned long long tag = result->tag;
    const char *bytes = result->size_bytes != 0 ? result->bytes : "";
    const Py_ssize_t size_bytes = (Py_ssize_t)result->size_bytes;
    PyObject *outcome =
        result->kind == GB_RESULT_RECORD
            ? PyObject_CallFunction(into->add_record, "((KKy#))", actor, tag, bytes, size_bytes)
            : PyObject_CallFunction(into->add_reply, "((Kiiy#))", tag, (int)result->status,
                                    result->code, bytes, size_bytes);
    into->count++;
    into->has_failed = outcome == NULL;
    Py_XDECREF(outcome);
}

/* Drains with no wait, and gives how many results there were. The two functions are the `append` of
 * deques, so no Python code runs, and no Ctrl-C can lose a result. */
static PyObject *collect(gbpy_object *self, PyObject *args)
{
    collection into = {0};
    uint64_t most = 0;
    if (!PyArg_ParseTuple(args, "OOO&", &into.add_record, &into.add_reply, gbpy_to_u64, &most) ||
        gbpy_enter(self) < 0) {
        return NULL;
    }
    const gb_status status = gbpy_calls_of(self)->drain(self->handle, collect_result, &into, most);
    gbpy_leave(self);
    return !into.has_failed && (status == GB_NOT_READY || gbpy_check(status) == 0)
               ? PyLong_FromSize_t(into.count)
               : NULL;
}

int gbpy_add_sender(PyObject *module)
{
    static PyMethodDef methods[] = {{"_tell", GBPY_METHOD(tell), METH_VARARGS, NULL},
                                    {"_ask", GBPY_METHOD(ask), METH_VARARGS, NULL},
                                    {"_post_ask", GBPY_METHOD(post_ask), METH_VARARGS, NULL},
                                    {"_send_batch", GBPY_METHOD(send_batch), METH_VARARGS, NULL},
                                    {"_ask_batch", GBPY_METHOD(ask_batch), METH_VARARGS, NULL},
                                    {"_descriptor", GBPY_METHOD(get_descriptor), METH_NOARGS, NULL},
                                    {"_collect", GBPY_METHOD(collect), METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Sender", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    gbpy_sender_type = gbpy_add_type(module, &spec, gbpy_object_type);
    return gbpy_sender_type != NULL ? 0 : -1;
}
