/* Pipelines: their stages, and one run at a time. _flow.py gives each run a thread. */
#include "capture.h"
#include "service.h"
#include "work.h"

#define STAGE_ARGUMENT_CAPSULE "gbpy_stage_argument"

typedef struct pipeline {
    gbpy_object base; /* the handle is a gb_pipeline */
    uint64_t item_bytes;
    /* Runs are numbered, and those up to this one are to stop. gb_pipeline_cancel alone would miss
     * one that is about to start. */
    _Atomic uint64_t stopped_run;
} pipeline;

static gb_status release(void *handle)
{
    return gb_pipeline_release(handle);
}

static void stop_through(pipeline *self, uint64_t run)
{
    if (self->base.handle != NULL && self->base.generation == gbpy_generation &&
        self->stopped_run < run) {
        self->stopped_run = run;
        gb_pipeline_cancel(self->base.handle);
    }
}

static int begin_close(gbpy_object *object)
{
    stop_through((pipeline *)object, UINT64_MAX);
    return 0;
}

static const gbpy_kind pipeline_kind = {
    .name = "pipeline", .release = release, .begin_close = begin_close};

static PyObject *create(pipeline *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    uint64_t item_bytes = 0;
    if (!PyArg_ParseTuple(args, "O!O&", gbpy_runtime_type, &runtime, gbpy_to_u64, &item_bytes) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    gb_pipeline *handle = NULL;
    int result = gbpy_check(gb_pipeline_create(runtime->base.handle, item_bytes, &handle));
    result = result == 0 ? gbpy_open(&self->base, &pipeline_kind, runtime, handle) : result;
    if (result == 0) {
        self->item_bytes = item_bytes;
    }
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

/* ---- Stages ---- */

static void free_stage_argument(PyObject *capsule)
{
    free(PyCapsule_GetPointer(capsule, STAGE_ARGUMENT_CAPSULE));
}

/* From a gb_stage_arg_kind, a size and the steps back. _pipeline.py checks its dtype. */
static PyObject *make_stage_argument(PyObject *Py_UNUSED(module), PyObject *args)
{
    unsigned short kind = 0;
    uint64_t size_bytes = 0;
    uint32_t steps_back = 0;
    if (!PyArg_ParseTuple(args, "HO&O&", &kind, gbpy_to_u64, &size_bytes, gbpy_to_u32,
                          &steps_back)) {
        return NULL;
    }
    gb_arg *arg = malloc(sizeof *arg);
    if (arg == NULL) {
        return PyErr_NoMemory();
    }
    *arg = gb_stage_arg_(kind, size_bytes, steps_back);
    PyObject *capsule = PyCapsule_New(arg, STAGE_ARGUMENT_CAPSULE, free_stage_argument);
    if (capsule == NULL) {
        free(arg);
    }
    return capsule;
}

static int bind_stage_argument(PyObject *value, const gbpy_param *Py_UNUSED(param), gb_arg *arg)
{
    if (!PyCapsule_IsValid(value, STAGE_ARGUMENT_CAPSULE)) {
        return 0;
    }
    *arg = *(gb_arg *)PyCapsule_GetPointer(value, STAGE_ARGUMENT_CAPSULE);
    return 1;
}

static gb_status keep(void *handle, gb_kernel *kernel, gb_range range, const gb_arg *args,
                      size_t arg_count)
{
    return gb_pipeline_add_kernel(handle, kernel, range, args, arg_count);
}

static PyObject *add(pipeline *self, PyObject *args)
{
    return gbpy_capture(&self->base, args, bind_stage_argument, keep);
}

/* ---- Runs ---- */

#define REPORT(member) GBPY_FIELD(gb_flow_report, member)
static const gbpy_field report_fields[] = {REPORT(failed_stage),
                                           REPORT(items_taken),
                                           REPORT(items_delivered),
                                           REPORT(batches_delivered),
                                           REPORT(elapsed_ns),
                                           REPORT(device),
                                           {0}};

typedef struct run {
    pipeline *owner;
    uint64_t number;
    PyObject *source; /* these three are borrowed, and may be None */
    PyObject *sink;
    PyObject *progress;
    uint64_t result_bytes; /* of one item, or of a batch's summary */
    bool is_summary;
    PyObject *failure; /* what one of the three has raised */
} run;

static gb_status stopped(void)
{
    return gb_fail(GB_ERROR_CANCELLED, "the run was stopped");
}

/* Ends a callback, which has raised if `result` is NULL. */
static gb_status end_callback(run *self, PyObject *result, PyGILState_STATE gil)
{
    if (result == NULL) {
        gbpy_saved_error error = gbpy_error_save();
        PyErr_NormalizeException(&error.type, &error.value, &error.traceback);
        if (self->failure == NULL) {
            self->failure = Py_XNewRef(error.value);
        }
        gbpy_error_restore(error);
        PyErr_Clear();
    }
    Py_XDECREF(result);
    gbpy_callback_end(gil);
    return result != NULL ? GB_OK : stopped();
}

/* source(capacity) gives the bytes of up to that many items, or None for a pause. */
static gb_status take_items(void *user, void *items, uint64_t capacity, uint64_t *count)
{
    run *self = user;
    PyGILState_STATE gil;
    if (!gbpy_callback_begin(&gil)) {
        return stopped();
    }
    *count = 0;
    PyObject *given = PyObject_CallFunction(self->source, "K", (unsigned long long)capacity);
    const bool pauses = given == Py_None;
    Py_buffer view;
    if (given != NULL && !pauses) {
        if (gbpy_borrow(given, false, "the source's items", &view) == 0) {
            const uint64_t whole = (uint64_t)view.len / self->owner->item_bytes;
            *count = whole < capacity ? whole : capacity;
            PyThreadState *saved = PyEval_SaveThread();
            memcpy(items, view.buf, *count * self->owner->item_bytes);
            PyEval_RestoreThread(saved);
            PyBuffer_Release(&view);
        } else {
            Py_CLEAR(given);
        }
    }
    const gb_status status = end_callback(self, given, gil);
    return pauses ? GB_NOT_READY : status;
}

/* sink(bytearray) gets a copy, which it may keep. */
static gb_status give_results(void *user, const void *results, uint64_t Py_UNUSED(first),
                              uint64_t count)
{
    run *self = user;
    PyGILState_STATE gil;
    if (!gbpy_callback_begin(&gil)) {
        return stopped();
    }
    const uint64_t size_bytes = self->result_bytes * (self->is_summary ? 1 : count);
    PyObject *copy = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size_bytes);
    if (copy != NULL) {
        char *bytes = PyByteArray_AsString(copy);
        PyThreadState *saved = PyEval_SaveThread();
        memcpy(bytes, results, size_bytes);
        PyEval_RestoreThread(saved);
    }
    return end_callback(self, PyObject_CallFunction(self->sink, "(N)", copy), gil);
}

static gb_status note_progress(void *user, const gb_flow_report *report)
{
    run *self = user;
    if (self->owner->stopped_run >= self->number) {
        return stopped();
    }
    if (self->progress == Py_None) {
        return GB_OK;
    }
    PyGILState_STATE gil;
    if (!gbpy_callback_begin(&gil)) {
        return stopped();
    }
    return end_callback(
        self, PyObject_CallFunction(self->progress, "(N)", gbpy_record(report, report_fields)),
        gil);
}

/* Gives the report, and an exception or None. */
static PyObject *flow_with(run *self, gb_flow_desc *flow, const gb_launch_desc *desc)
{
    flow->flags = desc->flags;
    flow->device = desc->device;
    flow->retry = desc->retry;
    flow->timeout_ns = desc->timeout_ns;
    flow->tenant = desc->tenant;
    flow->priority = desc->priority;
    flow->trace = desc->trace;
    flow->source = self->source != Py_None ? take_items : NULL;
    flow->sink = self->sink != Py_None ? give_results : NULL;
    flow->progress = note_progress;
    flow->user = self;

    gb_flow_report report = {.struct_size = sizeof report, .failed_stage = -1};
    gb_status status = GB_OK;
    if (self->owner->stopped_run >= self->number) {
        status = stopped();
    } else {
        GBPY_UNLOCKED(status, gb_pipeline_run(self->owner->base.handle, flow, &report));
    }
    PyObject *failure = Py_NewRef(Py_None);
    if (status != GB_OK) {
        Py_DECREF(failure);
        failure = status == GB_ERROR_CANCELLED && self->failure != NULL
                      ? Py_NewRef(self->failure)
                      : gbpy_exception(status, gb_last_error());
    }
    Py_CLEAR(self->failure);
    return failure != NULL ? Py_BuildValue("(NN)", gbpy_record(&report, report_fields), failure)
                           : NULL;
}

/* Earlier launches may still have the array. */
static int borrow(pipeline *self, PyObject *array, bool writes, const char *what, Py_buffer *view)
{
    if (array == Py_None) {
        return 0;
    }
    return gbpy_borrow(array, writes, what, view) == 0
               ? gbpy_wait_for_array(self->base.runtime, view)
               : -1;
}

/* _pipeline.py has checked that the arrays have room for `item_count` items. */
static PyObject *run_flow(pipeline *self, PyObject *args, PyObject *kwargs)
{
    run this_run = {.owner = self};
    gb_flow_desc flow = {.struct_size = sizeof flow};
    PyObject *arrays[2] = {NULL, NULL};
    int is_summary = 0;
    if (!PyArg_ParseTuple(args, "O&OOO&OOOO&pO&O&O&", gbpy_to_u64, &this_run.number, &arrays[0],
                          &arrays[1], gbpy_to_u64, &flow.item_count, &this_run.source,
                          &this_run.sink, &this_run.progress, gbpy_to_u64, &this_run.result_bytes,
                          &is_summary, gbpy_to_u64, &flow.batch_items, gbpy_to_u64,
                          &flow.memory_bytes, gbpy_to_timeout, &flow.batch_timeout_ns) ||
        gbpy_enter(&self->base) < 0) {
        return NULL;
    }
    this_run.is_summary = is_summary;
    flow.batch_timeout_ns += flow.batch_timeout_ns == 0; /* which would be no limit */
    Py_buffer input = {0};
    Py_buffer output = {0};
    gbpy_options options;
    PyObject *result = NULL;
    if (gbpy_options_read(&options, kwargs) >= 0 &&
        borrow(self, arrays[0], false, "`items`", &input) == 0 &&
        borrow(self, arrays[1], true, "`out`", &output) == 0) {
        flow.input = input.buf;
        flow.output = output.buf;
        result = flow_with(&this_run, &flow, &options.desc);
    }
    PyBuffer_Release(&input);
    PyBuffer_Release(&output);
    gbpy_options_finish(&options);
    gbpy_leave(&self->base);
    return result;
}

static PyObject *stop(pipeline *self, PyObject *number)
{
    uint64_t run_number = 0;
    if (!gbpy_to_u64(number, &run_number)) {
        return NULL;
    }
    stop_through(self, run_number);
    Py_RETURN_NONE;
}

int gbpy_add_pipeline(PyObject *module)
{
    static PyMethodDef functions[] = {{"stage_argument", make_stage_argument, METH_VARARGS, NULL},
                                      {0}};
    static PyMethodDef methods[] = {
        {"_create", GBPY_METHOD(create), METH_VARARGS, NULL},
        {"_add", GBPY_METHOD(add), METH_VARARGS, NULL},
        {"_run", GBPY_METHOD(run_flow), METH_VARARGS | METH_KEYWORDS, NULL},
        {"_stop", GBPY_METHOD(stop), METH_O, NULL},
        {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Pipeline", sizeof(pipeline), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return gbpy_add_type(module, &spec, gbpy_object_type) != NULL
               ? PyModule_AddFunctions(module, functions)
               : -1;
}
