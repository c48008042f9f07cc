/* Short forms for tests of tenants. */
#include "cast.h"

gb_tenant_info tenant_info(const char *name)
{
    gb_tenant_info info = {.struct_size = sizeof info};
    assert_ok(gb_tenant_get_info(runtime, name, &info));
    return info;
}

uint64_t charged_on(const char *selector, const char *name)
{
    uint64_t size_bytes = 0;
    assert_ok(gb_tenant_get_memory(device_of(selector), name, &size_bytes));
    return size_bytes;
}

gb_status change_policy(const char *key, const char *value)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    gb_status status = gb_policy_set(policy, key, value);
    status = status == GB_OK ? gb_runtime_set_policy(runtime, policy) : status;
    gb_policy_destroy(policy);
    return status;
}

gb_status number_as(gb_launch_desc desc, gb_buffer *target, uint32_t first, gb_event **event)
{
    desc.struct_size = sizeof desc;
    desc.range = gb_range_1d(gb_buffer_size(target) / 4);
    return gb_launch(kernel_of(KERNEL_NUMBER), &desc,
                     GB_ARGS(gb_arg_output(target), gb_arg_u32(first)), event);
}

gb_status run_number_for(const char *tenant, const char *selector, gb_buffer *target,
                         uint32_t first)
{
    return number_as(
        (gb_launch_desc){.flags = GB_LAUNCH_WAIT, .device = selector, .tenant = tenant}, target,
        first, NULL);
}

gb_event *start_number_for(const char *tenant, const char *selector, gb_buffer *target,
                           uint32_t first)
{
    gb_event *event = NULL;
    assert_ok(number_as(
        (gb_launch_desc){.flags = GB_LAUNCH_NO_BLOCK, .device = selector, .tenant = tenant}, target,
        first, &event));
    return event;
}
