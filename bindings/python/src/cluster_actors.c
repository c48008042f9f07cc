/* The methods of a cluster's actors that a ring lacks, and their type as the cluster records it. */
#include "cluster.h"
#include "service.h"

static gb_cluster_actors *actors_of(const gbpy_object *self)
{
    return ((gbpy_cluster_actors *)self->handle)->actors;
}

static gb_status open_handle(gb_cluster *cluster, const char *type, uint64_t timeout_ns,
                             gbpy_cluster_actors *handle)
{
    const gb_status status = gbpy_results_create(&handle->results);
    return status == GB_OK
               ? gbpy_library.cluster_actors_open(cluster, type, timeout_ns, &handle->actors)
               : status;
}

static PyObject *open_actors(gbpy_object *self, PyObject *args)
{
    gbpy_runtime *cluster = NULL;
    const char *type = NULL;
    uint64_t timeout_ns = 0;
    gbpy_cluster_actors made = {0};
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "O!sO&O&:actors", gbpy_cluster_type, &cluster, &type,
                          gbpy_to_timeout, &timeout_ns, gbpy_to_timeout,
                          &made.patient.patience_ns) ||
        gbpy_ring_call_begin(&call, &cluster->base) < 0) {
        return NULL;
    }
    const int result =
        gbpy_ring_call_end(&call, open_handle(cluster->base.handle, type, timeout_ns, &made));
    gbpy_cluster_actors *handle = result == 0 ? malloc(sizeof *handle) : NULL;
    if (handle == NULL) {
        (void)gbpy_library.cluster_actors_close(made.actors, 0);
        gbpy_results_destroy(made.results);
        return result == 0 ? PyErr_NoMemory() : NULL;
    }
    *handle = made;
    return gbpy_none(gbpy_open(self, &gbpy_cluster_actors_kind.object, cluster, handle));
}

/* The nested tuples that _parts.py calls a Description. None for NULL. */
/* NOLINTNEXTLINE(misc-no-recursion): the library limits the depth of a type. */
static PyObject *describe_layout(const gb_cluster_layout *layout)
{
    if (layout == NULL) {
        Py_RETURN_NONE;
    }
    const bool has_fields = layout->kind == GB_LAYOUT_STRUCT || layout->kind == GB_LAYOUT_UNION;
    PyObject *fields = PyTuple_New(has_fields ? layout->count : 0);
    for (uint32_t i = 0; fields != NULL && has_fields && i < layout->count; i++) {
        const gb_cluster_field *each = &layout->fields[i];
        PyObject *field =
            Py_BuildValue("(NKN)", gbpy_text(each->name), (unsigned long long)each->offset_bytes,
                          describe_layout(each->layout));
        if (field == NULL || PyTuple_SetItem(fields, i, field) < 0) {
            Py_CLEAR(fields);
        }
    }
    return fields != NULL
               ? Py_BuildValue("(iIiINN)", (int)layout->kind, layout->size_bytes, (int)layout->type,
                               layout->count, describe_layout(layout->element), fields)
               : NULL;
}

/* Its shard count, its schema, and what _actor_type.py calls a TypeDescription. */
static PyObject *describe(const gb_cluster_type_info *type)
{
    PyObject *handlers = PyTuple_New(type->handler_count);
    for (gb_kind kind = 0; handlers != NULL && kind < type->handler_count; kind++) {
        const gb_cluster_handler_info *each = type->handlers[kind];
        PyObject *handler = Py_BuildValue("(N(IN)(IN))", gbpy_text(each->name), each->message_bytes,
                                          describe_layout(each->message), each->reply_bytes,
                                          describe_layout(each->reply));
        if (handler == NULL || PyTuple_SetItem(handlers, kind, handler) < 0) {
            Py_CLEAR(handlers);
        }
    }
    return handlers != NULL ? Py_BuildValue("(II(NO(IN)N))", type->shard_count, type->schema,
                                            gbpy_text(type->id), Py_False, type->state_bytes,
                                            describe_layout(type->state), handlers)
                            : NULL;
}

static PyObject *describe_type(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(self) < 0) {
        return NULL;
    }
    const gb_cluster_type_info *type = NULL;
    const gb_status status = gbpy_library.cluster_actors_get_type(actors_of(self), &type);
    PyObject *description = status == GB_OK ? describe(type) : gbpy_raise(status);
    gbpy_leave(self);
    return description;
}

static PyObject *find_kind(gbpy_object *self, PyObject *handler)
{
    const char *name = gbpy_utf8(handler, "a handler's name");
    gb_kind kind = 0;
    gbpy_ring_call call;
    if (name == NULL || gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(
        gbpy_ring_call_end(&call, gbpy_library.cluster_find_kind(actors_of(self), name, &kind)));
}

static PyObject *flush(gbpy_object *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    gbpy_ring_call call;
    if (!gbpy_to_timeout(timeout, &timeout_ns) || gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(
        gbpy_ring_call_end(&call, gbpy_library.cluster_flush(actors_of(self), timeout_ns)));
}

static PyObject *read_state(gbpy_object *self, PyObject *args)
{
    uint64_t id = 0;
    Py_buffer state;
    uint64_t timeout_ns = 0;
    if (!PyArg_ParseTuple(args, "O&w*O&", gbpy_to_u64, &id, &state, gbpy_to_timeout, &timeout_ns)) {
        return NULL;
    }
    gbpy_ring_call call;
    int result = gbpy_ring_call_begin(&call, self);
    if (result == 0) {
        result = gbpy_ring_call_end(&call,
                                    gbpy_library.cluster_read_state(actors_of(self), id, state.buf,
                                                                    (size_t)state.len, timeout_ns));
    }
    PyBuffer_Release(&state);
    return gbpy_none(result);
}

static PyObject *release(gbpy_object *self, PyObject *args)
{
    uint64_t id = 0;
    uint64_t timeout_ns = 0;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "O&O&", gbpy_to_u64, &id, gbpy_to_timeout, &timeout_ns) ||
        gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(
        &call, gbpy_library.cluster_release_actor(actors_of(self), id, timeout_ns)));
}

static PyObject *subscribe(gbpy_object *self, PyObject *is_wanted)
{
    gbpy_ring_call call;
    const gb_result_function on_record = is_wanted == Py_True ? gbpy_results_add : NULL;
    if (gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    gbpy_results *results = ((gbpy_cluster_actors *)self->handle)->results;
    return gbpy_none(gbpy_ring_call_end(
        &call, gbpy_library.cluster_subscribe(actors_of(self), on_record, results)));
}

/* The library's counts, and how many records have found no room here. */
static PyObject *get_stats(gbpy_object *self, PyObject *Py_UNUSED(none))
{
#define COUNT(name) GBPY_FIELD(gb_cluster_actors_stats, name)
    static const gbpy_field fields[] = {COUNT(queued),
                                        COUNT(queued_bytes),
                                        COUNT(acknowledged),
                                        COUNT(batches),
                                        COUNT(retries),
                                        COUNT(awaited),
                                        COUNT(timeouts),
                                        COUNT(recalls),
                                        COUNT(dropped_replies),
                                        COUNT(records),
                                        {0}};
    if (gbpy_enter(self) < 0) {
        return NULL;
    }
    gb_cluster_actors_stats stats = {.struct_size = sizeof stats};
    const gb_status status = gbpy_library.cluster_actors_get_stats(actors_of(self), &stats);
    const unsigned long long lost =
        gbpy_results_lost_records(((gbpy_cluster_actors *)self->handle)->results);
    gbpy_leave(self);
    return Py_BuildValue("(NK)", gbpy_record_after(status, &stats, fields), lost);
}

int gbpy_add_cluster_actors(PyObject *module)
{
    static PyMethodDef methods[] = {{"_open", GBPY_METHOD(open_actors), METH_VARARGS, NULL},
                                    {"_describe", GBPY_METHOD(describe_type), METH_NOARGS, NULL},
                                    {"_find_kind", GBPY_METHOD(find_kind), METH_O, NULL},
                                    {"_flush", GBPY_METHOD(flush), METH_O, NULL},
                                    {"_read_state", GBPY_METHOD(read_state), METH_VARARGS, NULL},
                                    {"_release", GBPY_METHOD(release), METH_VARARGS, NULL},
                                    {"_subscribe", GBPY_METHOD(subscribe), METH_O, NULL},
                                    {"_stats", GBPY_METHOD(get_stats), METH_NOARGS, NULL},
                                    {"_set_patience", GBPY_METHOD(gbpy_set_patience), METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.ClusterActors", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return gbpy_add_type(module, &spec, gbpy_sender_type) != NULL ? 0 : -1;
}
