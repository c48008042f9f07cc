/* Which of the runtime's kernels clients may see and run. It follows the catalog as that changes.
 */
#ifndef CLUSTER_LAUNCH_SERVER_OFFER_H
#define CLUSTER_LAUNCH_SERVER_OFFER_H

#include "common/wire.h"

#include <gpubridge/kernel.h>

/* It never changes, so any threads may use it. */
typedef struct gbc_offer {
    gb_runtime *runtime;
    char **patterns; /* NULL: all */
    size_t pattern_count;
} gbc_offer;

/* An offer that is all zeros, or that could not be made, can be finished. */
gb_status gbc_offer_init(gbc_offer *offer, gb_runtime *runtime, const char *const *patterns,
                         size_t pattern_count);
void gbc_offer_finish(gbc_offer *offer);

typedef struct gbc_digest {
    uint32_t kernel_count;
    uint64_t hash;
} gbc_digest;

gbc_digest gbc_offer_digest(const gbc_offer *offer);

/* The answer to a list. */
void gbc_offer_write_page(const gbc_offer *offer, uint64_t run, const char *after,
                          size_t most_bytes, gbc_writer *writer);

/* Gives a handle to release. A kernel that is not offered looks like one that is not there. */
gb_status gbc_offer_find(const gbc_offer *offer, const char *id, const char *signature,
                         gb_kernel **kernel);

#endif
