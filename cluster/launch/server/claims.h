/* Which bytes a client's unanswered steps use. The runtime orders the steps; this only tells
 * whether a transfer would have to wait, and which bytes a step that failed was the last to write.
 */
#ifndef CLUSTER_LAUNCH_SERVER_CLAIMS_H
#define CLUSTER_LAUNCH_SERVER_CLAIMS_H

#include "launch/server/holdings.h"

typedef struct gbc_claim {
    gbc_place place; /* with a reference to its block */
    uint8_t slot;
    uint8_t step;
    bool writes;
} gbc_claim;

/* In no order. All zeros is empty. */
typedef struct gbc_claims {
    gbc_claim *items;
    size_t count;
    size_t capacity;
} gbc_claims;

bool gbc_claims_conflict(const gbc_claims *claims, gbc_place place, bool writes);

/* Takes these bytes out of every claim, since a later step writes them. */
gb_status gbc_claims_supersede(gbc_claims *claims, gbc_place place);

gb_status gbc_claims_add(gbc_claims *claims, gbc_claim claim);

/* Removes the claims of that slot's request. */
void gbc_claims_drop(gbc_claims *claims, uint8_t slot);

#endif
