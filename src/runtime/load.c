/* The public functions that report a device's load, and whose it is. */
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

static gb_device_load describe(const gbi_gauge *gauge)
{
    const gbi_reading *reading = &gauge->reading;
    return (gb_device_load){
        .state = gauge->judgement.state,
        .source = gauge->kind != NULL ? gauge->kind->name : "none",
        .total = reading->total,
        .outside = gauge->judgement.outside,
        .is_lower_bound = reading->is_partial || gauge->judgement.is_masked,
        .used_memory_bytes = reading->used_memory_bytes,
        .memory_bytes = reading->memory_bytes,
        .temperature_celsius = reading->temperature_celsius,
        .power_watts = reading->power_watts,
        .age_ns = gauge->is_current ? gbi_now_ns() - gauge->judged_at_ns : 0,
    };
}

gb_status gb_device_get_load(gb_device *device, uint64_t timeout_ns, gb_device_load *load)
{
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(load);
    const gbi_gauge unread = {.reading = GBI_UNKNOWN_READING, .judgement.outside = GB_LOAD_UNKNOWN};
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_meter *meter = &runtime->meter;
    gbi_enter(runtime);
    const bool is_read =
        gbi_meter_await(meter, device->card, timeout_ns != 0 ? gbi_deadline_ns(timeout_ns) : 0);
    gb_device_load ours = describe(is_read ? &meter->gauges[device->card->index] : &unread);
    ours.threshold = gbi_meter_threshold(meter);
    gbi_leave(runtime, GB_OK);
    GBI_TRY(gbi_struct_write(load, &ours, sizeof ours, "gb_device_load"));
    return is_read ? GB_OK : GB_NOT_READY;
}

static gb_status copy_roll(gbi_meter *meter, gb_device *device, uint64_t timeout_ns, gbi_roll *copy)
{
    const gbi_roll *roll = gbi_meter_await_roll(meter, device->card,
                                                timeout_ns != 0 ? gbi_deadline_ns(timeout_ns) : 0);
    if (roll == NULL) {
        return GB_NOT_READY;
    }
    if (!roll->is_known) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED, "no sensor can tell which processes use %s",
                        device->selector);
    }
    if (roll->count != 0) {
        copy->items = malloc(roll->count * sizeof *roll->items);
        if (copy->items == NULL) {
            return GBI_NO_MEMORY();
        }
        memcpy(copy->items, roll->items, roll->count * sizeof *roll->items);
        copy->count = roll->count;
    }
    return GB_OK;
}

gb_status gb_device_list_processes(gb_device *device, uint64_t timeout_ns,
                                   void (*visit)(void *user, const gb_device_process *process),
                                   void *user)
{
    GBI_CHECK_DEVICE(device);
    GBI_REQUIRE(visit);
    gb_runtime *runtime = gbi_runtime_of(device->context);
    gbi_roll copy = {0};
    gbi_enter(runtime);
    const gb_status status =
        gbi_leave(runtime, copy_roll(&runtime->meter, device, timeout_ns, &copy));
    for (size_t i = 0; i < copy.count; i++) {
        visit(user, &copy.items[i]);
    }
    gbi_roll_finish(&copy);
    return status;
}
