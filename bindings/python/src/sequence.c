/* Sequences: launches that are captured once, and replayed with one call. */
#include "capture.h"
#include "service.h"

#define STATS(member) GBPY_FIELD(gb_sequence_stats, member)
static const gbpy_field stats_fields[] = {
    STATS(launches), STATS(recorded_launches), STATS(recordings), {0}};

static gb_status release(void *handle)
{
    gb_sequence_release(handle);
    return GB_OK;
}

static const gbpy_kind sequence_kind = {.name = "sequence", .release = release};

static PyObject *create(gbpy_object *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    if (!PyArg_ParseTuple(args, "O!", gbpy_runtime_type, &runtime) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    gb_sequence *handle = NULL;
    int result = gbpy_check(gb_sequence_create(runtime->base.handle, &handle));
    result = result == 0 ? gbpy_open(self, &sequence_kind, runtime, handle) : result;
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

static gb_status keep(void *sequence, gb_kernel *kernel, gb_range range, const gb_arg *args,
                      size_t arg_count)
{
    return gb_sequence_add(sequence, kernel, range, args, arg_count);
}

static PyObject *add(gbpy_object *self, PyObject *args)
{
    return gbpy_capture(self, args, NULL, keep);
}

static gb_status submit(void *sequence, const gb_launch_desc *desc, gb_event **event)
{
    return gb_sequence_replay(sequence, desc, event);
}

static PyObject *replay(gbpy_object *self, PyObject *args)
{
    int waits = 0;
    PyObject *kwargs = NULL;
    if (!PyArg_ParseTuple(args, "pO!", &waits, &PyDict_Type, &kwargs) || gbpy_enter(self) < 0) {
        return NULL;
    }
    gbpy_options options;
    PyObject *result = NULL;
    if (gbpy_options_read(&options, kwargs) >= 0) {
        result = gbpy_submit(self->runtime, NULL, &options.desc, submit, self->handle, waits);
    }
    gbpy_options_finish(&options);
    gbpy_leave(self);
    return result;
}

static PyObject *get_stats(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_check_open(self) < 0) {
        return NULL;
    }
    gb_sequence_stats stats = {.struct_size = sizeof stats};
    return gbpy_record_after(gb_sequence_get_stats(self->handle, &stats), &stats, stats_fields);
}

int gbpy_add_sequence(PyObject *module)
{
    static PyMethodDef methods[] = {{"_create", GBPY_METHOD(create), METH_VARARGS, NULL},
                                    {"_add", GBPY_METHOD(add), METH_VARARGS, NULL},
                                    {"_replay", GBPY_METHOD(replay), METH_VARARGS, NULL},
                                    {"_stats", GBPY_METHOD(get_stats), METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.LaunchSequence", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return gbpy_add_type(module, &spec, gbpy_object_type) != NULL ? 0 : -1;
}
