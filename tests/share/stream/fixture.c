/* A slow simulated GPU whose every slice is logged, and whose usual queue can be stopped. */
#include "fixture.h"

#include <pthread.h>
#include <time.h>

/* It guards all below. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static slice slices[4096];
static size_t count;
static uint64_t allowed = ANY_NUMBER;
static bool is_urgent_queue_held;

static void observe(const gb_call *call, gb_queue_kind queue)
{
    slice seen = {*(const uint32_t *)call->args[call->arg_count - 1].data, queue, call->begin[0],
                  1};
    for (size_t d = 0; d < 3; d++) {
        seen.items *= call->end[d] - call->begin[d];
    }
    pthread_mutex_lock(&lock);
    if (count < COUNT_OF(slices)) {
        slices[count++] = seen;
    }
    pthread_cond_broadcast(&changed);
    while (queue == GB_QUEUE_COMPUTE ? allowed == 0 : is_urgent_queue_held) {
        pthread_cond_wait(&changed, &lock);
    }
    allowed -= queue == GB_QUEUE_COMPUTE && allowed != ANY_NUMBER;
    pthread_mutex_unlock(&lock);
}

sim_device *start_slow_gpu(const sim_desc *desc, const char *policy)
{
    sim_desc whole = desc != NULL ? *desc : (sim_desc){0};
    whole.card.compute_units = whole.card.compute_units != 0 ? whole.card.compute_units : 1;
    whole.card.clock_mhz = 1000;
    whole.card.lanes_per_unit = 16;
    whole.items_per_second = GROUP * 1000000000 / GROUP_NS;
    whole.launch_latency_ns = 1;
    whole.observe = observe;
    forget_slices();
    return start_with_gpu(&whole, policy);
}

void allow_slices(uint64_t more)
{
    pthread_mutex_lock(&lock);
    allowed = more;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void hold_urgent_queue(bool is_held)
{
    pthread_mutex_lock(&lock);
    is_urgent_queue_held = is_held;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void await_slices(size_t least)
{
    const struct timespec deadline = {time(NULL) + (time_t)(PATIENCE_NS / 1000000000), 0};
    pthread_mutex_lock(&lock);
    while (count < least && pthread_cond_timedwait(&changed, &lock, &deadline) == 0) {
    }
    pthread_mutex_unlock(&lock);
    assert_true(slice_count() >= least);
}

void forget_slices(void)
{
    pthread_mutex_lock(&lock);
    count = 0;
    pthread_mutex_unlock(&lock);
}

size_t slice_count(void)
{
    pthread_mutex_lock(&lock);
    const size_t now = count;
    pthread_mutex_unlock(&lock);
    return now;
}

/* One that has been counted does not change. */
slice slice_at(size_t index)
{
    assert_true(index < slice_count());
    return slices[index];
}

size_t slices_of(uint32_t mark)
{
    size_t found = 0;
    for (size_t i = 0; i < slice_count(); i++) {
        found += slices[i].mark == mark;
    }
    return found;
}

uint64_t items_of(uint32_t mark)
{
    uint64_t items = 0;
    for (size_t i = 0; i < slice_count(); i++) {
        items += slices[i].mark == mark ? slices[i].items : 0;
    }
    return items;
}

size_t first_slice_of(uint32_t mark)
{
    size_t index = 0;
    while (slice_at(index).mark != mark) {
        index++;
    }
    return index;
}

size_t last_slice_of(uint32_t mark)
{
    size_t index = slice_count() - 1;
    while (slice_at(index).mark != mark) {
        index--;
    }
    return index;
}

tracked new_tracked(uint64_t words)
{
    const tracked made = {new_buffer(4 * words), numbers_from(1000, words)};
    assert_ok(finish(start_number("sim", made.buffer, 1000)));
    forget_slices();
    return made;
}

gb_event *blend_with(gb_kernel *kernel, gb_launch_desc desc, tracked source, tracked target,
                     uint32_t mark)
{
    const uint64_t words = gb_buffer_size(target.buffer) / 4;
    gb_event *event = NULL;
    desc.struct_size = sizeof desc;
    desc.range = gb_range_1d(words);
    desc.device = "sim";
    desc.flags |= GB_LAUNCH_FALLBACK;
    assert_ok(gb_launch(
        kernel, &desc,
        GB_ARGS(gb_arg_buffer(source.buffer), gb_arg_buffer(target.buffer), gb_arg_u32(mark)),
        &event));
    blend_arrays(source.wanted, target.wanted, words, mark);
    return event;
}

gb_event *blend(gb_launch_desc desc, tracked source, tracked target, uint32_t mark)
{
    return blend_with(kernel_of(KERNEL_BLEND), desc, source, target, mark);
}

int teardown(void **state)
{
    allow_slices(ANY_NUMBER);
    hold_urgent_queue(false);
    return machine_teardown(state);
}
