/* A stream of 20 us kernels with every launch traced to a file, against the same with no trace. */
#include "rows.h"

#include <cJSON.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KERNEL_NS = 20000, TRIAL_STEPS = 100000, TRIALS = 50, REST_NS = 1000000 };

#define MULTIPLIER UINT64_C(6364136223846793005)

typedef struct stream {
    gb_runtime *runtime;
    gb_kernel *kernel;
    gb_buffer *state;
    uint64_t steps;
} stream;

/* A fixed amount of work. One that watched the clock would hide time taken from its thread. */
static uint64_t churn(uint64_t state, uint64_t steps)
{
    for (uint64_t i = 0; i < steps; i++) {
        state = state * MULTIPLIER + 1;
    }
    return state;
}

/* What churn makes of 0, by squaring. */
static uint64_t churned(uint64_t steps)
{
    uint64_t state = 0;
    for (uint64_t factor = MULTIPLIER, term = 1; steps != 0; steps /= 2) {
        state = steps % 2 != 0 ? state * factor + term : state;
        term *= factor + 1;
        factor *= factor;
    }
    return state;
}

static gb_status run_kernel(const gb_call *call)
{
    uint64_t *state = call->args[0].data;
    *state = churn(*state, *(const uint64_t *)call->args[1].data);
    return GB_OK;
}

static uint64_t steps_for_a_kernel(void)
{
    double took_ns[TRIALS];
    uint64_t words[] = {0, TRIAL_STEPS};
    const gb_value args[] = {{.data = &words[0]}, {.data = &words[1]}};
    const volatile gb_kernel_function kernel = run_kernel; /* the very code that is launched */
    for (size_t i = 0; i < TRIALS; i++) {
        const uint64_t start_ns = bench_now_ns();
        kernel(&(gb_call){.args = args});
        took_ns[i] = (double)(bench_now_ns() - start_ns);
    }
    return (uint64_t)((double)KERNEL_NS * TRIAL_STEPS / bench_median(took_ns, TRIALS));
}

/* A turn ends only once its spans are in the file. */
static void run_stream(void *user, uint64_t repeats)
{
    const stream *work = user;
    const gb_launch_desc desc = {.struct_size = sizeof desc, .range = gb_range_1d(1)};
    for (uint64_t i = 0; i < repeats; i++) {
        bench_check(gb_launch(work->kernel, &desc,
                              GB_ARGS(gb_arg_buffer(work->state), gb_arg_u64(work->steps)), NULL));
    }
    bench_check(gb_runtime_wait(work->runtime, GB_WAIT_FOREVER));
    bench_check(gb_trace_flush(work->runtime));
}

static void open_stream(stream *work, const bench_row *row, uint64_t steps)
{
    const bench_target target = bench_open_target_with(row, "trace.file", "none");
    work->runtime = target.runtime;
    work->steps = steps;
    bench_check(gb_kernel_register(
        work->runtime,
        GB_DESC(gb_kernel_desc, .id = "churn", .signature = "ulong *state, ulong steps",
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                    .function = run_kernel))),
        &work->kernel));
    bench_check(gb_buffer_create(work->runtime, sizeof(uint64_t), &work->state));
}

static void close_stream(const stream *work, uint64_t repeats)
{
    uint64_t state = 0;
    bench_check(gb_buffer_read(work->state, 0, &state, sizeof state));
    if (state != churned(repeats * work->steps)) {
        bench_fail("the launches have the wrong result");
    }
    bench_check(gb_runtime_destroy(work->runtime));
}

/* Gives the trace's file, which has lost its name so that it goes however the row ends. */
static FILE *start_trace(gb_runtime *runtime)
{
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX];
    char path[PATH_MAX + 16];
    snprintf(folder, sizeof folder, "%s/gpubridge-bench-XXXXXX",
             temporary != NULL ? temporary : "/tmp");
    if (mkdtemp(folder) == NULL) {
        bench_skip("cannot make a temporary folder for the trace; set TMPDIR");
    }
    snprintf(path, sizeof path, "%s/trace", folder);
    bench_check(gb_trace_start(runtime, GB_DESC(gb_trace_desc, .file = path, .sample_rate = 1)));
    snprintf(path, sizeof path, "%s/trace*", folder); /* under Slurm, a rank follows */
    glob_t found;
    FILE *file = glob(path, 0, NULL, &found) == 0 ? fopen(found.gl_pathv[0], "r") : NULL;
    if (file == NULL) {
        bench_fail("there is no trace in %s", folder);
    }
    unlink(found.gl_pathv[0]);
    rmdir(folder);
    globfree(&found);
    return file;
}

/* The file has an event on each line. Each launch must have its wait and its kernel, once. */
static void check_file(FILE *file, uint64_t launches)
{
    enum { QUEUED = 1, RAN = 16 };
    uint8_t *seen = memset(bench_allocate(launches), 0, launches);
    for (char line[1024]; fgets(line, sizeof line, file) != NULL;) {
        cJSON *event = cJSON_Parse(line);
        const char *kind = cJSON_GetStringValue(cJSON_GetObjectItem(event, "cat"));
        const cJSON *args = cJSON_GetObjectItem(event, "args");
        const double launch = cJSON_GetNumberValue(cJSON_GetObjectItem(args, "launch"));
        if (kind != NULL && launch >= 1 && launch <= (double)launches) {
            const bool has_wait =
                strcmp(kind, "queue") == 0 || cJSON_HasObjectItem(args, "turn_us");
            seen[(size_t)launch - 1] +=
                (uint8_t)(QUEUED * has_wait + RAN * (strcmp(kind, "kernel") == 0));
        }
        cJSON_Delete(event);
    }
    fclose(file);
    for (uint64_t i = 0; i < launches; i++) {
        if (seen[i] != QUEUED + RAN) {
            bench_fail("the trace lacks launch %" PRIu64 " of %" PRIu64, i + 1, launches);
        }
    }
}

void bench_observe_trace(const bench_row *row)
{
    stream traced;
    stream plain;
    const uint64_t steps = steps_for_a_kernel();
    open_stream(&traced, row, steps);
    open_stream(&plain, row, steps);
    FILE *file = start_trace(traced.runtime);
    bench_side ours = {.run = run_stream, .user = &traced};
    bench_side theirs = {.run = run_stream, .user = &plain};
    bench_compare(&ours, &theirs, REST_NS);
    close_stream(&traced, ours.total_repeats);
    close_stream(&plain, theirs.total_repeats);
    check_file(file, ours.total_repeats);
    bench_report(ours.median_ns / 1e3, theirs.median_ns / 1e3);
}

/* No core is idle then, so all that the trace's own thread does is taken from the kernels. */
void bench_observe_trace_one_core(const bench_row *row)
{
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET((size_t)sched_getcpu(), &own);
    if (sched_setaffinity(0, sizeof own, &own) != 0) {
        bench_skip("cannot keep this process on one core");
    }
    bench_observe_trace(row);
}
