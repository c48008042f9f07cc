/* Events: Python's hold on some work. One outlives its runtime's close, which settles all work. */
#include "bell.h"
#include "buffer.h"
#include "work.h"

typedef struct event_object {
    PyObject ob_base;
    gbpy_runtime *runtime;
    gbpy_work *work;
} event_object;

static PyTypeObject *core_type;
static PyTypeObject *public_type; /* _event.Event */

PyObject *gbpy_event_create(gbpy_runtime *runtime, gbpy_work *work)
{
    event_object *event = (event_object *)PyType_GenericAlloc(public_type, 0);
    if (event == NULL) {
        gbpy_work_release(work);
        return NULL;
    }
    event->runtime = (gbpy_runtime *)Py_NewRef((PyObject *)runtime);
    event->work = work;
    return (PyObject *)event;
}

static int check_process(const event_object *self)
{
    return self->runtime->base.generation != gbpy_generation ? gbpy_check_open(&self->runtime->base)
                                                             : 0;
}

static int wait_for(event_object *self, uint64_t timeout_ns)
{
    if (check_process(self) < 0) {
        return -1;
    }
    gbpy_hold(&self->runtime->base);
    gbpy_this_thread.depth++;
    const int result = gbpy_work_wait(self->runtime, self->work, timeout_ns);
    gbpy_this_thread.depth--;
    gbpy_drop(&self->runtime->base);
    return result;
}

static PyObject *wait_method(event_object *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    const int result = gbpy_to_timeout(timeout, &timeout_ns) ? wait_for(self, timeout_ns) : -1;
    return result >= 0 ? PyBool_FromLong(result) : NULL;
}

static PyObject *get_failure(event_object *self, PyObject *Py_UNUSED(none))
{
    const gbpy_work *work = self->work;
    return work->status != GB_OK
               ? gbpy_exception(work->status, work->message != NULL ? work->message : "")
               : Py_NewRef(Py_None);
}

static PyObject *cancel(event_object *self, PyObject *Py_UNUSED(none))
{
    return check_process(self) == 0 ? PyBool_FromLong(gbpy_work_cancel(self->work)) : NULL;
}

/* False if there is nothing to follow: the work has ended. */
static PyObject *follow(event_object *self, PyObject *args)
{
    PyObject *bell = NULL;
    uint64_t token = 0;
    if (!PyArg_ParseTuple(args, "O!O&", gbpy_bell_type, &bell, gbpy_to_u64, &token) ||
        check_process(self) < 0) {
        return NULL;
    }
    if (self->work->state != GBPY_SUBMITTED) {
        Py_RETURN_FALSE;
    }
    return gbpy_bell_follow(bell, self->work->event, token) == 0 ? Py_NewRef(Py_True) : NULL;
}

static PyObject *is_behind(event_object *self, PyObject *args)
{
    const gbpy_object *mapping = NULL;
    if (!PyArg_ParseTuple(args, "O!", gbpy_mapping_type, &mapping) || check_process(self) < 0) {
        return NULL;
    }
    return PyBool_FromLong(self->work->state == GBPY_SUBMITTED &&
                           mapping->runtime == self->runtime && !mapping->is_closed &&
                           gb_buffer_check_mapping(mapping->handle, self->work->event) ==
                               GB_ERROR_BUSY);
}

static PyObject *get_device(event_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(&self->runtime->base) < 0) {
        return NULL;
    }
    gb_device_info info = {.struct_size = sizeof info};
    const gb_status status =
        self->work->device != NULL ? gb_device_get_info(self->work->device, &info) : GB_OK;
    PyObject *selector = status == GB_OK ? gbpy_text(info.selector) : gbpy_raise(status);
    gbpy_leave(&self->runtime->base);
    return selector;
}

static int traverse(event_object *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE((PyObject *)self));
    Py_VISIT(self->runtime);
    return 0;
}

static void dealloc(event_object *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    PyObject_GC_UnTrack(self);
    gbpy_work_release(self->work);
    Py_DECREF((PyObject *)self->runtime);
    PyObject_GC_Del(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *refuse(PyTypeObject *Py_UNUSED(type), PyObject *Py_UNUSED(args),
                        PyObject *Py_UNUSED(kwargs))
{
    PyErr_SetString(PyExc_TypeError, "an Event comes from a launch or a transfer");
    return NULL;
}

static PyObject *set_event_class(PyObject *Py_UNUSED(module), PyObject *type)
{
    if (!PyType_Check(type) || !PyType_IsSubtype((PyTypeObject *)type, core_type)) {
        return PyErr_Format(PyExc_TypeError, "%R is no class of events", type);
    }
    public_type = (PyTypeObject *)Py_NewRef(type);
    Py_RETURN_NONE;
}

int gbpy_add_event(PyObject *module)
{
    static PyMethodDef functions[] = {{"set_event_class", set_event_class, METH_O, NULL}, {0}};
    static PyMethodDef methods[] = {{"_wait", GBPY_METHOD(wait_method), METH_O, NULL},
                                    {"_failure", GBPY_METHOD(get_failure), METH_NOARGS, NULL},
                                    {"_cancel", GBPY_METHOD(cancel), METH_NOARGS, NULL},
                                    {"_follow", GBPY_METHOD(follow), METH_VARARGS, NULL},
                                    {"_is_behind", GBPY_METHOD(is_behind), METH_VARARGS, NULL},
                                    {"_device", GBPY_METHOD(get_device), METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_new, refuse},
                                  {Py_tp_traverse, traverse},
                                  {Py_tp_dealloc, dealloc},
                                  {Py_tp_methods, methods},
                                  {0}};
    static PyType_Spec spec = {"gpubridge._core.Event", sizeof(event_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
                               slots};
    public_type = core_type = gbpy_add_type(module, &spec, NULL);
    return core_type != NULL ? PyModule_AddFunctions(module, functions) : -1;
}
