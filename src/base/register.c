/* Records by name, up to a limit. */
#include "base/register.h"

#include <stdlib.h>
#include <string.h>

void *gbi_register_add(gbi_register *names, const char *name, size_t size_bytes, uint64_t most)
{
    const size_t name_bytes = strlen(name) + 1;
    gbi_named *record = names->count < most ? calloc(1, size_bytes + name_bytes) : NULL;
    if (record != NULL) {
        record->name = memcpy((char *)record + size_bytes, name, name_bytes);
        gbi_list_append(&names->records, &record->link);
        record->index = names->count++;
    }
    return record;
}

void *gbi_register_claim(gbi_register *names, const char *name, size_t size_bytes, uint64_t most)
{
    GBI_EACH_RECORD (gbi_named, record, names) {
        if (strcmp(record->name, name) == 0) {
            return record;
        }
    }
    return gbi_register_add(names, name, size_bytes, most);
}

void gbi_register_finish(gbi_register *names)
{
    for (gbi_link *link; (link = gbi_list_pop(&names->records)) != NULL;) {
        free(link);
    }
}
