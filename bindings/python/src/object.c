/* The base of every object that owns a handle: it keeps the handle valid while calls use it, and
 * releases it once, whichever of close(), the runtime's end and the garbage collector comes first.
 */
#include "binding.h"

PyTypeObject *gbpy_object_type;

static bool is_runtime(const gbpy_object *object)
{
    return object == &object->runtime->base;
}

int gbpy_open(gbpy_object *object, const gbpy_kind *kind, gbpy_runtime *runtime, void *handle)
{
    if (object->kind != NULL) {
        gb_status ignored = GB_OK;
        GBPY_UNLOCKED(ignored, kind->release(handle));
        (void)ignored;
        PyErr_Format(PyExc_TypeError, "a %s cannot be initialized twice", kind->name);
        return -1;
    }
    object->kind = kind;
    object->runtime = runtime;
    object->handle = handle;
    object->generation = gbpy_generation;
    if (!is_runtime(object)) {
        Py_INCREF((PyObject *)runtime);
        LIST_INSERT_HEAD(&runtime->objects, object, link);
    }
    return 0;
}

static bool is_closed(const gbpy_object *object)
{
    return object->is_closed ||
           (object->needs_kept && ((const gbpy_object *)object->kept)->is_closed);
}

int gbpy_check_open(const gbpy_object *object)
{
    if (object->kind == NULL) {
        PyErr_SetString(PyExc_TypeError, "the object has not been initialized");
        return -1;
    }
    if (object->generation != gbpy_generation) {
        const char *advice = object->runtime->base.kind->after_fork;
        return gbpy_check(gb_fail(GB_ERROR_FORKED, "the %s belongs to the parent process; %s",
                                  object->kind->name,
                                  advice != NULL ? advice : "after a fork, make a new Runtime"));
    }
    const gbpy_object *closed = object->runtime->base.is_closed ? &object->runtime->base : object;
    if (is_closed(closed)) {
        Py_XDECREF(gbpy_call_package("_errors", "raise_closed", "(s)", closed->kind->name));
        return -1;
    }
    return 0;
}

int gbpy_enter(gbpy_object *object)
{
    if (gbpy_check_open(object) < 0) {
        return -1;
    }
    object->users++;
    object->runtime->base.users++;
    gbpy_this_thread.depth++;
    return 0;
}

void gbpy_leave(gbpy_object *object)
{
    gbpy_this_thread.depth--;
    object->runtime->base.users--;
    object->users--;
}

void gbpy_hold(gbpy_object *object)
{
    Py_INCREF((PyObject *)object);
    object->users++;
    object->runtime->base.users++;
}

void gbpy_drop(gbpy_object *object)
{
    object->runtime->base.users--;
    object->users--;
    Py_DECREF((PyObject *)object);
}

/* The object is held. */
static int end_release(gbpy_object *object, gb_status status)
{
    const int result = gbpy_check(status);
    if (status == GB_ERROR_BUSY) {
        object->is_closed = false;
    } else {
        object->handle = NULL;
        if (!is_runtime(object)) {
            LIST_REMOVE(object, link);
        }
        if (object->kind->released != NULL) {
            object->kind->released(object);
        }
        Py_CLEAR(object->kept);
        if (object->is_stranded) {
            object->is_stranded = false;
            Py_DECREF((PyObject *)object);
        }
    }
    gbpy_drop(object);
    return result;
}

typedef struct closing {
    gbpy_errand errand;
    gbpy_object *object;
} closing;

static gb_status run_release(gbpy_errand *errand)
{
    const gbpy_object *object = ((closing *)errand)->object;
    return object->kind->release(object->handle);
}

static void end_abandoned_release(gbpy_errand *errand)
{
    if (end_release(((closing *)errand)->object, errand->status) < 0) {
        gbpy_report_closing(NULL);
    }
    free(errand);
}

static int release(gbpy_object *object)
{
    gbpy_hold(object);
    if (!object->kind->release_may_block) {
        return end_release(object, object->kind->release(object->handle));
    }
    if (object->kind->releases_here != NULL && object->kind->releases_here(object)) {
        gb_status status = GB_OK;
        GBPY_UNLOCKED(status, object->kind->release(object->handle));
        return end_release(object, status);
    }
    closing *task = malloc(sizeof *task);
    if (task == NULL) {
        gbpy_drop(object);
        PyErr_NoMemory();
        return -1;
    }
    *task = (closing){{.run = run_release, .abandoned = end_abandoned_release}, object};
    if (gbpy_errand_run(&task->errand) < 0) {
        return -1;
    }
    const gb_status status = task->errand.status;
    free(task);
    return end_release(object, status);
}

static int release_when_unused(gbpy_object *object)
{
    for (unsigned naps = 0; object->users != 0;) {
        if (gbpy_is_exiting) {
            return 0; /* other threads may never come back */
        }
        if (gbpy_nap(&naps) < 0) {
            return -1;
        }
    }
    const bool is_kept = is_runtime(object) && object->runtime->keepers != 0;
    return object->handle != NULL && !is_kept ? release(object) : 0;
}

int gbpy_close_here(gbpy_object *object)
{
    if (object->handle == NULL) {
        return 0;
    }
    Py_INCREF((PyObject *)object);
    gbpy_this_thread.depth++;
    object->is_closed = true;
    int result = object->kind->begin_close != NULL ? object->kind->begin_close(object) : 0;
    if (result >= 0) {
        gbpy_saved_error earlier = gbpy_error_save();
        result = release_when_unused(object);
        result = gbpy_error_restore(earlier) ? -1 : result;
    }
    gbpy_this_thread.depth--;
    Py_DECREF((PyObject *)object);
    return result;
}

static gb_status do_nothing(gbpy_errand *Py_UNUSED(errand))
{
    return GB_OK;
}

static void close_abandoned(gbpy_errand *errand)
{
    gbpy_object *object = ((closing *)errand)->object;
    free(errand);
    if (gbpy_close_here(object) < 0) {
        gbpy_report_closing((PyObject *)object);
    }
    Py_DECREF((PyObject *)object);
}

int gbpy_close_elsewhere(gbpy_object *object)
{
    closing *task = malloc(sizeof *task);
    if (task == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    object->is_closed = true;
    Py_INCREF((PyObject *)object);
    *task = (closing){{.run = do_nothing, .abandoned = close_abandoned}, object};
    gbpy_errand_start(&task->errand);
    return 0;
}

int gbpy_close(gbpy_object *object)
{
    if (object->handle == NULL || object->generation != gbpy_generation) {
        return 0;
    }
    /* A signal's handler, a callback or a finalizer would wait for the call that it interrupted. */
    const bool may_wait = object->users != 0 || object->kind->release_may_block;
    return may_wait && gbpy_this_thread.depth != 0 ? gbpy_close_elsewhere(object)
                                                   : gbpy_close_here(object);
}

int gbpy_announce_close(gbpy_object *object)
{
    PyObject *result = PyObject_CallMethod((PyObject *)object, "_begin_close", NULL);
    Py_XDECREF(result);
    return result != NULL ? 0 : -1;
}

static void finalize(PyObject *self)
{
    gbpy_object *object = (gbpy_object *)self;
    if (object->handle == NULL) {
        return;
    }
    const gbpy_saved_error earlier = gbpy_error_save();
    if (!gbpy_is_exiting && gbpy_close(object) < 0) {
        if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
            PyErr_Clear();
            PyErr_SetInterrupt(); /* for the code that comes next, which can raise it */
        } else {
            gbpy_report_closing(self);
        }
    }
    if (object->handle != NULL && !object->is_stranded) {
        object->is_stranded = true;
        Py_INCREF(self);
    }
    gbpy_error_restore(earlier);
}

static int traverse(PyObject *self, visitproc visit, void *arg)
{
    gbpy_object *object = (gbpy_object *)self;
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(object->kept);
    if (object->kind != NULL && !is_runtime(object)) {
        Py_VISIT(object->runtime);
    }
    return 0;
}

static void dealloc(PyObject *self)
{
    gbpy_object *object = (gbpy_object *)self;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    if (object->handle != NULL) {
        /* A subclass has replaced the finalizer. The handle is left for its runtime to release. */
        object->is_stranded = true;
        Py_SET_REFCNT(self, 1);
        PyObject_GC_Track(self);
        return;
    }
    Py_XDECREF(object->kept);
    if (object->kind != NULL && !is_runtime(object)) {
        Py_DECREF((PyObject *)object->runtime);
    }
    PyObject_GC_Del(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *close_method(PyObject *self, PyObject *Py_UNUSED(none))
{
    return gbpy_none(gbpy_close((gbpy_object *)self));
}

static PyObject *enter_method(PyObject *self, PyObject *Py_UNUSED(none))
{
    return gbpy_check_open((gbpy_object *)self) == 0 ? Py_NewRef(self) : NULL;
}

/* A launch's failure, or Ctrl-C, is not replaced by the news that a wrap lacks its result. */
static PyObject *exit_method(PyObject *self, PyObject *args)
{
    const bool is_unwinding = PyTuple_Size(args) != 0 && PyTuple_GetItem(args, 0) != Py_None;
    PyObject *result = PyObject_CallMethod(self, "close", NULL);
    if (result == NULL && is_unwinding && gbpy_error_forgive(GB_ERROR_DEPENDENCY)) {
        Py_RETURN_NONE;
    }
    return result;
}

static PyObject *refuse_pickling(PyObject *self, PyObject *Py_UNUSED(none))
{
    return PyErr_Format(PyExc_TypeError, "%R belongs to this process: it has no copy or pickle",
                        self);
}

static PyObject *get_closed(PyObject *self, void *Py_UNUSED(closure))
{
    const gbpy_object *object = (gbpy_object *)self;
    return PyBool_FromLong(object->kind == NULL || is_closed(object) ||
                           object->runtime->base.is_closed ||
                           object->generation != gbpy_generation);
}

static PyObject *get_runtime(PyObject *self, void *Py_UNUSED(closure))
{
    const gbpy_object *object = (gbpy_object *)self;
    if (object->kind == NULL) {
        PyErr_SetString(PyExc_AttributeError, "the object has not been initialized");
        return NULL;
    }
    return Py_NewRef((PyObject *)object->runtime);
}

int gbpy_add_object(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"close", close_method, METH_NOARGS,
         "close($self, /)\n--\n\nRelease it, once calls on other threads are done with it. "
         "Closing again does nothing."},
        {"__enter__", enter_method, METH_NOARGS, NULL},
        {"__exit__", exit_method, METH_VARARGS, NULL},
        {"__reduce__", refuse_pickling, METH_NOARGS, NULL},
        {0}};
    static PyGetSetDef properties[] = {
        {"closed", get_closed, NULL, "Whether it can no longer be used.", NULL},
        {"runtime", get_runtime, NULL, "The runtime that it belongs to.", NULL},
        {0}};
    static PyType_Slot slots[] = {{Py_tp_new, PyType_GenericNew},
                                  {Py_tp_finalize, finalize},
                                  {Py_tp_traverse, traverse},
                                  {Py_tp_dealloc, dealloc},
                                  {Py_tp_methods, methods},
                                  {Py_tp_getset, properties},
                                  {0}};
    static PyType_Spec spec = {"gpubridge._core.Object", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                               slots};
    gbpy_object_type = gbpy_add_type(module, &spec, NULL);
    return gbpy_object_type != NULL ? 0 : -1;
}
