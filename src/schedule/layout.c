/* Lays a split launch out over its devices, and keeps it that way from one launch to the next.
 *
 * The layout stays with the buffers rather than the kernel, so that kernels which take turns on the
 * same buffers share it. Where the bytes are now would not do: earlier launches may not have run.
 */
#include "schedule/layout.h"

#include "memory/coherence.h"
#include "schedule/backlog.h"
#include "schedule/cost.h"
#include "schedule/loader.h"

/* A kernel that was never timed is taken to do this much for each work item. Splitting a light one
 * by mistake costs some copies; keeping a heavy one on the CPU by mistake costs without bound. */
#define UNTIMED_OPERATIONS_PER_ITEM 256.0

/* A launch that takes less than this on one device is left to placement. */
#define SMALL_NS 100e3

/* A launch that would take this long without a device waits for that device's compiler. */
#define WORTH_COMPILING_NS 1e9

/* The first of these is not timed on a GPU, and the next touches new pages. */
#define LEARNING_LAUNCHES 4

/* The host's reads and writes are averaged over about this many launches. */
#define TRAFFIC_LAUNCHES 16

typedef struct gbi_layout {
    gbi_decision decision; /* no devices: it has only been read whole */
    uint64_t launches;
    uint64_t visited_bytes; /* the storage's, at the latest launch */
    double traffic;         /* how much of it the host reads and writes for each launch */
    bool was_written;       /* by the latest launch */
} gbi_layout;

static const gb_division *division_of(const gbi_split *split, const gbi_use *use)
{
    const gb_division *division = &split->divisions->of[use->arg_index];
    return division->param != NULL ? division : NULL;
}

/* That of the largest divided buffer that has one, or NULL. */
static const gbi_decision *find_earlier(const gbi_split *split)
{
    const gbi_decision *earlier = NULL;
    uint64_t most_bytes = 0;
    GBI_EACH_USE (use, split->whole->uses) {
        const gbi_layout *layout = use->storage->layout;
        if (division_of(split, use) != NULL && layout != NULL &&
            layout->decision.shares.devices != 0 && gbi_range_size(use->range) > most_bytes) {
            most_bytes = gbi_range_size(use->range);
            earlier = &layout->decision;
        }
    }
    return earlier;
}

static double traffic_of(const gbi_storage *storage)
{
    const gbi_layout *layout = storage->layout;
    const double latest = (double)(storage->visited_bytes - layout->visited_bytes) /
                          (double)storage->whole.size_bytes;
    return layout->traffic + ((latest < 2 ? latest : 2) - layout->traffic) /
                                 (double)gbi_min(layout->launches, TRAFFIC_LAUNCHES);
}

/* A buffer that is new to splitting may be a new one each time, so its copies count in full. */
static void add_copies(gbi_share_cost *cost, const gbi_split *split, const gbi_use *use,
                       const gb_device *device)
{
    const gbi_storage *storage = use->storage;
    const gbi_layout *layout = storage->layout;
    const double ns_per_byte = 1 / device->speeds.link_bytes_per_ns;
    const double all_ns = (double)gbi_range_size(use->range) * ns_per_byte;
    const bool is_read = use->access & GB_READ;
    const double missing_ns =
        is_read ? (double)gbi_storage_missing_bytes(storage, device->node, use->range) * ns_per_byte
                : 0;
    const double each_ns = layout != NULL ? traffic_of(storage) * all_ns
                                          : missing_ns + (gbi_use_writes(use) ? all_ns : 0);
    if (division_of(split, use) != NULL) {
        cost->whole_ns += each_ns;
        cost->moving_ns += is_read ? all_ns : 0;
    } else {
        cost->fixed_ns += layout != NULL && layout->was_written ? all_ns : each_ns;
        cost->joining_ns += layout != NULL ? missing_ns : 0;
    }
}

/* Its halos come from both sides, and each crosses two links. */
static double halo_ns(const gbi_split *split, const gb_device *device)
{
    double ns = 0;
    GBI_EACH_USE (use, split->whole->uses) {
        const gb_division *division = division_of(split, use);
        if (division != NULL && division->halo_rows != 0) {
            const uint64_t rows =
                gbi_min(division->halo_rows, gbi_range_size(use->range) / division->row_bytes);
            ns += 2 * ((double)device->speeds.launch_ns +
                       (double)(rows * division->row_bytes) / device->speeds.link_bytes_per_ns);
        }
    }
    return ns;
}

/* Timings are kept by size, so it asks about the share that the device is likely to get. */
static gbi_share_cost run_cost(const gbi_launch *whole, const gbi_program *program, double share,
                               bool *is_measured)
{
    const gbi_speeds *speeds = &program->device->speeds;
    gbi_launch part = *whole;
    part.items *= share;
    part.work = whole->work * share + 1;
    const double fixed_ns = (double)speeds->launch_ns;
    const double ns = (double)gbi_run_cost_ns(&part, program, is_measured);
    const double least_ns =
        gbi_kernel_is_measured(whole->kernel)
            ? 1
            : whole->items * UNTIMED_OPERATIONS_PER_ITEM / speeds->operations_per_ns;
    const double whole_ns = (ns - fixed_ns) / share;
    return (gbi_share_cost){.fixed_ns = fixed_ns,
                            .whole_ns = whole_ns > least_ns ? whole_ns : least_ns};
}

/* Gives the devices whose times are guesses. */
static gbi_device_set estimate(gbi_share_costs *costs, const gbi_split *split,
                               const gbi_decision *earlier)
{
    const gbi_launch *launch = &split->whole->as.launch;
    gbi_device_set guessed = 0;
    costs->devices = split->devices;
    costs->whole_only = split->whole_only;
    costs->steps = gbi_divide_up(split->divisions->size, split->grain);
    costs->halo_ns = 0;
    GBI_EACH_DEVICE (i, split->devices) {
        const gbi_program *program = launch->kernel->programs[i];
        const gb_device *device = program->device;
        const double share = earlier != NULL && earlier->shares.of[i] != 0
                                 ? earlier->shares.of[i]
                                 : 1.0 / __builtin_popcountll(split->devices);
        bool is_measured = false;
        costs->of[i] = run_cost(launch, program, share, &is_measured);
        guessed |= is_measured ? 0 : device->bit;
        /* Later on, the backlog is mostly this layout's own parts, and says nothing new. */
        costs->of[i].fixed_ns += earlier == NULL ? (double)gbi_wait_ns(split->whole, program) : 0;
        if (!gbi_is_cpu(device)) {
            GBI_EACH_USE (use, split->whole->uses) {
                add_copies(&costs->of[i], split, use, device);
            }
            const double ns = halo_ns(split, device);
            costs->halo_ns = ns > costs->halo_ns ? ns : costs->halo_ns;
        }
    }
    return guessed;
}

/* Has the devices of `best` that lack the kernel load it, and solves again without them unless they
 * are worth waiting for. Says whether any is loading. */
static bool solve_while_loading(gbi_shares *best, gbi_share_costs *costs, const gbi_split *split)
{
    const gbi_launch *launch = &split->whole->as.launch;
    const gbi_device_set loaded = split->devices & launch->kernel->loaded;
    bool is_loading = false;
    GBI_EACH_DEVICE (i, split->devices & ~loaded) {
        gbi_program *program = launch->kernel->programs[i];
        if (!gbi_geometry_is_known(program, launch->wanted_local)) {
            costs->whole_only |= program->device->bit;
        }
        if ((best->devices & program->device->bit) && !split->is_rehearsal) {
            gbi_load_when_worthwhile(split->whole->scheduler, program);
            is_loading = is_loading || program->is_loading;
        }
    }
    if (loaded != 0) {
        costs->devices = loaded;
        gbi_shares_solve(best, costs);
    }
    if (loaded == 0 || gbi_shares_time_ns(best, costs) > WORTH_COMPILING_NS) {
        costs->devices = split->devices;
        gbi_shares_solve(best, costs);
    }
    return is_loading;
}

void gbi_layout_decide(const gbi_split *split, gbi_decision *decision)
{
    const gbi_decision *earlier = find_earlier(split);
    gbi_shares *shares = &decision->shares;
    gbi_share_costs costs;
    const gbi_device_set guessed = estimate(&costs, split, earlier);
    *decision = (gbi_decision){0};
    gbi_shares_solve(shares, &costs);
    if (earlier == NULL && !gbi_are_several(shares->devices) &&
        gbi_shares_time_ns(shares, &costs) < SMALL_NS) {
        shares->devices = 0;
        return;
    }
    const bool is_loading = (shares->devices & ~split->whole->as.launch.kernel->loaded) != 0 &&
                            solve_while_loading(shares, &costs, split);
    if (earlier != NULL) {
        decision->regret_ns = earlier->regret_ns;
        if (!gbi_shares_should_move(&earlier->shares, shares, &costs, &decision->regret_ns)) {
            *shares = earlier->shares;
            decision->age = earlier->age + 1;
        }
    }
    decision->is_learning = is_loading || (earlier != NULL ? earlier->age + 1 < LEARNING_LAUNCHES
                                                           : (guessed & shares->devices) != 0);
}

static bool is_first_use(const gbi_uses *uses, const gbi_use *use)
{
    const gbi_use *first = uses->items;
    while (first->storage != use->storage) {
        first++;
    }
    return first == use;
}

void gbi_layout_keep(const gbi_split *split, const gbi_decision *decision)
{
    const gbi_uses *uses = &split->whole->uses;
    GBI_EACH_USE (use, *uses) {
        gbi_storage *storage = use->storage;
        if (storage->layout == NULL) {
            storage->layout = calloc(1, sizeof *storage->layout);
        }
        gbi_layout *layout = storage->layout;
        if (layout == NULL) {
            continue; /* the next launch is laid out afresh */
        }
        if (is_first_use(uses, use)) {
            layout->traffic = layout->launches != 0 ? traffic_of(storage) : 0;
            layout->visited_bytes = storage->visited_bytes;
            layout->launches++;
            layout->was_written = false;
        }
        layout->was_written = layout->was_written || gbi_use_writes(use);
        if (division_of(split, use) != NULL) {
            layout->decision = *decision;
        }
    }
}
