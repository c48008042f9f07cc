/* Devices and backends: what they are, how they are doing, and their upkeep. */
#include "service.h"

#define INFO(member) GBPY_FIELD(gb_device_info, member)
static const gbpy_field info_fields[] = {INFO(kind),
                                         INFO(selector),
                                         INFO(backend),
                                         INFO(name),
                                         INFO(driver_version),
                                         INFO(uuid),
                                         INFO(pci),
                                         INFO(unused_reason),
                                         INFO(usable),
                                         INFO(compute_units),
                                         INFO(max_local_size),
                                         INFO(capabilities),
                                         INFO(memory_bytes),
                                         INFO(free_memory_bytes),
                                         INFO(max_buffer_bytes),
                                         INFO(queue_depth),
                                         INFO(launches),
                                         INFO(errors),
                                         INFO(error_rate),
                                         INFO(uploaded_bytes),
                                         INFO(downloaded_bytes),
                                         INFO(score.total),
                                         INFO(score.speed),
                                         INFO(score.memory),
                                         INFO(score.queue),
                                         INFO(score.reliability),
                                         INFO(health),
                                         INFO(faults),
                                         {0}};

#define BACKEND(member) GBPY_FIELD(gb_backend_info, member)
static const gbpy_field backend_fields[] = {
    BACKEND(name), BACKEND(device_count), BACKEND(unavailable_reason), {0}};

#define POOL(member) GBPY_FIELD(gb_pool_stats, member)
static const gbpy_field pool_fields[] = {
    POOL(limit_bytes),     POOL(held_bytes),      POOL(used_bytes),         POOL(peak_held_bytes),
    POOL(peak_used_bytes), POOL(requests),        POOL(driver_allocations), POOL(driver_frees),
    POOL(evictions),       POOL(compacted_bytes), POOL(snapshot_bytes),     {0}};

#define LOAD(member) GBPY_FIELD(gb_device_load, member)
static const gbpy_field load_fields[] = {LOAD(state),
                                         LOAD(source),
                                         LOAD(total),
                                         LOAD(outside),
                                         LOAD(threshold),
                                         LOAD(is_lower_bound),
                                         LOAD(used_memory_bytes),
                                         LOAD(memory_bytes),
                                         LOAD(temperature_celsius),
                                         LOAD(power_watts),
                                         LOAD(age_ns),
                                         {0}};

/* For each card, the selectors of its routes. */
static PyObject *list_devices(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    PyObject *cards = PyList_New(0);
    for (size_t i = 0; cards != NULL && i < gb_device_count(target->runtime); i++) {
        PyObject *routes = PyList_New(0);
        for (gb_device *route = gb_device_get(target->runtime, i); routes != NULL && route != NULL;
             route = gb_device_next_route(route)) {
            gbpy_append(&routes, gbpy_selector(route));
        }
        gbpy_append(&cards, routes);
    }
    return cards;
}

static PyObject *list_backends(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    PyObject *backends = PyList_New(0);
    for (size_t i = 0; backends != NULL && i < gb_backend_count(target->runtime); i++) {
        gb_backend_info info = {.struct_size = sizeof info};
        const gb_status status = gb_backend_get_info(target->runtime, i, &info);
        gbpy_append(&backends, gbpy_record_after(status, &info, backend_fields));
    }
    return backends;
}

static PyObject *find_device(const gbpy_target *target, PyObject *args)
{
    const char *selector = NULL;
    gb_device *device = NULL;
    if (!PyArg_ParseTuple(args, "s", &selector) ||
        gbpy_check(gb_device_find(target->runtime, selector, &device)) < 0) {
        return NULL;
    }
    return gbpy_selector(device);
}

static PyObject *get_info(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    gb_device_info info = {.struct_size = sizeof info};
    return gbpy_record_after(gb_device_get_info(target->device, &info), &info, info_fields);
}

static PyObject *get_pool(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    gb_pool_stats stats = {.struct_size = sizeof stats};
    return gbpy_record_after(gb_device_get_pool_stats(target->device, &stats), &stats, pool_fields);
}

typedef struct reading {
    gb_device *device;
    gb_device_load load;
} reading;

static gb_status attempt_reading(void *context, uint64_t timeout_ns)
{
    reading *wanted = context;
    return gb_device_get_load(wanted->device, timeout_ns, &wanted->load);
}

static PyObject *get_load(const gbpy_target *target, PyObject *args)
{
    uint64_t timeout_ns = 0;
    reading wanted = {target->device, {.struct_size = sizeof wanted.load}};
    gb_status status = GB_OK;
    if (!PyArg_ParseTuple(args, "O&", gbpy_to_timeout, &timeout_ns) ||
        gbpy_wait(target->owner, attempt_reading, &wanted, timeout_ns, &status) < 0) {
        return NULL;
    }
    return gbpy_record_after(status, &wanted.load, load_fields);
}

static gb_status run_trim(const gbpy_target *target, void *Py_UNUSED(data))
{
    return gb_device_trim(target->device);
}

static PyObject *trim(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    return gbpy_none(gbpy_call_blocking(target, run_trim, NULL, 0, NULL));
}

static gb_status run_selftest(const gbpy_target *target, void *Py_UNUSED(data))
{
    return gb_device_selftest(target->device);
}

static PyObject *selftest(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    return gbpy_none(gbpy_call_blocking(target, run_selftest, NULL, 0, NULL));
}

static gb_status load_blas(const gbpy_target *target, void *description)
{
    return gb_device_get_blas(target->device, (const char **)description);
}

static PyObject *get_blas(const gbpy_target *target, PyObject *Py_UNUSED(args))
{
    const char *description = NULL;
    return gbpy_call_blocking(target, load_blas, (void *)&description, sizeof description, NULL) < 0
               ? NULL
               : gbpy_text(description);
}

static PyObject *capability_name(PyObject *Py_UNUSED(module), PyObject *bit)
{
    uint64_t capability = 0;
    return gbpy_to_u64(bit, &capability) ? gbpy_text(gb_capability_name(capability)) : NULL;
}

int gbpy_add_device(PyObject *module)
{
    static PyMethodDef functions[] = {{"capability_name", capability_name, METH_O, NULL}, {0}};
    static gbpy_service services[] = {{"list_devices", .call = list_devices},
                                      {"list_backends", .call = list_backends},
                                      {"find_device", .call = find_device},
                                      {"device_info", get_info, .takes_device = true},
                                      {"device_pool", get_pool, .takes_device = true},
                                      {"device_load", get_load, .takes_device = true},
                                      {"device_trim", trim, .takes_device = true},
                                      {"device_selftest", selftest, .takes_device = true},
                                      {"device_blas", get_blas, .takes_device = true},
                                      {0}};
    return PyModule_AddFunctions(module, functions) < 0 ? -1 : gbpy_add_services(module, services);
}
