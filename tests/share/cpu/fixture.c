/* Launches on the CPU that last for as long as a test wants. */
#include "fixture.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static job jobs[64];
static size_t job_count;

void start_cpu(unsigned threads, const char *policy)
{
    char text[512];
    snprintf(text, sizeof text, "cpu: {threads: %u, spin: 0s}\n%s\n%s", threads, policy,
             strstr(policy, "sharing:") == NULL ? "sharing: {slice: 10us}" : "");
    assert_ok(try_start(text));
}

unsigned cpu_threads(void)
{
    return info_of(device_of("cpu")).compute_units;
}

void dawdle(void)
{
    struct timespec rest = {.tv_nsec = 20000};
    while (nanosleep(&rest, &rest) != 0) {
    }
}

static gb_status work_slowly(const gb_call *call)
{
    job *work = call->user;
    work->inside++;
    for (uint64_t i = call->begin[0]; i < call->end[0] && !work->is_released; i++) {
        dawdle();
        work->slow_items++;
    }
    work->items += call->end[0] - call->begin[0];
    work->inside--;
    return GB_OK;
}

job *new_job(void)
{
    assert_true(job_count < COUNT_OF(jobs));
    job *work = &jobs[job_count++];
    char id[32];
    snprintf(id, sizeof id, "job-%zu", job_count);
    *work = (job){.kernel = register_function(id, "", work_slowly, work)};
    assert_ok(gb_kernel_prepare(work->kernel, "cpu"));
    return work;
}

gb_event *start_job(job *work, gb_launch_desc desc)
{
    desc.struct_size = sizeof desc;
    desc.flags |= GB_LAUNCH_NO_BLOCK;
    desc.range = desc.range.dimensions != 0 ? desc.range : gb_range_1d(ENDLESS_ITEMS);
    gb_event *event = NULL;
    assert_ok(gb_launch(work->kernel, &desc, NULL, 0, &event));
    return event;
}

void await_progress(job *work, uint64_t items)
{
    const uint64_t goal = work->slow_items + items;
    const time_t deadline = time(NULL) + (time_t)(PATIENCE_NS / 1000000000);
    while (work->slow_items < goal) {
        assert_true(time(NULL) < deadline);
        dawdle();
    }
}

void release_job(job *work, gb_event *event)
{
    assert_status(gb_event_poll(event), GB_NOT_READY);
    work->is_released = true;
    assert_ok(finish(event));
    assert_int_equal(work->items, ENDLESS_ITEMS);
}

void run_short(gb_launch_desc desc)
{
    enum { ITEMS = 5 };
    job *work = new_job();
    desc.struct_size = sizeof desc;
    desc.range = gb_range_1d(ITEMS);
    gb_event *event = NULL;
    assert_ok(gb_launch(work->kernel, &desc, NULL, 0, &event));
    assert_ok(finish(event));
    assert_int_equal(work->slow_items, ITEMS);
}

int cpu_teardown(void **state)
{
    while (job_count != 0) {
        jobs[--job_count].is_released = true;
    }
    return machine_teardown(state);
}
