/* Decides which devices the policy lets work run on, and gives the others a reason. */
#include "device/devices.h"

static bool names_devices(const gbi_selector *selector)
{
    return selector->kind != GBI_SELECT_AUTO && selector->kind != GBI_SELECT_GPU;
}

/* A selector that picks out hardware holds for its whole card, whatever other drivers call it. */
static bool reaches(const gbi_selector *selector, const gb_device *device)
{
    if (gbi_is_cpu(device)) {
        /* "name:*Intel*" is meant for a GPU, and must not cost the fallback. */
        return selector->backend[0] != '\0' && gbi_selector_matches(selector, &device->identity);
    }
    if (!names_devices(selector) || selector->kind == GBI_SELECT_BACKEND) {
        return gbi_selector_matches(selector, &device->identity);
    }
    for (const gb_device *route = device->card->routes; route != NULL; route = route->next_route) {
        if (gbi_selector_matches(selector, &route->identity)) {
            return true;
        }
    }
    return false;
}

static bool is_listed(const gbi_selectors *list, const gb_device *device, bool only_by_name)
{
    for (size_t i = 0; i < list->count; i++) {
        if ((!only_by_name || names_devices(&list->items[i])) && reaches(&list->items[i], device)) {
            return true;
        }
    }
    return false;
}

static const char *why_unusable(const gbi_devices *devices, const gb_device *device)
{
    const gb_policy *policy = devices->context->policy;
    if (device->loss != NULL) {
        return "the device is lost";
    }
    if (device->remote.presence == GB_PRESENCE_DRAINING) {
        return "it is draining, and takes no new work";
    }
    if (device->backend == devices->unlisted_cpu) {
        return "the policy's `backends` leaves it out";
    }
    if (is_listed(&policy->devices.exclude, device, false)) {
        return "the policy's `devices.exclude` matches it";
    }
    if (gbi_is_cpu(device)) {
        return NULL;
    }
    if (policy->devices.include.count != 0 && !is_listed(&policy->devices.include, device, false)) {
        return "the policy's `devices.include` does not match it";
    }
    if (device->desc.memory_bytes < policy->devices.min_memory_bytes) {
        return "it has less than the policy's `devices.min_memory`";
    }
    return NULL;
}

static const char *why_not_automatic(const gb_policy *policy, const gb_device *device)
{
    if (device->desc.kind == GB_DEVICE_SOFTWARE && !policy->devices.allow_software &&
        !is_listed(&policy->devices.include, device, true)) {
        return "it is a software device: name it in a selector, or set `devices.allow_software`";
    }
    if (gbi_is_cpu(device) && !policy->fallback_to_cpu &&
        device->backend != device->backend->devices->backends) {
        return "the policy's `fallback_to_cpu` is off";
    }
    return NULL;
}

/* Cards are ranked by speed alone, which is their score when idle, so that the choice holds still
 * under load. */
static void keep_best_cards(gbi_devices *devices, uint64_t max_cards)
{
    const gbi_device_set ranked = devices->automatic & ~GBI_CPU_BIT;
    for (gbi_device_set rest = devices->usable; rest != 0; rest &= rest - 1) {
        gb_device *device = devices->all[gbi_first_index(rest)];
        const gb_device *own = gbi_card_route(device->card, ranked);
        uint64_t ahead = 0;
        for (uint32_t i = 0; own != NULL && i < devices->card_count; i++) {
            const gb_device *other = gbi_card_route(&devices->cards[i], ranked);
            if (other != NULL) {
                const double lead = other->speeds.operations_per_ns - own->speeds.operations_per_ns;
                ahead += lead > 0 || (lead == 0 && i < own->card->index);
            }
        }
        if (own != NULL && ahead >= max_cards) {
            device->unused_reason = "the policy's `devices.max` keeps only better GPUs";
            devices->usable &= ~device->bit;
            devices->automatic &= ~device->bit;
        }
    }
}

void gbi_devices_admit(gbi_devices *devices)
{
    const gb_policy *policy = devices->context->policy;
    const gbi_device_set before = devices->usable;
    devices->epoch++;
    devices->usable = devices->automatic = 0;
    for (uint32_t i = 0; i < devices->count; i++) {
        gb_device *device = devices->all[i];
        if (gbi_is_cpu(device) ||
            (device->desc.kind == GB_DEVICE_SOFTWARE && !gbi_is_remote(device))) {
            devices->on_host |= device->bit;
        }
        devices->by_id |= gbi_runs_by_id(device) ? device->bit : 0;
        device->unused_reason = why_unusable(devices, device);
        if (device->unused_reason == NULL) {
            devices->usable |= device->bit;
            device->unused_reason = why_not_automatic(policy, device);
            devices->automatic |= device->unused_reason == NULL ? device->bit : 0;
        }
    }
    if (policy->devices.max != GBI_AUTO) {
        keep_best_cards(devices, policy->devices.max);
    }
    const gbi_device_set newcomers = devices->usable & devices->by_id & ~before;
    if (newcomers != 0 && devices->on_usable != NULL) {
        devices->on_usable(devices, newcomers);
    }
}
