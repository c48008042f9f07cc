/* A slow simulated GPU whose every slice is logged, and whose usual queue can be stopped. */
#ifndef TESTS_SHARE_STREAM_FIXTURE_H
#define TESTS_SHARE_STREAM_FIXTURE_H

#include "sim/machine.h"

#define GROUP UINT64_C(256)      /* work items, and all that the device runs at once */
#define GROUP_NS UINT64_C(50000) /* on the device's own clock */
#define SLICE_GROUPS UINT64_C(10)
#define LONG (200 * GROUP)

#define ALWAYS "sharing: {preempt: always}\n"

typedef struct slice {
    uint32_t mark; /* its launch's last argument */
    gb_queue_kind queue;
    uint64_t begin;
    uint64_t items;
} slice;

/* `desc` is completed and may be NULL. The tenants "a", of weight 1, and "b", of weight 3, exist if
 * the policy has TENANTS. */
sim_device *start_slow_gpu(const sim_desc *desc, const char *policy);
#define TENANTS "tenants: [{name: a, weight: 1}, {name: b, weight: 3}]\n"

/* Only that many more slices run on the usual queue. The next is logged, and then stays. */
void allow_slices(uint64_t more);
#define ANY_NUMBER UINT64_MAX
void hold_urgent_queue(bool is_held);
void await_slices(size_t least);

void forget_slices(void);
size_t slice_count(void);
slice slice_at(size_t index);
size_t slices_of(uint32_t mark);
uint64_t items_of(uint32_t mark);
size_t first_slice_of(uint32_t mark);
size_t last_slice_of(uint32_t mark);

/* A buffer that is on the GPU already, and what it should hold. */
typedef struct tracked {
    gb_buffer *buffer;
    uint32_t *wanted;
} tracked;

tracked new_tracked(uint64_t words);

/* Over all of `target`, on the GPU or else the CPU. */
gb_event *blend(gb_launch_desc desc, tracked source, tracked target, uint32_t mark);
gb_event *blend_with(gb_kernel *kernel, gb_launch_desc desc, tracked source, tracked target,
                     uint32_t mark);
#define FOR(...) ((gb_launch_desc){__VA_ARGS__})

#define assert_right(target) assert_holds((target).buffer, (target).wanted)

int teardown(void **state);
#define STREAM_TEST(name) cmocka_unit_test_teardown(name, teardown)

int run_slice_tests(void);
int run_turn_tests(void);
int run_fault_tests(void);
int run_hang_tests(void);

#endif
