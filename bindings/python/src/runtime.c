/* The runtime's object: making it, waiting for its work, and closing it with all that it has. */
#include "buffer.h"
#include "work.h"

/* What wait() spends on its own thread, so that most waits start no other. */
#define FIRST_WAIT_NS UINT64_C(10000000)

PyTypeObject *gbpy_runtime_type;

static gb_status destroy(void *handle)
{
    return gb_runtime_destroy(handle);
}

static gbpy_object *next_to_close(gbpy_runtime *runtime, bool only_mappings)
{
    gbpy_object *object = LIST_FIRST(&runtime->objects);
    while (object != NULL && only_mappings && !object->kind->is_mapping) {
        object = LIST_NEXT(object, link);
    }
    return object;
}

/* The first failure of an object that has gone all the same is kept, and closing goes on. */
static int close_objects(gbpy_runtime *runtime, bool only_mappings, gbpy_saved_error *failure)
{
    int result = 0;
    for (gbpy_object *object; result == 0 && (object = next_to_close(runtime, only_mappings));) {
        Py_INCREF((PyObject *)object);
        result = gbpy_close_here(object);
        if (result < 0 && object->handle == NULL && PyErr_ExceptionMatches(PyExc_Exception)) {
            *failure = failure->type == NULL ? gbpy_error_save() : *failure;
            PyErr_Clear();
            result = 0;
        }
        Py_DECREF((PyObject *)object);
    }
    return result;
}

/* A call on another thread may be waiting for a mapping, or be about to make one. */
static int await_calls(gbpy_runtime *runtime, gbpy_saved_error *failure)
{
    for (unsigned naps = 0; close_objects(runtime, true, failure) == 0;) {
        if (runtime->base.users == 0) {
            return 0;
        }
        if (gbpy_nap(&naps) < 0) {
            break;
        }
    }
    return -1;
}

static int finish_works(gbpy_runtime *runtime)
{
    int result = 0;
    gbpy_hold(&runtime->base);
    for (gbpy_work *work; result >= 0 && (work = TAILQ_FIRST(&runtime->works)) != NULL;) {
        work->references++;
        result = gbpy_work_wait(runtime, work, GB_WAIT_FOREVER);
        gbpy_work_release(work);
    }
    gbpy_drop(&runtime->base);
    return result;
}

static int begin_close(gbpy_object *object)
{
    gbpy_runtime *runtime = object->runtime;
    gbpy_saved_error failure = {0};
    if (gbpy_is_exiting && object->users != 0) {
        return 0;
    }
    if (await_calls(runtime, &failure) < 0 || finish_works(runtime) < 0 ||
        close_objects(runtime, false, &failure) < 0) {
        Py_XDECREF(failure.type);
        Py_XDECREF(failure.value);
        Py_XDECREF(failure.traceback);
        return -1;
    }
    return gbpy_error_restore(failure);
}

static const gbpy_kind runtime_kind = {
    .name = "runtime", .release = destroy, .release_may_block = true, .begin_close = begin_close};

void gbpy_runtime_keep(gbpy_runtime *runtime)
{
    Py_INCREF((PyObject *)runtime);
    runtime->keepers++;
}

void gbpy_runtime_let_go(gbpy_runtime *runtime)
{
    if (--runtime->keepers == 0 && runtime->base.is_closed && !gbpy_is_exiting) {
        const gbpy_saved_error earlier = gbpy_error_save();
        if (gbpy_close(&runtime->base) < 0) {
            gbpy_report_closing((PyObject *)runtime);
        }
        gbpy_error_restore(earlier);
    }
    Py_DECREF((PyObject *)runtime);
}

static PyObject *open_runtime(gbpy_runtime *self, PyObject *args)
{
    PyObject *policy = NULL;
    PyObject *setups = NULL;
    if (!PyArg_ParseTuple(args, "OO!", &policy, &PyTuple_Type, &setups)) {
        return NULL;
    }
    gb_runtime_desc desc = {.struct_size = sizeof desc};
    if (policy != Py_None) {
        desc.policy = PyCapsule_GetPointer(policy, GBPY_POLICY_CAPSULE);
        if (desc.policy == NULL) {
            return NULL;
        }
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(setups); i++) {
        gbpy_setup *setup = PyCapsule_GetPointer(PyTuple_GetItem(setups, i), GBPY_SETUP_CAPSULE);
        if (setup == NULL) {
            return NULL;
        }
        setup->amend(setup, &desc);
    }
    gb_runtime *handle = NULL;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_runtime_create(&desc, &handle));
    if (gbpy_check(status) < 0 || gbpy_open(&self->base, &runtime_kind, self, handle) < 0) {
        return NULL;
    }
    TAILQ_INIT(&self->works);
    (void)gb_device_find(handle, "cpu", &self->cpu);
    self->base.kept = Py_NewRef(setups);
    Py_RETURN_NONE;
}

/* Short waits in turn would each take in newer work, which other threads could keep up for ever. */
typedef struct waiting {
    gbpy_errand errand;
    gbpy_runtime *runtime;
    uint64_t timeout_ns;
} waiting;

static gb_status run_wait(gbpy_errand *errand)
{
    const waiting *wait = (waiting *)errand;
    return gb_runtime_wait(wait->runtime->base.handle, wait->timeout_ns);
}

static void end_wait(gbpy_errand *errand)
{
    gbpy_drop(&((waiting *)errand)->runtime->base);
    free(errand);
}

static int wait_elsewhere(gbpy_runtime *runtime, uint64_t timeout_ns)
{
    if (timeout_ns == GB_WAIT_FOREVER && gbpy_check_mappings(runtime) < 0) {
        return -1;
    }
    waiting *wait = malloc(sizeof *wait);
    if (wait == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    *wait = (waiting){{.run = run_wait, .abandoned = end_wait}, runtime, timeout_ns};
    gbpy_hold(&runtime->base);
    if (gbpy_errand_run(&wait->errand) < 0) {
        return -1;
    }
    const int result = gbpy_check(wait->errand.status);
    end_wait(&wait->errand);
    return result;
}

static int wait_entered(gbpy_runtime *self, uint64_t timeout_ns)
{
    const uint64_t first_ns = timeout_ns < FIRST_WAIT_NS ? timeout_ns : FIRST_WAIT_NS;
    const uint64_t rest_ns = timeout_ns == GB_WAIT_FOREVER ? timeout_ns : timeout_ns - first_ns;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_runtime_wait(self->base.handle, first_ns));
    const int result =
        status == GB_NOT_READY && rest_ns != 0 ? wait_elsewhere(self, rest_ns) : gbpy_check(status);
    return result == 0 && gbpy_works_settle(self) == 0 ? gbpy_await_returns(self) : -1;
}

static PyObject *wait_for_work(gbpy_runtime *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    if (!gbpy_to_timeout(timeout, &timeout_ns) || gbpy_enter(&self->base) < 0) {
        return NULL;
    }
    const int result = wait_entered(self, timeout_ns);
    gbpy_leave(&self->base);
    return gbpy_none(result);
}

/* Cancels what Python has submitted, and waits for the closing no longer than `timeout`. */
static PyObject *close_in_haste(gbpy_runtime *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    if (!gbpy_to_timeout(timeout, &timeout_ns)) {
        return NULL;
    }
    if (self->base.handle == NULL || self->base.generation != gbpy_generation) {
        Py_RETURN_NONE;
    }
    gbpy_work *work = NULL;
    TAILQ_FOREACH_REVERSE (work, &self->works, gbpy_works, link) {
        gbpy_work_cancel(work);
    }
    int result = gbpy_close_elsewhere(&self->base);
    const uint64_t start_ns = gbpy_now_ns();
    for (unsigned naps = 0;
         result == 0 && self->base.handle != NULL && gbpy_now_ns() - start_ns < timeout_ns;) {
        result = gbpy_nap(&naps);
    }
    return gbpy_none(result);
}

int gbpy_add_runtime(PyObject *module)
{
    static PyMethodDef methods[] = {{"_open", GBPY_METHOD(open_runtime), METH_VARARGS, NULL},
                                    {"_wait", GBPY_METHOD(wait_for_work), METH_O, NULL},
                                    {"_close_in_haste", GBPY_METHOD(close_in_haste), METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Runtime", sizeof(gbpy_runtime), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    gbpy_runtime_type = gbpy_add_type(module, &spec, gbpy_object_type);
    return gbpy_runtime_type != NULL ? 0 : -1;
}
