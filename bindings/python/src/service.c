/* Enters the runtime and finds the device for a service, and makes its blocking calls. */
#include "service.h"

/* Unlike gb_device_find, it also finds a device that is excluded or lost. */
static gb_status find_route(gb_runtime *runtime, const char *selector, gb_device **found)
{
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        for (*found = gb_device_get(runtime, i); *found != NULL;
             *found = gb_device_next_route(*found)) {
            gb_device_info info = {.struct_size = sizeof info};
            if (gb_device_get_info(*found, &info) == GB_OK &&
                strcmp(info.selector, selector) == 0) {
                return GB_OK;
            }
        }
    }
    return gb_fail(GB_ERROR_NO_DEVICE, "no device's own selector is '%s'", selector);
}

static PyObject *call_entered(const gbpy_service *service, gbpy_object *owner, PyObject *args)
{
    gbpy_target target = {owner, owner->handle, NULL};
    if (service->takes_device) {
        PyObject *name = PyTuple_GetItem(args, 1);
        const char *selector = name != NULL ? gbpy_utf8(name, "a selector") : NULL;
        if (selector == NULL ||
            gbpy_check(find_route(target.runtime, selector, &target.device)) < 0) {
            return NULL;
        }
    }
    PyObject *rest = PyTuple_GetSlice(args, service->takes_device ? 2 : 1, PY_SSIZE_T_MAX);
    PyObject *result = rest != NULL ? service->call(&target, rest) : NULL;
    Py_XDECREF(rest);
    return result;
}

static PyObject *call_service(PyObject *capsule, PyObject *args)
{
    PyObject *first = PyTuple_GetItem(args, 0);
    if (first == NULL || !PyObject_TypeCheck(first, gbpy_runtime_type)) {
        PyErr_SetString(PyExc_TypeError, "a Runtime is needed");
        return NULL;
    }
    gbpy_object *owner = (gbpy_object *)first;
    if (gbpy_enter(owner) < 0) {
        return NULL;
    }
    PyObject *result = call_entered(PyCapsule_GetPointer(capsule, NULL), owner, args);
    gbpy_leave(owner);
    return result;
}

int gbpy_add_services(PyObject *module, gbpy_service *services)
{
    int result = 0;
    for (gbpy_service *service = services; result == 0 && service->name != NULL; service++) {
        service->definition = (PyMethodDef){service->name, call_service, METH_VARARGS, NULL};
        PyObject *capsule = PyCapsule_New(service, NULL, NULL);
        PyObject *function =
            capsule != NULL ? PyCFunction_New(&service->definition, capsule) : NULL;
        result = PyModule_AddObjectRef(module, service->name, function);
        Py_XDECREF(function);
        Py_XDECREF(capsule);
    }
    return result;
}

typedef struct blocking_call {
    gbpy_errand errand;
    gbpy_target target; /* its owner is held */
    gbpy_blocking_function function;
    PyObject *kept;
    max_align_t data[];
} blocking_call;

static gb_status run_call(gbpy_errand *errand)
{
    blocking_call *call = (blocking_call *)errand;
    return call->function(&call->target, call->data);
}

static void end_call(gbpy_errand *errand)
{
    blocking_call *call = (blocking_call *)errand;
    gbpy_drop(call->target.owner);
    Py_XDECREF(call->kept);
    free(call);
}

int gbpy_call_blocking(const gbpy_target *target, gbpy_blocking_function function, void *data,
                       size_t size_bytes, PyObject *kept)
{
    /* The library must see that a callback is the caller, or it may wait for that to return. */
    if (gbpy_this_thread.depth > 1) {
        gb_status status = GB_OK;
        GBPY_UNLOCKED(status, function(target, data));
        return gbpy_check(status);
    }
    blocking_call *call = malloc(sizeof *call + size_bytes);
    if (call == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    *call = (blocking_call){
        {.run = run_call, .abandoned = end_call}, *target, function, Py_XNewRef(kept)};
    if (data != NULL) {
        memcpy(call->data, data, size_bytes);
    }
    gbpy_hold(target->owner);
    if (gbpy_errand_run(&call->errand) < 0) {
        return -1;
    }
    if (data != NULL) {
        memcpy(data, call->data, size_bytes);
    }
    const int result = gbpy_check(call->errand.status);
    end_call(&call->errand);
    return result;
}
