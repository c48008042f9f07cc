/* Runs a row in its own process, and gives it a device and a baseline. */
#include "harness.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Far beyond any row's own time: it only ends one whose driver hangs. */
enum { ROW_LIMIT_SECONDS = 150 };

/* Shared between a row's process and the parent, which reads it once that has ended. */
static bench_result *result;

static _Noreturn void run_child(const bench_row *row)
{
    dup2(STDERR_FILENO, STDOUT_FILENO); /* what a driver prints must not land in the report */
    alarm(ROW_LIMIT_SECONDS);
    row->run(row);
    _exit(0);
}

bench_result bench_run_row(const bench_row *row)
{
    bench_result ended = {.outcome = BENCH_FAILED};
    result = mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED) {
        snprintf(ended.reason, sizeof ended.reason, "cannot map memory: %s", strerror(errno));
        return ended;
    }
    snprintf(result->baseline, sizeof result->baseline, "%s", row->baseline);
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        run_child(row);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        snprintf(ended.reason, sizeof ended.reason, "cannot run a process: %s", strerror(errno));
    } else if (WIFSIGNALED(status)) {
        snprintf(ended.reason, sizeof ended.reason, "its process was ended: %s",
                 WTERMSIG(status) == SIGALRM ? "it took too long" : strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) != 0) {
        snprintf(ended.reason, sizeof ended.reason, "its process exited with status %d",
                 WEXITSTATUS(status));
    } else {
        ended = *result;
    }
    munmap(result, sizeof *result);
    return ended;
}

void bench_report(double value, double baseline_value)
{
    result->outcome = BENCH_MEASURED;
    result->value = value;
    result->baseline_value = baseline_value;
}

void bench_report_percentiles(double *samples, size_t count)
{
    result->has_percentiles = true;
    result->p50 = bench_median(samples, count);
    result->p99 = bench_p99(samples, count);
}

void bench_name_device(const char *name)
{
    snprintf(result->device, sizeof result->device, "%s", name);
}

static _Noreturn void give_up(bench_outcome outcome, const char *format, va_list arguments)
{
    result->outcome = outcome;
    vsnprintf(result->reason, sizeof result->reason, format, arguments);
    _exit(0);
}

void bench_skip(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_up(BENCH_SKIPPED, format, arguments);
}

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    give_up(BENCH_FAILED, format, arguments);
}

void bench_check(gb_status status)
{
    if (status == GB_ERROR_OUT_OF_MEMORY) {
        bench_skip("%s", gb_last_error());
    }
    if (status != GB_OK) {
        bench_fail("%s", gb_last_error());
    }
}

void *bench_allocate(size_t size_bytes)
{
    void *memory = malloc(size_bytes);
    if (memory == NULL) {
        bench_skip("the host cannot spare %zu bytes", size_bytes);
    }
    return memory;
}

gb_status bench_load_policy(const char *backend, gb_policy **policy)
{
    const char *path = getenv("GPUBRIDGE_POLICY");
    gb_status status =
        path != NULL && *path != '\0' ? gb_policy_load(path, policy) : gb_policy_create(policy);
    /* No row may depend on what an earlier one has learned. */
    status = status == GB_OK ? gb_policy_set(*policy, "placement.remember", "false") : status;
    if (status != GB_OK || backend == NULL) {
        return status;
    }
    char list[64];
    snprintf(list, sizeof list, strcmp(backend, "cpu") == 0 ? "[%s]" : "[%s, cpu]", backend);
    return gb_policy_set(*policy, "backends", list);
}

/* Real GPUs, then the CPU, then software devices. */
static int kind_rank(gb_device_kind kind)
{
    return kind == GB_DEVICE_SOFTWARE ? 0 : kind == GB_DEVICE_CPU ? 1 : 2;
}

static bool is_better(const gb_device_info *info, const gb_device_info *than)
{
    const int lead = kind_rank(info->kind) - kind_rank(than->kind);
    return lead != 0 ? lead > 0 : info->score.total > than->score.total;
}

static const char *why_unfit(const gb_device_info *info)
{
    if (strcasestr(info->name, "test double") != NULL) {
        return "no figure is reported from a test double";
    }
    if (!info->usable) {
        return info->unused_reason != NULL ? info->unused_reason : "it is not usable";
    }
    return NULL;
}

static _Noreturn void skip_for_no_device(gb_runtime *runtime, const char *backend)
{
    for (size_t i = 0; backend != NULL && i < gb_backend_count(runtime); i++) {
        gb_backend_info info = {.struct_size = sizeof info};
        bench_check(gb_backend_get_info(runtime, i, &info));
        if (strcmp(info.name, backend) == 0 && info.unavailable_reason != NULL) {
            bench_skip("%s is unavailable: %s", backend, info.unavailable_reason);
        }
    }
    bench_skip("no device was found");
}

static bench_target choose_device(gb_runtime *runtime, const char *backend)
{
    bench_target best = {0};
    gb_device_info unfit = {0};
    for (size_t i = 0; i < gb_device_count(runtime); i++) {
        for (gb_device *route = gb_device_get(runtime, i); route != NULL;
             route = gb_device_next_route(route)) {
            gb_device_info info = {.struct_size = sizeof info};
            bench_check(gb_device_get_info(route, &info));
            if (backend != NULL && strcmp(info.backend, backend) != 0) {
                continue;
            }
            if (why_unfit(&info) != NULL) {
                unfit = info;
            } else if (best.device == NULL || is_better(&info, &best.info)) {
                best = (bench_target){runtime, route, info};
            }
        }
    }
    if (best.device != NULL) {
        return best;
    }
    if (unfit.name != NULL) {
        bench_skip("%s (%s): %s", unfit.selector, unfit.name, why_unfit(&unfit));
    }
    skip_for_no_device(runtime, backend);
}

bench_target bench_open_target(const bench_row *row)
{
    return bench_open_target_with(row, NULL, NULL);
}

bench_target bench_open_target_with(const bench_row *row, const char *key, const char *value)
{
    gb_policy *policy = NULL;
    gb_runtime *runtime = NULL;
    bench_check(bench_load_policy(row->backend, &policy));
    bench_check(value != NULL ? gb_policy_set(policy, key, value) : GB_OK);
    bench_check(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime));
    gb_policy_destroy(policy);

    const bench_target target = choose_device(runtime, row->backend);
    snprintf(result->device, sizeof result->device, "%s %s%s", target.info.selector,
             target.info.name, target.info.kind == GB_DEVICE_SOFTWARE ? " (software)" : "");
    return target;
}

void bench_path_beside(char *path, const char *name)
{
    if (realpath("/proc/self/exe", path) == NULL) {
        bench_skip("cannot find this program's folder: %s", strerror(errno));
    }
    char *end = strrchr(path, '/');
    snprintf(end, (size_t)(path + PATH_MAX - end), "/../%s", name);
}

bench_baseline bench_open_baseline(const bench_row *row, const bench_target *target)
{
    char name[128];
    snprintf(name, sizeof name, "lib/gpubridge-bench/direct-%s.so", row->module);
    char path[PATH_MAX];
    bench_path_beside(path, name);
    if (access(path, F_OK) != 0) {
        bench_skip("the baseline direct-%s.so was not built, for want of its SDK", row->module);
    }
    void *module = dlopen(path, RTLD_NOW);
    bench_baseline baseline = {.api = module != NULL ? dlsym(module, "bench_direct_api") : NULL};
    if (baseline.api == NULL) {
        bench_skip("the baseline does not load: %s", dlerror());
    }
    const char *error = baseline.api->open(&target->info, &baseline.state);
    if (error != NULL) {
        bench_skip("the baseline does not start: %s", error);
    }
    return baseline;
}

void bench_check_baseline(const char *error)
{
    if (error != NULL) {
        bench_fail("the baseline failed: %s", error);
    }
}

void bench_close_baseline(bench_baseline baseline)
{
    if (baseline.api->name != NULL) {
        snprintf(result->baseline, sizeof result->baseline, "%s",
                 baseline.api->name(baseline.state));
    }
    baseline.api->close(baseline.state);
}
