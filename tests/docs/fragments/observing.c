/* The fragments of the pages on health, load, metrics, traces and stalls. */
#include "docs/fixture.h"
#include "sim/machine.h"
#include "support/folder.h"

#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "health/callback.top"
#include "ledger/list.top"
#include "load/processes.top"
#include "stalls/callback.top"
#include "tracing/spans.top"

/* The page's runtime has the test's policy, and so only a CPU, which is always well. */
static void a_change_of_health_is_printed(void **state)
{
    (void)state;
#include "health/callback.inc"
    start_listening();
    on_health(NULL, device_of("cpu"), GB_HEALTH_LOST, "why");
    assert_string_equal(what_was_printed(), "lost: why\n");
}

static void keep_warm_starts_off(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_device *device = device_of("cpu");
    start_listening();
#include "keep-warm/state.inc"
    assert_contains(what_was_printed(), "off ");
}

static void simulate(gb_runtime *host)
{
    doubling_kernel("double");
    assert_ok(gb_run(host, "double", gb_range_1d(1), GB_ARGS(gb_arg_buffer(new_buffer(4)))));
}

static void a_ledger_lists_this_member(void **state)
{
    (void)state;
    const char *name = formatted("docs-%d", (int)getpid());
    assert_ok(try_start(formatted("sharing: {ledger: {name: %s}}", name)));
    shm_unlink(formatted("/gpubridge-u%d-%s", (int)geteuid(), name));
    simulate(runtime);
    start_listening();
#include "ledger/list.inc"
    assert_contains(what_was_printed(), formatted("[%d] default: ", (int)getpid()));
}

static void the_load_and_its_processes_are_read(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_device *device = device_of("cpu");
    start_listening();
#include "load/processes.inc"
#include "load/read.inc"
    assert_contains(what_was_printed(), "% by other programs\n");
}

static void metrics_are_text_and_series(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    simulate(runtime);
    {
#include "metrics/text.inc"
        assert_true(length > 0);
    }
    gb_metrics *metrics = NULL;
    assert_ok(gb_metrics_collect(runtime, &metrics));
#include "metrics/walk.inc"
    assert_true(launches == 1);
    gb_metrics_destroy(metrics);
}

static void a_trace_goes_to_its_file(void **state)
{
    (void)state;
    assert_ok(try_start(""));
#include "tracing/file.inc"
    assert_contains(file_text("trace.json"), "\"double\"");
}

static void spans_with_a_context_go_to_the_exporter(void **state)
{
    (void)state;
    assert_ok(try_start(""));
    gb_kernel *kernel = doubling_kernel("double");
    const gb_range range = gb_range_1d(1);
    const gb_arg args[] = {gb_arg_buffer(new_buffer(4))};
    const size_t count = COUNT_OF(args);
    const char *traceparent_header = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    void *exporter = NULL;
#include "tracing/spans.inc"
    assert_ok(gb_runtime_wait(runtime, PATIENCE_NS));
    assert_ok(gb_trace_flush(runtime));
    gb_trace_stats stats = {.struct_size = sizeof stats};
    assert_ok(gb_trace_get_stats(runtime, &stats));
    assert_true(stats.recorded > 0);
}

/* In place of MPI: it asks what the runtime is waiting for meanwhile. */
#define MPI_Recv(...) print_a_report()
static void print_a_report(void)
{
#include "stalls/ask.inc"
}

static void an_activity_is_in_a_report(void **state)
{
    (void)state;
#include "stalls/callback.inc"
    start_listening();
#include "stalls/activity.inc"
    assert_contains(what_was_printed(), "halo exchange");
}

static char first_stall[4096];
static sem_t has_stalled;

static void keep_stall(void *user, const gb_stall_report *report)
{
    (void)user;
    if (report->stall == 1) {
        snprintf(first_stall, sizeof first_stall, "%s", report->text);
        sem_post(&has_stalled);
    }
}

/* With a simulated `cuda:0`, and no watch for stalls until the work is in place. */
static sim_device *start_for_stalls(void)
{
    sim_device *gpu = add_gpu("cuda", NULL);
    const gb_backend *table = sim_table(backend_named("cuda"));
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("{backends: [cuda, cpu], stalls: {time: 0},"
                              " placement: {max_concurrent: 1, remember: false}}",
                              &policy));
    sem_init(&has_stalled, 0, 0);
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .on_stall = keep_stall,
                                        .backends = &table, .backend_count = 1),
                                &runtime));
    gb_policy_destroy(policy);
    return gpu;
}

static const char *await_stall(void)
{
    gb_policy *policy = NULL;
    assert_ok(gb_runtime_get_policy(runtime, &policy));
    assert_ok(gb_policy_set(policy, "stalls.time", "100ms"));
    assert_ok(gb_runtime_set_policy(runtime, policy));
    gb_policy_destroy(policy);
    sem_wait(&has_stalled);
    return first_stall;
}

static void a_stall_shows_what_waits_behind_a_kernel(void **state)
{
    (void)state;
    sim_device *gpu = start_for_stalls();
    gb_buffer *image = new_buffer(4);
    gb_kernel *sharpen = doubling_kernel("sharpen");
    assert_ok(run_on("cuda", sharpen, gb_range_1d(1), GB_ARGS(gb_arg_buffer(image))));
    sim_hold(gpu, SIM_LAUNCH);
    start_on("cuda", doubling_kernel("blur"), gb_range_1d(1), GB_ARGS(gb_arg_buffer(image)));
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 2));
    for (int i = 0; i < 200; i++) {
        start_on("cuda", sharpen, gb_range_1d(1), GB_ARGS(gb_arg_buffer(image)));
    }
    gb_event *read = NULL;
    assert_ok(gb_buffer_read_region(image, GB_DESC(gb_region, .row_bytes = 4, .rows = 1),
                                    new_scratch(4), &read));
    assert_shown("stalls/report", await_stall());
}

static void *map_and_end(void *buffer)
{
    void *address = NULL;
    gb_buffer_map(buffer, GB_READ_WRITE, &address);
    return address;
}

static void a_stall_names_a_forgotten_mapping(void **state)
{
    (void)state;
    start_for_stalls();
    gb_buffer *y = new_buffer(4000);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, map_and_end, y), 0);
    pthread_join(thread, NULL);
    start_on("cpu", kernel_named("saxpy"), gb_range_auto(),
             GB_ARGS(gb_arg_f32(2), gb_arg_buffer(new_buffer(4000)), gb_arg_buffer(y)));
    const char *report = await_stall();
    assert_ok(gb_buffer_unmap(y));
    assert_shown("troubleshooting/mapping", report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE(a_change_of_health_is_printed),
        EXAMPLE(keep_warm_starts_off),
        EXAMPLE(a_ledger_lists_this_member),
        EXAMPLE(the_load_and_its_processes_are_read),
        EXAMPLE(metrics_are_text_and_series),
        EXAMPLE(a_trace_goes_to_its_file),
        EXAMPLE(spans_with_a_context_go_to_the_exporter),
        EXAMPLE(an_activity_is_in_a_report),
        EXAMPLE(a_stall_shows_what_waits_behind_a_kernel),
        EXAMPLE(a_stall_names_a_forgotten_mapping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
