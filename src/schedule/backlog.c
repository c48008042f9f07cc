/* Keeps count of the work that each card has been given, in time as it is now predicted. */
#include "schedule/backlog.h"

#include <math.h>

/* A card that is later than this with what it is running has met more than a busy host. */
#define GRACE_NS 50e6

#define MOST_DONE 0.875

/* Launches that are quicker than this seldom pile up. */
#define LEAST_OTHER_NS 50e3

void gbi_load_card(gbi_task *task, uint64_t usual_ns)
{
    gbi_launch *launch = &task->as.launch;
    launch->booking.flow = gbi_flow_of(task->owner, task->device->card);
    task->device->card->queue_depth++;
    task->device->card->backlog_ns += usual_ns;
    launch->booking.usual_ns = usual_ns;
    launch->booking.is_tallied = !(launch->is_tiny && gbi_is_cpu(task->device));
    if (launch->booking.is_tallied) {
        const int class = gbi_size_class(launch->work);
        gbi_tally *tally = &launch->program->tallies[class];
        tally->count++;
        tally->ns += usual_ns;
        tally->work += launch->work;
        tally->items += launch->items;
        launch->program->tallied_classes |= 1U << class;
        gbi_book(task);
    }
}

void gbi_untally(gbi_task *task)
{
    const gbi_launch *launch = &task->as.launch;
    const int class = gbi_size_class(launch->work);
    gbi_tally *tally = &launch->program->tallies[class];
    uint64_t ns = tally->ns;
    if (--tally->count == 0) {
        *tally = (gbi_tally){0};
        launch->program->tallied_classes &= ~(1U << class);
    } else {
        ns = gbi_min(ns, gbi_whole_ns((double)ns * launch->work / tally->work));
        tally->ns -= ns;
        tally->work -= launch->work;
        tally->items -= launch->items;
    }
    task->device->card->backlog_ns -= ns;
    gbi_unbook(task);
}

void gbi_reprice(const gb_kernel *kernel)
{
    for (gbi_device_set rest = kernel->runnable; rest != 0; rest &= rest - 1) {
        gbi_program *program = kernel->programs[gbi_first_index(rest)];
        for (uint32_t classes = program->tallied_classes; classes != 0; classes &= classes - 1) {
            gbi_tally *tally = &program->tallies[__builtin_ctz(classes)];
            const double count = (double)tally->count;
            gbi_basis basis = GBI_GUESSED;
            const uint64_t ns = gbi_whole_ns(
                count * gbi_usual_ns(program, tally->work / count, tally->items / count, &basis));
            program->device->card->backlog_ns += ns - tally->ns;
            tally->ns = ns;
        }
    }
}

static uint64_t now_ns(gbi_balancer *balancer)
{
    if (!balancer->is_comparing || balancer->instant_ns == 0) {
        balancer->instant_ns = gbi_now_ns();
    }
    return balancer->instant_ns;
}

/* What is left of `usual_ns`, which includes what is inside the window. Work that is late is never
 * taken to be all done, and work that is long overdue is taken to need as long again. */
static uint64_t time_left_ns(const gb_device *device, uint64_t usual_ns)
{
    const gbi_workload *workload = gbi_workload_of(device);
    double left_ns = (double)usual_ns * (1 + workload->lag);
    if (workload->inside_count != 0 && workload->progress_at_ns != 0) {
        const double inside_ns =
            (double)gbi_min(workload->inside_ns, usual_ns) * (1 + workload->lag);
        const double spent_ns =
            (double)(now_ns(&device->stream->scheduler->balancer) - workload->progress_at_ns);
        left_ns -= spent_ns < inside_ns * MOST_DONE ? spent_ns : inside_ns * MOST_DONE;
        left_ns += spent_ns > inside_ns + GRACE_NS ? spent_ns - inside_ns - GRACE_NS : 0;
    }
    return gbi_whole_ns(left_ns);
}

uint64_t gbi_backlog_ns(const gb_device *device)
{
    return device->card->queue_depth != 0 ? time_left_ns(device, device->card->backlog_ns) : 0;
}

uint64_t gbi_backlog_ahead_ns(gbi_owner owner, const gb_device *device, double own_ns)
{
    const gbi_list *booked = &gbi_workload_of(device)->booked;
    const gbi_flow *flows = owner.tenant->flows[device->card->index];
    own_ns += flows != NULL ? (double)flows[owner.priority - 1].window.booked_ns : 0;
    double all_ns = 0;
    double ahead_ns = 0;
    GBI_LIST_EACH (link, booked) {
        const gbi_flow *flow = GBI_CONTAINER(link, gbi_flow, window.booked_link);
        const double ns = (double)flow->window.booked_ns;
        all_ns += ns;
        if (flow->priority > owner.priority) {
            ahead_ns += ns;
        } else if (flow->priority == owner.priority) {
            ahead_ns += fmin(ns, own_ns * flow->tenant->weight / owner.tenant->weight);
        }
    }
    const uint64_t backlog_ns = gbi_backlog_ns(device);
    if (ahead_ns >= all_ns) {
        return backlog_ns;
    }
    /* The rest keeps it waiting for one turn. */
    const gbi_link *oldest = gbi_workload_of(device)->inside.first;
    const uint64_t turn_ns = gbi_sharing_slices(device->context->sharing) || oldest == NULL
                                 ? device->context->policy->sharing.slice_ns
                                 : GBI_CONTAINER(oldest, const gbi_booking, link)->usual_ns;
    return gbi_min(backlog_ns, gbi_whole_ns((double)backlog_ns * ahead_ns / all_ns) + turn_ns);
}

uint64_t gbi_others_ns(const gb_device *device, double own_ns)
{
    const gbi_remote *remote = &device->remote;
    return gbi_whole_ns(remote->backlog_ns != 0
                            ? (double)remote->backlog_ns
                            : (double)remote->backlog *
                                  fmax(own_ns - (double)device->speeds.launch_ns, LEAST_OTHER_NS));
}

uint64_t gbi_committed_ns(const gb_device *device)
{
    const gbi_workload *workload = gbi_workload_of(device);
    return gbi_list_is_empty(&workload->lined) ? gbi_backlog_ns(device)
                                               : time_left_ns(device, workload->inside_ns);
}
