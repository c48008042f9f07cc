/* What a backend adds to a runtime that is running: itself, kernels, and news of its devices. */
#include "runtime/runtime.h"

#include "device/news.h"
#include "schedule/cost.h"

#include <string.h>

gb_status gb_runtime_add_backend(gb_runtime *runtime, const gb_backend *backend, void *user)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(backend);
    return gbi_devices_add_backend(&runtime->devices, backend, user);
}

static gb_status refuse_visit(void)
{
    return GBI_FAIL(GB_ERROR_CANCELLED, "the runtime is being destroyed");
}

/* After a success the lock is held, and the runtime lasts until end_visit. */
static gb_status begin_visit(const gb_host *host, gb_runtime **runtime)
{
    if (!gbi_host_enter(host)) {
        return refuse_visit();
    }
    *runtime = gbi_runtime_of(((const gbi_backend *)host)->devices->context);
    gbi_enter(*runtime);
    if ((*runtime)->devices.closing) {
        gbi_leave(*runtime, GB_OK);
        gbi_host_leave(host);
        return refuse_visit();
    }
    return GB_OK;
}

static gb_status end_visit(const gb_host *host, gb_runtime *runtime, gb_status status)
{
    gbi_leave(runtime, GB_OK);
    gbi_host_leave(host);
    return status;
}

/* What was meant for the machine before it must not go to its successor. */
static void make_way(gb_runtime *runtime, gb_device *device)
{
    GBI_LIST_EACH (link, &runtime->scheduler.pending) {
        gbi_task *task = gbi_task_of_link(link);
        if (task->kind == GBI_TASK_LAUNCH && task->device != device) {
            task->as.launch.candidates &= ~device->bit;
            task->as.launch.reserves &= ~device->bit;
        }
    }
    gbi_workload_of(device)->lag = 0;
}

static gb_status take_news(gb_runtime *runtime, gb_device *device, const gb_device_news *news)
{
    const char *name = device->desc.name;
    GBI_TRY(gbi_device_take_news(device, news));
    const bool is_another = strcmp(name, device->desc.name) != 0;
    if (is_another) {
        make_way(runtime, device);
    }
    if (news->presence == GB_PRESENCE_SERVING) {
        gbi_catalog_reconsider(&runtime->catalog, device, is_another);
    }
    if (news->presence == GB_PRESENCE_SERVING && device->loss != NULL) {
        device->node->budget->available_bytes = device->desc.memory_bytes;
        device->node->budget->is_settled = false;
        gbi_node_set_limit(device->node);
    }
    if (news->presence != GB_PRESENCE_UNCHANGED) {
        gbi_monitor_note_presence(device);
        gbi_settle(&runtime->scheduler, NULL);
    }
    return GB_OK;
}

static gb_status update(gb_runtime *runtime, const gbi_backend *backend, const void *own,
                        const gb_device_news *news)
{
    for (uint32_t i = 0; i < runtime->devices.count; i++) {
        gb_device *device = runtime->devices.all[i];
        if (device->backend == backend && device->desc.device == own && gbi_is_remote(device)) {
            return device->remote.is_given_up ? refuse_visit() : take_news(runtime, device, news);
        }
    }
    return GBI_FAIL(GB_ERROR_NOT_FOUND, "the backend '%s' has added no such remote device",
                    backend->name);
}

gb_status gbi_update_device(const gb_host *host, void *device, const gb_device_news *news)
{
    GBI_REQUIRE(news);
    gb_device_news given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, news, "gb_device_news"));
    gb_runtime *runtime = NULL;
    GBI_TRY(begin_visit(host, &runtime));
    return end_visit(host, runtime, update(runtime, (const gbi_backend *)host, device, &given));
}

static bool is_new(const gbi_catalog *catalog, const gb_kernel_offer *offer)
{
    gb_kernel *known = NULL;
    return gbi_catalog_find(catalog, offer->id, &known) != GB_OK ||
           (known->is_offered && (known->has_own_range != offer->has_own_range ||
                                  strcmp(known->signature.text, offer->signature) != 0));
}

/* A kernel with no code is quick to make, and to destroy, so both are done under the lock. */
static gb_status take_offer(gb_runtime *runtime, const gb_kernel_offer *offer)
{
    if (!is_new(&runtime->catalog, offer)) {
        return GB_OK;
    }
    gb_kernel *made = NULL;
    bool is_private = false;
    GBI_TRY(gbi_kernel_create(&runtime->context,
                              GB_DESC(gb_kernel_desc, .flags = GB_KERNEL_BY_ID, .id = offer->id,
                                      .signature = offer->signature, .summary = offer->summary),
                              &made, &is_private));
    made->is_offered = true;
    made->has_own_range = offer->has_own_range;
    const gb_status status = gbi_catalog_add(&runtime->catalog, made, false);
    if (status == GB_OK) {
        gbi_kernel_release(made);
    } else {
        gbi_kernel_destroy(made);
    }
    return status;
}

gb_status gbi_offer_kernel(const gb_host *host, const gb_kernel_offer *offer)
{
    GBI_REQUIRE(offer);
    gb_kernel_offer given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, offer, "gb_kernel_offer"));
    GBI_TRY(gbi_check_id(given.id, "a kernel"));
    given.signature = given.signature != NULL ? given.signature : "";
    gb_runtime *runtime = NULL;
    GBI_TRY(begin_visit(host, &runtime));
    return end_visit(host, runtime, take_offer(runtime, &given));
}
