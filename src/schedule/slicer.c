/* Cuts a launch on the CPU into boxes of about a given time, and runs them. */
#include "schedule/slicer.h"

#include "cpu/cpu.h"
#include "schedule/cost.h"

#include <math.h>

/* Less work than this does not repay another thread, and half as much does not repay a box. */
#define WORTH_SHARING_NS 20e3
#define SHORTEST_BOX_NS (WORTH_SHARING_NS / 2)

/* Generated code that never asks about groups can be cut anywhere, and this fills its vectors. */
#define PORTABLE_GRAIN 64

/* A box is at most this many times the largest that has been timed. */
#define GROWTH 16

/* Cheap work items say nothing of those that follow, so no box is much of the launch. */
#define BOXES_PER_THREAD 8

/* A function may do much on each call before its first work item. A box then lasts this many times
 * as long as that, whatever was asked, or a launch could take thousands of times too long. */
#define SETUP_FACTOR 8
/* That is believed only of the quickest of a few single cells, and looked for only among many. */
#define CONVINCING_SINGLES 3
#define MANY_CELLS 64

/* A box within a row ends on a multiple of a power of two, up to this many cells. */
#define MOST_ALIGNMENT 1024

typedef struct box {
    uint64_t begin[3];
    uint64_t end[3];
    uint64_t cell_count;
} box;

static uint64_t grain_of(const gbi_launch *launch, size_t dimension)
{
    const gbi_program *program = launch->program;
    const gb_variant_desc *variant = program->source.variant;
    const gb_launch_command *command = &launch->command.as.launch;
    if (!gbi_variant_can_be_cut(variant)) {
        return command->grid.size[dimension];
    }
    const uint64_t group =
        command->local[dimension] * (dimension == 0 ? gbi_max(variant->items_per_thread, 1) : 1);
    if (program->generated != NULL && variant->flags == GB_VARIANT_TAKES_GRID) {
        return dimension == 0 ? gbi_min(group, PORTABLE_GRAIN) : 1;
    }
    return group;
}

/* A prediction is of the time on all the threads that the launch repays. */
static void take_prediction(gbi_slicer *slicer, const gbi_launch *launch, uint64_t slice_ns)
{
    gbi_basis basis = GBI_GUESSED;
    double ns = gbi_usual_ns(launch->program, launch->work, launch->items, &basis) + 1;
    if (basis == GBI_GUESSED && slicer->cell_count > 1) {
        return;
    }
    ns *= ns > SHORTEST_BOX_NS ? (double)gbi_min(slicer->threads, slicer->cell_count) : 1;
    slicer->cell_ns = ns / (double)slicer->cell_count;
    if (basis == GBI_MEASURED && gbi_is_like_past_runs(launch)) {
        const double first_ns = fmax(fmin(ns, (double)slice_ns) / GROWTH, SHORTEST_BOX_NS);
        slicer->reach = (uint64_t)fmin(first_ns / slicer->cell_ns + 1, (double)slicer->cell_count);
    }
}

void gbi_slicer_init(gbi_slicer *slicer, const gbi_task *task, uint64_t slice_ns)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_launch_command *command = &launch->command.as.launch;
    *slicer = (gbi_slicer){.command = command,
                           .threads = task->scheduler->context->cpu_workers.max_threads,
                           .cell_count = 1,
                           .reach = 1,
                           .least_ns = UINT64_MAX};
    gbi_mutex_init(&slicer->lock);
    for (size_t d = 0; d < 3; d++) {
        const bool is_part = command->part_end != 0 && command->part_dimension == d;
        slicer->begin[d] = is_part ? command->part_begin : 0;
        slicer->end[d] = is_part ? command->part_end : command->grid.size[d];
        slicer->grain[d] = grain_of(launch, d);
        slicer->cells[d] = gbi_divide_up(slicer->end[d] - slicer->begin[d], slicer->grain[d]);
        slicer->cell_count *= slicer->cells[d];
    }
    take_prediction(slicer, launch, slice_ns);
}

void gbi_slicer_finish(gbi_slicer *slicer)
{
    gbi_mutex_finish(&slicer->lock);
}

static uint64_t cells_left(const gbi_slicer *slicer)
{
    return slicer->is_stopped ? 0 : slicer->cell_count - slicer->next;
}

/* How many cells the next box should have, with `room_ns` left of `length_ns`. */
static uint64_t choose_size(const gbi_slicer *slicer, uint64_t room_ns, uint64_t length_ns)
{
    const uint64_t left = cells_left(slicer);
    const bool may_have_setup =
        slicer->busy_ns != 0 && left > MANY_CELLS && slicer->least_ns > length_ns / SETUP_FACTOR;
    if (slicer->cell_ns == 0 || (may_have_setup && slicer->singles < CONVINCING_SINGLES)) {
        return 1;
    }
    const double threads = slicer->threads;
    double cells = fmin((double)room_ns / slicer->cell_ns,
                        (double)slicer->cell_count / (BOXES_PER_THREAD * threads));
    if (threads > 1) {
        cells = fmin(cells, (double)left / (2 * threads)); /* so that all end together */
    }
    cells = fmax(cells, fmax(SHORTEST_BOX_NS, SETUP_FACTOR * slicer->setup_ns) / slicer->cell_ns);
    cells = fmin(cells + 0.5, (double)gbi_min(slicer->reach, left));
    return gbi_max((uint64_t)cells, may_have_setup && !slicer->has_compared ? 2 : 1);
}

/* Hands out at most `wanted` cells: part of a row, whole rows, or whole planes. */
static box cut(gbi_slicer *slicer, uint64_t wanted)
{
    const uint64_t *cells = slicer->cells;
    const uint64_t row = slicer->next / cells[0];
    const uint64_t at[3] = {slicer->next % cells[0], row % cells[1], row / cells[1]};
    box made = {.cell_count = 1};
    for (size_t d = 0; d < 3; d++) {
        uint64_t count = gbi_min(wanted, cells[d] - at[d]);
        if (d == 0 && count >= 8 && at[0] + count != cells[0]) {
            const uint64_t power = (uint64_t)1 << (63 - __builtin_clzll(count));
            count -= (at[0] + count) % gbi_min(power / 4, MOST_ALIGNMENT);
        }
        made.begin[d] = slicer->begin[d] + at[d] * slicer->grain[d];
        made.end[d] =
            at[d] + count == cells[d] ? slicer->end[d] : made.begin[d] + count * slicer->grain[d];
        made.cell_count *= count;
        wanted = count == cells[d] ? wanted / count : 1;
    }
    slicer->next += made.cell_count;
    return made;
}

/* A slower box is believed at once, and a quicker one by steps. */
static void learn(gbi_slicer *slicer, uint64_t cell_count, uint64_t elapsed_ns)
{
    const double cell_ns = (double)elapsed_ns / (double)cell_count;
    slicer->cell_ns = slicer->busy_ns != 0 ? fmax(cell_ns, slicer->cell_ns / 4) : cell_ns;
    slicer->busy_ns += elapsed_ns;
    slicer->least_ns = gbi_min(slicer->least_ns, elapsed_ns);
    slicer->most_ns = gbi_max(slicer->most_ns, elapsed_ns);
    slicer->reach = gbi_max(slicer->reach, gbi_min(cell_count, UINT64_MAX / GROWTH) * GROWTH);
    if (cell_count == 1) {
        slicer->singles += slicer->singles < CONVINCING_SINGLES;
    } else if (slicer->singles == CONVINCING_SINGLES) {
        slicer->setup_ns = fmax((double)slicer->least_ns - cell_ns, 0);
        slicer->has_compared = true;
    }
}

/* Whether enough of `length_ns` is left for another box. */
static bool has_room(const gbi_slicer *slicer, uint64_t used_ns, uint64_t length_ns)
{
    const double needed_ns = fmax(slicer->cell_ns / 2, SETUP_FACTOR * slicer->setup_ns);
    return (double)used_ns + fmax(needed_ns, (double)length_ns / 4) < (double)length_ns;
}

gb_status gbi_slicer_run(gbi_slicer *slicer, uint64_t length_ns, uint64_t *used_ns)
{
    gb_status status = GB_OK;
    uint64_t spent_ns = 0;
    gbi_forget_error();
    gbi_lock(&slicer->lock);
    while (cells_left(slicer) != 0 && (spent_ns == 0 || has_room(slicer, spent_ns, length_ns))) {
        const box next = cut(slicer, choose_size(slicer, length_ns - spent_ns, length_ns));
        gbi_unlock(&slicer->lock);
        const uint64_t start_ns = gbi_now_ns();
        status = gbi_cpu_execute_box(slicer->command, next.begin, next.end, gb_fail);
        const uint64_t elapsed_ns = gbi_now_ns() - start_ns + 1;
        gbi_lock(&slicer->lock);
        learn(slicer, next.cell_count, elapsed_ns);
        spent_ns += elapsed_ns;
        slicer->is_stopped |= status != GB_OK;
    }
    gbi_unlock(&slicer->lock);
    *used_ns += spent_ns;
    return status;
}

void gbi_slicer_stop(gbi_slicer *slicer)
{
    gbi_lock(&slicer->lock);
    slicer->is_stopped = true;
    gbi_unlock(&slicer->lock);
}

static uint32_t threads_repaid(const gbi_slicer *slicer, uint64_t cell_count, double ns)
{
    const double most = (double)gbi_min(slicer->threads, cell_count);
    return (uint32_t)fmin(most, ns < WORTH_SHARING_NS ? 1 : ns / SHORTEST_BOX_NS);
}

gbi_outlook gbi_slicer_outlook(gbi_slicer *slicer)
{
    gbi_lock(&slicer->lock);
    const uint64_t left = cells_left(slicer);
    const double cell_ns = slicer->cell_ns;
    gbi_unlock(&slicer->lock);
    const double whole_ns = cell_ns != 0 ? cell_ns * (double)left : INFINITY;
    return (gbi_outlook){.threads = threads_repaid(slicer, left, whole_ns),
                         .least_ns = gbi_whole_ns(ceil(cell_ns)),
                         .whole_ns = gbi_whole_ns(whole_ns)};
}

uint64_t gbi_slicer_undisturbed_ns(const gbi_slicer *slicer)
{
    const uint32_t threads = threads_repaid(slicer, slicer->cell_count, (double)slicer->busy_ns);
    return gbi_max(slicer->busy_ns / threads, slicer->most_ns);
}
