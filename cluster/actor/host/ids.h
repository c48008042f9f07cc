/* Sets of actors' IDs, and sorting by them. */
#ifndef CLUSTER_ACTOR_HOST_IDS_H
#define CLUSTER_ACTOR_HOST_IDS_H

#include <gpubridge/status.h>

/* All zeros is empty. */
typedef struct gbc_id_set {
    uint64_t *slots; /* 0 is a free one */
    size_t capacity; /* 0, or a power of two */
    size_t used;
    bool has_zero;
} gbc_id_set;

/* After a failure some may have been added. */
gb_status gbc_id_set_add(gbc_id_set *set, const uint64_t *ids, size_t count);
void gbc_id_set_free(gbc_id_set *set);

/* In no order, for the caller to free. */
gb_status gbc_id_set_list(const gbc_id_set *set, uint64_t **ids, size_t *count);

typedef struct gbc_keyed {
    uint64_t key;
    size_t value;
} gbc_keyed;

/* Items with one key keep their order. */
gb_status gbc_sort_by_key(gbc_keyed *items, size_t count);
gb_status gbc_sort_ids(uint64_t *ids, size_t count);

#endif
