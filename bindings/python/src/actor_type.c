/* Registers actor types, and describes them for _actor_type.py. */
#include "layout.h"

static PyObject *register_type(PyObject *Py_UNUSED(module), PyObject *args)
{
    gbpy_object *runtime = NULL;
    gb_actor_type_desc desc = {.struct_size = sizeof desc};
    PyObject *file = NULL;
    int is_trusted = 0;
    if (!PyArg_ParseTuple(args, "O!szOzO&p", gbpy_runtime_type, &runtime, &desc.id, &desc.source,
                          &file, &desc.options, gbpy_to_u32, &desc.max_sends, &is_trusted) ||
        (file != Py_None && !PyArg_Parse(file, "y", &desc.file)) || gbpy_enter(runtime) < 0) {
        return NULL;
    }
    desc.flags = is_trusted ? GB_ACTOR_TYPE_TRUSTED : 0;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_actor_type_register(runtime->handle, &desc));
    gbpy_leave(runtime);
    return gbpy_none(gbpy_check(status));
}

static PyObject *describe_handler(gb_runtime *runtime, const char *id, gb_kind kind)
{
    gb_handler_info info = {.struct_size = sizeof info};
    return gbpy_check(gb_actor_type_get_handler(runtime, id, kind, &info)) == 0
               ? Py_BuildValue("(N(IN)(IN))", gbpy_text(info.name), info.message_bytes,
                               gbpy_layout_describe(info.message), info.reply_bytes,
                               gbpy_layout_describe(info.reply))
               : NULL;
}

static PyObject *describe(gb_runtime *runtime, const char *id)
{
    gb_actor_type_info info = {.struct_size = sizeof info};
    if (gbpy_check(gb_actor_type_get_info(runtime, id, &info)) < 0) {
        return NULL;
    }
    PyObject *handlers = PyTuple_New(info.handler_count);
    for (gb_kind kind = 0; handlers != NULL && kind < info.handler_count; kind++) {
        PyObject *handler = describe_handler(runtime, id, kind);
        if (handler == NULL || PyTuple_SetItem(handlers, kind, handler) < 0) {
            Py_CLEAR(handlers);
        }
    }
    return handlers != NULL
               ? Py_BuildValue("(sN(IN)N)", info.id,
                               PyBool_FromLong(info.flags & GB_ACTOR_TYPE_TRUSTED),
                               info.state_bytes, gbpy_layout_describe(info.state), handlers)
               : NULL;
}

static PyObject *describe_type(PyObject *Py_UNUSED(module), PyObject *args)
{
    gbpy_object *runtime = NULL;
    const char *id = NULL;
    if (!PyArg_ParseTuple(args, "O!s", gbpy_runtime_type, &runtime, &id) ||
        gbpy_enter(runtime) < 0) {
        return NULL;
    }
    PyObject *description = describe(runtime->handle, id);
    gbpy_leave(runtime);
    return description;
}

static void add_id(void *user, const gb_actor_type_info *info)
{
    PyObject **ids = user;
    PyObject *id = *ids != NULL ? gbpy_text(info->id) : NULL;
    if (id == NULL || PyList_Append(*ids, id) < 0) {
        Py_CLEAR(*ids);
    }
    Py_XDECREF(id);
}

static PyObject *list_types(PyObject *Py_UNUSED(module), PyObject *args)
{
    gbpy_object *runtime = NULL;
    if (!PyArg_ParseTuple(args, "O!", gbpy_runtime_type, &runtime) || gbpy_enter(runtime) < 0) {
        return NULL;
    }
    PyObject *ids = PyList_New(0);
    if (gbpy_check(gb_actor_type_list(runtime->handle, add_id, (void *)&ids)) < 0) {
        Py_CLEAR(ids);
    }
    gbpy_leave(runtime);
    return ids;
}

int gbpy_add_actor_type(PyObject *module)
{
    static PyMethodDef functions[] = {{"register_actor_type", register_type, METH_VARARGS, NULL},
                                      {"describe_actor_type", describe_type, METH_VARARGS, NULL},
                                      {"list_actor_types", list_types, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions);
}
