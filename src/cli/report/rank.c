/* What one process's report says, gathered record by record. */
#include "rank.h"

#include <limits.h>
#include <math.h>

enum { MOST_GPUS = 64, MOST_CORES = 4096, MOST_THREADS = 256 };

const struct figure_facts figure_facts[FIGURE_COUNT] = {
    [FIGURE_CPU] = {"cpu", "CPU used", IN_CORES},
    [FIGURE_CORES_BUSY] = {NULL, "Allowed cores busy, by all processes", IN_SHARE},
    [FIGURE_WAITING] = {NULL, "Threads waiting for a core", IN_COUNT},
    [FIGURE_THREADS] = {"thread_count", "Threads", IN_COUNT},
    [FIGURE_THROTTLED] = {"throttled", "Throttled by the CPU quota", IN_SHARE},
    [FIGURE_MEMORY] = {"memory_used", "Memory of the cgroup or machine", IN_BYTES},
    [FIGURE_RESIDENT] = {"memory_resident", "Memory of the process", IN_BYTES},
    [FIGURE_GPU_UTILIZATION] = {"utilization", "GPU utilization", IN_SHARE},
    [FIGURE_GPU_KERNELS] = {"kernels", "GPU time in kernels", IN_SHARE},
    [FIGURE_GPU_COPIES] = {"copies", "GPU time in copies", IN_SHARE},
    [FIGURE_GPU_MEMORY] = {"memory_used", "GPU memory", IN_BYTES},
    [FIGURE_GPU_TEMPERATURE] = {"temperature", "GPU temperature", IN_CELSIUS},
    [FIGURE_GPU_POWER] = {"power", "GPU power", IN_WATTS},
    [FIGURE_GPU_THROTTLED] = {"throttled", "GPU throttled", IN_SHARE}};

static const char *const counter_fields[THREAD_COUNTER_COUNT] = {
    "voluntary_switches", "involuntary_switches", "minor_faults", "major_faults"};

static long place_in(const cJSON *header, const char *field)
{
    const double value = number_in(header, field);
    return value <= INT_MAX ? (long)value : -1;
}

/* Most records repeat what is known, and those cost no memory. */
static void update_text(const char **text, const cJSON *object, const char *field)
{
    if (*text == NULL || !is_same(*text, string_in(object, field))) {
        *text = printable(string_in(object, field));
    }
}

static consumer *find_gpu(rank *process, const cJSON *item)
{
    const char *selector = string_in(item, "selector");
    for (size_t i = 0; i < process->gpu_count; i++) {
        if (is_same(process->gpus[i].key, selector)) {
            return &process->gpus[i];
        }
    }
    if (process->gpu_count == MOST_GPUS) {
        return NULL;
    }
    consumer *gpu = APPEND(process->gpus, process->gpu_count);
    gpu->key = words("%s", selector);
    gpu->selector = printable(selector);
    gpu->name = printable(string_in(item, "name"));
    gpu->limits[FIGURE_GPU_MEMORY] = zero_if_unknown(number_in(item, "memory_total"));
    return gpu;
}

/* Samples mostly list them in one order, so the search starts at the last one found. */
static lane *find_lane(lane *lanes, size_t count, double id, size_t *latest)
{
    for (size_t i = 0; i < count; i++) {
        const size_t at = (*latest + i) % count;
        if (lanes[at].id == id) {
            *latest = at;
            return &lanes[at];
        }
    }
    return NULL;
}

static lane *find_core(rank *process, double id, size_t *latest)
{
    lane *core = find_lane(process->cores, process->core_count, id, latest);
    if (core == NULL && !isnan(id) && process->core_count < MOST_CORES) {
        core = APPEND(process->cores, process->core_count);
        core->id = id;
    }
    return core;
}

/* With no room for another, the one that has used the least time makes way. */
static lane *find_thread(rank *process, const cJSON *item, size_t *latest)
{
    const double id = number_in(item, "tid");
    if (isnan(id)) {
        return NULL;
    }
    lane *thread = find_lane(process->threads, process->thread_count, id, latest);
    if (thread == NULL && process->thread_count < MOST_THREADS) {
        thread = APPEND(process->threads, process->thread_count);
        *thread = (lane){.id = id, .seen_at = process->sampled_until};
    } else if (thread == NULL) {
        thread = process->threads;
        for (size_t i = 1; i < process->thread_count; i++) {
            thread = process->threads[i].cpu_seconds < thread->cpu_seconds ? &process->threads[i]
                                                                           : thread;
        }
        free(thread->busy.points);
        *thread = (lane){.id = id, .seen_at = process->sampled_until};
    }
    update_text(&thread->name, item, "name");
    update_text(&thread->affinity, item, "affinity");
    if (flag_in(item, "ended")) {
        thread->state = "ended";
    } else {
        update_text(&thread->state, item, "state");
    }
    return thread;
}

void rank_begin(rank *process, const cJSON *header)
{
    process->program = printable(string_in(header, "program"));
    process->host = printable(string_in(header, "host"));
    process->job = printable(string_in(header, "job"));
    process->launcher = printable(string_in(header, "launcher"));
    process->pid = zero_if_unknown(number_in(header, "pid"));
    process->start = zero_if_unknown(number_in(header, "start"));
    process->interval = number_in(header, "interval");
    process->given_rank = place_in(header, "rank");
    process->job_size = place_in(header, "ranks");
    /* A short sample may leave out some of these. */
    size_t latest = 0;
    EACH_ITEM (item, header, "cores") {
        find_core(process, number_of(item), &latest);
    }
    const size_t cores = process->core_count;
    double *limits = process->process.limits;
    limits[FIGURE_CPU] =
        zero_if_unknown(fmin(cores > 0 ? (double)cores : NAN, number_in(header, "cpu_quota")));
    limits[FIGURE_MEMORY] = zero_if_unknown(number_in(header, "memory_limit"));
    EACH_ITEM (item, header, "gpus") {
        find_gpu(process, item);
    }
}

/* Gives the mean over the cores. */
static double sample_cores(rank *process, const cJSON *sample, double from, double to)
{
    tally all = {0};
    size_t latest = 0;
    EACH_ITEM (item, sample, "cores") {
        lane *core = find_core(process, number_in(item, "id"), &latest);
        const double busy = number_in(item, "busy");
        if (core != NULL && !isnan(busy)) {
            series_add(&core->busy, from, to, busy, process->most_points / 4);
            tally_add(&all, (tally){busy, busy, busy, 1});
        }
    }
    return tally_mean(all);
}

/* Gives how many waited for a core. A thread that a sample leaves out did not run. */
static double sample_threads(rank *process, const cJSON *sample, double from, double to)
{
    double all_waiting = first_in(sample, "threads") != NULL ? NAN : 0;
    size_t latest = 0;
    EACH_ITEM (item, sample, "threads") {
        lane *thread = find_thread(process, item, &latest);
        if (thread == NULL || thread->seen_at == to) {
            continue;
        }
        const double cpu = number_in(item, "cpu");
        const double waiting = number_in(item, "waiting");
        series_add(&thread->busy, thread->seen_at, from, 0, process->most_points / 4);
        series_add(&thread->busy, from, to, cpu, process->most_points / 4);
        thread->seen_at = to;
        thread->cpu_seconds += zero_if_unknown(cpu) * (to - from);
        thread->waiting_seconds += waiting * (to - from);
        all_waiting = isnan(waiting) ? all_waiting : zero_if_unknown(all_waiting) + waiting;
        for (size_t i = 0; i < THREAD_COUNTER_COUNT; i++) {
            thread->counters[i] += number_in(item, counter_fields[i]);
        }
    }
    return all_waiting;
}

/* The process's own summary is the better one, as it saw samples that a full file left out. */
static void take_summary(series *figure, const cJSON *object, const char *field, double seconds)
{
    const cJSON *summary = cJSON_GetObjectItemCaseSensitive(object, field);
    const tally whole = {number_in(summary, "min"), number_in(summary, "max"),
                         number_in(summary, "mean") * seconds, seconds};
    if (!isnan(whole.min + whole.max + whole.sum)) {
        figure->whole = whole;
    }
}

/* A sample has numbers where the last record has summaries. */
static void take_figures(rank *process, consumer *owner, const cJSON *object, double to,
                         bool is_end)
{
    const bool is_gpu = owner != &process->process;
    for (size_t i = is_gpu ? FIRST_GPU_FIGURE : 0; i < (is_gpu ? FIGURE_COUNT : FIRST_GPU_FIGURE);
         i++) {
        const char *field = figure_facts[i].field;
        if (field != NULL && is_end) {
            take_summary(&owner->figures[i], object, field, to);
        } else if (field != NULL) {
            series_add(&owner->figures[i], process->sampled_until, to, number_in(object, field),
                       process->most_points);
        }
    }
}

static void take_consumers(rank *process, const cJSON *record, double to, bool is_end)
{
    take_figures(process, &process->process, record, to, is_end);
    if (number_in(record, "memory_limit") > 0) {
        process->process.limits[FIGURE_MEMORY] = number_in(record, "memory_limit");
    }
    size_t index = 0;
    EACH_ITEM (item, record, "gpus") {
        consumer *gpu = index++ < MOST_GPUS ? find_gpu(process, item) : NULL;
        if (gpu != NULL) {
            take_figures(process, gpu, item, to, is_end);
        }
    }
}

static void add_sample(rank *process, const cJSON *sample, double to)
{
    const double from = process->sampled_until;
    if (to <= from) {
        process->damaged_count += to < from;
        return;
    }
    series *figures = process->process.figures;
    take_consumers(process, sample, to, false);
    series_add(&figures[FIGURE_CORES_BUSY], from, to, sample_cores(process, sample, from, to),
               process->most_points);
    series_add(&figures[FIGURE_WAITING], from, to, sample_threads(process, sample, from, to),
               process->most_points);
    process->sampled_until = to;
    process->sample_count++;
}

static void add_end(rank *process, const cJSON *end, double seconds)
{
    process->has_end = true;
    take_consumers(process, end, seconds, true);
    size_t latest = 0;
    EACH_ITEM (item, end, "cores") {
        lane *core = find_core(process, number_in(item, "id"), &latest);
        if (core != NULL) {
            take_summary(&core->busy, item, "busy", seconds);
        }
    }
    EACH_ITEM (item, end, "threads") {
        lane *thread = find_thread(process, item, &latest);
        if (thread == NULL) {
            continue;
        }
        take_summary(&thread->busy, item, "cpu", seconds);
        thread->seen_at = INFINITY;
        thread->cpu_seconds = zero_if_unknown(number_in(item, "cpu_seconds"));
        thread->waiting_seconds = number_in(item, "waiting_seconds");
        for (size_t i = 0; i < THREAD_COUNTER_COUNT; i++) {
            thread->counters[i] = number_in(item, counter_fields[i]);
        }
    }
}

void rank_add(rank *process, cJSON *record)
{
    const char *type = string_in(record, "type");
    const double seconds = number_in(record, "t");
    if (isnan(seconds)) {
        process->damaged_count += is_same(type, "sample") || is_same(type, "stall");
        return;
    }
    process->duration = fmax(process->duration, seconds);
    if (is_same(type, "sample")) {
        add_sample(process, record, seconds);
    } else if (is_same(type, "finding")) {
        rank_add_finding(process, record);
    } else if (is_same(type, "stall")) {
        rank_add_stall(process, record, seconds);
    } else if (is_same(type, "stall_end")) {
        rank_end_stall(process, record, seconds);
    } else if (is_same(type, "end")) {
        add_end(process, record, seconds);
    }
}

static int by_time_used(const void *left, const void *right)
{
    const lane *a = left;
    const lane *b = right;
    return a->cpu_seconds != b->cpu_seconds ? ORDER(b->cpu_seconds, a->cpu_seconds)
                                            : ORDER(a->id, b->id);
}

void rank_settle(rank *process)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        lane *thread = &process->threads[i];
        series_add(&thread->busy, thread->seen_at, process->sampled_until, 0,
                   process->most_points / 4);
    }
    SORT(process->threads, process->thread_count, by_time_used);
    SORT(process->cores, process->core_count, by_time_used);
}

static void finish_consumer(consumer *owner)
{
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        free(owner->figures[i].points);
    }
}

static void free_lanes(lane *lanes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(lanes[i].busy.points);
    }
    free(lanes);
}

void rank_finish(rank *process)
{
    finish_consumer(&process->process);
    for (size_t i = 0; i < process->gpu_count; i++) {
        finish_consumer(&process->gpus[i]);
    }
    free(process->gpus);
    free_lanes(process->cores, process->core_count);
    free_lanes(process->threads, process->thread_count);
    free(process->findings);
    free(process->stalls);
    cJSON_Delete(process->stacks);
}

const consumer *rank_consumers(const rank *process, figure_id figure, size_t *count)
{
    *count = figure >= FIRST_GPU_FIGURE ? process->gpu_count : 1;
    return figure >= FIRST_GPU_FIGURE ? process->gpus : &process->process;
}

tally rank_tally(const rank *process, figure_id figure)
{
    size_t count = 0;
    const consumer *owners = rank_consumers(process, figure, &count);
    tally total = {0};
    for (size_t i = 0; i < count; i++) {
        tally_add(&total, owners[i].figures[figure].whole);
    }
    return total;
}

double rank_gpu_use(const rank *process)
{
    const double sensed = tally_mean(rank_tally(process, FIGURE_GPU_UTILIZATION));
    return isnan(sensed) ? tally_mean(rank_tally(process, FIGURE_GPU_KERNELS)) : sensed;
}
