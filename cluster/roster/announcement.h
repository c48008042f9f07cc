/* What a worker says of itself: the value of its lease, under its name in the bucket of workers. */
#ifndef CLUSTER_ROSTER_ANNOUNCEMENT_H
#define CLUSTER_ROSTER_ANNOUNCEMENT_H

#include "common/names.h"
#include "common/os.h"
#include "common/wire.h"

#define GBC_WORKERS_BUCKET "workers"
#define GBC_SHORTEST_LEASE_NS (200 * GBC_MILLISECOND)
#define GBC_LONGEST_LEASE_NS (60 * GBC_SECOND)
/* The server forgets a worker that has been silent for this long. */
#define GBC_WORKERS_KEPT_NS (10 * GBC_LONGEST_LEASE_NS)

typedef enum gbc_standing {
    GBC_SERVING = 1,
    GBC_DRAINING = 2,
    GBC_GONE = 3 /* it has left, or another has ended its lease */
} gbc_standing;

typedef struct gbc_announcement {
    gbc_standing standing;
    uint32_t flags; /* gb_worker_flags */
    /* One unbroken lease. A worker that has lost its lease comes back with another. */
    uint64_t term;
    /* One run of the worker, over any number of terms. Its clients' buffers last as long. */
    uint64_t run;
    uint64_t lease_ns;
    const char *version;
    uint64_t capabilities; /* that any of its devices has */
    uint64_t catalog_hash; /* changes when its kernels do */
    uint32_t kernel_count;
    uint32_t client_count;
    uint32_t device_count;
    uint32_t type_count;
    gb_worker_device *devices;
    gb_worker_type *types;
} gbc_announcement;

void gbc_announcement_write(const gbc_announcement *announcement, gbc_writer *writer);

/* One block, with its lists and strings, for the caller to free. */
gb_status gbc_announcement_read(const void *bytes, size_t size_bytes,
                                gbc_announcement **announcement);

#endif
