/* Records the steps of a sort on the CPU. */
#include "kernels/sort/cpu.h"
#include "kernels/sort/plans.h"

enum {
    /* Up to these lengths, more steps and threads would cost more than they save. */
    WHOLE_MOST = 32768,
    WHOLE_MOST_FOR_FEW = 4096, /* if most of the result is not wanted */
    PART_LEAST = 16384,
    PARTS_PER_THREAD = 8,
    SHORT_PART = 131072, /* about a millisecond's worth */
    BUCKET_LEAST = 1024
};

#define JOB "struct[48] job, "
_Static_assert(sizeof(gbi_cpu_sort_job) == 48, "as JOB says");

/* The keys' type gives a buffer its alignment. */
static const gbi_step_desc steps[] = {
    [GBI_SORT_WHOLE] = {.name = "sort.whole",
                        .signature = JOB "const $U *keys, const uint *values, $U *sorted, "
                                         "uint *sorted_values, const ulong *count"},
    [GBI_SORT_SURVEY] = {.name = "sort.survey",
                         .signature = JOB "const $U *keys, out ulong *table, const ulong *count"},
    [GBI_SORT_COUNT] = {.name = "sort.count", .signature = JOB "const $U *keys, ulong *table"},
    [GBI_SORT_PLACE] = {.name = "sort.place", .signature = JOB "ulong *table"},
    [GBI_SORT_DEAL] = {.name = "sort.deal",
                       .signature = JOB "const $U *keys, const uint *values, const ulong *table, "
                                        "$U *dealt, uint *dealt_values"},
    [GBI_SORT_FINISH] = {.name = "sort.finish",
                         .signature = JOB "const ulong *table, $U *dealt, uint *dealt_values, "
                                          "$U *sorted, uint *sorted_values"},
};

static gb_status add_step(const gbi_planner *planner, gbi_sort_step which, uint32_t parts,
                          const gb_arg *args, size_t arg_count)
{
    gbi_step_desc step = steps[which];
    step.element = planner->element;
    step.function = (planner->element->bytes == 4 ? gbi_sort_steps_32 : gbi_sort_steps_64)[which];
    step.piece[0] = step.piece[1] = step.piece[2] = 1;
    return gbi_plan_step(planner, &step, gb_range_1d(parts), args, arg_count);
}

static gb_status plan_buckets(const gbi_planner *planner, const gbi_sort_launch *launch,
                              gbi_cpu_sort_job job)
{
    const uint32_t length = job.common.length;
    uint32_t parts = (uint32_t)gbi_min(gbi_divide_up(length, PART_LEAST),
                                       (uint64_t)planner->compute_units * PARTS_PER_THREAD);
    if (length / SHORT_PART > parts && gbi_plan_wants_short_pieces(planner)) {
        parts = length / SHORT_PART;
    }
    job.common.parts = parts;
    job.bucket_bits = 6;
    while (job.bucket_bits < GBI_SORT_MOST_BUCKET_BITS &&
           length >> job.bucket_bits > 2 * BUCKET_LEAST) {
        job.bucket_bits++;
    }
    const gb_arg about = gb_arg_bytes(&job, sizeof job);
    const gbi_sort_arrays input = launch->input;
    gb_arg table;
    gbi_sort_arrays dealt;
    GBI_TRY(gbi_plan_scratch(
        planner, sizeof(gbi_sort_table) + ((uint64_t)parts * sizeof(uint32_t) << job.bucket_bits),
        1, &table));
    GBI_TRY(gbi_sort_scratch(planner, &job.common,
                             length + ((uint64_t)GBI_SORT_BUCKET_GAP << job.bucket_bits), &dealt));
    GBI_TRY(
        add_step(planner, GBI_SORT_SURVEY, 1, GB_ARGS(about, input.keys, table, launch->count)));
    GBI_TRY(add_step(planner, GBI_SORT_COUNT, parts, GB_ARGS(about, input.keys, table)));
    GBI_TRY(add_step(planner, GBI_SORT_PLACE, 1, GB_ARGS(about, table)));
    GBI_TRY(add_step(planner, GBI_SORT_DEAL, parts,
                     GB_ARGS(about, input.keys, input.values, table, dealt.keys, dealt.values)));
    return add_step(planner, GBI_SORT_FINISH, parts,
                    GB_ARGS(about, table, gbi_not_overwritten(dealt.keys),
                            gbi_not_overwritten(dealt.values), launch->output.keys,
                            launch->output.values));
}

gb_status gbi_plan_cpu_sort(const gbi_planner *planner, const gbi_sort_launch *launch)
{
    const gbi_cpu_sort_job job = {.common = launch->job,
                                  .has_avx2 = planner->cpu_path >= GBI_PATH_AVX2};
    const bool wants_few = job.common.limit < job.common.length / 8;
    if (job.common.length > (wants_few ? WHOLE_MOST_FOR_FEW : WHOLE_MOST)) {
        return plan_buckets(planner, launch, job);
    }
    return add_step(planner, GBI_SORT_WHOLE, 1,
                    GB_ARGS(gb_arg_bytes(&job, sizeof job), launch->input.keys,
                            launch->input.values, launch->output.keys, launch->output.values,
                            launch->count));
}
