/* The life of one device: announced, opened, closed. */
#include "device/devices.h"
#include "device/errand.h"
#include "device/score.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_names(gb_device *device)
{
    const gb_backend_device_desc *desc = &device->desc;
    if (desc->has_pci) {
        snprintf(device->pci, sizeof device->pci, "%04x:%02x:%02x.%x", desc->pci[0], desc->pci[1],
                 desc->pci[2], desc->pci[3]);
    }
    static const uint8_t unknown[sizeof desc->uuid];
    if (memcmp(desc->uuid, unknown, sizeof unknown) != 0) {
        char *next = device->uuid;
        for (size_t i = 0; i < sizeof desc->uuid; i++) {
            const bool starts_group = i == 4 || i == 6 || i == 8 || i == 10;
            next += sprintf(next, "%s%02x", starts_group ? "-" : "", desc->uuid[i]);
        }
    }
}

static gb_status check_desc(const gbi_backend *backend, const gb_backend_device_desc *desc)
{
    const bool is_cpu = backend->hooks.execute != NULL;
    const bool is_remote = desc->flags & GB_BACKEND_DEVICE_REMOTE;
    const uint32_t needed = GB_BACKEND_DEVICE_DIRECT_COPIES | GB_BACKEND_DEVICE_RUNS_BY_ID;
    if (is_remote && ((desc->flags & needed) != needed || backend->hooks.abandon == NULL)) {
        return GBI_FAIL(
            GB_ERROR_INVALID_ARGUMENT,
            "a remote device needs direct copies and `abandon`, and runs kernels by ID");
    }
    if (desc->name == NULL || desc->kind < GB_DEVICE_CPU || desc->kind > GB_DEVICE_SOFTWARE ||
        (!is_remote && (desc->kind == GB_DEVICE_CPU) != is_cpu)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "a device needs a name, and a kind other than GB_DEVICE_CPU");
    }
    return GB_OK;
}

/* A limit that a backend leaves at zero is no limit of the device's. */
static void fill_defaults(gb_backend_device_desc *desc)
{
    if (desc->max_allocation_bytes == 0) {
        desc->max_allocation_bytes = desc->memory_bytes;
    }
    if (desc->max_local_size == 0) {
        desc->max_local_size = UINT32_MAX;
    }
    for (size_t d = 0; d < 3; d++) {
        desc->max_local[d] = desc->max_local[d] != 0 ? desc->max_local[d] : desc->max_local_size;
        desc->max_groups[d] = desc->max_groups[d] != 0 ? desc->max_groups[d] : UINT32_MAX;
    }
}

gb_status gbi_device_create(gbi_backend *backend, const gb_backend_device_desc *desc,
                            gb_device **device)
{
    gb_backend_device_desc ours;
    GBI_TRY(gbi_struct_read(&ours, sizeof ours, desc, "gb_backend_device_desc"));
    GBI_TRY(check_desc(backend, &ours));
    fill_defaults(&ours);
    const char *version = ours.driver_version != NULL ? ours.driver_version : "";
    const size_t name_bytes = strlen(ours.name) + 1;
    const size_t version_bytes = strlen(version) + 1;
    gb_device *made = calloc(1, sizeof *made + name_bytes + version_bytes);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    char *strings = (char *)(made + 1);
    ours.name = memcpy(strings, ours.name, name_bytes);
    ours.driver_version = memcpy(strings + name_bytes, version, version_bytes);

    made->tag = GBI_TAG_DEVICE;
    made->context = backend->devices->context;
    made->backend = backend;
    made->desc = ours;
    made->identity = (gbi_identity){
        .backend = backend->name, .kind = ours.kind, .name = ours.name, .has_pci = ours.has_pci};
    memcpy(made->identity.pci, ours.pci, sizeof ours.pci);
    memcpy(made->identity.uuid, ours.uuid, sizeof ours.uuid);
    made->speeds = gbi_estimate_speeds(&ours);
    write_names(made);
    gbi_mutex_init(&made->open_lock);
    *device = made;
    return GB_OK;
}

void gbi_device_destroy(gb_device *device)
{
    for (gbi_tuned *entry = atomic_load(&device->tuned), *next; entry != NULL; entry = next) {
        next = entry->next;
        free(entry);
    }
    for (gbi_alias *alias = device->remote.aliases, *next; alias != NULL; alias = next) {
        next = alias->next;
        free(alias);
    }
    gbi_failure_release(device->loss);
    gbi_mutex_finish(&device->open_lock);
    free(device);
}

gb_status gbi_device_open(gb_device *device)
{
    if (!atomic_load_explicit(&device->is_open, memory_order_relaxed)) {
        GBI_TRY(gbi_errand_run(device, &(gbi_errand){.kind = GBI_ERRAND_OPEN}));
        atomic_store_explicit(&device->is_open, true, memory_order_release);
        gbi_log(&device->context->logger, GBI_LOG_DEVICE, GB_LOG_DEBUG, "opened %s",
                device->selector);
    }
    return GB_OK;
}

void gbi_device_close(gb_device *device)
{
    if (atomic_exchange_explicit(&device->is_open, false, memory_order_acquire)) {
        (void)gbi_errand_run(device, &(gbi_errand){.kind = GBI_ERRAND_CLOSE});
    }
}

bool gbi_device_free_memory(gb_device *device, uint64_t *free_bytes)
{
    gbi_errand errand = {.kind = GBI_ERRAND_FREE_MEMORY};
    const bool is_known = gbi_hooks(device)->free_memory != NULL &&
                          atomic_load_explicit(&device->is_open, memory_order_acquire) &&
                          gbi_errand_run(device, &errand) == GB_OK;
    *free_bytes = errand.free_bytes;
    return is_known;
}

gb_status gbi_device_borrow(gb_device *device)
{
    gbi_lock(&device->context->lock);
    const gb_status status = gbi_failure_raise(device->loss);
    device->borrowers += status == GB_OK;
    gbi_unlock(&device->context->lock);
    return status;
}

void gbi_device_return(gb_device *device)
{
    gbi_lock(&device->context->lock);
    device->borrowers--;
    gbi_unlock(&device->context->lock);
}
