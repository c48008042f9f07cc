/* The public functions that keep a device warm. */
#include "runtime/runtime.h"

#include <string.h>

gb_status gb_keep_warm_start(gb_device *device, const gb_keep_warm_desc *desc)
{
    GBI_CHECK_DEVICE(device);
    gb_keep_warm_desc given = {0};
    if (desc != NULL) {
        GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_keep_warm_desc"));
    }
    if (given.interval_ns != 0 &&
        gbi_policy_check_number("keep_warm.interval", given.interval_ns) != GB_OK) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_keep_warm_desc.interval_ns: %s",
                        gb_last_error());
    }
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_warmth_start(&runtime->warmth, device, &given));
}

gb_status gb_keep_warm_stop(gb_device *device)
{
    GBI_CHECK_DEVICE(device);
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_enter(runtime);
    gbi_warmth_stop(&runtime->warmth, device->card);
    return gbi_leave(runtime, GB_OK);
}

gb_status gb_keep_warm_get_info(gb_device *device, gb_keep_warm_info *info)
{
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(info);
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_enter(runtime);
    const gbi_warmer *warmer = &runtime->warmth.warmers[device->card->index];
    const gb_keep_warm_desc settings = gbi_warmer_settings(warmer);
    gb_keep_warm_info ours = {.state = warmer->state,
                              .device = warmer->wanted != NULL ? warmer->wanted : warmer->device,
                              .memory_bytes = settings.memory_bytes,
                              .interval_ns = settings.interval_ns,
                              .held_bytes =
                                  gbi_min(warmer->stocked_bytes, device->node->budget->held_bytes),
                              .kernels = warmer->kernels,
                              .skipped = warmer->skipped};
    memcpy(ours.reason, warmer->reason, sizeof ours.reason);
    gbi_leave(runtime, GB_OK);
    return gbi_struct_write(info, &ours, sizeof ours, "gb_keep_warm_info");
}

const char *gb_keep_warm_state_name(gb_keep_warm_state state)
{
    static const char *const names[] = {[GB_KEEP_WARM_OFF] = "off",
                                        [GB_KEEP_WARM_STARTING] = "starting",
                                        [GB_KEEP_WARM_ON] = "warm",
                                        [GB_KEEP_WARM_BUSY] = "busy",
                                        [GB_KEEP_WARM_LOAD_UNKNOWN] = "load unknown",
                                        [GB_KEEP_WARM_UNAVAILABLE] = "unavailable",
                                        [GB_KEEP_WARM_FAILED] = "failed"};
    return (size_t)state < GBI_COUNT(names) ? names[state] : NULL;
}
