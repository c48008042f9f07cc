/* What an announcement says of a worker as one device: its fastest stands for it. */
#ifndef CLUSTER_LAUNCH_CLIENT_PROFILE_H
#define CLUSTER_LAUNCH_CLIENT_PROFILE_H

#include "roster/announcement.h"

#include <gpubridge/backend.h>

typedef struct gbc_profile {
    gb_presence presence;
    uint64_t run;
    uint64_t lease_ns;
    uint64_t catalog_hash;
    uint64_t capabilities;
    gb_device_kind kind;
    uint64_t memory_bytes;
    uint64_t free_bytes;
    double speed;
    uint64_t backlog; /* of other clients */
    char version[64];
} gbc_profile;

/* A worker that takes no launches is gone, as is one with no announcement, and has no run. */
gbc_profile gbc_profile_of(const gbc_announcement *announcement);

/* It points to both. */
gb_backend_device_desc gbc_profile_describe(const gbc_profile *profile, const char *name);

#endif
