/* Chooses a ring's device, and makes its engine there. */
#include "actor/store/store.h"

#include "device/load/meter.h"
#include "device/score.h"

/* The devices to try, in order. */
typedef struct candidates {
    gb_device *devices[GBI_MAX_DEVICES];
    uint32_t count;
} candidates;

bool gbi_ring_may_fall_back(const gbi_scheduler *scheduler)
{
    return scheduler->context->policy->fallback_to_cpu &&
           (scheduler->devices->usable & GBI_CPU_BIT);
}

/* With the runtime's lock. Leaves out the devices that have failed the ring, and keeps a suspect
 * out of this process unless it is there already or its selector can mean nothing else. */
static gb_status narrow(const gbi_ring_settings *settings, const gbi_wishes *wishes, bool is_auto,
                        gbi_device_set *set, gbi_device_set *last_resort)
{
    gbi_devices *devices = settings->scheduler->devices;
    const gbi_selection *named = NULL;
    GBI_TRY(is_auto ? GB_OK : gbi_devices_look_up(devices, wishes->selector, &named));
    const gbi_device_set present = wishes->preferred != NULL ? wishes->preferred->bit : 0;
    const gbi_device_set shunned =
        gbi_actor_type_is_suspect(settings->type) && (named == NULL || !named->names_host)
            ? devices->on_host & ~present & (*set | *last_resort)
            : 0;
    const gbi_device_set barred = wishes->avoided | shunned;
    *set &= ~barred;
    *last_resort &= ~barred;
    if ((*set | *last_resort) != 0) {
        return GB_OK;
    }
    return shunned != 0
               ? GBI_FAIL(GB_ERROR_NO_DEVICE,
                          "no device is left but the CPU or a software one, and the handlers of "
                          "'%s' were "
                          "running at a device's fault or hang, so they go there only if a "
                          "selector names it, or the type has GB_ACTOR_TYPE_TRUSTED",
                          settings->type->id)
               : GBI_FAIL(GB_ERROR_NO_DEVICE, "%s allows it no other device",
                          is_auto ? "the policy" : "its selector");
}

/* With the runtime's lock. `last_resort` gets the CPU, if it is only that. */
static gb_status permit(const gbi_ring_settings *settings, const gbi_wishes *wishes,
                        gbi_device_set *set, gbi_device_set *last_resort)
{
    const char *selector = wishes->selector;
    gbi_devices *devices = settings->scheduler->devices;
    const gbi_selector *by_policy = &devices->context->policy->rings.device;
    bool is_auto = false;
    GBI_TRY(gbi_devices_select(devices, selector, set, &is_auto));
    if (is_auto) {
        selector = by_policy->text;
        *set = gbi_devices_matching(devices, by_policy);
        *last_resort = gbi_ring_may_fall_back(settings->scheduler) ? GBI_CPU_BIT & ~*set : 0;
    }
    const bool has_match = *set != 0;
    *set &= ~devices->by_id;
    if (*set == 0) {
        const gb_status status =
            has_match
                ? GBI_FAIL(GB_ERROR_UNSUPPORTED,
                           "'%s' matches only devices that run kernels by ID, which host no rings",
                           selector)
                : gbi_devices_explain_none(devices, selector);
        if (*last_resort == 0) {
            return status;
        }
        gbi_log(&devices->context->logger, GBI_LOG_SCHEDULE,
                wishes->preferred == NULL ? GB_LOG_WARN : GB_LOG_DEBUG,
                "a ring of '%s' goes to the CPU, since %s", settings->type->id, gb_last_error());
    }
    if (!settings->type->is_portable) {
        *set &= GBI_CPU_BIT;
    }
    if (*set == 0 && *last_resort == 0) {
        return GBI_FAIL(GB_ERROR_UNSUPPORTED,
                        "the handlers of '%s' are C functions, which only the CPU runs, and '%s' "
                        "does not allow it%s",
                        settings->type->id, selector,
                        is_auto ? " under this policy; give the ring the device 'cpu'" : "");
    }
    return narrow(settings, wishes, is_auto, set, last_resort);
}

static double merit(gb_device *device, bool prefers_gpu)
{
    gb_device_info info = {.struct_size = sizeof info};
    if (gb_device_get_info(device, &info) != GB_OK) {
        return 0;
    }
    const bool is_gpu =
        info.kind == GB_DEVICE_DISCRETE_GPU || info.kind == GB_DEVICE_INTEGRATED_GPU;
    return info.score.total * (is_gpu && prefers_gpu ? GBI_NEAR_TIE : 1);
}

/* Best first. It may ask drivers for their free memory, so it runs unlocked. */
static void rank(gb_device **devices, uint32_t count, bool prefers_gpu)
{
    double merits[GBI_MAX_DEVICES];
    for (uint32_t i = 0; i < count && count > 1; i++) {
        gb_device *device = devices[i];
        const double own = merit(device, prefers_gpu);
        uint32_t place = i;
        for (; place > 0 && merits[place - 1] < own; place--) {
            merits[place] = merits[place - 1];
            devices[place] = devices[place - 1];
        }
        merits[place] = own;
        devices[place] = device;
    }
}

/* Those of `set` go to the end, and the order is otherwise kept. */
static void put_last(candidates *list, gbi_device_set set)
{
    candidates last = {0};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list->count; i++) {
        gb_device *device = list->devices[i];
        *(device->bit & set ? &last.devices[last.count++] : &list->devices[kept++]) = device;
    }
    for (uint32_t i = 0; i < last.count; i++) {
        list->devices[kept + i] = last.devices[i];
    }
}

/* Cards by score, and each card's routes in the order of `backends`. Busy devices come after the
 * others, and failing ones last. */
static gb_status list_candidates(const gbi_ring_settings *settings, const gbi_wishes *wishes,
                                 candidates *list)
{
    gbi_devices *devices = settings->scheduler->devices;
    gbi_device_set set = 0;
    gbi_device_set last_resort = 0;
    gb_device *cards[GBI_MAX_DEVICES];
    uint32_t card_count = 0;
    gbi_lock(&devices->context->lock);
    const gb_status status = permit(settings, wishes, &set, &last_resort);
    const bool prefers_gpu = devices->context->policy->prefer_gpu;
    for (uint32_t i = 0; i < devices->card_count; i++) {
        cards[card_count] = gbi_card_route(&devices->cards[i], set);
        card_count += cards[card_count] != NULL;
    }
    gbi_unlock(&devices->context->lock);
    GBI_TRY(status);

    rank(cards, card_count, prefers_gpu);
    gbi_lock(&devices->context->lock);
    for (uint32_t i = 0; i < card_count; i++) {
        for (gb_device *route = cards[i]; route != NULL; route = route->next_route) {
            if (route->bit & set) {
                list->devices[list->count++] = route;
            }
        }
    }
    put_last(list, set & ~gbi_meter_avoid_busy(devices->context->meter, set));
    if (last_resort != 0) {
        list->devices[list->count++] = devices->all[0];
    }
    if (wishes->preferred != NULL) {
        put_last(list, ~wishes->preferred->bit);
    }
    put_last(list, devices->tripped);
    gbi_unlock(&devices->context->lock);
    return GB_OK;
}

gb_status gbi_engine_create(gb_ring *ring, gb_device *device, gbi_engine **engine)
{
    const gbi_ring_settings *settings = gbi_ring_settings_of(ring);
    return gbi_is_cpu(device) ? gbi_cpu_engine_create(ring, settings, engine)
                              : gbi_device_engine_create(ring, settings, device, engine);
}

gb_status gbi_ring_place(gb_ring *ring, const gbi_wishes *wishes, gbi_device_trial try_device,
                         gbi_engine **engine)
{
    const gbi_ring_settings *settings = gbi_ring_settings_of(ring);
    candidates list = {0};
    GBI_TRY(list_candidates(settings, wishes, &list));

    /* The best device's status, with the reason of each. */
    gbi_failure *excuses = NULL;
    for (uint32_t i = 0; i < list.count; i++) {
        gb_device *device = list.devices[i];
        gb_status status = GB_OK;
        uint32_t failures = 0;
        do {
            status = try_device(ring, device, engine);
        } while (status != GB_ERROR_TIMEOUT &&
                 gbi_ring_may_retry(device->context, status, ++failures));
        if (status == GB_OK) {
            if (excuses != NULL) {
                gbi_log(&device->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
                        "a ring of '%s' goes to %s, since %s", settings->type->id, device->selector,
                        excuses->sentence);
            }
            gbi_failure_release(excuses);
            return GB_OK;
        }
        gb_fail(status, "%s%s%s cannot take the ring: %s", excuses != NULL ? excuses->sentence : "",
                excuses != NULL ? "; " : "", device->selector, gb_last_error());
        gbi_failure_replace(&excuses,
                            gbi_failure_capture(excuses != NULL ? excuses->status : status));
    }
    const gb_status status = gbi_failure_raise(excuses);
    gbi_failure_release(excuses);
    return status;
}
