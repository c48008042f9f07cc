/* The processes that a sensor saw on a card, at one reading. */
#include "device/load/roll.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

gb_device_process *gbi_roll_add(gbi_roll *roll, uint64_t process_id)
{
    if (roll->count == roll->capacity) {
        const size_t capacity = 2 * roll->capacity + 16;
        gb_device_process *items = realloc(roll->items, capacity * sizeof *items);
        if (items == NULL) {
            return NULL;
        }
        roll->items = items;
        roll->capacity = capacity;
    }
    roll->items[roll->count] = (gb_device_process){.struct_size = sizeof(gb_device_process),
                                                   .process_id = process_id,
                                                   .share = GB_LOAD_UNKNOWN,
                                                   .memory_bytes = GB_LOAD_UNKNOWN};
    return &roll->items[roll->count++];
}

gb_device_process *gbi_roll_entry(gbi_roll *roll, uint64_t process_id)
{
    for (size_t i = 0; i < roll->count; i++) {
        if (roll->items[i].process_id == process_id) {
            return &roll->items[i];
        }
    }
    return gbi_roll_add(roll, process_id);
}

void gbi_roll_identify(gb_device_process *process, const char *root)
{
    char *name = process->program;
    gbi_fact_text(name, sizeof process->program, "%s/proc/%" PRIu64 "/comm", root,
                  process->process_id);
    const size_t length = strlen(name);
    if (length > 0 && name[length - 1] == '\n') {
        name[length - 1] = '\0';
    }
    process->is_own = process->process_id == gbi_process_id();
}

static int compare(const void *left, const void *right)
{
    const gb_device_process *a = left;
    const gb_device_process *b = right;
    if (a->share != b->share) {
        return a->share > b->share ? -1 : 1;
    }
    if (a->memory_bytes != b->memory_bytes) {
        return a->memory_bytes > b->memory_bytes ? -1 : 1;
    }
    return (a->process_id > b->process_id) - (a->process_id < b->process_id);
}

void gbi_roll_sort(gbi_roll *roll)
{
    if (roll->count > 1) {
        qsort(roll->items, roll->count, sizeof *roll->items, compare);
    }
}

void gbi_roll_finish(gbi_roll *roll)
{
    free(roll->items);
    *roll = (gbi_roll){0};
}
