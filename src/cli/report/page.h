/* The page, and the parts of it. Errors are left on the stream. */
#ifndef CLI_REPORT_PAGE_H
#define CLI_REPORT_PAGE_H

#include "problems.h"

/* Every page starts with this. */
#define PAGE_START "<!DOCTYPE html>\n<!-- gpubridge report -->\n"

#define NOTHING_WRONG "Nothing was found: no stall, and no waste"

void put_page(FILE *out, const job *all, const problem_list *found);

/* Throttling that never happened is left out, like all that was not measured. */
static inline bool is_worth_showing(figure_id figure, tally whole)
{
    const bool is_throttling = figure == FIGURE_THROTTLED || figure == FIGURE_GPU_THROTTLED;
    return whole.seconds > 0 && (whole.max > 0 || !is_throttling);
}

/* A chart of each figure that was measured, and maps of how the ranks compare. */
void put_charts(FILE *out, const job *all);

/* Maps of one process's cores and threads. */
void put_lane_maps(FILE *out, const job *all, const rank *process);

/* Minimum, mean and maximum: of one process, and over all of them. */
void put_figure_table(FILE *out, const rank *process);
void put_shared_table(FILE *out, const job *all);

void put_rank_table(FILE *out, const job *all, const bool *is_listed);
void put_lane_tables(FILE *out, const rank *process);

/* For a job in which some process has stacks. */
void put_stacks(FILE *out, const job *all);

#endif
