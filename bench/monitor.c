/* What the resource monitor costs a job that is short of CPU time. */
#include "rows.h"
#include "sim/sim.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { SAMPLES = 10, STEPS = 1 << 20 };

#define SECOND_NS UINT64_C(1000000000)

typedef struct job {
    gb_runtime *runtime;
    gb_kernel *kernel;
    uint64_t state;
    uint64_t launches;
} job;

static gb_status churn(const gb_call *call)
{
    job *work = call->user;
    for (size_t i = 0; i < STEPS; i++) {
        (void)bench_random(&work->state);
    }
    return GB_OK;
}

static void work_until(job *work, uint64_t deadline_ns)
{
    for (; bench_now_ns() < deadline_ns; work->launches++) {
        bench_check(gb_launch(work->kernel,
                              GB_DESC(gb_launch_desc, .range = gb_range_1d(1), .device = "cpu"),
                              NULL, 0, NULL));
        bench_check(gb_runtime_wait(work->runtime, GB_WAIT_FOREVER));
    }
}

static uint64_t state_after(uint64_t launches)
{
    /* One launch is an affine map of the state. */
    job from_zero = {.state = 0};
    job from_one = {.state = 1};
    churn(&(gb_call){.user = &from_zero});
    churn(&(gb_call){.user = &from_one});
    uint64_t state = 0;
    for (uint64_t i = 0; i < launches; i++) {
        state = state * (from_one.state - from_zero.state) + from_zero.state;
    }
    return state;
}

static bool read_line(const char *folder, const char *name, char *line, int capacity)
{
    char path[128];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    const bool is_read = file != NULL && fgets(line, capacity, file) != NULL;
    if (file != NULL) {
        fclose(file);
    }
    return is_read;
}

/* The kernel's count, and not the monitor's own. */
static double cpu_ms_of(const char *thread)
{
    glob_t tasks = {0};
    glob("/proc/self/task/*", 0, NULL, &tasks);
    double total_ms = 0;
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char line[96];
        if (read_line(tasks.gl_pathv[i], "comm", line, sizeof line) && strcmp(line, thread) == 0 &&
            read_line(tasks.gl_pathv[i], "schedstat", line, sizeof line)) {
            total_ms += (double)strtoull(line, NULL, 10) / 1e6;
        }
    }
    globfree(&tasks);
    if (total_ms == 0) {
        bench_skip("this kernel gives no thread's CPU time in schedstat");
    }
    return total_ms;
}

/* The monitor also turns the stall detector on. */
static double monitor_cpu_ms(void)
{
    return cpu_ms_of("gb-monitor\n") + cpu_ms_of("gb-load\n") + cpu_ms_of("gb-stall\n");
}

static double process_cpu_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* The simulated GPU is there so that the sensor thread runs on any machine. */
static gb_runtime *start_monitored(sim_backend *sim, const char *path)
{
    const char *const keys[][2] = {{"backends", "[cuda, vulkan, opencl, sim, cpu]"},
                                   {"monitor.enabled", "true"},
                                   {"monitor.interval", "1s"},
                                   {"monitor.file", path}};
    gb_policy *policy = NULL;
    bench_check(bench_load_policy(NULL, &policy));
    for (size_t i = 0; i < BENCH_COUNT(keys); i++) {
        bench_check(gb_policy_set(policy, keys[i][0], keys[i][1]));
    }
    sim_add(sim, &(sim_desc){0});
    const gb_backend *table = sim_table(sim);
    gb_runtime *runtime = NULL;
    bench_check(gb_runtime_create(
        GB_DESC(gb_runtime_desc, .policy = policy, .backends = &table, .backend_count = 1),
        &runtime));
    gb_policy_destroy(policy);
    return runtime;
}

static size_t count_samples(gb_runtime *runtime)
{
    const char *path = NULL;
    bench_check(gb_monitor_get_file(runtime, &path));
    FILE *file = path != NULL ? fopen(path, "r") : NULL;
    if (file == NULL) {
        bench_fail("the monitor has written no file");
    }
    size_t count = 0;
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
        count += strstr(line, "\"type\":\"sample\"") != NULL;
    }
    free(line);
    fclose(file);
    return count;
}

static void remove_folder(const char *folder)
{
    char pattern[64];
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob_t files = {0};
    glob(pattern, 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        unlink(files.gl_pathv[i]);
    }
    globfree(&files);
    rmdir(folder);
}

void bench_observe_monitor(const bench_row *row)
{
    (void)row;
    char folder[] = P_tmpdir "/gpubridge-bench-XXXXXX";
    if (mkdtemp(folder) == NULL) {
        bench_skip("there is no temporary folder");
    }
    char path[64];
    snprintf(path, sizeof path, "%s/run.jsonl", folder);
    sim_backend *sim = sim_create("sim");
    job work = {.runtime = start_monitored(sim, path)};
    const uint64_t start_ns = bench_now_ns();
    bench_name_device("cpu, one core");
    const gb_variant_desc *variant =
        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = churn);
    bench_check(gb_kernel_register(work.runtime,
                                   GB_DESC(gb_kernel_desc, .id = "churn", .user = &work,
                                           .variants = &variant, .variant_count = 1),
                                   &work.kernel));

    /* Both edges of the window lie half way between samples. */
    work_until(&work, start_ns + 3 * SECOND_NS / 2);
    const size_t samples_before = count_samples(work.runtime);
    const double monitor_before_ms = monitor_cpu_ms();
    const double process_before_ms = process_cpu_ms();
    work_until(&work, start_ns + 3 * SECOND_NS / 2 + SAMPLES * SECOND_NS);
    const double process_ms = process_cpu_ms() - process_before_ms;
    const double monitor_ms = monitor_cpu_ms() - monitor_before_ms;
    const size_t samples = count_samples(work.runtime) - samples_before;

    bench_check(gb_runtime_destroy(work.runtime));
    sim_destroy(sim);
    remove_folder(folder);
    if (work.state != state_after(work.launches)) {
        bench_fail("the job's result is wrong");
    }
    if (samples < SAMPLES) {
        bench_fail("the monitor took %zu samples in %d seconds", samples, SAMPLES);
    }
    bench_report(process_ms, process_ms - monitor_ms);
}
