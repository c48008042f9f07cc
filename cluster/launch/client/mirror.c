/* Keeps copies of small outputs until something writes over them. */
#include "launch/client/mirror.h"

#include <string.h>

static uint64_t end_of(gbc_span span)
{
    return span.offset_bytes + span.size_bytes;
}

uint64_t gbc_mirror_expect(gbc_mirror *mirror, gbc_span span)
{
    const uint64_t ticket = ++mirror->last_ticket;
    mirror->places[ticket % GBC_MIRROR_PLACES] =
        (struct gbc_mirror_place){.ticket = ticket, .span = span};
    return ticket;
}

void gbc_mirror_fill(gbc_mirror *mirror, uint64_t ticket, const void *bytes)
{
    struct gbc_mirror_place *place = &mirror->places[ticket % GBC_MIRROR_PLACES];
    if (place->ticket == ticket) {
        memcpy(mirror->bytes[ticket % GBC_MIRROR_PLACES], bytes, place->span.size_bytes);
        place->is_filled = true;
    }
}

void gbc_mirror_forget(gbc_mirror *mirror, gbc_span written)
{
    for (size_t i = 0; i < GBC_MIRROR_PLACES; i++) {
        const gbc_span kept = mirror->places[i].span;
        if (kept.handle == written.handle && kept.offset_bytes < end_of(written) &&
            written.offset_bytes < end_of(kept)) {
            mirror->places[i] = (struct gbc_mirror_place){0};
        }
    }
}

bool gbc_mirror_read(const gbc_mirror *mirror, gbc_span span, void *destination)
{
    for (size_t i = 0; i < GBC_MIRROR_PLACES; i++) {
        const gbc_span kept = mirror->places[i].span;
        if (mirror->places[i].is_filled && kept.handle == span.handle &&
            kept.offset_bytes <= span.offset_bytes && end_of(span) <= end_of(kept)) {
            memcpy(destination, mirror->bytes[i] + (span.offset_bytes - kept.offset_bytes),
                   span.size_bytes);
            return true;
        }
    }
    return false;
}
