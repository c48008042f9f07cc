/* Priorities and tenants: who gets a device when more than one party wants it. */
#ifndef GPUBRIDGE_TENANT_H
#define GPUBRIDGE_TENANT_H

#include <gpubridge/status.h>

GB_BEGIN_C

/* Work of a higher priority goes first, and takes the device from a lower at the end of a slice.
 * Each lower priority still gets `sharing.least_share` of the time. */
typedef enum gb_priority {
    GB_PRIORITY_DEFAULT = 0,    /* its tenant's, or else `sharing.priority` */
    GB_PRIORITY_BACKGROUND = 1, /* it also gives way to other programs: `sharing.busy_threshold` */
    GB_PRIORITY_LOW = 2,
    GB_PRIORITY_NORMAL = 3,
    GB_PRIORITY_HIGH = 4,
    GB_PRIORITY_URGENT = 5,
    GB_PRIORITY_MAX_ENUM = 0x7fffffff
} gb_priority;

/* The longest name of a tenant, in bytes. */
#define GB_MAX_TENANT_NAME 63

#define GB_MAX_TENANT_WEIGHT 1000000

/* The tenant that every runtime has, and that work belongs to when nothing names another. */
#define GB_DEFAULT_TENANT "default"

/* docs/tenants.md explains these. */
typedef struct gb_tenant_desc {
    uint32_t struct_size;
    /* Required: 1 to GB_MAX_TENANT_WEIGHT. Busy tenants get device time in this proportion. */
    uint32_t weight;
    /* Required: 1 to GB_MAX_TENANT_NAME bytes, none of them a control character. It is copied. */
    const char *name;
    /* The most that its buffers and rings may hold on any one card, the CPU included. 0: no limit.
     * A launch that cannot fit fails with GB_ERROR_QUOTA. */
    uint64_t memory_quota_bytes;
    /* The most launches that it may have unfinished. One more is refused at once with
     * GB_ERROR_QUOTA. 0: no limit of its own. */
    uint32_t max_queued;
    gb_priority priority; /* of its work that names none */
} gb_tenant_desc;

typedef struct gb_tenant_info {
    uint32_t struct_size;
    uint32_t weight;
    char name[GB_MAX_TENANT_NAME + 1];
    uint64_t memory_quota_bytes;
    uint32_t max_queued;
    gb_priority priority;
    /* The rest count from when the runtime first had a tenant, a priority or a ledger. */
    uint64_t device_ns;    /* measured, on all devices; each of the CPU's threads counts */
    uint64_t launches;     /* finished, failures included */
    uint64_t queued;       /* accepted, and not yet finished */
    uint64_t memory_bytes; /* charged to it now, on all cards together */
    uint64_t refusals;     /* calls and launches that failed with GB_ERROR_QUOTA */
} gb_tenant_info;

/* Any thread may call the functions below. A name that no tenant has gives GB_ERROR_NOT_FOUND. */

/* Creates a tenant, or replaces all the settings of the one with that name, GB_DEFAULT_TENANT
 * included. They last until the policy's own entry for that name changes. It blocks while it evicts
 * what is over a lowered quota. */
GB_API gb_status gb_tenant_define(gb_runtime *runtime, const gb_tenant_desc *desc);

/* Frees the name. The tenant's unfinished launches and its rings go on as before. The default
 * tenant, and one that the policy lists, are refused with GB_ERROR_INVALID_ARGUMENT. */
GB_API gb_status gb_tenant_remove(gb_runtime *runtime, const char *name);

/* A snapshot of the tenant's settings and use. */
GB_API gb_status gb_tenant_get_info(gb_runtime *runtime, const char *name, gb_tenant_info *info);

/* The tenants, in the byte order of their names. Past the last is GB_ERROR_NOT_FOUND. */
GB_API size_t gb_tenant_count(gb_runtime *runtime);
GB_API gb_status gb_tenant_get_info_at(gb_runtime *runtime, size_t index, gb_tenant_info *info);

/* What is charged to the tenant on the device's card, in this runtime. */
GB_API gb_status gb_tenant_get_memory(gb_device *device, const char *name, uint64_t *size_bytes);

/* "background", "low", "normal", "high" or "urgent"; NULL for any other value. */
GB_API const char *gb_priority_name(gb_priority priority);

GB_END_C

#endif
