/* Which bytes a client's unanswered steps use. */
#include "launch/server/claims.h"

#include <stdlib.h>

_Static_assert(GBC_SLOTS <= 256 && GBC_MOST_STEPS <= 256, "a claim has a byte for each");

bool gbc_claims_conflict(const gbc_claims *claims, gbc_place place, bool writes)
{
    for (size_t index = 0; index < claims->count; index++) {
        if ((writes || claims->items[index].writes) &&
            gbc_places_overlap(claims->items[index].place, place)) {
            return true;
        }
    }
    return false;
}

gb_status gbc_claims_add(gbc_claims *claims, gbc_claim claim)
{
    if (claims->count == claims->capacity) {
        const size_t capacity = 2 * claims->capacity + 16;
        gbc_claim *items = realloc(claims->items, capacity * sizeof *items);
        if (!items) {
            return gbc_out_of_memory();
        }
        claims->items = items;
        claims->capacity = capacity;
    }
    claim.place.block->references++;
    claims->items[claims->count++] = claim;
    return GB_OK;
}

static void remove_at(gbc_claims *claims, size_t index)
{
    gbc_block_release(claims->items[index].place.block);
    claims->items[index] = claims->items[--claims->count];
}

gb_status gbc_claims_supersede(gbc_claims *claims, gbc_place place)
{
    for (size_t index = claims->count; index-- > 0;) {
        gbc_claim rest = claims->items[index];
        if (!gbc_places_overlap(rest.place, place)) {
            continue;
        }
        if (rest.place.begin < place.begin) {
            claims->items[index].place.end = place.begin;
        } else {
            remove_at(claims, index);
        }
        if (rest.place.end > place.end) {
            rest.place.begin = place.end;
            GBC_TRY(gbc_claims_add(claims, rest));
        }
    }
    return GB_OK;
}

void gbc_claims_drop(gbc_claims *claims, uint8_t slot)
{
    for (size_t index = claims->count; index-- > 0;) {
        if (claims->items[index].slot == slot) {
            remove_at(claims, index);
        }
    }
}
