/* The public functions on devices and backends. */
#include "runtime/runtime.h"

#include "device/score.h"
#include "kernels/builtins.h"
#include "kernels/matrix/provider.h"
#include "kernels/tuning/parts.h"
#include "memory/room.h"

static gb_status check_runtime(gb_runtime *runtime)
{
    GBI_CHECK_RUNTIME(runtime);
    return GB_OK;
}

static gb_status check_device(gb_device *device)
{
    GBI_CHECK_DEVICE(device);
    return GB_OK;
}

static uint32_t first_listed_card(const gbi_devices *devices)
{
    return devices->unlisted_cpu != NULL;
}

size_t gb_device_count(gb_runtime *runtime)
{
    if (check_runtime(runtime) != GB_OK) {
        return 0;
    }
    gbi_enter(runtime);
    const size_t count = runtime->devices.card_count - first_listed_card(&runtime->devices);
    gbi_leave(runtime, GB_OK);
    return count;
}

gb_device *gb_device_get(gb_runtime *runtime, size_t index)
{
    if (index >= gb_device_count(runtime)) {
        return NULL;
    }
    gbi_enter(runtime);
    gb_device *device = runtime->devices.cards[first_listed_card(&runtime->devices) + index].routes;
    gbi_leave(runtime, GB_OK);
    return device;
}

gb_device *gb_device_next_route(gb_device *device)
{
    if (check_device(device) != GB_OK) {
        return NULL;
    }
    gbi_lock(&device->context->lock);
    gb_device *next = device->next_route;
    gbi_unlock(&device->context->lock);
    return next;
}

/* Call it unlocked. Where no driver can be asked, only what we hold is known to be taken. */
static uint64_t free_memory_bytes(gb_device *device)
{
    gbi_lock(&device->context->lock);
    const uint64_t total_bytes = device->desc.memory_bytes;
    const uint64_t held_bytes = device->node->budget->held_bytes;
    const bool is_lost = device->loss != NULL;
    device->borrowers += !is_lost;
    gbi_unlock(&device->context->lock);
    if (is_lost) {
        return 0;
    }
    uint64_t free_bytes = 0;
    if (!gbi_device_free_memory(device, &free_bytes)) {
        free_bytes = total_bytes - gbi_min(held_bytes, total_bytes);
    }
    gbi_device_return(device);
    return gbi_min(free_bytes, total_bytes);
}

static gb_device_info describe(gb_device *device)
{
    const uint64_t free_bytes = free_memory_bytes(device);
    const gb_backend_device_desc *desc = &device->desc;
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_enter(runtime);
    const gb_device_info info = {
        .kind = desc->kind,
        .selector = device->selector,
        .backend = device->backend->name,
        .name = desc->name,
        .driver_version = desc->driver_version,
        .uuid = device->uuid,
        .pci = device->pci,
        .unused_reason = device->unused_reason,
        .usable = (runtime->devices.usable & device->bit) != 0,
        .compute_units = desc->compute_units,
        .max_local_size = desc->max_local_size,
        .capabilities = desc->capabilities,
        .memory_bytes = desc->memory_bytes,
        .free_memory_bytes = free_bytes,
        .max_buffer_bytes = gbi_min(gbi_node_max_buffer_bytes(device->node), desc->memory_bytes),
        .queue_depth = device->card->queue_depth,
        .launches = device->launches,
        .errors = device->errors,
        .error_rate = device->error_rate,
        .uploaded_bytes = device->node->uploaded_bytes,
        .downloaded_bytes = device->node->downloaded_bytes,
        .score = gbi_device_score(device, free_bytes),
        .health = device->health,
        .faults = device->faults,
    };
    gbi_leave(runtime, GB_OK);
    return info;
}

gb_status gb_device_get_info(gb_device *device, gb_device_info *info)
{
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(info);
    const gb_device_info ours = describe(device);
    return gbi_struct_write(info, &ours, sizeof ours, "gb_device_info");
}

/* The preferred route to each card that `selector` matches. */
static gb_status select_routes(gbi_devices *devices, const char *selector,
                               gb_device *routes[GBI_MAX_DEVICES], size_t *count)
{
    gbi_device_set set = 0;
    bool is_auto = false;
    GBI_TRY(gbi_devices_select(devices, selector, &set, &is_auto));
    for (uint32_t i = 0; i < devices->card_count; i++) {
        routes[*count] = gbi_card_route(&devices->cards[i], set);
        *count += routes[*count] != NULL;
    }
    return *count != 0 ? GB_OK : gbi_devices_explain_none(devices, selector);
}

gb_status gb_device_find(gb_runtime *runtime, const char *selector, gb_device **device)
{
    GBI_CLEAR_RESULT(device);
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(selector);
    gb_device *routes[GBI_MAX_DEVICES];
    size_t count = 0;
    gbi_enter(runtime);
    GBI_TRY(gbi_leave(runtime, select_routes(&runtime->devices, selector, routes, &count)));
    double best_score = -1;
    for (size_t i = 0; i < count; i++) {
        const double score = count > 1 ? describe(routes[i]).score.total : 0;
        if (score > best_score) {
            best_score = score;
            *device = routes[i];
        }
    }
    return GB_OK;
}

gb_status gb_device_get_pool_stats(gb_device *device, gb_pool_stats *stats)
{
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(stats);
    gbi_lock(&device->context->lock);
    const gb_pool_stats ours = gbi_node_stats(device->node);
    gbi_unlock(&device->context->lock);
    return gbi_struct_write(stats, &ours, sizeof ours, "gb_pool_stats");
}

gb_status gb_device_trim(gb_device *device)
{
    GBI_CHECK_DEVICE(device);
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_enter(runtime);
    gbi_room_trim(device->node);
    gbi_settle(&runtime->scheduler, NULL);
    return gbi_leave(runtime, GB_OK);
}

gb_status gb_device_selftest(gb_device *device)
{
    GBI_CHECK_DEVICE(device);
    return gbi_selftest(gbi_runtime_of(device->context), device->selector);
}

gb_status gb_device_tune(gb_device *device, const gb_tune_desc *desc)
{
    GBI_CHECK_DEVICE(device);
    gb_tune_desc given = {0};
    if (desc != NULL) {
        GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_tune_desc"));
    }
    return gbi_tune_builtins(gbi_runtime_of(device->context), device, &given);
}

gb_status gb_device_get_blas(gb_device *device, const char **description)
{
    GBI_CLEAR_RESULT(description);
    GBI_CHECK_DEVICE(device);
    const gbi_provider *provider = NULL;
    GBI_TRY(gbi_provider_for(gbi_runtime_of(device->context)->builtins, device, &provider));
    *description = provider->sentence;
    return GB_OK;
}

const char *gb_capability_name(uint64_t capability)
{
    static const char *const names[] = {"float64",      "int64-atomics", "unified-memory",
                                        "copy-overlap", "timestamps",    "import-memory",
                                        "live-memory",  "avx2",          "avx512"};
    for (size_t i = 0; i < GBI_COUNT(names); i++) {
        if (capability == (uint64_t)1 << i) {
            return names[i];
        }
    }
    return NULL;
}

const char *gb_health_name(gb_health health)
{
    static const char *const names[] = {"good", "failing", "lost", "retired"};
    return (size_t)health < GBI_COUNT(names) ? names[health] : NULL;
}

size_t gb_backend_count(gb_runtime *runtime)
{
    if (check_runtime(runtime) != GB_OK) {
        return 0;
    }
    gbi_enter(runtime);
    const size_t count = runtime->devices.backend_count;
    gbi_leave(runtime, GB_OK);
    return count;
}

gb_status gb_backend_get_info(gb_runtime *runtime, size_t index, gb_backend_info *info)
{
    GBI_CHECK_RUNTIME(runtime);
    GBI_REQUIRE(info);
    const size_t count = gb_backend_count(runtime);
    if (index >= count) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "backend %zu is out of range: there are %zu",
                        index, count);
    }
    const gbi_backend *backend = &runtime->devices.backends[index];
    gbi_enter(runtime);
    const gb_backend_info ours = {.device_count = backend->device_count,
                                  .name = backend->name,
                                  .unavailable_reason =
                                      backend->unavailable != NULL && !backend->started
                                          ? backend->unavailable->sentence
                                          : NULL};
    gbi_leave(runtime, GB_OK);
    return gbi_struct_write(info, &ours, sizeof ours, "gb_backend_info");
}
