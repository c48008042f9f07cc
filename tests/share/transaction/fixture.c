/* What the tests of transactional launches share. */
#include "fixture.h"

#include <stdatomic.h>

const char *const recoveries[2] = {"", NO_RECOVERY};

tracked new_tracked_on(const char *selector, uint64_t words, uint32_t first)
{
    const tracked made = {new_buffer(4 * words), numbers_from(first, words)};
    assert_ok(finish(start_number(selector, made.buffer, first)));
    return made;
}

gb_event *try_blend(gb_kernel *kernel, gb_launch_desc desc, gb_buffer *target)
{
    const tracked unwanted = {target, new_scratch(gb_buffer_size(target))};
    return blend_with(kernel, desc, unwanted, unwanted, 1);
}

uint64_t hold_launches(sim_device *gpu)
{
    sim_hold(gpu, SIM_LAUNCH);
    return sim_count(gpu, SIM_LAUNCHES_SUBMITTED) + 1;
}

void cancel_too_late(sim_device *gpu, uint64_t count, gb_event *event)
{
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, count));
    const uint64_t run = sim_count(gpu, SIM_LAUNCHES_RUN);
    assert_ok(gb_event_cancel(event));
    assert_status(gb_event_poll(event), GB_ERROR_CANCELLED);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_true(sim_count(gpu, SIM_LAUNCHES_RUN) > run);
    assert_status(gb_event_poll(event), GB_ERROR_CANCELLED);
}

void blend_and_cancel(sim_device *gpu, gb_buffer *target)
{
    const uint64_t count = hold_launches(gpu);
    cancel_too_late(gpu, count,
                    try_blend(kernel_of(KERNEL_BLEND), all_or_nothing("sim:0"), target));
}

static struct {
    gb_status status;
    atomic_int failures;
} faulty;

static gb_status blend_and_fail(const gb_call *call)
{
    const gb_status status = test_kernels[KERNEL_BLEND].function(call);
    return faulty.failures-- > 0 ? gb_fail(faulty.status, REFUSAL) : status;
}

gb_kernel *new_faulty_blend(gb_status status, unsigned failures)
{
    faulty.status = status;
    faulty.failures = (int)failures;
    gb_kernel *kernel = NULL;
    if (gb_kernel_find(runtime, "faulty", &kernel) != GB_OK) {
        assert_ok(gb_kernel_register(
            runtime,
            GB_DESC(gb_kernel_desc, .id = "faulty",
                    .signature = test_kernels[KERNEL_BLEND].signature,
                    GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                        .backend = "cpu", .function = blend_and_fail))),
            &kernel));
    }
    return kernel;
}
