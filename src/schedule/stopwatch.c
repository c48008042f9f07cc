/* Puts launches, and what they took, in the counters. */
#include "schedule/stopwatch.h"

#include "schedule/lottery.h"
#include "schedule/scheduler.h"

void gbi_stopwatch_start_timed(gbi_task *task, double work)
{
    gbi_stopwatch *stopwatch = &task->stopwatch;
    gbi_lottery *lottery = &stopwatch->counters->lottery;
    const uint64_t now_ns = gbi_now_ns();
    stopwatch->submitted_at_ns = now_ns;
    stopwatch->run_ns = 0;
    stopwatch->work = (float)work;
    stopwatch->weight = work < lottery->quick_work ? gbi_lottery_draw(lottery, now_ns) : 1;
}

static void expect_more_like(const gbi_stopwatch *stopwatch, uint64_t elapsed_ns)
{
    gbi_lottery *lottery = &stopwatch->counters->lottery;
    if (elapsed_ns >= GBI_QUICK_NS && stopwatch->work < lottery->quick_work) {
        lottery->quick_work = stopwatch->work / 2;
    } else if (elapsed_ns < GBI_QUICK_NS && stopwatch->work >= lottery->quick_work) {
        lottery->quick_work = stopwatch->work * 2;
    }
}

static void stop_plan(const gbi_task *group)
{
    const gbi_stopwatch *stopwatch = &group->stopwatch;
    stopwatch->counters->plans++;
    stopwatch->counters->failed_plans += group->failure != NULL;
    if (stopwatch->weight != 0) {
        const uint64_t whole_ns = gbi_now_ns() - stopwatch->submitted_at_ns;
        gbi_histogram_add(&stopwatch->counters->whole_plans, whole_ns, stopwatch->weight);
        expect_more_like(stopwatch, whole_ns);
    }
}

static void record_times(const gbi_task *launch, gbi_kernel_counters *counters)
{
    const gbi_stopwatch *stopwatch = &launch->stopwatch;
    const uint64_t whole_ns = gbi_now_ns() - stopwatch->submitted_at_ns;
    const uint64_t run_ns = gbi_min(stopwatch->run_ns, whole_ns);
    gbi_histogram_add(&counters->waiting, whole_ns - run_ns, stopwatch->weight);
    gbi_histogram_add(&counters->running, run_ns, stopwatch->weight);
    gbi_histogram_add(&counters->whole, whole_ns, stopwatch->weight);
    if (launch->billed_priority != 0) {
        gbi_histogram_add(&launch->owner.tenant->counters->whole, whole_ns, stopwatch->weight);
    }
    if (launch->failure == NULL) {
        expect_more_like(stopwatch, run_ns);
    }
}

void gbi_stopwatch_stop_slowly(gbi_task *task)
{
    if (task->kind != GBI_TASK_LAUNCH) {
        stop_plan(task);
        return;
    }
    if (task->failure != NULL) {
        /* The application's function may have returned any number. */
        const uint32_t status = (uint32_t)task->failure->status;
        task->scheduler->context->counters
            .failures[status >= GB_ERROR_INVALID_ARGUMENT && status < GBI_STATUS_COUNT
                          ? status
                          : GB_ERROR_KERNEL]++;
    }
    if (task->device == NULL) {
        task->stopwatch.counters->unstarted++;
        return;
    }
    gbi_kernel_counters *counters = gbi_counters_on(task, task->device);
    counters->launches++;
    counters->failures += task->failure != NULL;
    counters->fallbacks += task->as.launch.booking.has_fallen_back && gbi_is_cpu(task->device);
    if (task->stopwatch.weight != 0) {
        record_times(task, counters);
    }
}

void gbi_stopwatch_add_run(gbi_task *launch, uint64_t elapsed_ns)
{
    const uint64_t total_ns =
        launch->as.launch.is_tiny ? elapsed_ns * launch->stopwatch.weight : elapsed_ns;
    launch->device->counters.busy_ns += total_ns;
    gbi_counters_on(launch, launch->device)->run_ns += total_ns;
    if (launch->stopwatch.weight != 0) {
        launch->stopwatch.run_ns += elapsed_ns;
    }
}

static uint64_t claim_of(const gbi_task *launch)
{
    return launch != NULL ? launch->as.launch.predicted_ns + 1 : 0;
}

static void add_share(gbi_task *launch, double ns_per_claim)
{
    const uint64_t share_ns = (uint64_t)((double)claim_of(launch) * ns_per_claim + 0.5);
    gbi_counters_on(launch, launch->device)->run_ns += share_ns;
    if (launch->stopwatch.weight != 0) {
        launch->stopwatch.run_ns += share_ns;
    }
}

void gbi_stopwatch_add_batch(const gbi_list *launches, gbi_task *unfinished, uint64_t elapsed_ns)
{
    uint64_t claims = claim_of(unfinished);
    GBI_LIST_EACH (link, launches) {
        claims += claim_of(gbi_task_of_job(link));
    }
    const double ns_per_claim = (double)elapsed_ns / (double)gbi_max(claims, 1);
    GBI_LIST_EACH (link, launches) {
        add_share(gbi_task_of_job(link), ns_per_claim);
    }
    if (unfinished != NULL) {
        add_share(unfinished, ns_per_claim);
    }
}
