/* Refuses each request for memory, a thread or a descriptor in turn, under a program that uses most
 * of the library. Nothing may leak, hang or crash, and any bytes that come back must be right. */
#include "runtime/scarce.h"
#include "sim/sim.h"
#include "support/check.h"

#include <gpubridge/gpubridge.h>
#include <gpubridge/posix.h>

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

enum { FLOATS = 20000, BYTES = FLOATS * sizeof(float), PARTS = 5, PART = FLOATS / PARTS };

typedef struct program {
    gb_runtime *runtime;
    sim_device *gpu; /* if the test has its own */
    gb_kernel *saxpy;
    gb_buffer *x;
    gb_buffer *y;
    float xs[FLOATS];
    float ys[FLOATS]; /* what `y` holds, going by the calls that were accepted */
    _Alignas(4) char wrapped[BYTES + 1];
    int failures;
    int callbacks_due;
    atomic_int callbacks_run;
} program;

/* A call that is given the NULL left by an earlier failure is refused, which is as it should be. */
static bool worked(program *run, gb_status status)
{
    if (status != GB_OK) {
        assert_true(gb_last_error()[0] != '\0');
        run->failures++;
    }
    return status == GB_OK;
}

static void count_callback(void *user, gb_status status, const char *message)
{
    (void)status;
    (void)message;
    ((program *)user)->callbacks_run++;
}

static atomic_int replays;

static void count_replays(void *user, gb_log_level level, const char *component, const char *text)
{
    (void)user;
    (void)level;
    (void)component;
    replays += strstr(text, "replaying") != NULL;
}

static void add_to_part(program *run, size_t part, const char *selector, uint32_t flags)
{
    gb_buffer *x = NULL;
    gb_buffer *y = NULL;
    gb_event *event = NULL;
    int fd = -1;
    worked(run, gb_buffer_view(run->x, part * PART * 4, PART * sizeof(float), &x));
    worked(run, gb_buffer_view(run->y, part * PART * 4, PART * sizeof(float), &y));
    if (worked(run,
               gb_launch(run->saxpy, GB_DESC(gb_launch_desc, .flags = flags, .device = selector),
                         GB_ARGS(gb_arg_f32(2), gb_arg_buffer(x), gb_arg_buffer(y)), &event))) {
        for (size_t i = part * PART; i < (part + 1) * PART; i++) {
            run->ys[i] += 2 * run->xs[i];
        }
        run->callbacks_due += worked(run, gb_event_on_finish(event, count_callback, run));
        worked(run, gb_event_fd(event, &fd));
    }
    gb_event_release(event);
    gb_buffer_release(x);
    gb_buffer_release(y);
}

/* The mapping holds every launch back, so that they all have to be entered behind it. */
static void pile_up_work(program *run)
{
    static const char *const selectors[] = {"sim:0", "sim:1", "cpu", "auto"};
    void *address = NULL;
    const bool is_mapped = worked(run, gb_buffer_map(run->y, GB_READ, &address));
    for (size_t i = 0; i < 2 * (size_t)PARTS; i++) {
        add_to_part(run, i * 2 % PARTS, selectors[i % COUNT_OF(selectors)],
                    i % 3 == 0 ? GB_LAUNCH_NO_BLOCK : 0);
    }
    if (is_mapped) {
        assert_ok(gb_buffer_unmap(run->y));
    }
    add_to_part(run, 1, "sim:2", GB_LAUNCH_WAIT);
}

static void check_results(program *run)
{
    static float got[FLOATS];
    double wanted = 0;
    float total = 0;
    gb_buffer *out = NULL;
    for (size_t i = 0; i < FLOATS; i++) {
        wanted += run->ys[i];
    }
    worked(run, gb_buffer_create(run->runtime, sizeof total, &out));
    if (worked(run, gb_run(run->runtime, "sum", gb_range_auto(),
                           GB_ARGS(gb_arg_buffer(run->y), gb_arg_buffer(out)))) &&
        worked(run, gb_buffer_read(out, 0, &total, sizeof total))) {
        assert_true(total == wanted);
    }
    if (worked(run, gb_buffer_read(run->y, 0, got, BYTES))) {
        assert_same_bytes(got, run->ys, BYTES);
    }
    if (run->y != NULL && worked(run, gb_buffer_release(run->y))) {
        assert_same_bytes(run->wrapped + 1, run->ys, BYTES);
    }
}

/* A write that fails leaves the old bytes, or else errors. */
static void write_x(program *run, size_t period)
{
    static float fresh[FLOATS];
    for (size_t i = 0; i < FLOATS; i++) {
        fresh[i] = (float)(i % period);
    }
    if (worked(run, gb_buffer_write(run->x, 0, fresh, BYTES))) {
        memcpy(run->xs, fresh, BYTES);
    }
}

/* The journal must copy the first `x`, undo a launch that ran in part, and replay them all. */
static void lose_work(program *run)
{
    for (size_t i = 0; i < 3; i++) {
        add_to_part(run, i % 2, "sim", GB_LAUNCH_FALLBACK);
    }
    write_x(run, 5);
    sim_fail(run->gpu, SIM_LAUNCH, GB_ERROR_TRANSIENT, 0, 1);
    for (size_t i = 0; i < 3; i++) {
        add_to_part(run, i, "sim", GB_LAUNCH_FALLBACK);
    }
    worked(run, gb_runtime_wait(run->runtime, GB_WAIT_FOREVER));
    sim_lose(run->gpu);
    add_to_part(run, 0, "sim", GB_LAUNCH_FALLBACK);
}

/* With no memory even for a rollback its bytes give errors, but they are never wrong. */
static void try_to_add(program *run, uint64_t first, const char *selector)
{
    gb_buffer *y = NULL;
    gb_buffer *x = NULL;
    worked(run, gb_buffer_view(run->x, first * 4, PART * sizeof(float), &x));
    worked(run, gb_buffer_view(run->y, first * 4, PART * sizeof(float), &y));
    const gb_status status =
        gb_launch(run->saxpy,
                  GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_TRANSACTIONAL | GB_LAUNCH_WAIT,
                          .device = selector),
                  GB_ARGS(gb_arg_f32(2), gb_arg_buffer(x), gb_arg_buffer(y)), NULL);
    if (status != GB_ERROR_KERNEL && worked(run, status)) {
        for (size_t i = first; i < first + PART; i++) {
            run->ys[i] += 2 * run->xs[i];
        }
    }
    gb_buffer_release(x);
    gb_buffer_release(y);
}

/* The launch that fails changes bytes of the device's and of the host's. */
static void roll_work_back(program *run)
{
    try_to_add(run, PART, "sim");
    sim_fail(run->gpu, SIM_LAUNCH, GB_ERROR_KERNEL, 0, 1);
    try_to_add(run, PART + PART / 2, "sim");
    try_to_add(run, PART, "cpu");
}

/* Whatever stops it, the results that it says it has delivered are right. */
static void stream_items(program *run)
{
    static float results[FLOATS];
    memset(results, 0xff, sizeof results);
    gb_pipeline *pipeline = NULL;
    gb_flow_report report = {.struct_size = sizeof report};
    worked(run, gb_pipeline_create(run->runtime, sizeof(float), &pipeline));
    if (worked(run, gb_pipeline_add(pipeline, "vector-add", gb_range_auto(),
                                    GB_ARGS(gb_arg_items(), gb_arg_items(), gb_arg_results(4)))) &&
        worked(run,
               gb_pipeline_add(pipeline, "saxpy", gb_range_auto(),
                               GB_ARGS(gb_arg_f32(1), gb_arg_items(), gb_arg_earlier_items(1)))) &&
        worked(run, gb_pipeline_run(pipeline,
                                    GB_DESC(gb_flow_desc, .input = run->xs, .item_count = FLOATS,
                                            .output = results, .batch_items = FLOATS / 3 + 1,
                                            .device = "sim:0"),
                                    &report))) {
        assert_int_equal(report.items_delivered, FLOATS);
    }
    for (size_t i = 0; i < report.items_delivered; i++) {
        assert_true(results[i] == 2 * run->xs[i]);
    }
}

/* Gives the number of calls that failed. */
static int run_around(void (*work)(program *run), gb_runtime_desc desc, sim_device *gpu)
{
    static program run;
    memset(&run, 0, sizeof run);
    run.gpu = gpu;
    desc.struct_size = sizeof desc;
    desc.log = count_replays;
    if (!worked(&run, gb_runtime_create(&desc, &run.runtime))) {
        assert_null(run.runtime);
        return run.failures;
    }
    worked(&run, gb_kernel_find(run.runtime, "saxpy", &run.saxpy));
    worked(&run, gb_buffer_wrap(run.runtime, run.wrapped + 1, BYTES, GB_READ_WRITE, &run.y));
    worked(&run, gb_buffer_create(run.runtime, BYTES, &run.x));
    write_x(&run, 7);
    worked(&run, gb_kernel_remove(run.runtime, "histogram"));
    work(&run);
    check_results(&run);
    gb_metrics *metrics = NULL;
    if (work == pile_up_work) {
        worked(&run, gb_metrics_collect(run.runtime, &metrics));
    }
    gb_metrics_destroy(metrics);
    worked(&run, gb_runtime_destroy(run.runtime));
    assert_int_equal(run.callbacks_run, run.callbacks_due);
    return run.failures;
}

static int run_program(const gb_policy *policy, uint32_t flags)
{
    return run_around(pile_up_work, (gb_runtime_desc){.policy = policy, .flags = flags}, NULL);
}

static int run_a_pipeline(const gb_policy *policy, uint32_t flags)
{
    return run_around(stream_items, (gb_runtime_desc){.policy = policy, .flags = flags}, NULL);
}

static int run_with_gpu(void (*work)(program *run), const gb_policy *policy, uint32_t flags)
{
    sim_backend *sim = sim_create("sim");
    sim_device *gpu =
        sim_add(sim, &(sim_desc){.card.memory_bytes = 256 * KIB, .mess = SIM_LEAVES_GARBAGE});
    const gb_backend *table = sim_table(sim);
    const int failures = run_around(
        work,
        (gb_runtime_desc){.policy = policy, .flags = flags, .backends = &table, .backend_count = 1},
        gpu);
    sim_destroy(sim);
    return failures;
}

static int lose_a_device(const gb_policy *policy, uint32_t flags)
{
    return run_with_gpu(lose_work, policy, flags);
}

static int run_transactions(const gb_policy *policy, uint32_t flags)
{
    return run_with_gpu(roll_work_back, policy, flags);
}

/* It is apart from the above, whose every pass would otherwise parse the ring's source. */
static int register_a_type(const gb_policy *policy, uint32_t flags)
{
    static program run;
    run.failures = 0;
    if (worked(&run, gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .flags = flags,
                                               .log = count_replays),
                                       &run.runtime))) {
        worked(&run, gb_actor_type_register_source(run.runtime, "type",
                                                   "void h(gb_context *cx, int *n) {}"));
        worked(&run, gb_runtime_destroy(run.runtime));
    }
    return run.failures;
}

/* Somewhat fewer requests than it takes to create a runtime, which halving finds. */
static long requests_to_start(const gb_policy *policy)
{
    long too_few = 0;
    for (long step = 4096; step > 0; step /= 2) {
        gb_runtime *runtime = NULL;
        scarcity_begin(too_few + step, false);
        (void)gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime);
        too_few += scarcity_end() ? step : 0;
        assert_ok(gb_runtime_destroy(runtime));
    }
    return too_few > 64 ? too_few - 64 : 0;
}

/* Every program starts alike, so only run_program has that part refused. */
static void refuse_each_request(int (*run)(const gb_policy *policy, uint32_t flags), uint32_t flags,
                                bool lasts)
{
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse("{backends: [sim, cpu], log: {level: info}, cpu: {spin: 0us},"
                              " retry: {backoff: 1us}, cache: {path: /dev/null},"
                              " plugins: {path: ['" TEST_PLUGINS "']}}",
                              &policy));
    assert_int_equal(run(policy, flags), 0);
    const long before = scarcity_outstanding();
    long passes = run == run_program ? 0 : requests_to_start(policy);
    const long first = passes;
    long noticed = 0;
    /* Under AddressSanitizer each object of the compiler's is a request. Those are only sampled. */
    const long sampled_until = run == run_program       ? requests_to_start(policy)
                               : run == register_a_type ? LONG_MAX
                                                        : 0;
    for (bool was_refused = true; was_refused;
         passes += passes - first > 500 && passes < sampled_until ? 13 : 1) {
        scarcity_begin(passes, lasts);
        const int failures = run(policy, flags);
        was_refused = scarcity_end();
        assert_true(was_refused || failures == 0);
        noticed += failures != 0;
        if (scarcity_outstanding() != before) {
            fail_test("refusing request %ld leaked %ld", passes, scarcity_outstanding() - before);
        }
    }
    print_message("Refused requests %ld to %ld, and %ld showed\n", first, passes, noticed);
    assert_in_range(noticed, run == run_program ? 100 : 10, passes);
    gb_policy_destroy(policy);
}

static void one_refusal_anywhere_leaks_nothing_and_gives_no_wrong_byte(void **state)
{
    (void)state;
    refuse_each_request(run_program, 0, false);
}

static void neither_does_a_refusal_of_everything_from_some_point_on(void **state)
{
    (void)state;
    refuse_each_request(run_program, GB_RUNTIME_HOLD_CALLBACKS, true);
}

static void neither_does_a_refusal_while_a_loss_is_made_good(void **state)
{
    (void)state;
    refuse_each_request(lose_a_device, 0, false);
    refuse_each_request(lose_a_device, 0, true);
    assert_true(replays > 0);
}

static void neither_does_a_refusal_in_a_transaction(void **state)
{
    (void)state;
    refuse_each_request(run_transactions, 0, false);
}

static void neither_does_a_refusal_in_a_pipeline(void **state)
{
    (void)state;
    refuse_each_request(run_a_pipeline, 0, false);
}

static void neither_does_a_refusal_while_an_actor_type_is_registered(void **state)
{
    (void)state;
    refuse_each_request(register_a_type, 0, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_refusal_anywhere_leaks_nothing_and_gives_no_wrong_byte),
        cmocka_unit_test(neither_does_a_refusal_of_everything_from_some_point_on),
        cmocka_unit_test(neither_does_a_refusal_while_a_loss_is_made_good),
        cmocka_unit_test(neither_does_a_refusal_in_a_transaction),
        cmocka_unit_test(neither_does_a_refusal_in_a_pipeline),
        cmocka_unit_test(neither_does_a_refusal_while_an_actor_type_is_registered),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
