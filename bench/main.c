/* gpubridge-bench: chooses rows by their names, runs them, and prints a table or JSON. */
#include "actor/portable.h"
#include "cluster/rows.h"
#include "portable/by_hand.h"
#include "portable/cpu.h"
#include "replay/replay.h"
#include "rows.h"
#include "share/share.h"

#include <cJSON.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_REFUSED = 2 };

#define PORTABLE_CPU(suffix)                                                                       \
    {                                                                                              \
        "portable.cpu" suffix, bench_portable_cpu, "cpu", "pocl", "PoCL, the same source", "ms"    \
    }

static const bench_row rows[] = {
    {"launch.cpu", bench_launch, "cpu", "starpu", "StarPU, submit and wait", "us"},
    {"launch.cpu-driven", bench_launch, "cpu", "starpu-driven", "StarPU, caller as worker", "us"},
    {"launch.opencl", bench_launch, "opencl", "opencl", "direct OpenCL", "us"},
    {"launch.vulkan", bench_launch, "vulkan", "vulkan", "direct Vulkan", "us"},
    {"launch.cuda", bench_launch, "cuda", "cuda", "direct CUDA", "us"},
    {"stream.opencl", bench_stream, "opencl", "opencl", "direct OpenCL", "us"},
    {"stream.vulkan", bench_stream, "vulkan", "vulkan", "direct Vulkan", "us"},
    {"stream.cuda", bench_stream, "cuda", "cuda", "direct CUDA", "us"},
    {"replay.vulkan", bench_replay, "vulkan", NULL, "our launches, one by one", "us"},
    {"replay.vulkan-direct", bench_replay_direct, "vulkan", "vulkan",
     "direct Vulkan, one reused command buffer", "us"},
    {"replay.cuda", bench_replay, "cuda", NULL, "our launches, one by one", "us"},
    {"pool.reuse", bench_pool_reuse, NULL, NULL, "malloc and free, 256 B", "ns"},
    {"pool.trace-held", bench_pool_trace_held, NULL, NULL, "the peak in use", "MiB"},
    {"pool.trace-driver", bench_pool_trace_driver, NULL, NULL, "no pool", "%"},
    {"saxpy.cpu", bench_saxpy_cpu, "cpu", "openblas", "OpenBLAS", "ms"},
    {"saxpy.cuda", bench_saxpy_gpu, "cuda", "cuda", "cuBLAS", "ms"},
    {"histogram.cpu", bench_histogram, "cpu", NULL, "plain loop, 1 thread", "ms"},
    {"kernel.sort.cpu", bench_sort_cpu, "cpu", "vqsort", "vqsort, 1 thread", "ms"},
    {"kernel.sort.cuda", bench_sort_cuda, "cuda", "cub", "CUB", "ms"},
    {"kernel.scan.cpu", bench_scan_cpu, "cpu", NULL, "memcpy, same threads", "ms"},
    {"kernel.scan.cuda", bench_scan_cuda, "cuda", "cub", "CUB", "ms"},
    {"kernel.dot.cpu", bench_dot, "cpu", "openblas", "OpenBLAS", "ms"},
    {"kernel.sum.cuda", bench_sum, "cuda", "cub", "CUB", "ms"},
    {"kernel.histogram.cuda", bench_histogram_gpu, "cuda", "cub", "CUB", "ms"},
    {"kernel.sgemm.cpu", bench_sgemm_cblas, "cpu", "openblas", "OpenBLAS", "ms"},
    {"kernel.sgemm.opencl", bench_sgemm_own, "opencl", "clblast", "CLBlast", "ms"},
    {"kernel.sgemm-portable.cpu", bench_sgemm_own, "cpu", "clblast", "CLBlast on PoCL", "ms"},
    {"kernel.sgemm-source.cpu", bench_sgemm_source, "cpu", "clblast", "CLBlast on PoCL", "ms"},
    {"startup.time", bench_startup_time, "cpu", NULL, "the budget", "ms"},
    {"startup.memory", bench_startup_memory, "cpu", NULL, "the budget", "MiB"},
    PORTABLE_CPU(""),
    PORTABLE_CPU(".saxpy"),
    PORTABLE_CPU(".stencil"),
    PORTABLE_CPU(".black_scholes"),
    PORTABLE_CPU(".nbody"),
    PORTABLE_CPU(".mandelbrot"),
    PORTABLE_CPU(".matmul"),
    PORTABLE_CPU(".reduce"),
    PORTABLE_CPU(".histogram"),
    PORTABLE_CPU(".spmv"),
    PORTABLE_CPU(".convolution"),
    {"portable.vulkan", bench_portable_vulkan, "vulkan", NULL, "hand-written GLSL", "ms"},
    {"portable.vulkan.saxpy", bench_portable_vulkan, "vulkan", NULL, "hand-written GLSL", "ms"},
    {"portable.vulkan.stencil", bench_portable_vulkan, "vulkan", NULL, "hand-written GLSL", "ms"},
    {"portable.vulkan.matmul", bench_portable_vulkan, "vulkan", NULL, "hand-written GLSL", "ms"},
    {"portable.cuda", bench_portable_cuda, "cuda", NULL, "hand-written CUDA C", "ms"},
    {"portable.cuda.saxpy", bench_portable_cuda, "cuda", NULL, "hand-written CUDA C", "ms"},
    {"portable.cuda.stencil", bench_portable_cuda, "cuda", NULL, "hand-written CUDA C", "ms"},
    {"portable.cuda.matmul", bench_portable_cuda, "cuda", NULL, "hand-written CUDA C", "ms"},
    {"actor.ask.cpu", bench_actor_ask_cpu, "cpu", NULL, "one cache line, there and back", "ns"},
    {"actor.tell.cpu", bench_actor_tell_cpu, "cpu", "caf", "C++ Actor Framework", "ns"},
    {"actor.memory", bench_actor_memory, "cpu", NULL, "the budget", "B"},
    {"actor.memory.grown", bench_actor_memory_grown, "cpu", NULL, "the budget", "B"},
    {"compile.cached", bench_compile_cached, "cpu", NULL, "a cold cache", "ms"},
    {"frontend.time", bench_frontend_time, "cpu", NULL, "the same at 1,000 lines", "us"},
    {"frontend.time.one-kernel", bench_frontend_time, "cpu", NULL, "the same at 1,000 lines", "us"},
    {"frontend.memory", bench_frontend_memory, "cpu", NULL, "the same at 1,000 lines", "KiB"},
    {"frontend.memory.one-kernel", bench_frontend_memory, "cpu", NULL, "the same at 1,000 lines",
     "KiB"},
    {"actor.batch.cpu", bench_actor_batch, "cpu", NULL, "the same ring, one ask at a time", "ns"},
    {"actor.k2k.cpu", bench_actor_relay, "cpu", NULL, "plain loop, no messages", "ns"},
    {"actor.ask.opencl", bench_actor_ask_resident, "opencl", "opencl", "launch and wait", "us"},
    {"actor.batch.vulkan", bench_actor_batch, "vulkan", "vulkan", "dispatch and wait", "ns"},
    {"actor.batch.vulkan-chained", bench_actor_batch_chained, "vulkan", "vulkan",
     "1,024 dispatches to a wait", "ns"},
    {"actor.ask.cuda", bench_actor_ask_resident, "cuda", "cuda", "launch and sync", "us"},
    {"actor.k2k.cuda", bench_actor_relay, "cuda", NULL, "a ring on the CPU", "ns"},
    {"balance.mixed", bench_balance_mixed, NULL, NULL, "total work over total speed", "ms"},
    {"balance.slowdown", bench_balance_slowdown, NULL, NULL, "that bound, slowdown included", "ms"},
    {"balance.auto", bench_balance_auto, NULL, NULL, "pinned to the better device", "us"},
    {"balance.iterative", bench_balance_iterative, NULL, NULL, "pinned to the simulated GPU", "ms"},
    {"balance.pipeline", bench_balance_pipeline, NULL, NULL, "perfect overlap", "ms"},
    {"balance.split", bench_balance_split, NULL, NULL, "total work over total speed", "ms"},
    {"observe.trace", bench_observe_trace, "cpu", NULL, "tracing off", "us"},
    {"observe.trace-one-core", bench_observe_trace_one_core, "cpu", NULL, "tracing off", "us"},
    {"recovery.overhead", bench_recovery_overhead, NULL, NULL, "recovery off", "ms"},
    {"observe.monitor", bench_observe_monitor, NULL, NULL, "monitor off", "ms"},
    {"pending.independent", bench_pending_independent, NULL, NULL, "the same at 1,000 pending",
     "us"},
    {"pending.chained", bench_pending_chained, NULL, NULL, "the same at 1,000 pending", "us"},
    {"share.preempt.cpu", bench_share_preempt, "cpu", NULL, "no priorities", "us"},
    {"share.preempt.opencl", bench_share_preempt, "opencl", NULL, "no priorities", "us"},
    {"share.preempt.cuda", bench_share_preempt, "cuda", NULL, "no priorities", "us"},
    {"share.waited.cpu", bench_share_preempt_waited, "cpu", NULL, "no priorities", "us"},
    {"share.slicing", bench_share_slicing, "cpu", NULL, "the same, unsliced", "ms"},
    {"share.slicing.opencl", bench_share_slicing, "opencl", NULL, "the same, unsliced", "ms"},
    {"share.slicing.cuda", bench_share_slicing, "cuda", NULL, "the same, unsliced", "ms"},
    {"share.fairness", bench_share_fairness, "cpu", NULL, "perfect fairness", "x"},
    {"share.fairness-processes", bench_share_fairness_processes, "cpu", NULL, "perfect fairness",
     "x"},
    {"share.throughput", bench_share_throughput, "cpu", NULL, "one tenant alone", "ns"},
    {"python.launch", bench_python, "cpu", NULL, "PyOpenCL on PoCL", "us"},
    {"python.fused", bench_python, "cpu", NULL, "NumPy, in blocks", "ms"},
    {"python.tell", bench_python, "cpu", NULL, "the same from C", "ms"},
    {"cluster.launch", bench_cluster_launch, NULL, NULL, "a bare NATS request and reply", "us"},
    {"cluster.copy", bench_cluster_copy, NULL, NULL, "bare NATS publishing", "ms"},
    {"cluster.tell", bench_cluster_tell, "cpu", NULL, "an acknowledged JetStream publish", "ns"},
    {"cluster.ask", bench_cluster_ask, "cpu", NULL, "an acknowledged JetStream publish", "us"},
    {"cluster.takeover", bench_cluster_takeover, "cpu", NULL, "the lease and two seconds", "s"},
};

typedef struct options {
    bool json;
    bool help;
    const char *prefix;
} options;

static void print_usage(FILE *stream)
{
    fputs("usage: gpubridge-bench [--json] [PREFIX]\n"
          "Runs the benchmarks whose names start with PREFIX, or all of them:\n",
          stream);
    for (size_t i = 0; i < BENCH_COUNT(rows); i++) {
        fprintf(stream, "  %-26s against %s\n", rows[i].name, rows[i].baseline);
    }
}

static bool is_chosen(const bench_row *row, const char *prefix)
{
    return prefix == NULL || strncmp(row->name, prefix, strlen(prefix)) == 0;
}

static bool parse_options(int argc, char **argv, options *chosen)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0) {
            chosen->json = true;
        } else if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            chosen->help = true;
        } else if (argv[i][0] != '-' && chosen->prefix == NULL) {
            chosen->prefix = argv[i];
        } else {
            fprintf(stderr, "gpubridge-bench: unexpected argument `%s`\n", argv[i]);
            return false;
        }
    }
    for (size_t i = 0; i < BENCH_COUNT(rows); i++) {
        if (is_chosen(&rows[i], chosen->prefix)) {
            return true;
        }
    }
    fprintf(stderr, "gpubridge-bench: no benchmark's name starts with `%s`\n", chosen->prefix);
    return false;
}

static bool policy_is_good(void)
{
    gb_policy *policy = NULL;
    const bool good = bench_load_policy(NULL, &policy) == GB_OK && gb_policy_check(policy) == GB_OK;
    if (!good) {
        fprintf(stderr, "gpubridge-bench: %s\n", gb_last_error());
    }
    gb_policy_destroy(policy);
    return good;
}

static const char *word_for(bench_outcome outcome)
{
    return outcome == BENCH_SKIPPED ? "skipped" : "failed";
}

static void print_row(const bench_row *row, const bench_result *result)
{
    if (result->outcome != BENCH_MEASURED) {
        printf("%-26s %s: %s\n", row->name, word_for(result->outcome), result->reason);
        return;
    }
    printf("%-26s %10.3f %10.3f %-4s %8.2f  %-32s %s", row->name, result->value,
           result->baseline_value, row->unit, result->baseline_value / result->value,
           result->baseline, result->device);
    if (result->has_percentiles) {
        printf("  p50 %.3f, p99 %.3f", result->p50, result->p99);
    }
    putchar('\n');
}

/* False if memory ran out. */
static bool add_json_row(cJSON *list, const bench_row *row, const bench_result *result)
{
    cJSON *object = cJSON_CreateObject();
    if (!cJSON_AddItemToArray(list, object) ||
        !cJSON_AddStringToObject(object, "name", row->name)) {
        return false;
    }
    if (result->outcome != BENCH_MEASURED) {
        return cJSON_AddStringToObject(object, word_for(result->outcome), result->reason) != NULL;
    }
    return cJSON_AddStringToObject(object, "device", result->device) &&
           cJSON_AddStringToObject(object, "unit", row->unit) &&
           cJSON_AddNumberToObject(object, "value", result->value) &&
           cJSON_AddStringToObject(object, "baseline", result->baseline) &&
           cJSON_AddNumberToObject(object, "baseline_value", result->baseline_value) &&
           cJSON_AddNumberToObject(object, "speedup", result->baseline_value / result->value) &&
           (!result->has_percentiles || (cJSON_AddNumberToObject(object, "p50", result->p50) &&
                                         cJSON_AddNumberToObject(object, "p99", result->p99)));
}

static bool print_json(const cJSON *list)
{
    char *text = cJSON_Print(list);
    const bool printed = text != NULL && puts(text) >= 0;
    cJSON_free(text);
    return printed;
}

static int run_rows(const options *chosen)
{
    cJSON *list = cJSON_CreateArray();
    bool reported = true;
    bool failed = false;
    bench_portable_begin();
    if (!chosen->json) {
        printf("%-26s %10s %10s %-4s %8s  %-32s %s\n", "name", "gpubridge", "baseline", "unit",
               "speedup", "against", "device");
    }
    for (size_t i = 0; i < BENCH_COUNT(rows); i++) {
        if (!is_chosen(&rows[i], chosen->prefix)) {
            continue;
        }
        const bench_result result = bench_run_row(&rows[i]);
        failed |= result.outcome == BENCH_FAILED;
        if (chosen->json) {
            reported &= add_json_row(list, &rows[i], &result);
        } else {
            print_row(&rows[i], &result);
        }
    }
    reported = reported && (!chosen->json || print_json(list));
    cJSON_Delete(list);
    if (!reported || fflush(stdout) != 0 || ferror(stdout)) {
        fputs("gpubridge-bench: cannot write the report\n", stderr);
        return EXIT_FAILED;
    }
    return failed ? EXIT_FAILED : EXIT_DONE;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], BENCH_STARTUP_PROBE) == 0) {
        return bench_startup_probe();
    }
    if (argc == 3 && strcmp(argv[1], BENCH_CACHE_PROBE) == 0) {
        return bench_cache_probe(argv[2]);
    }
    if (argc == 3 && strcmp(argv[1], BENCH_FRONTEND_PROBE) == 0) {
        return bench_frontend_probe(argv[2]);
    }
    options chosen = {0};
    if (!parse_options(argc, argv, &chosen)) {
        print_usage(stderr);
        return EXIT_REFUSED;
    }
    if (chosen.help) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    return policy_is_good() ? run_rows(&chosen) : EXIT_REFUSED;
}
