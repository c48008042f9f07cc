/* Turns selectors into sets of devices, and says why one comes to none. */
#include "device/devices.h"

#include <stdlib.h>
#include <string.h>

/* A program that makes up selectors as it goes must not make the runtime grow. */
enum { MOST_LASTING_SELECTORS = 256 };

gbi_device_set gbi_devices_matching(const gbi_devices *devices, const gbi_selector *selector)
{
    const bool is_general = selector->kind == GBI_SELECT_AUTO || selector->kind == GBI_SELECT_GPU;
    gbi_device_set set = 0;
    for (uint32_t i = 0; i < devices->count; i++) {
        if (gbi_selector_matches(selector, &devices->all[i]->identity)) {
            set |= devices->all[i]->bit;
        }
    }
    /* A backend's name means its hardware where it has any, and only then its software devices. */
    const bool means_hardware = selector->kind == GBI_SELECT_BACKEND && (set & devices->automatic);
    return set & (is_general || means_hardware ? devices->automatic : devices->usable);
}

gbi_backend *gbi_devices_backend(const gbi_devices *devices, const char *name)
{
    for (size_t i = 0; i < devices->backend_count; i++) {
        if (strcmp(devices->backends[i].name, name) == 0) {
            return &devices->backends[i];
        }
    }
    return NULL;
}

/* "vulkan" and "name:*Intel*" are meant for a GPU if there is one, even once that is lost. */
static bool names_host(const gbi_devices *devices, const gbi_selector *selector)
{
    for (uint32_t i = 0; i < devices->count; i++) {
        const gb_device *device = devices->all[i];
        if (!(devices->on_host & device->bit) &&
            gbi_selector_matches(selector, &device->identity)) {
            return false;
        }
    }
    return selector->kind != GBI_SELECT_AUTO && selector->kind != GBI_SELECT_GPU;
}

static const gbi_selector *make_lasting(gbi_devices *devices, const gbi_selector *selector)
{
    gbi_lasting_selector **place = &devices->lasting_selectors;
    for (size_t count = 1; *place != NULL; place = &(*place)->next, count++) {
        if (strcmp((*place)->selector.text, selector->text) == 0) {
            return &(*place)->selector;
        }
        if (count == MOST_LASTING_SELECTORS) {
            return NULL;
        }
    }
    if ((*place = malloc(sizeof **place)) == NULL) {
        return NULL;
    }
    **place = (gbi_lasting_selector){.selector = *selector};
    return &(*place)->selector;
}

gb_status gbi_devices_look_up(gbi_devices *devices, const char *text, const gbi_selection **found)
{
    for (size_t i = 0; i < GBI_COUNT(devices->selections); i++) {
        const gbi_selection *known = &devices->selections[i];
        if (known->epoch == devices->epoch && strcmp(known->text, text) == 0) {
            *found = known;
            return GB_OK;
        }
    }
    gbi_selector selector;
    GBI_TRY(gbi_selector_parse(text, &selector));
    gbi_selection *kept =
        &devices->selections[devices->oldest_selection++ % GBI_COUNT(devices->selections)];
    *kept =
        (gbi_selection){.set = gbi_devices_matching(devices, &selector),
                        .is_auto = selector.kind == GBI_SELECT_AUTO,
                        .names_host = names_host(devices, &selector),
                        .lasting = devices->by_id != 0 ? make_lasting(devices, &selector) : NULL};
    const size_t text_bytes = strlen(text) + 1;
    if (text_bytes <= sizeof kept->text) {
        memcpy(kept->text, text, text_bytes);
        kept->epoch = devices->epoch;
    }
    *found = kept;
    return GB_OK;
}

gb_status gbi_devices_select(gbi_devices *devices, const char *text, gbi_device_set *set,
                             bool *is_auto)
{
    const gbi_selection *found = &(gbi_selection){.set = devices->automatic, .is_auto = true};
    if (text != NULL) {
        GBI_TRY(gbi_devices_look_up(devices, text, &found));
    }
    *set = found->set;
    *is_auto = found->is_auto;
    return GB_OK;
}

static void add_reason(const char *subject, const char *reason)
{
    gb_fail(GB_ERROR_NO_DEVICE, "%s; %s: %s", gb_last_error(), subject, reason);
}

gb_status gbi_devices_explain_none(const gbi_devices *devices, const char *text)
{
    gbi_selector selector;
    GBI_TRY(gbi_selector_parse(text != NULL ? text : "auto", &selector));
    gb_fail(GB_ERROR_NO_DEVICE, "no usable device matches '%s'", selector.text);

    bool has_match = false;
    for (uint32_t i = 0; i < devices->count; i++) {
        const gb_device *device = devices->all[i];
        if (device->unused_reason != NULL && gbi_selector_matches(&selector, &device->identity)) {
            add_reason(device->selector, device->unused_reason);
            has_match = true;
        }
    }
    const bool names_backend = selector.backend[0] != '\0';
    const gbi_backend *named = gbi_devices_backend(devices, selector.backend);
    for (size_t i = 0; i < devices->backend_count; i++) {
        const gbi_backend *backend = &devices->backends[i];
        if (backend->unavailable != NULL && !backend->started &&
            (!names_backend || backend == named)) {
            add_reason(backend->name, backend->unavailable->sentence);
        }
    }
    if (!names_backend && devices->backend_count == 1 &&
        strcmp(devices->backends[0].name, "cpu") == 0 && !has_match) {
        add_reason("the policy", "its `backends` has only cpu");
    } else if (names_backend && !has_match && named == NULL) {
        add_reason(selector.backend, "the policy's `backends` has none of that name");
    } else if (names_backend && !has_match && named->started) {
        gb_fail(GB_ERROR_NO_DEVICE, "%s; that backend's devices, counted from 0, number %u",
                gb_last_error(), named->device_count);
    }
    return GB_ERROR_NO_DEVICE;
}
