/* Finds busy threads that have fewer cores between them than they want. */
#ifndef GBI_TELEMETRY_RESOURCES_CROWDING_H
#define GBI_TELEMETRY_RESOURCES_CROWDING_H

#include "telemetry/resources/threads.h"

enum { GBI_NAMED_IN_CROWD = 4 };

typedef struct gbi_crowd {
    gbi_core_set cores;
    uint32_t allowed_count; /* of the cores that the process had then */
    uint32_t thread_count;
    double excess; /* the cores that they wanted and did not have */
    char names[GBI_NAMED_IN_CROWD][16];
} gbi_crowd;

/* The worst in the latest sample. False if there is none. */
bool gbi_crowd_find(const gbi_threads *threads, const gbi_core_set *allowed, gbi_crowd *crowd);

#endif
