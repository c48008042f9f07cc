/* Sets of actors' IDs, and sorting by them. */
#include "actor/host/ids.h"

#include "common/os.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 16, FETCH_AHEAD = 12, FEW_ITEMS = 32 };

static size_t home_of(const gbc_id_set *set, uint64_t id)
{
    id = (id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(id ^ id >> 32) & (set->capacity - 1);
}

static void place(gbc_id_set *set, uint64_t id)
{
    size_t at = home_of(set, id);
    while (set->slots[at] != id && set->slots[at] != 0) {
        at = (at + 1) & (set->capacity - 1);
    }
    if (set->slots[at] != id) {
        set->slots[at] = id;
        set->used++;
    }
}

static gb_status grow(gbc_id_set *set)
{
    gbc_id_set grown = {.capacity = set->capacity ? 2 * set->capacity : FIRST_CAPACITY,
                        .has_zero = set->has_zero};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots) {
        return gbc_out_of_memory();
    }
    for (size_t at = 0; at < set->capacity; at++) {
        if (set->slots[at] != 0) {
            place(&grown, set->slots[at]);
        }
    }
    free(set->slots);
    *set = grown;
    return GB_OK;
}

gb_status gbc_id_set_add(gbc_id_set *set, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (set->used >= set->capacity / 2) {
            GBC_TRY(grow(set));
        }
        if (i + FETCH_AHEAD < count) {
            __builtin_prefetch(&set->slots[home_of(set, ids[i + FETCH_AHEAD])]);
        }
        if (ids[i] == 0) {
            set->has_zero = true;
        } else {
            place(set, ids[i]);
        }
    }
    return GB_OK;
}

void gbc_id_set_free(gbc_id_set *set)
{
    free(set->slots);
    *set = (gbc_id_set){0};
}

gb_status gbc_id_set_list(const gbc_id_set *set, uint64_t **ids, size_t *count)
{
    *count = 0;
    *ids = calloc(set->used + 1, sizeof **ids);
    if (!*ids) {
        return gbc_out_of_memory();
    }
    *count = set->has_zero;
    for (size_t at = 0; at < set->capacity; at++) {
        if (set->slots[at] != 0) {
            (*ids)[(*count)++] = set->slots[at];
        }
    }
    return GB_OK;
}

static void sort_few(gbc_keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const gbc_keyed item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].key > item.key; at--) {
            items[at] = items[at - 1];
        }
        items[at] = item;
    }
}

static void sort_by_byte(const gbc_keyed *from, gbc_keyed *to, size_t count, unsigned shift)
{
    size_t starts[UINT8_MAX + 2] = {0};
    for (size_t i = 0; i < count; i++) {
        starts[(uint8_t)(from[i].key >> shift) + 1]++;
    }
    for (size_t byte = 1; byte <= UINT8_MAX; byte++) {
        starts[byte] += starts[byte - 1];
    }
    for (size_t i = 0; i < count; i++) {
        to[starts[(uint8_t)(from[i].key >> shift)]++] = from[i];
    }
}

/* By radix, since every tell of a handler's goes through it twice. */
gb_status gbc_sort_by_key(gbc_keyed *items, size_t count)
{
    if (count <= FEW_ITEMS) {
        sort_few(items, count);
        return GB_OK;
    }
    gbc_keyed *spare = malloc(count * sizeof *spare);
    if (!spare) {
        return gbc_out_of_memory();
    }
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++) {
        differing |= items[i].key ^ items[0].key;
    }
    bool is_in_spare = false;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((uint8_t)(differing >> shift) != 0) {
            sort_by_byte(is_in_spare ? spare : items, is_in_spare ? items : spare, count, shift);
            is_in_spare = !is_in_spare;
        }
    }
    if (is_in_spare) {
        memcpy(items, spare, count * sizeof *items);
    }
    free(spare);
    return GB_OK;
}

gb_status gbc_sort_ids(uint64_t *ids, size_t count)
{
    gbc_keyed *items = calloc(count + 1, sizeof *items);
    if (!items) {
        return gbc_out_of_memory();
    }
    for (size_t i = 0; i < count; i++) {
        items[i].key = ids[i];
    }
    const gb_status status = gbc_sort_by_key(items, count);
    for (size_t i = 0; i < count; i++) {
        ids[i] = items[i].key;
    }
    free(items);
    return status;
}
