/* Predicts what a launch will cost on a device. */
#include "schedule/cost.h"

#include "memory/coherence.h"

/* What a first guess takes a work item to do. */
#define OPERATIONS_PER_ITEM 4.0

/* A time that is mostly overhead speaks for sizes only this many classes above its own. */
#define CLASS_REACH 2

/* How far a chain of waiting launches is followed, to see how often a copy will be used. */
#define LONGEST_LOOK_AHEAD 64

double gbi_first_guess_ns(double work, double items, const gbi_speeds *speeds)
{
    const double memory_ns = (work - items) / speeds->memory_bytes_per_ns;
    const double compute_ns = items * OPERATIONS_PER_ITEM / speeds->operations_per_ns;
    return memory_ns > compute_ns ? memory_ns : compute_ns;
}

double gbi_guess_ns(const gbi_program *program, double work, double items)
{
    const gbi_speeds *speeds = &program->device->speeds;
    return (double)speeds->launch_ns +
           gbi_first_guess_ns(work, items, speeds) * program->kernel->intensity;
}

static double scale(const gbi_timing *timing, double work, double fixed_ns)
{
    const double varying_ns = timing->ns - fixed_ns;
    return varying_ns > 0 ? fixed_ns + varying_ns * (work / timing->work) : timing->ns;
}

/* The nearest timing that says something about class `own`, or NULL. */
static const gbi_timing *nearest_timing(const gbi_program *program, int own)
{
    const uint32_t above = program->timed_classes >> own;
    const uint32_t below = program->timed_classes & ((1U << own) - 1);
    const int up = above != 0 ? __builtin_ctz(above) : GBI_SIZE_CLASSES;
    const int down = below != 0 ? own - (31 - __builtin_clz(below)) : GBI_SIZE_CLASSES;
    if (down < up && (down <= CLASS_REACH || program->timings[own - down].ns > GBI_TELLING_NS)) {
        return &program->timings[own - down];
    }
    return above != 0 ? &program->timings[own + up] : NULL;
}

/* Without the remembered times, a device that a heavy kernel was never worth trying on would look
 * the best in the next process. */
static double informed_guess_ns(const gbi_program *program, double work, double items)
{
    const gb_kernel *kernel = program->kernel;
    const gbi_speeds *own = &program->device->speeds;
    double longest_ns = gbi_guess_ns(program, work, items);
    GBI_EACH_DEVICE (i, kernel->recalled & kernel->runnable) {
        const gbi_speeds *speeds = &kernel->programs[i]->device->speeds;
        const gbi_timing *timing = nearest_timing(kernel->programs[i], gbi_size_class(work));
        if (timing != NULL && gbi_shows_intensity(timing, speeds)) {
            const double intensity =
                scale(timing, work, 0) / gbi_first_guess_ns(work, items, speeds);
            const double ns =
                (double)own->launch_ns + gbi_first_guess_ns(work, items, own) * intensity;
            longest_ns = ns > longest_ns ? ns : longest_ns;
        }
    }
    return longest_ns;
}

double gbi_usual_ns(const gbi_program *program, double work, double items, gbi_basis *basis)
{
    const gbi_speeds *speeds = &program->device->speeds;
    const double fixed_ns = (double)(int64_t)speeds->launch_ns;
    const int class = gbi_size_class(work);
    if (program->timed_classes >> class & 1) {
        *basis = program->timings[class].samples != 0 ? GBI_MEASURED : GBI_REMEMBERED;
        return scale(&program->timings[class], work, fixed_ns);
    }
    const gbi_timing *nearest = nearest_timing(program, class);
    *basis = nearest != NULL ? GBI_SCALED : GBI_GUESSED;
    return nearest != NULL ? scale(nearest, work, fixed_ns)
                           : informed_guess_ns(program, work, items);
}

uint64_t gbi_run_cost_ns(const gbi_launch *launch, const gbi_program *program, bool *is_measured)
{
    gbi_basis basis = GBI_GUESSED;
    const double usual_ns = gbi_usual_ns(program, launch->work, launch->items, &basis);
    *is_measured = basis == GBI_MEASURED;
    return gbi_whole_ns(usual_ns * gbi_slowdown(program->device));
}

bool gbi_kernel_is_measured(const gb_kernel *kernel)
{
    for (gbi_device_set rest = kernel->runnable; rest != 0; rest &= rest - 1) {
        if (kernel->programs[gbi_first_index(rest)]->timed_classes != 0) {
            return true;
        }
    }
    return false;
}

double gbi_crossing_ns(const gb_device *device, uint64_t size_bytes)
{
    const gbi_speeds *speeds = &device->speeds;
    const double latency_ns =
        speeds->copy_latency_ns != 0 ? speeds->copy_latency_ns : (double)speeds->launch_ns;
    return size_bytes == 0 ? 0 : latency_ns + (double)size_bytes / speeds->link_bytes_per_ns;
}

/* Sets `source` if the bytes have to be downloaded from a device. */
static double fetch_ns(const gbi_use *use, const gb_device *device, const gb_device **source)
{
    const gbi_storage *storage = use->storage;
    const uint64_t missing_bytes = gbi_storage_missing_bytes(storage, device->node, use->range);
    if (missing_bytes == 0) {
        return 0;
    }
    const double ns = gbi_is_cpu(device) ? 0 : gbi_crossing_ns(device, missing_bytes);
    for (const gbi_replica *other = storage->replicas; other != NULL; other = other->next) {
        if (!other->node->is_host && other->node != device->node &&
            gbi_range_set_overlaps(&other->valid, use->range)) {
            const uint64_t not_on_host =
                gbi_storage_missing_bytes(storage, storage->memory->host, use->range);
            *source = not_on_host != 0 ? other->node->device : NULL;
            return ns + gbi_crossing_ns(other->node->device, gbi_min(missing_bytes, not_on_host));
        }
    }
    return ns;
}

/* The same for a use that is read, where a plan may know that its bytes have yet to be made. */
static double input_ns(const gbi_task *task, const gbi_use *use, const gb_device *device,
                       const gb_device **source)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_device *maker = launch->booking.is_outline && launch->booking.makers != NULL
                                 ? launch->booking.makers[use - task->uses.items]
                                 : NULL;
    if (maker == NULL) {
        return fetch_ns(use, device, source);
    }
    const uint64_t size_bytes = maker != device ? gbi_range_size(use->range) : 0;
    return (gbi_is_cpu(maker) ? 0 : gbi_crossing_ns(maker, size_bytes)) +
           (gbi_is_cpu(device) ? 0 : gbi_crossing_ns(device, size_bytes));
}

/* A device that has been slow for n runs is likely to be so for as many again. Bytes leave it only
 * if that pays for the copy, or each hiccup would send them away and back. */
static uint64_t slow_runs_ahead(const gbi_task *task, const gb_device *source)
{
    const gbi_program *program =
        source != NULL ? task->as.launch.kernel->programs[source->index] : NULL;
    return program != NULL && program->slowed_at_run != 0
               ? program->runs - program->slowed_at_run + 1
               : UINT64_MAX;
}

static bool uses_storage(const gbi_task *task, const gbi_storage *storage)
{
    GBI_EACH_USE (use, task->uses) {
        if (use->storage == storage) {
            return true;
        }
    }
    return false;
}

/* The launches on the storage, from this one on, that are waiting in a chain and could all stay on
 * the device. */
static uint64_t launches_ahead(const gbi_task *task, const gbi_storage *storage,
                               const gb_device *device)
{
    uint64_t count = 1;
    for (int step = 0; step < LONGEST_LOOK_AHEAD && task->successor_count != 0; step++) {
        task = task->successors[0];
        if (task->kind != GBI_TASK_LAUNCH || !(task->as.launch.candidates & device->bit)) {
            break;
        }
        count += uses_storage(task, storage);
    }
    return count;
}

/* What the host has come for before, or the application has lent us, will have to go back. */
static double return_ns(const gbi_use *use, const gb_device *device)
{
    const gbi_storage *storage = use->storage;
    const gb_device *home = storage->wrap != NULL ? storage->wrap->home->device : NULL;
    const uint64_t size_bytes = gbi_range_size(use->range);
    const bool goes_elsewhere = home != NULL && home != device;
    double total_ns = 0;
    if (!gbi_is_cpu(device) && (goes_elsewhere || storage->usual_launches != 0)) {
        total_ns += gbi_crossing_ns(device, size_bytes);
    }
    if (goes_elsewhere && !gbi_is_cpu(home)) {
        total_ns += gbi_crossing_ns(home, size_bytes);
    }
    return total_ns;
}

uint64_t gbi_copy_cost_ns(const gbi_task *task, const gb_device *device)
{
    double total_ns = 0;
    GBI_EACH_USE (use, task->uses) {
        const gbi_storage *storage = use->storage;
        const gb_device *source = NULL;
        const double there_ns = use->access & GB_READ ? input_ns(task, use, device, &source) : 0;
        const double back_ns = gbi_use_writes(use) ? return_ns(use, device) : 0;
        if (there_ns == 0 && back_ns == 0) {
            continue;
        }
        /* A buffer that has been used n times is likely to be used as often again. */
        uint64_t reuse = gbi_max(storage->launches + 1, storage->usual_launches);
        if (there_ns > GBI_TELLING_NS && reuse < LONGEST_LOOK_AHEAD) {
            reuse = gbi_max(reuse, launches_ahead(task, storage, device));
        }
        reuse = gbi_min(reuse, slow_runs_ahead(task, source));
        total_ns += (there_ns + back_ns) / (double)reuse;
    }
    return gbi_whole_ns(total_ns);
}

uint64_t gbi_round_trip_ns(const gbi_task *task, const gb_device *device)
{
    double total_ns = 0;
    GBI_EACH_USE (use, task->uses) {
        const gb_device *source = NULL;
        total_ns += fetch_ns(use, device, &source) * (gbi_use_writes(use) ? 2 : 1);
    }
    return gbi_whole_ns(total_ns);
}

/* A move uses up the reuse that paid for it, or the buffer would bounce between devices at every
 * small difference. The edge of a range, such as a stencil's halo, is no move. */
void gbi_record_moves(const gbi_task *task)
{
    const gbi_node *node = task->device->node;
    GBI_EACH_USE (use, task->uses) {
        gbi_storage *storage = use->storage;
        if (storage->launches != 0 && (use->access & GB_READ) && storage->replicas != NULL &&
            (storage->replicas->node != node || storage->replicas->next != NULL) &&
            gbi_storage_missing_bytes(storage, node, use->range) > gbi_range_size(use->range) / 2) {
            storage->launches = storage->usual_launches = 0;
        }
    }
}
