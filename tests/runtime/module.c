/* A module that its host closes while the module's runtime has work in flight. */
#include "runtime/module.h"

#include "base/status.h"

#include <gpubridge/gpubridge.h>

gb_status start_work(gb_kernel_function kernel, gb_event_function on_finish, void *user)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    gb_kernel *handle = NULL;
    gb_event *event = NULL;
    /* So that the stall detector is at work too while it is closed. */
    GBI_TRY(gb_policy_parse("{backends: [cpu], stalls: {time: 1ms}}", &policy));
    const gb_status status =
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime);
    gb_policy_destroy(policy);
    GBI_TRY(status);
    GBI_TRY(gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .id = "work", .user = user,
                GB_VARIANTS(
                    GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = kernel))),
        &handle));
    GBI_TRY(gb_launch(handle,
                      GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_NO_BLOCK, .range = gb_range_1d(1)),
                      NULL, 0, &event));
    return gb_event_on_finish(event, on_finish, user);
}
