/* Sums a worker up as one device. */
#include "launch/client/profile.h"

#include <stdio.h>

/* Gigabit Ethernet, until a copy has shown better or worse. */
#define FIRST_BYTES_PER_SECOND UINT64_C(125000000)
/* The rest say how a device is driven, which is the worker's business. */
#define SHARED_CAPABILITIES (GB_CAP_FLOAT64 | GB_CAP_INT64_ATOMICS)

gbc_profile gbc_profile_of(const gbc_announcement *announcement)
{
    if (!announcement || (announcement->flags & GB_WORKER_NO_KERNELS) ||
        announcement->device_count == 0) {
        return (gbc_profile){.presence = GB_PRESENCE_GONE};
    }
    const gb_worker_device *best = announcement->devices;
    uint64_t backlog = 0;
    for (uint32_t i = 0; i < announcement->device_count; i++) {
        const gb_worker_device *each = &announcement->devices[i];
        best = each->speed > best->speed ? each : best;
        backlog += each->backlog < UINT32_MAX ? each->backlog : UINT32_MAX;
    }
    const bool is_gpu =
        best->kind == GB_DEVICE_DISCRETE_GPU || best->kind == GB_DEVICE_INTEGRATED_GPU;
    gbc_profile made = {.presence = announcement->standing == GBC_SERVING ? GB_PRESENCE_SERVING
                                                                          : GB_PRESENCE_DRAINING,
                        .run = announcement->run,
                        .lease_ns = announcement->lease_ns,
                        .catalog_hash = announcement->catalog_hash,
                        .capabilities = announcement->capabilities & SHARED_CAPABILITIES,
                        .kind = is_gpu ? best->kind : GB_DEVICE_CPU,
                        .memory_bytes = best->memory_bytes,
                        .free_bytes = best->free_memory_bytes,
                        .speed = best->speed,
                        .backlog = backlog};
    snprintf(made.version, sizeof made.version, "gpubridge %s", announcement->version);
    return made;
}

gb_backend_device_desc gbc_profile_describe(const gbc_profile *profile, const char *name)
{
    return (gb_backend_device_desc){.struct_size = sizeof(gb_backend_device_desc),
                                    .flags = GB_BACKEND_DEVICE_REMOTE |
                                             GB_BACKEND_DEVICE_RUNS_BY_ID |
                                             GB_BACKEND_DEVICE_DIRECT_COPIES,
                                    .kind = profile->kind,
                                    .name = name,
                                    .driver_version = profile->version,
                                    .capabilities = profile->capabilities | GB_CAP_COPY_OVERLAP,
                                    .memory_bytes = profile->memory_bytes,
                                    .link_bytes_per_second = FIRST_BYTES_PER_SECOND,
                                    .local_memory_bytes = UINT32_MAX};
}
