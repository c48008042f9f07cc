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

/* The tenant that every runtime has, and that work belongs to when nothing names another. */
#define GB_DEFAULT_TENANT "default"

GB_END_C

#endif
