/* Copies of small outputs, which come with their launch's reply so that reading one takes no second
 * round trip. The session's lock guards it. */
#ifndef CLUSTER_LAUNCH_CLIENT_MIRROR_H
#define CLUSTER_LAUNCH_CLIENT_MIRROR_H

#include "launch/protocol.h"

enum { GBC_MIRROR_PLACES = 16, GBC_MIRROR_PLACE_BYTES = 4096 };

typedef struct gbc_mirror {
    struct gbc_mirror_place {
        uint64_t ticket; /* 0: the place is empty */
        bool is_filled;
        gbc_span span;
    } places[GBC_MIRROR_PLACES];
    uint64_t last_ticket;
    uint8_t bytes[GBC_MIRROR_PLACES][GBC_MIRROR_PLACE_BYTES];
} gbc_mirror;

/* Gives the oldest place to bytes that are about to be asked for, and a ticket to fill it with. */
uint64_t gbc_mirror_expect(gbc_mirror *mirror, gbc_span span);

/* It does nothing if the bytes have been forgotten since. */
void gbc_mirror_fill(gbc_mirror *mirror, uint64_t ticket, const void *bytes);

/* For every write, as it is submitted. */
void gbc_mirror_forget(gbc_mirror *mirror, gbc_span written);

/* False unless it has all of the span. */
bool gbc_mirror_read(const gbc_mirror *mirror, gbc_span span, void *destination);

#endif
