/* The runtime's object: making it, waiting for its work, and closing it with all that it has. */
#include "binding.h"

PyTypeObject *gbpy_runtime_type;

static gb_status destroy(void *handle)
{
    return gb_runtime_destroy(handle);
}

/* A failure is kept for the end, since the runtime goes all the same. */
static int close_objects(gbpy_runtime *runtime)
{
    PyObject *failure[3] = {NULL, NULL, NULL};
    int result = 0;
    for (gbpy_object *object; result == 0 && (object = LIST_FIRST(&runtime->objects)) != NULL;) {
        Py_INCREF((PyObject *)object);
        result = gbpy_close(object);
        if (result < 0 && object->handle == NULL && PyErr_ExceptionMatches(PyExc_Exception)) {
            if (failure[0] == NULL) {
                PyErr_Fetch(&failure[0], &failure[1], &failure[2]);
            }
            PyErr_Clear();
            result = 0;
        }
        Py_DECREF((PyObject *)object);
    }
    if (result == 0 && failure[0] != NULL) {
        PyErr_Restore(failure[0], failure[1], failure[2]);
        return -1;
    }
    for (int i = 0; i < 3; i++) {
        Py_XDECREF(failure[i]);
    }
    return result;
}

static int begin_close(gbpy_object *object)
{
    for (unsigned naps = 0; object->users != 0;) {
        if (gbpy_nap(&naps) < 0) {
            return -1;
        }
    }
    return close_objects(object->runtime);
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
        PyObject *exception[3];
        PyErr_Fetch(&exception[0], &exception[1], &exception[2]);
        if (gbpy_close(&runtime->base) < 0) {
            PyErr_WriteUnraisable((PyObject *)runtime);
        }
        PyErr_Restore(exception[0], exception[1], exception[2]);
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
    self->base.kept = Py_NewRef(setups);
    Py_RETURN_NONE;
}

static gb_status attempt_wait(void *handle, uint64_t timeout_ns)
{
    return gb_runtime_wait(handle, timeout_ns);
}

static PyObject *wait_for_work(gbpy_runtime *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    if (!gbpy_to_timeout(timeout, &timeout_ns) || gbpy_enter(&self->base) < 0) {
        return NULL;
    }
    gb_status status = GB_OK;
    int result = gbpy_wait(&self->base, attempt_wait, self->base.handle, timeout_ns, &status);
    result = result == 0 ? gbpy_check(status) : result;
    gbpy_leave(&self->base);
    return gbpy_none(result);
}

int gbpy_add_runtime(PyObject *module)
{
    static PyMethodDef methods[] = {{"_open", GBPY_METHOD(open_runtime), METH_VARARGS, NULL},
                                    {"_wait", GBPY_METHOD(wait_for_work), METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Runtime", sizeof(gbpy_runtime), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    gbpy_runtime_type = gbpy_add_type(module, &spec, gbpy_object_type);
    return gbpy_runtime_type != NULL ? 0 : -1;
}
