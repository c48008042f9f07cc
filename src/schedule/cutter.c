/* Cuts a launch on the CPU into boxes of about a given time, and runs them. */
#include "schedule/cutter.h"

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
static void take_prediction(gbi_cutter *cutter, const gbi_launch *launch, uint64_t slice_ns)
{
    gbi_basis basis = GBI_GUESSED;
    double ns = gbi_usual_ns(launch->program, launch->work, launch->items, &basis) + 1;
    if (basis == GBI_GUESSED && cutter->cell_count > 1) {
        return;
    }
    ns *= ns > SHORTEST_BOX_NS ? (double)gbi_min(cutter->threads, cutter->cell_count) : 1;
    cutter->cell_ns = ns / (double)cutter->cell_count;
    if (basis == GBI_MEASURED && gbi_is_like_past_runs(launch)) {
        const double first_ns = fmax(fmin(ns, (double)slice_ns) / GROWTH, SHORTEST_BOX_NS);
        cutter->reach = (uint64_t)fmin(first_ns / cutter->cell_ns + 1, (double)cutter->cell_count);
    }
}

void gbi_cutter_init(gbi_cutter *cutter, const gbi_task *task, uint64_t slice_ns)
{
    const gbi_launch *launch = &task->as.launch;
    const gb_launch_command *command = &launch->command.as.launch;
    *cutter = (gbi_cutter){.command = command,
                           .threads = task->scheduler->context->cpu_workers.max_threads,
                           .cell_count = 1,
                           .reach = 1,
                           .least_ns = UINT64_MAX};
    gbi_mutex_init(&cutter->lock);
    for (size_t d = 0; d < 3; d++) {
        const bool is_part = command->part_end != 0 && command->part_dimension == d;
        cutter->begin[d] = is_part ? command->part_begin : 0;
        cutter->end[d] = is_part ? command->part_end : command->grid.size[d];
        cutter->grain[d] = grain_of(launch, d);
        cutter->cells[d] = gbi_divide_up(cutter->end[d] - cutter->begin[d], cutter->grain[d]);
        cutter->cell_count *= cutter->cells[d];
    }
    take_prediction(cutter, launch, slice_ns);
}

void gbi_cutter_finish(gbi_cutter *cutter)
{
    gbi_mutex_finish(&cutter->lock);
}

static uint64_t cells_left(const gbi_cutter *cutter)
{
    return cutter->is_stopped ? 0 : cutter->cell_count - cutter->next;
}

/* How many cells the next box should have, with `room_ns` left of `length_ns`. */
static uint64_t choose_size(const gbi_cutter *cutter, uint64_t room_ns, uint64_t length_ns)
{
    const uint64_t left = cells_left(cutter);
    const bool may_have_setup =
        cutter->busy_ns != 0 && left > MANY_CELLS && cutter->least_ns > length_ns / SETUP_FACTOR;
    if (cutter->cell_ns == 0 || (may_have_setup && cutter->singles < CONVINCING_SINGLES)) {
        return 1;
    }
    const double threads = cutter->threads;
    double cells = fmin((double)room_ns / cutter->cell_ns,
                        (double)cutter->cell_count / (BOXES_PER_THREAD * threads));
    if (threads > 1) {
        cells = fmin(cells, (double)left / (2 * threads)); /* so that all end together */
    }
    cells = fmax(cells, fmax(SHORTEST_BOX_NS, SETUP_FACTOR * cutter->setup_ns) / cutter->cell_ns);
    cells = fmin(cells + 0.5, (double)gbi_min(cutter->reach, left));
    /* Only a larger box shows a setup, and one that was delayed hides it, so it is tried again. */
    const bool is_comparison_due = may_have_setup && cutter->singles >= 2 * cutter->compared_at;
    return gbi_max((uint64_t)cells, is_comparison_due ? 2 : 1);
}

/* Hands out at most `wanted` cells: part of a row, whole rows, or whole planes. */
static box cut(gbi_cutter *cutter, uint64_t wanted)
{
    const uint64_t *cells = cutter->cells;
    const uint64_t row = cutter->next / cells[0];
    const uint64_t at[3] = {cutter->next % cells[0], row % cells[1], row / cells[1]};
    box made = {.cell_count = 1};
    for (size_t d = 0; d < 3; d++) {
        uint64_t count = gbi_min(wanted, cells[d] - at[d]);
        if (d == 0 && count >= 8 && at[0] + count != cells[0]) {
            const uint64_t power = (uint64_t)1 << (63 - __builtin_clzll(count));
            count -= (at[0] + count) % gbi_min(power / 4, MOST_ALIGNMENT);
        }
        made.begin[d] = cutter->begin[d] + at[d] * cutter->grain[d];
        made.end[d] =
            at[d] + count == cells[d] ? cutter->end[d] : made.begin[d] + count * cutter->grain[d];
        made.cell_count *= count;
        wanted = count == cells[d] ? wanted / gbi_max(count, 1) : 1;
    }
    cutter->next += made.cell_count;
    return made;
}

/* A slower box is believed at once, and a quicker one by steps. */
static void learn(gbi_cutter *cutter, uint64_t cell_count, uint64_t elapsed_ns)
{
    const double cell_ns = (double)elapsed_ns / (double)cell_count;
    cutter->cell_ns = cutter->busy_ns != 0 ? fmax(cell_ns, cutter->cell_ns / 4) : cell_ns;
    cutter->busy_ns += elapsed_ns;
    cutter->least_ns = gbi_min(cutter->least_ns, elapsed_ns);
    cutter->most_ns = gbi_max(cutter->most_ns, elapsed_ns);
    cutter->reach = gbi_max(cutter->reach, gbi_min(cell_count, UINT64_MAX / GROWTH) * GROWTH);
    if (cell_count == 1) {
        cutter->singles++;
    } else if (cutter->singles >= CONVINCING_SINGLES) {
        cutter->setup_ns = fmax((double)cutter->least_ns - cell_ns, 0);
        cutter->compared_at = cutter->singles;
    }
}

/* Whether enough of `length_ns` is left for another box. */
static bool has_room(const gbi_cutter *cutter, uint64_t used_ns, uint64_t length_ns)
{
    const double needed_ns = fmax(cutter->cell_ns / 2, SETUP_FACTOR * cutter->setup_ns);
    return (double)used_ns + fmax(needed_ns, (double)length_ns / 4) < (double)length_ns;
}

gb_status gbi_cutter_run(gbi_cutter *cutter, uint64_t length_ns, uint64_t *used_ns)
{
    gb_status status = GB_OK;
    uint64_t spent_ns = 0;
    gbi_forget_error();
    gbi_lock(&cutter->lock);
    while (cells_left(cutter) != 0 && (spent_ns == 0 || has_room(cutter, spent_ns, length_ns))) {
        const box next = cut(cutter, choose_size(cutter, length_ns - spent_ns, length_ns));
        gbi_unlock(&cutter->lock);
        const uint64_t start_ns = gbi_now_ns();
        status = gbi_cpu_execute_box(cutter->command, next.begin, next.end, gb_fail);
        const uint64_t elapsed_ns = gbi_now_ns() - start_ns + 1;
        gbi_lock(&cutter->lock);
        learn(cutter, next.cell_count, elapsed_ns);
        spent_ns += elapsed_ns;
        cutter->is_stopped |= status != GB_OK;
    }
    gbi_unlock(&cutter->lock);
    *used_ns += spent_ns;
    return status;
}

void gbi_cutter_stop(gbi_cutter *cutter)
{
    gbi_lock(&cutter->lock);
    cutter->is_stopped = true;
    gbi_unlock(&cutter->lock);
}

static uint32_t threads_repaid(const gbi_cutter *cutter, uint64_t cell_count, double ns)
{
    const double most = (double)gbi_min(cutter->threads, cell_count);
    return (uint32_t)fmin(most, ns < WORTH_SHARING_NS ? 1 : ns / SHORTEST_BOX_NS);
}

gbi_outlook gbi_cutter_outlook(gbi_cutter *cutter)
{
    gbi_lock(&cutter->lock);
    const uint64_t left = cells_left(cutter);
    const double cell_ns = cutter->cell_ns;
    gbi_unlock(&cutter->lock);
    const double whole_ns = cell_ns != 0 ? cell_ns * (double)left : INFINITY;
    return (gbi_outlook){.threads = threads_repaid(cutter, left, whole_ns),
                         .least_ns = gbi_whole_ns(ceil(cell_ns)),
                         .whole_ns = gbi_whole_ns(whole_ns)};
}

uint64_t gbi_cutter_undisturbed_ns(const gbi_cutter *cutter)
{
    const uint32_t threads = threads_repaid(cutter, cutter->cell_count, (double)cutter->busy_ns);
    return gbi_max(cutter->busy_ns / threads, cutter->most_ns);
}
