/* Gathers what the sensors and the ledger say, without opening a device or joining anything. */
#include "view.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_READING_NS (2 * SECOND_NS)

/* From when a reading is due until it is looked for, and again if it is late. */
#define SLACK_NS (SECOND_NS / 100)

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

/* ---- Devices and their processes ---- */

typedef struct visit {
    view *self;
    const device_view *device;
} visit;

static void add_process(void *user, const gb_device_process *process)
{
    const visit *work = user;
    view *self = work->self;
    self->processes =
        reallocate(self->processes, (self->process_count + 1) * sizeof *self->processes);
    self->processes[self->process_count++] = (process_view){work->device, *process};
}

static uint64_t left_ns(uint64_t deadline_ns)
{
    const uint64_t now = now_ns();
    return deadline_ns > now ? deadline_ns - now : 0;
}

/* A software device's processes are the CPU's. */
static gb_status list_processes(view *self, device_view *device, uint64_t deadline_ns)
{
    const gb_status status = device->info.kind != GB_DEVICE_SOFTWARE
                                 ? gb_device_list_processes(device->device, left_ns(deadline_ns),
                                                            add_process, &(visit){self, device})
                                 : GB_ERROR_UNSUPPORTED;
    device->knows_processes = status == GB_OK;
    return status == GB_NOT_READY || status == GB_ERROR_UNSUPPORTED ? GB_OK : status;
}

static gb_status read_load(device_view *device, uint64_t deadline_ns)
{
    gb_device_load *load = &device->load;
    const gb_status status = gb_device_get_load(device->device, left_ns(deadline_ns), load);
    if (load->memory_bytes < 0) {
        load->memory_bytes = (int64_t)device->info.memory_bytes;
        /* A GPU that has not been opened does not say what is free. */
        if (device->info.kind == GB_DEVICE_CPU) {
            load->used_memory_bytes = load->memory_bytes - (int64_t)device->info.free_memory_bytes;
        }
    }
    memmove(device->history, device->history + 1, sizeof device->history - sizeof(double));
    device->history[HISTORY_LENGTH - 1] = load->total;
    return status != GB_NOT_READY ? status : GB_OK;
}

/* All sensors are started at once, so that the wait for each is over together. */
static gb_status add_new_devices(view *self)
{
    const size_t count = gb_device_count(self->runtime);
    self->devices = reallocate(self->devices, (count + 1) * sizeof *self->devices);
    while (self->device_count < count) {
        device_view *device = &self->devices[self->device_count];
        *device = (device_view){.device = gb_device_get(self->runtime, self->device_count++),
                                .info.struct_size = sizeof device->info,
                                .load.struct_size = sizeof device->load};
        for (size_t i = 0; i < HISTORY_LENGTH; i++) {
            device->history[i] = GB_LOAD_UNKNOWN;
        }
        TRY(gb_device_get_info(device->device, &device->info));
        TRY(list_processes(self, device, 0));
    }
    return GB_OK;
}

static gb_status look_at_devices(view *self, uint64_t deadline_ns)
{
    TRY(add_new_devices(self));
    self->process_count = 0;
    for (int is_cpu = 0; is_cpu < 2; is_cpu++) {
        for (size_t i = 0; i < self->device_count; i++) {
            device_view *device = &self->devices[i];
            if ((device->info.kind == GB_DEVICE_CPU) == is_cpu) {
                TRY(gb_device_get_info(device->device, &device->info));
                TRY(list_processes(self, device, deadline_ns));
                TRY(read_load(device, deadline_ns));
            }
        }
    }
    return GB_OK;
}

/* ---- The ledger ---- */

static void add_member(void *user, const gb_ledger_entry *entry)
{
    view *self = user;
    member_view member = {.entry = *entry, .share = GB_LOAD_UNKNOWN};
    for (size_t i = 0; i < self->device_count; i++) {
        member.device =
            self->devices[i].device == entry->device ? &self->devices[i] : member.device;
    }
    self->members = reallocate(self->members, (self->member_count + 1) * sizeof *self->members);
    self->members[self->member_count++] = member;
}

static int order(double a, double b)
{
    return (a > b) - (a < b);
}

static int by_identity(const void *left, const void *right)
{
    const gb_ledger_entry *a = &((const member_view *)left)->entry;
    const gb_ledger_entry *b = &((const member_view *)right)->entry;
    int result = order((double)a->process_id, (double)b->process_id);
    result = result != 0 ? result : order(a->member, b->member);
    result = result != 0 ? result : strcmp(a->tenant, b->tenant);
    return result != 0 ? result : order((double)(uintptr_t)a->device, (double)(uintptr_t)b->device);
}

static int by_share(const void *left, const void *right)
{
    const int result =
        order(((const member_view *)right)->share, ((const member_view *)left)->share);
    return result != 0 ? result : by_identity(left, right);
}

/* A long launch is charged all at once as it ends, so the time may be more than has passed. */
static double share_since(const member_view *now, const member_view *before, uint64_t elapsed_ns)
{
    if (before == NULL || now->device == NULL || now->entry.device_ns < before->entry.device_ns) {
        return GB_LOAD_UNKNOWN;
    }
    const gb_device_info *info = &now->device->info;
    const double width = info->kind == GB_DEVICE_CPU ? info->compute_units : 1;
    const double share =
        (double)(now->entry.device_ns - before->entry.device_ns) / (double)elapsed_ns / width;
    return share < 1 ? share : 1;
}

static gb_status look_at_ledger(view *self, uint64_t elapsed_ns)
{
    member_view *last = self->members;
    const size_t last_count = self->member_count;
    self->members = NULL;
    self->member_count = 0;
    const gb_status status = gb_ledger_peek(self->runtime, self->ledger_policy, add_member, self);
    snprintf(self->ledger_error, sizeof self->ledger_error, "%s",
             status != GB_OK ? gb_last_error() : "");
    if (last_count != 0) {
        qsort(last, last_count, sizeof *last, by_identity);
        for (size_t i = 0; i < self->member_count; i++) {
            member_view *member = &self->members[i];
            member->share = share_since(
                member, bsearch(member, last, last_count, sizeof *last, by_identity), elapsed_ns);
        }
    }
    free(last);
    if (self->member_count != 0) {
        qsort(self->members, self->member_count, sizeof *self->members, by_share);
    }
    return status;
}

const char *priority_of(const member_view *member)
{
    const gb_priority priority = member->entry.priority;
    return priority != GB_PRIORITY_DEFAULT ? gb_priority_name(priority) : NULL;
}

/* ---- Both ---- */

gb_status view_look(view *self)
{
    const uint64_t last_ns = self->looked_at_ns;
    const bool is_first = last_ns == 0;
    /* Sensors come to rest while the program is suspended. */
    const bool must_wait = is_first || now_ns() - last_ns > 5 * self->interval_ns;
    TRY(look_at_devices(self, must_wait ? now_ns() + FIRST_READING_NS : 0));
    self->looked_at_ns = now_ns();
    clock_gettime(CLOCK_REALTIME, &self->calendar_time);
    const gb_status status =
        self->ledger != NULL ? look_at_ledger(self, self->looked_at_ns - last_ns) : GB_OK;
    return is_first && status != GB_NOT_READY ? status : GB_OK;
}

uint64_t view_wait_ns(const view *self)
{
    const uint64_t overdue_ns = self->looked_at_ns + 2 * self->interval_ns;
    uint64_t due_ns = self->looked_at_ns + self->interval_ns / 2;
    for (size_t i = 0; i < self->device_count; i++) {
        gb_device_load load = {.struct_size = sizeof load};
        const bool is_read = gb_device_get_load(self->devices[i].device, 0, &load) == GB_OK;
        const uint64_t now = now_ns();
        if (!is_read || now - load.age_ns < self->looked_at_ns) {
            const bool is_early = is_read && load.age_ns < self->interval_ns;
            const uint64_t next_ns =
                now + (is_early ? self->interval_ns - load.age_ns : 0) + SLACK_NS;
            due_ns = next_ns > due_ns ? next_ns : due_ns;
        }
    }
    return left_ns(due_ns < overdue_ns ? due_ns : overdue_ns);
}

void view_finish(view *self)
{
    free(self->devices);
    free(self->processes);
    free(self->members);
}
