/* What the tests of transactional launches share. */
#ifndef TESTS_SHARE_TRANSACTION_FIXTURE_H
#define TESTS_SHARE_TRANSACTION_FIXTURE_H

#include "schedule/recovery/fixture.h"

#define NO_RECOVERY "recovery: {enabled: false}\n"

/* The policies with and without a journal. */
extern const char *const recoveries[2];

static inline gb_launch_desc all_or_nothing(const char *selector)
{
    return (gb_launch_desc){.struct_size = sizeof(gb_launch_desc),
                            .flags = GB_LAUNCH_TRANSACTIONAL,
                            .device = selector};
}

/* Its bytes are on that device alone. */
tracked new_tracked_on(const char *selector, uint64_t words, uint32_t first);

/* A kernel like KERNEL_BLEND, from `target` to itself, as a transaction that is to be rolled back.
 */
gb_event *try_blend(gb_kernel *kernel, gb_launch_desc desc, gb_buffer *target);

/* Holds launches on the GPU, and gives the count of them that the next will bring it to. */
uint64_t hold_launches(sim_device *gpu);

/* Cancels the event once the GPU has that launch, which then runs to its end. */
void cancel_too_late(sim_device *gpu, uint64_t count, gb_event *event);

/* All three, with KERNEL_BLEND on "sim:0". */
void blend_and_cancel(sim_device *gpu, gb_buffer *target);

/* KERNEL_BLEND for the CPU alone. It does its work, and then its first `failures` calls give
 * `status`. There is one at a time. */
gb_kernel *new_faulty_blend(gb_status status, unsigned failures);

static inline uint64_t snapshotted_on(const char *selector)
{
    return pool_of(selector).snapshot_bytes;
}

int run_snapshot_tests(void);
int run_outcome_tests(void);
int run_fault_tests(void);
int run_step_tests(void);

#endif
