/* Checks what a caller asks of a launch, apart from its arguments. */
#include "runtime/launch.h"

#include <string.h>

static gb_status read_retry_rule(gbi_retry_rule *rule, const gb_retry_rule *theirs)
{
    const uint32_t both = GB_RETRY_SAME_DEVICE | GB_RETRY_OTHER_DEVICES;
    gb_retry_rule given;
    GBI_TRY(gbi_struct_read(&given, sizeof given, theirs, "gb_retry_rule"));
    if (given.flags & ~both) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_retry_rule.flags has an unknown bit");
    }
    if (given.flags == both) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "GB_RETRY_SAME_DEVICE and GB_RETRY_OTHER_DEVICES contradict each other");
    }
    if (given.attempts != 0 && gbi_policy_check_number("retry.attempts", given.attempts) != GB_OK) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_retry_rule.attempts: %s", gb_last_error());
    }
    if (gbi_policy_check_number("retry.backoff", given.backoff_ns) != GB_OK) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_retry_rule.backoff_ns: %s", gb_last_error());
    }
    *rule = (gbi_retry_rule){given.flags, given.attempts, given.backoff_ns};
    return GB_OK;
}

static gb_status read_trace_context(gbi_launch_request *request, const gb_trace_context *theirs)
{
    static const gb_trace_context none;
    if (memcmp(theirs->reserved, none.reserved, sizeof none.reserved) != 0) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_trace_context.reserved is not 0");
    }
    request->has_trace = memcmp(theirs->trace_id, none.trace_id, sizeof none.trace_id) != 0;
    request->trace = *theirs;
    return GB_OK;
}

gb_status gbi_launch_request_read(gbi_launch_request *request, const gb_launch_desc *desc)
{
    gb_launch_desc given;
    if (desc == NULL) {
        given = (gb_launch_desc){0};
        desc = &given;
    } else if (desc->struct_size != sizeof *desc) {
        GBI_TRY(gbi_struct_read(&given, sizeof given, desc, "gb_launch_desc"));
        desc = &given;
    }
    const uint32_t flags = desc->flags;
    if (flags & ~(uint32_t)(GB_LAUNCH_WAIT | GB_LAUNCH_NO_BLOCK | GB_LAUNCH_FALLBACK |
                            GB_LAUNCH_TRANSACTIONAL)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "gb_launch_desc.flags has an unknown bit");
    }
    if ((flags & GB_LAUNCH_WAIT) && (flags & GB_LAUNCH_NO_BLOCK)) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "GB_LAUNCH_WAIT and GB_LAUNCH_NO_BLOCK contradict each other");
    }
    request->range = desc->range;
    request->is_paced = false;
    request->manner = flags & GB_LAUNCH_WAIT       ? GBI_WAIT
                      : flags & GB_LAUNCH_NO_BLOCK ? GBI_HANDS_OFF
                                                   : GBI_HELP;
    request->target =
        (gbi_target){.selector = desc->device, .may_fall_back = (flags & GB_LAUNCH_FALLBACK) != 0};
    request->is_transactional = (flags & GB_LAUNCH_TRANSACTIONAL) != 0;
    request->timeout_ns = desc->timeout_ns != GB_WAIT_FOREVER ? desc->timeout_ns : 0;
    request->target.tenant = desc->tenant;
    request->target.priority = desc->priority;
    if (desc->priority != GB_PRIORITY_DEFAULT) {
        GBI_TRY(gbi_priority_check(desc->priority, "gb_launch_desc.priority"));
    }
    request->has_trace = false;
    if (desc->trace != NULL) {
        GBI_TRY(read_trace_context(request, desc->trace));
    }
    return desc->retry != NULL ? read_retry_rule(&request->target.retry, desc->retry) : GB_OK;
}
