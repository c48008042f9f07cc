/* Records by name, up to a limit, that last as long as their register does. */
#ifndef GBI_BASE_REGISTER_H
#define GBI_BASE_REGISTER_H

#include "base/list.h"

#include <stdint.h>

/* The first member of each record. */
typedef struct gbi_named {
    gbi_link link;
    const char *name; /* the record's own copy */
    uint64_t index;   /* how many came before it */
} gbi_named;

/* All zeros is an empty register. Its owner locks it. */
typedef struct gbi_register {
    gbi_list records; /* oldest first */
    uint64_t count;
} gbi_register;

#define GBI_EACH_RECORD(type, record, from)                                                        \
    for (__typeof__(type) *(record) = (void *)(from)->records.first; (record) != NULL;             \
         (record) = (void *)((const gbi_link *)(const void *)(record))->next)

/* A new record of zeros, even if one has that name. NULL if there are `most`, or there is no
 * memory. It leaves the thread's sentence alone. */
void *gbi_register_add(gbi_register *names, const char *name, size_t size_bytes, uint64_t most);

/* The oldest record of that name, or else as above. */
void *gbi_register_claim(gbi_register *names, const char *name, size_t size_bytes, uint64_t most);

void gbi_register_finish(gbi_register *names);

#endif
