/* The methods of a ring as a whole. */
#include "ring.h"

PyTypeObject *gbpy_ring_type;

static PyObject *settle(gbpy_object *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    gbpy_ring_call call;
    if (!gbpy_to_timeout(timeout, &timeout_ns) || gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(&call, gb_ring_settle(self->handle, timeout_ns)));
}

static PyObject *set_tick(gbpy_object *self, PyObject *args)
{
    uint64_t period_ns = 0;
    gb_kind kind = 0;
    const char *message = NULL;
    Py_ssize_t size_bytes = 0;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "O&Iy#", gbpy_to_timeout, &period_ns, &kind, &message,
                          &size_bytes) ||
        gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(
        &call, gb_ring_set_tick(self->handle, period_ns, kind, message, (size_t)size_bytes)));
}

static PyObject *connect_port(gbpy_object *self, PyObject *args)
{
    uint32_t port = 0;
    gbpy_object *target = NULL;
    gb_kind kind = 0;
    if (!PyArg_ParseTuple(args, "O&|O!I", gbpy_to_u32, &port, gbpy_ring_type, &target, &kind) ||
        (target != NULL && gbpy_enter(target) < 0)) {
        return NULL;
    }
    gbpy_ring_call call;
    int result = gbpy_ring_call_begin(&call, self);
    if (result == 0) {
        result = gbpy_ring_call_end(
            &call,
            gb_ring_connect(self->handle, port, target != NULL ? target->handle : NULL, kind));
    }
    if (target != NULL) {
        gbpy_leave(target);
    }
    return gbpy_none(result);
}

static PyObject *move(gbpy_object *self, PyObject *args)
{
    const char *selector = NULL;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "s:move", &selector) || gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(&call, gb_ring_move(self->handle, selector)));
}

static PyObject *use_snapshot(gbpy_object *self, PyObject *args,
                              gb_status (*use)(gb_ring *ring, const char *path, uint32_t schema))
{
    const char *path = NULL;
    uint32_t schema = 0;
    gbpy_ring_call call;
    if (!PyArg_ParseTuple(args, "yO&", &path, gbpy_to_u32, &schema) ||
        gbpy_ring_call_begin(&call, self) < 0) {
        return NULL;
    }
    return gbpy_none(gbpy_ring_call_end(&call, use(self->handle, path, schema)));
}

static PyObject *save(gbpy_object *self, PyObject *args)
{
    return use_snapshot(self, args, gb_ring_save);
}

static PyObject *restore(gbpy_object *self, PyObject *args)
{
    return use_snapshot(self, args, gb_ring_restore);
}

/* In the order of RingStats. */
static PyObject *describe_stats(const gb_ring_stats *stats, const char *selector)
{
#define COUNT(field) (unsigned long long)stats->field
    return Py_BuildValue(
        "(isIIIINNKKKKKKKKKKKKKKKKKK)", (int)stats->mode, selector, stats->grid_size,
        stats->block_size, stats->queue_capacity, stats->state_bytes,
        PyBool_FromLong(stats->is_awake), PyBool_FromLong(stats->is_stalled), COUNT(actors),
        COUNT(queued), COUNT(handled), COUNT(refused), COUNT(actor_sends), COUNT(spilled),
        COUNT(carried), COUNT(emitted), COUNT(dead_letters), COUNT(timeouts), COUNT(expired),
        COUNT(launches), COUNT(moves), COUNT(memory_bytes), COUNT(checkpoint_bytes),
        COUNT(journal_bytes), COUNT(checkpoints), COUNT(recoveries));
}

static PyObject *get_stats(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(self) < 0) {
        return NULL;
    }
    gb_ring_stats stats = {.struct_size = sizeof stats};
    gb_device_info device = {.struct_size = sizeof device};
    PyObject *described = gbpy_check(gb_ring_get_stats(self->handle, &stats)) == 0 &&
                                  gbpy_check(gb_device_get_info(stats.device, &device)) == 0
                              ? describe_stats(&stats, device.selector)
                              : NULL;
    gbpy_leave(self);
    return described;
}

int gbpy_add_ring(PyObject *module)
{
    static PyMethodDef methods[] = {{"_create", GBPY_METHOD(gbpy_ring_create), METH_VARARGS, NULL},
                                    {"_settle", GBPY_METHOD(settle), METH_O, NULL},
                                    {"_set_tick", GBPY_METHOD(set_tick), METH_VARARGS, NULL},
                                    {"_connect", GBPY_METHOD(connect_port), METH_VARARGS, NULL},
                                    {"_move", GBPY_METHOD(move), METH_VARARGS, NULL},
                                    {"_save", GBPY_METHOD(save), METH_VARARGS, NULL},
                                    {"_restore", GBPY_METHOD(restore), METH_VARARGS, NULL},
                                    {"_stats", GBPY_METHOD(get_stats), METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Ring", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    PyTypeObject *base = gbpy_actors_type_create(module);
    gbpy_ring_type = base != NULL ? gbpy_add_type(module, &spec, base) : NULL;
    return gbpy_ring_type != NULL ? 0 : -1;
}
