/* The catalog as a whole: listing its IDs, and freeing one. */
#include "service.h"

static void add_id(void *ids, gb_kernel *kernel)
{
    if (*(PyObject **)ids != NULL) {
        gb_kernel_info info = {.struct_size = sizeof info};
        const gb_status status = gb_kernel_get_info(kernel, &info);
        gbpy_append((PyObject **)ids, status == GB_OK ? gbpy_text(info.id) : gbpy_raise(status));
    }
}

static PyObject *list_ids(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    PyObject *ids = PyList_New(0);
    if (gbpy_check(gb_kernel_list(target->runtime, add_id, (void *)&ids)) < 0) {
        Py_CLEAR(ids);
    }
    return ids;
}

static PyObject *remove_id(const gbpy_target *target, PyObject *args)
{
    const char *id = NULL;
    if (!PyArg_ParseTuple(args, "s", &id)) {
        return NULL;
    }
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_kernel_remove(target->runtime, id));
    return gbpy_none(gbpy_check(status));
}

int gbpy_add_catalog(PyObject *module)
{
    static gbpy_service services[] = {
        {"kernel_ids", .call = list_ids}, {"kernel_remove", .call = remove_id}, {0}};
    return gbpy_add_services(module, services);
}
