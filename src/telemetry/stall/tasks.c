/* Finds what each of the scheduler's tasks is waiting for.
 *
 * A task's walk stamp says which cause it has: two stamps for each, of which the second is for
 * tasks that only follow that cause's own. */
#include "telemetry/stall/inquiry.h"

#include "schedule/crew_parts.h"
#include "schedule/hold.h"
#include "schedule/outbox.h"
#include "schedule/stream.h"
#include "share/ledger/ledger.h"

#include <string.h>

typedef struct walk {
    gbi_inquiry *inquiry;
    gbi_scheduler *scheduler;
    uint64_t first_stamp;
} walk;

static uint64_t key_of(const void *object)
{
    return (uintptr_t)object;
}

static const char *kernel_name(const gbi_task *task)
{
    return task->kind == GBI_TASK_LAUNCH ? task->as.launch.kernel->id : "";
}

/* What a task is waiting for. The first task of a cause describes it. */
typedef struct finding {
    gbi_plight plight;
    uint64_t key;
    const gb_device *device;
    uint64_t mark;
    const char *name;
} finding;

static gbi_cause *file(const walk *self, gbi_task *task, finding found)
{
    gbi_cause *cause = gbi_inquiry_add(self->inquiry, found.plight, found.key, 1);
    if (cause == NULL) {
        return NULL;
    }
    task->walk_stamp = self->first_stamp + 2 * (uint64_t)(cause - self->inquiry->causes);
    if (cause->count == 1) {
        cause->order = task->order;
        cause->mark = found.mark;
        cause->device = found.device;
        gbi_set_name(cause->name, found.name);
    } else if (!cause->has_other_names) {
        cause->has_other_names = strcmp(cause->name, found.name) != 0;
    }
    return cause;
}

/* ---- Work that has a device, or bytes ---- */

/* A batch has one fence, so any launch of the oldest may be the one that is running. */
static void file_oldest_batch(const walk *self, const gb_device *device, const gbi_channel *channel)
{
    finding found = {GBI_RUNS, key_of(channel), device, channel->waited, NULL};
    if (channel->sent != channel->waited) {
        const gbi_batch *batch = &channel->batches[(channel->waited + 1) % GBI_BATCHES_IN_FLIGHT];
        GBI_LIST_EACH (link, &batch->tasks) {
            found.name = kernel_name(gbi_task_of_job(link));
            file(self, gbi_task_of_job(link), found);
        }
        if (batch->unfinished != NULL) {
            found.name = kernel_name(batch->unfinished);
            file(self, batch->unfinished, found);
        }
    } else if (channel->has_sender) {
        found.plight = GBI_SUBMITS;
        for (size_t i = 0; i < channel->outbox->count; i++) {
            gbi_task *task = channel->outbox->owners[i];
            found.name = kernel_name(task);
            if (task->walk_stamp < self->first_stamp) {
                file(self, task, found);
            }
        }
    }
}

static bool is_followed(const gbi_task *task)
{
    for (uint32_t i = 0; i < task->successor_count; i++) {
        if (!task->successors[i]->is_called_off) {
            return true;
        }
    }
    return false;
}

/* Bytes may be kept for as long as nobody else wants them. */
static void file_if_wanted(const walk *self, gbi_task *task)
{
    const bool is_hold = task->kind == GBI_TASK_HOLD;
    if (!is_followed(task) && !(is_hold && gbi_hold_is_wanted(task) && !gbi_is_cpu(task->device))) {
        return;
    }
    gbi_cause *cause = file(self, task,
                            is_hold ? (finding){GBI_IS_HELD, task->order, task->device, 0, ""}
                                    : (finding){GBI_IS_MAPPED, task->order, NULL, 0, ""});
    if (cause != NULL && is_hold) {
        cause->engine = task->as.hold.user;
    } else if (cause != NULL) {
        cause->thread_id = task->as.host.mapper_id;
        cause->size_bytes = task->uses.count != 0 ? gbi_range_size(task->uses.items->range) : 0;
    }
}

static bool is_on_a_thread(const gbi_task *task)
{
    const gbi_crew *crew = task->as.launch.crew;
    if (crew == NULL || crew->flow == NULL) {
        return crew != NULL || task->as.launch.is_executing;
    }
    for (uint32_t i = 0; i < crew->hand_count; i++) {
        if (crew->hands[i].list == &task->scheduler->crews.running) {
            return true;
        }
    }
    return false;
}

static finding running_on_cpu(const gbi_task *task)
{
    finding found = {GBI_RUNS, task->order, task->device, 0, kernel_name(task)};
    gbi_crew *crew = task->as.launch.crew;
    if (crew != NULL) {
        gbi_lock(&crew->cutter.lock);
        found.mark = crew->cutter.next + crew->cutter.busy_ns;
        gbi_unlock(&crew->cutter.lock);
    }
    return found;
}

/* The host's memory is filled from any device. */
static finding copying(const gbi_task *task)
{
    const gbi_devices *devices = task->scheduler->devices;
    const bool has_device = task->kind == GBI_TASK_LAUNCH || task->kind == GBI_TASK_HOLD;
    const gb_device *device = has_device ? task->device : devices->all[0];
    finding found = {GBI_COPIES, key_of(device), device, device->node->uploaded_bytes,
                     kernel_name(task)};
    for (uint32_t i = 0; i < devices->count; i++) {
        if (gbi_is_cpu(device) || devices->all[i] == device) {
            found.mark += devices->all[i]->node->downloaded_bytes;
        }
    }
    return found;
}

/* ---- Work that is in some line ---- */

static finding in_line_for_device(const gbi_task *task)
{
    const gbi_sharing *sharing = task->scheduler->sharing;
    const gbi_flow *flow = task->as.launch.booking.flow;
    const gb_device *device = task->device;
    if (!sharing->is_on || flow == NULL || flow->seated != 0) {
        return (finding){GBI_IS_QUEUED, key_of(device), device, 0, kernel_name(task)};
    }
    const bool is_left_out = sharing->ledger != NULL && !gbi_list_is_empty(&flow->waiting) &&
                             !gbi_ledger_admits(sharing->ledger, flow);
    const gbi_plight plight = gbi_flow_is_resting(flow)     ? GBI_RESTS
                              : gbi_flow_is_outranked(flow) ? GBI_IS_OUTRANKED
                              : is_left_out                 ? GBI_YIELDS_TO_PROCESS
                                                            : GBI_LACKS_TURN;
    return (finding){plight, key_of(flow), device, (uint64_t)flow->virtual_ns, flow->tenant->name};
}

static finding parked(const gbi_task *task)
{
    const gbi_scheduler *scheduler = task->scheduler;
    const gb_device *device = task->device;
    if (task->backoff != NULL && task->backoff->alarm.is_set) {
        return (finding){GBI_BACKS_OFF, 0, NULL, 0, kernel_name(task)};
    }
    if (task->kind == GBI_TASK_LAUNCH && task->as.launch.booking.stage == GBI_IN_LINE) {
        return in_line_for_device(task);
    }
    if (task->line == &scheduler->awaiting_rebuild) {
        return (finding){GBI_REBUILDS, 0, NULL, 0, kernel_name(task)};
    }
    for (uint32_t i = 0; task->kind == GBI_TASK_LAUNCH && i < scheduler->devices->count; i++) {
        const gbi_program *program = task->as.launch.kernel->programs[i];
        if (program != NULL && task->line == &program->waiting_tasks) {
            return (finding){GBI_COMPILES, key_of(program), program->device, 0, kernel_name(task)};
        }
    }
    if (task->line == &scheduler->wanting_room[device->card->index].tasks) {
        return (finding){GBI_LACKS_ROOM, key_of(task->line), device, 0, kernel_name(task)};
    }
    const gbi_tenant *tenant = task->owner.tenant;
    return (finding){GBI_LACKS_QUOTA, key_of(task->line), device, tenant->device_ns, tenant->name};
}

static void file_pending(const walk *self, gbi_task *task)
{
    gbi_inquiry *inquiry = self->inquiry;
    if (task->kind == GBI_TASK_HOLD &&
        inquiry->engine_count < GBI_COUNT(inquiry->waiting_engines)) {
        inquiry->waiting_engines[inquiry->engine_count++] = task->as.hold.user;
    }
    if (task->walk_stamp >= self->first_stamp || task->state < GBI_TASK_PARKED) {
        return;
    }
    if (task->state == GBI_TASK_PARKED) {
        file(self, task, parked(task));
    } else if (task->state == GBI_TASK_PREPARING || task->kind != GBI_TASK_LAUNCH) {
        file(self, task, copying(task));
    } else if (task->state == GBI_TASK_RUNNING && is_on_a_thread(task)) {
        file(self, task, running_on_cpu(task));
    } else {
        file(self, task, in_line_for_device(task));
    }
}

/* A line is moving for as long as anything on its card is. A rebuild may use any card. */
static void add_progress_of_cards(const walk *self)
{
    gbi_inquiry *inquiry = self->inquiry;
    const gbi_devices *devices = self->scheduler->devices;
    uint64_t marks[GBI_MAX_DEVICES] = {0};
    uint64_t total = 0;
    for (uint32_t i = 0; i < devices->count; i++) {
        const gb_device *device = devices->all[i];
        const uint32_t card = device->card->index;
        marks[card] += device->launches + self->scheduler->sharing->halls[card].seatings +
                       device->node->uploaded_bytes + device->node->downloaded_bytes;
        total += marks[card];
    }
    for (uint32_t i = 0; i < inquiry->count; i++) {
        if (inquiry->causes[i].kind == GB_WAIT_KERNEL) {
            marks[inquiry->causes[i].device->card->index] += inquiry->causes[i].mark;
            total += inquiry->causes[i].mark;
        }
    }
    for (uint32_t i = 0; i < inquiry->count; i++) {
        gbi_cause *cause = &inquiry->causes[i];
        if (cause->kind == GB_WAIT_QUEUE || cause->kind == GB_WAIT_MEMORY) {
            cause->mark = marks[cause->device->card->index];
        } else if (cause->kind == GB_WAIT_RECOVERY) {
            cause->mark = total;
        }
    }
}

uint64_t gbi_inquire_tasks(gbi_inquiry *inquiry, gbi_scheduler *scheduler, uint64_t most_tasks)
{
    const walk self = {inquiry, scheduler, scheduler->walk_stamp + 1};
    scheduler->walk_stamp += 2 * (uint64_t)GBI_MAX_CAUSES;
    inquiry->has_work |= !gbi_list_is_empty(&scheduler->pending);
    inquiry->is_paused = scheduler->resume_at_ns > gbi_now_ns();
    for (uint32_t i = 0; i < scheduler->devices->count; i++) {
        const gb_device *device = scheduler->devices->all[i];
        for (int channel = 0; channel < GBI_CHANNEL_COUNT; channel++) {
            file_oldest_batch(&self, device, &device->stream->channels[channel]);
        }
        if (!gbi_backoff_admits(&scheduler->sharing->backoffs[device->card->index])) {
            inquiry->resting_cards |= gbi_card_bit(device->card);
        }
    }
    GBI_LIST_EACH (link, &scheduler->mapped) {
        file_if_wanted(&self, gbi_task_of_link(link));
    }
    GBI_LIST_EACH (link, &scheduler->held) {
        file_if_wanted(&self, gbi_task_of_link(link));
    }
    GBI_LIST_EACH (link, &scheduler->pending) {
        if (most_tasks-- == 0) {
            inquiry->last_order = gbi_task_of_link(link->previous)->order;
            break;
        }
        file_pending(&self, gbi_task_of_link(link));
    }
    add_progress_of_cards(&self);
    return self.first_stamp;
}

/* ---- Work that waits for other work ---- */

static void pass_on(const gbi_inquiry *inquiry, uint64_t first_stamp, size_t index, gbi_task *next)
{
    const uint64_t had = next->walk_stamp - first_stamp;
    if (next->walk_stamp < first_stamp ||
        (had % 2 == 1 && inquiry->causes[had / 2].still_ns < inquiry->causes[index].still_ns)) {
        next->walk_stamp = first_stamp + 2 * index + 1;
    }
}

static void count_follower(gbi_following *following, const gbi_task *task)
{
    const gb_kernel *kernel = task->kind == GBI_TASK_LAUNCH ? task->as.launch.kernel : NULL;
    for (size_t i = 0; i < GBI_FOLLOWER_GROUPS; i++) {
        gbi_followers *group = &following->groups[i];
        if (group->count == 0) {
            *group = (gbi_followers){.kind = task->kind, .kernel = kernel};
            gbi_set_name(group->name, kernel_name(task));
        }
        if (group->kind == task->kind && group->kernel == kernel) {
            group->count++;
            return;
        }
    }
    following->other_count++;
}

void gbi_inquire_followers(const gbi_inquiry *inquiry, gbi_scheduler *scheduler,
                           uint64_t first_stamp, gbi_following *following)
{
    /* A pending task comes after all that it follows. */
    const gbi_list *const lists[] = {&scheduler->mapped, &scheduler->held, &scheduler->pending};
    for (size_t list = 0; list < GBI_COUNT(lists); list++) {
        GBI_LIST_EACH (link, lists[list]) {
            const gbi_task *task = gbi_task_of_link(link);
            if (task->walk_stamp < first_stamp) {
                continue;
            }
            const size_t index = (task->walk_stamp - first_stamp) / 2;
            for (uint32_t i = 0; i < task->successor_count; i++) {
                pass_on(inquiry, first_stamp, index, task->successors[i]);
            }
            if (task->group != NULL) {
                pass_on(inquiry, first_stamp, index, task->group);
            }
            if ((task->walk_stamp - first_stamp) % 2 == 1 && task->kind != GBI_TASK_GROUP) {
                count_follower(&following[index], task);
            }
        }
    }
}
