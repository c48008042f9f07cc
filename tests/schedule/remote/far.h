/* Remote devices with no network: the backend "cluster", whose machines are one other runtime.
 *
 * A machine runs what it is sent at once. A test decides when that is reported, and what is said of
 * the machine. */
#ifndef TESTS_SCHEDULE_REMOTE_FAR_H
#define TESTS_SCHEDULE_REMOTE_FAR_H

#include <gpubridge/backend.h>
#include <gpubridge/gpubridge.h>

#include <stdatomic.h>

typedef struct far_machine {
    atomic_bool is_held; /* no batch of launches ends */
    atomic_bool is_dead; /* every hook gives GB_ERROR_DEVICE_LOST */
    atomic_uint opens;
    atomic_uint closes;
    atomic_uint loads; /* begun */
    atomic_uint launches;
    atomic_uint long_waits; /* that have run out */
    atomic_uint abandons;
    /* Of the latest launch, for a test that has waited for it. */
    gb_launch_command latest;
    char latest_id[GB_MAX_ID_LENGTH + 1];
} far_machine;

typedef struct far_site {
    gb_runtime *runtime;
    const gb_host *host; /* NULL unless the backend is running */
    const char *refusal; /* what `start` fails with, or NULL */
    size_t machine_count;
    far_machine machines[64];
} far_site;

/* Its `user` is a far_site. */
extern const gb_backend far_backend;

gb_backend_device_desc far_describe(const char *name, gb_device_kind kind);

/* Announces the site's next machine. */
gb_status far_add(far_site *own, const char *name, gb_device_kind kind);

#endif
