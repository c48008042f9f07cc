/* An inquiry's table of causes, and how long each has stood still. */
#include "telemetry/stall/inquiry.h"

#include <stdio.h>
#include <string.h>

void gbi_inquiry_clear(gbi_inquiry *inquiry)
{
    memset(inquiry, 0, offsetof(gbi_inquiry, causes));
    inquiry->last_order = UINT64_MAX;
    gbi_inquiry_next_source(inquiry);
}

/* The cause's, or the empty one that it would have. */
static size_t slot_of(const gbi_inquiry *inquiry, gb_wait_kind kind, uint64_t key)
{
    size_t slot = (key * 32 + kind) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; slot++) {
        slot %= GBI_COUNT(inquiry->slots);
        const size_t entry = inquiry->slots[slot];
        if (entry == 0 ||
            (inquiry->causes[entry - 1].kind == kind && inquiry->causes[entry - 1].key == key)) {
            return slot;
        }
    }
}

static const gbi_cause *find(const gbi_inquiry *inquiry, const gbi_cause *like)
{
    const size_t entry = inquiry->slots[slot_of(inquiry, like->kind, like->key)];
    return entry != 0 ? &inquiry->causes[entry - 1] : NULL;
}

gbi_cause *gbi_inquiry_add(gbi_inquiry *inquiry, gbi_plight plight, uint64_t key, uint64_t count)
{
    const gb_wait_kind kind = gbi_kind_of(plight);
    uint16_t *entry = &inquiry->slots[slot_of(inquiry, kind, key)];
    inquiry->has_work = true;
    if (*entry == 0 && inquiry->count == inquiry->limit) {
        inquiry->unlisted_count += count;
        return NULL;
    }
    if (*entry == 0) {
        inquiry->causes[inquiry->count] =
            (gbi_cause){.kind = kind, .key = key, .plight = plight, .most_still_ns = UINT64_MAX};
        *entry = (uint16_t)++inquiry->count;
    }
    gbi_cause *cause = &inquiry->causes[*entry - 1];
    cause->count += count;
    return cause;
}

void gbi_set_name(char to[GBI_NAME_BYTES], const char *name)
{
    snprintf(to, GBI_NAME_BYTES, "%s", name);
}

void gbi_inquiry_age(gbi_inquiry *inquiry, const gbi_inquiry *last, uint64_t elapsed_ns)
{
    for (uint32_t i = 0; last != NULL && i < inquiry->count; i++) {
        gbi_cause *cause = &inquiry->causes[i];
        const gbi_cause *before = find(last, cause);
        cause->has_moved =
            before != NULL && (before->mark != cause->mark || before->order != cause->order);
        if (before != NULL && !cause->has_moved && cause->kind != GB_WAIT_REST) {
            const uint64_t still_ns = before->still_ns + (inquiry->is_paused ? 0 : elapsed_ns);
            cause->still_ns = gbi_min(still_ns, cause->most_still_ns);
            cause->stall = before->stall;
        }
    }
}

void gbi_inquiry_inherit(gbi_inquiry *inquiry, const gbi_inquiry *last, uint64_t elapsed_ns)
{
    gbi_inquiry_next_source(inquiry);
    for (uint32_t i = 0; i < last->count; i++) {
        const gbi_cause *before = &last->causes[i];
        const bool is_unseen = inquiry->last_order == 0 || before->order > inquiry->last_order;
        gbi_cause *cause = is_unseen && find(inquiry, before) == NULL
                               ? gbi_inquiry_add(inquiry, before->plight, before->key, 0)
                               : NULL;
        if (cause != NULL) {
            *cause = *before;
            cause->still_ns += cause->kind != GB_WAIT_REST ? elapsed_ns : 0;
        }
    }
}
