/* Loads and starts the backends that a runtime is to use, and stops them again. */
#include "base/attempt.h"
#include "device/devices.h"
#include "device/errand.h"
#include "device/plugin.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Room for the backends that a runtime is given once it exists. */
enum { LATE_BACKENDS = 8 };

static gb_status start(gbi_backend *backend)
{
    gbi_forget_error();
    GBI_TRY(backend->hooks.start(&backend->host.table, &backend->instance));
    backend->started = true;
    return GB_OK;
}

/* Notes on disk that the plugin is being started, unless it is to be skipped. */
static gb_status begin_attempt(const gbi_backend *backend, const char *path, gbi_attempt *attempt)
{
    gbi_context *context = backend->devices->context;
    const gb_policy *policy = context->policy;
    gbi_store store;
    *attempt = (gbi_attempt){.file = -1};
    if (!policy->cache.enabled ||
        gbi_store_open(gbi_policy_cache_path(policy), "drivers", &store) != GB_OK) {
        return GB_OK;
    }
    *attempt = gbi_attempt_begin(store, backend->name, path,
                                 policy->health.skip_crashed_drivers &&
                                     gbi_environment("GPUBRIDGE_RETRY_DRIVERS") == NULL);
    gbi_store_close(store);
    if (attempt->barred_seconds == 0) {
        return GB_OK;
    }
    gb_fail(GB_ERROR_DRIVER,
            "a process crashed or was killed while starting this driver (%u in a row), so it is "
            "skipped for %llu more seconds; to try it now, start once with "
            "GPUBRIDGE_RETRY_DRIVERS=1 in the environment",
            attempt->deaths, (unsigned long long)attempt->barred_seconds);
    gbi_log(&context->logger, GBI_LOG_BACKEND, GB_LOG_WARN, "%s: %s", backend->name,
            gb_last_error());
    return GB_ERROR_DRIVER;
}

static gb_status start_plugin(gbi_backend *backend)
{
    char path[GBI_PLUGIN_PATH_BYTES];
    gbi_attempt attempt;
    if (strcmp(backend->name, GBI_LATE_BACKEND) == 0 &&
        gbi_plugin_find(backend->devices->context->policy, backend->name, path) != GB_OK) {
        return GBI_FAIL(GB_ERROR_NOT_FOUND, "the application has not added it to this runtime");
    }
    GBI_TRY(gbi_plugin_find(backend->devices->context->policy, backend->name, path));
    GBI_TRY(begin_attempt(backend, path, &attempt));
    gb_status status = gbi_process_claim_driver(backend->name);
    status = status == GB_OK ? gbi_plugin_open(path, backend->name, &backend->hooks) : status;
    status = status == GB_OK ? start(backend) : status;
    gbi_attempt_end(&attempt);
    return status;
}

static void disable(gbi_backend *backend, gb_status status)
{
    gbi_devices *devices = backend->devices;
    if (gb_last_error()[0] == '\0') {
        gb_fail(status, "%s", gb_status_message(status));
    }
    gbi_failure *failure = gbi_failure_capture(status);
    gbi_log(&devices->context->logger, GBI_LOG_BACKEND, GB_LOG_INFO, "%s is unavailable: %s",
            backend->name, failure->sentence);
    gbi_lock(&devices->context->lock);
    /* The application may still hold an earlier reason. */
    if (backend->unavailable == NULL) {
        backend->unavailable = gbi_failure_retain(failure);
    }
    backend->is_starting = false;
    /* Whatever it announced before it failed has nothing behind it now. */
    for (uint32_t i = 0; i < devices->count; i++) {
        if (devices->all[i]->backend == backend && devices->all[i]->loss == NULL) {
            devices->all[i]->loss = gbi_failure_retain(failure);
            devices->all[i]->health = GB_HEALTH_RETIRED;
        }
    }
    gbi_devices_admit(devices);
    gbi_unlock(&devices->context->lock);
    gbi_failure_raise(failure);
    gbi_failure_release(failure);
}

static gbi_backend *name_slot(gbi_devices *devices, size_t index, const char *name)
{
    gbi_backend *backend = &devices->backends[index];
    gbi_context *context = devices->context;
    backend->devices = devices;
    snprintf(backend->name, sizeof backend->name, "%s", name);
    gbi_host_init(&backend->host, backend->name, &context->logger, &context->cpu_workers,
                  context->cpu_capabilities);
    backend->host.table.add_device = gbi_devices_add;
    backend->host.table.update_device = devices->update_device;
    backend->host.table.offer_kernel = devices->offer_kernel;
    backend->host.table.cpu_compiler = context->policy->cpu.compiler;
    backend->host.table.hang_time_ns = context->policy->health.hang_time_ns;
    return backend;
}

/* The application's backends take their place in the policy's list, or else follow it. */
static gb_status list_backends(gbi_devices *devices, const gb_runtime_desc *desc,
                               const char **own_names)
{
    const gb_policy *policy = devices->context->policy;
    for (size_t i = 0; i < policy->backends.count; i++) {
        name_slot(devices, devices->backend_count++, policy->backends.items[i]);
    }
    for (size_t i = 0; i < desc->backend_count; i++) {
        gb_backend hooks;
        GBI_TRY(gbi_plugin_take_hooks(&hooks, desc->backends[i]));
        gbi_backend *backend = gbi_devices_backend(devices, hooks.name);
        if (backend == NULL) {
            backend = name_slot(devices, devices->backend_count++, hooks.name);
        } else if (backend->hooks.start != NULL) {
            return GBI_FAIL(GB_ERROR_ALREADY_EXISTS, "two backends are named '%s'", hooks.name);
        }
        backend->hooks = hooks;
        own_names[i] = hooks.name;
    }
    return gbi_policy_check_backends(policy, own_names, desc->backend_count);
}

gb_status gbi_devices_start(gbi_devices *devices, const gb_backend *cpu,
                            const gb_runtime_desc *desc)
{
    gbi_mutex_init(&devices->quiet_lock);
    gbi_condition_init(&devices->quiet_changed);
    if (desc->backend_count > GBI_MAX_DEVICES) {
        return GBI_FAIL(GB_ERROR_LIMIT, "an application can add at most %d backends",
                        GBI_MAX_DEVICES);
    }
    if (desc->backend_count != 0) {
        GBI_REQUIRE(desc->backends);
    }
    devices->backend_room =
        devices->context->policy->backends.count + desc->backend_count + LATE_BACKENDS;
    devices->backends = calloc(devices->backend_room + 1, sizeof *devices->backends);
    if (devices->backends == NULL) {
        return GBI_NO_MEMORY();
    }
    const char *own_names[GBI_MAX_DEVICES];
    GBI_TRY(list_backends(devices, desc, own_names));

    gbi_backend *host = gbi_devices_backend(devices, cpu->name);
    if (host == NULL) {
        host = devices->unlisted_cpu = name_slot(devices, devices->backend_room, cpu->name);
    }
    host->hooks = *cpu;
    GBI_TRY(start(host));
    for (size_t i = 0; i < devices->backend_count; i++) {
        gbi_backend *backend = &devices->backends[i];
        const gb_status status = backend == host                ? GB_OK
                                 : backend->hooks.start != NULL ? start(backend)
                                                                : start_plugin(backend);
        if (status != GB_OK) {
            disable(backend, status);
        }
    }
    return GB_OK;
}

static gb_status claim_slot(gbi_devices *devices, const gb_backend *hooks, gbi_backend **backend)
{
    *backend = gbi_devices_backend(devices, hooks->name);
    /* The devices of one that failed still have its hooks. */
    if (*backend != NULL &&
        ((*backend)->started || (*backend)->is_starting || (*backend)->device_count != 0)) {
        return GBI_FAIL(GB_ERROR_ALREADY_EXISTS, "the runtime already has a backend named '%s'",
                        hooks->name);
    }
    if (*backend == NULL) {
        if (devices->backend_count == devices->backend_room) {
            return GBI_FAIL(GB_ERROR_LIMIT, "a runtime that exists takes at most %d more backends",
                            LATE_BACKENDS);
        }
        *backend = name_slot(devices, devices->backend_count++, hooks->name);
    }
    (*backend)->hooks = *hooks;
    (*backend)->hooks.name = (*backend)->name;
    (*backend)->is_starting = true;
    return GB_OK;
}

gb_status gbi_devices_add_backend(gbi_devices *devices, const gb_backend *table, void *user)
{
    gb_backend hooks;
    GBI_TRY(gbi_plugin_take_hooks(&hooks, table));
    gbi_mutex *lock = &devices->context->lock;
    gbi_backend *backend = NULL;
    gbi_lock(lock);
    gb_status status = claim_slot(devices, &hooks, &backend);
    gbi_unlock(lock);
    GBI_TRY(status);

    backend->host.table.user = user;
    gbi_forget_error();
    status = hooks.start(&backend->host.table, &backend->instance);
    if (status != GB_OK) {
        disable(backend, status);
        return status;
    }
    gbi_lock(lock);
    backend->started = true;
    backend->is_starting = false;
    gbi_unlock(lock);
    return GB_OK;
}

/* Says whether some backend cannot be stopped. */
static bool close_devices(gbi_devices *devices)
{
    bool has_leftovers = false;
    for (uint32_t i = 0; i < devices->count; i++) {
        gb_device *device = devices->all[i];
        if (!device->has_leftovers) {
            gbi_device_close(device);
        }
        if (device->has_leftovers) {
            device->backend->started = false;
            has_leftovers = true;
        }
    }
    gbi_errands_finish(devices);
    return has_leftovers;
}

static void stop(gbi_backend *backend)
{
    if (backend->started) {
        backend->hooks.stop(backend->instance);
    }
    gbi_host_cut_off(&backend->host);
    gbi_failure_release(backend->unavailable);
}

void gbi_devices_stop(gbi_devices *devices)
{
    const bool has_leftovers = close_devices(devices);
    if (devices->unlisted_cpu != NULL) {
        stop(devices->unlisted_cpu);
    }
    for (size_t i = devices->backend_count; i-- > 0;) {
        stop(&devices->backends[i]);
    }
    for (uint32_t i = 0; i < devices->count; i++) {
        gbi_device_destroy(devices->all[i]);
    }
    for (gbi_lasting_selector *kept = devices->lasting_selectors, *next; kept != NULL;
         kept = next) {
        next = kept->next;
        free(kept);
    }
    (has_leftovers ? gbi_process_keep : free)(devices->backends);
    gbi_condition_finish(&devices->quiet_changed);
    gbi_mutex_finish(&devices->quiet_lock);
}
