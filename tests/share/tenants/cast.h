/* Short forms for tests of tenants. Each fails the test if its call fails, unless it gives a
 * status.
 */
#ifndef TESTS_SHARE_TENANTS_CAST_H
#define TESTS_SHARE_TENANTS_CAST_H

#include "sim/machine.h"

#define DEFINE(tenant, ...)                                                                        \
    gb_tenant_define(runtime, GB_DESC(gb_tenant_desc, .name = (tenant), __VA_ARGS__))

gb_tenant_info tenant_info(const char *name);
uint64_t charged_on(const char *selector, const char *name);

/* Changes one key of the policy in force. */
gb_status change_policy(const char *key, const char *value);

/* KERNEL_NUMBER over all of `target`, as `desc` says but for its size and range. */
gb_status number_as(gb_launch_desc desc, gb_buffer *target, uint32_t first, gb_event **event);

gb_status run_number_for(const char *tenant, const char *selector, gb_buffer *target,
                         uint32_t first);
gb_event *start_number_for(const char *tenant, const char *selector, gb_buffer *target,
                           uint32_t first);

#endif
