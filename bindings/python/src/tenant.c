/* Tenants: defining, removing and listing them. */
#include "launch.h"
#include "service.h"

#define INFO(member) GBPY_FIELD(gb_tenant_info, member)
static const gbpy_field info_fields[] = {INFO(name),
                                         INFO(weight),
                                         INFO(memory_quota_bytes),
                                         INFO(max_queued),
                                         INFO(priority),
                                         INFO(device_ns),
                                         INFO(launches),
                                         INFO(queued),
                                         INFO(memory_bytes),
                                         INFO(refusals),
                                         {0}};

static gb_status run_define(const gbpy_target *target, void *desc)
{
    return gb_tenant_define(target->runtime, desc);
}

static PyObject *define(const gbpy_target *target, PyObject *args)
{
    gb_tenant_desc desc = {.struct_size = sizeof desc};
    if (!PyArg_ParseTuple(args, "sO&O&O&O&", &desc.name, gbpy_to_u32, &desc.weight, gbpy_to_u64,
                          &desc.memory_quota_bytes, gbpy_to_u32, &desc.max_queued, gbpy_to_priority,
                          &desc.priority)) {
        return NULL;
    }
    return gbpy_none(gbpy_call_blocking(target, run_define, &desc, sizeof desc, args));
}

static PyObject *remove_tenant(const gbpy_target *target, PyObject *args)
{
    const char *name = NULL;
    return PyArg_ParseTuple(args, "s", &name)
               ? gbpy_none(gbpy_check(gb_tenant_remove(target->runtime, name)))
               : NULL;
}

static PyObject *get_info(const gbpy_target *target, PyObject *args)
{
    const char *name = NULL;
    if (!PyArg_ParseTuple(args, "s", &name)) {
        return NULL;
    }
    gb_tenant_info info = {.struct_size = sizeof info};
    return gbpy_record_after(gb_tenant_get_info(target->runtime, name, &info), &info, info_fields);
}

static PyObject *list_names(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    PyObject *names = PyList_New(0);
    gb_tenant_info info = {.struct_size = sizeof info};
    for (size_t i = 0; names != NULL && gb_tenant_get_info_at(target->runtime, i, &info) == GB_OK;
         i++) {
        gbpy_append(&names, gbpy_text(info.name));
    }
    return names;
}

static PyObject *get_memory(const gbpy_target *target, PyObject *args)
{
    const char *name = NULL;
    uint64_t size_bytes = 0;
    if (!PyArg_ParseTuple(args, "s", &name) ||
        gbpy_check(gb_tenant_get_memory(target->device, name, &size_bytes)) < 0) {
        return NULL;
    }
    return PyLong_FromUnsignedLongLong(size_bytes);
}

int gbpy_add_tenant(PyObject *module)
{
    static gbpy_service services[] = {{"tenant_define", .call = define},
                                      {"tenant_remove", .call = remove_tenant},
                                      {"tenant_info", .call = get_info},
                                      {"tenant_names", .call = list_names},
                                      {"tenant_memory", get_memory, .takes_device = true},
                                      {0}};
    return gbpy_add_services(module, services);
}
