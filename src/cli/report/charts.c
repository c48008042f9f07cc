/* Chooses what each chart shows: a line for each of a few, and the spread of many. */
#include "page.h"
#include "svg.h"

static double axis_length(const job *all)
{
    return fmax(all->duration, 0.001);
}

static void mark_stalls(const job *all, bool stalled[CHART_COLUMNS])
{
    const double width = axis_length(all) / CHART_COLUMNS;
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        for (size_t i = 0; i < process->stall_count; i++) {
            const double from =
                fmin((process->shift + process->stalls[i].began) / width, CHART_COLUMNS);
            const double to = fmin(
                (process->shift + stall_end(process, &process->stalls[i])) / width, CHART_COLUMNS);
            for (size_t column = (size_t)from; (double)column < to; column++) {
                stalled[column] = true;
            }
        }
    }
}

static const char *line_name(const job *all, const rank *process, const consumer *owner)
{
    const char *who = all->rank_count > 1 ? job_name_one(all, process) : "";
    return owner == &process->process
               ? who
               : words("%s%s%s", who, who[0] != '\0' ? ", " : "", owner->selector);
}

/* Each has the same colour in every chart, so those that lack the figure keep their place. */
static void put_figure(FILE *out, const job *all, figure_id figure, const bool *stalled)
{
    const bool is_of_gpu = figure >= FIRST_GPU_FIGURE;
    size_t total = 0;
    tally whole = {0};
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        total += is_of_gpu ? process->gpu_count : 1;
        tally_add(&whole, rank_tally(process, figure));
    }
    if (!is_worth_showing(figure, whole)) {
        return;
    }
    const bool is_merged = total > MOST_CHART_LINES;
    chart drawn = {figure_facts[figure].title, figure_facts[figure].kind,
                   axis_length(all),           .limit_name = "limit",
                   .stalled = stalled,         .line_count = is_merged ? 1 : 0};
    drawn.lines[0].name =
        words("mean and range of %s", counted(total, is_of_gpu ? "GPU" : all->noun));
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        size_t count = 0;
        const consumer *owners = rank_consumers(process, figure, &count);
        for (size_t i = 0; i < count; i++) {
            struct chart_line *line = &drawn.lines[is_merged ? 0 : drawn.line_count++];
            line->name = is_merged ? line->name : line_name(all, process, &owners[i]);
            series_spread(&owners[i].figures[figure], process->shift, drawn.duration, line->columns,
                          CHART_COLUMNS);
            const double limit = owners[i].limits[figure];
            if (limit > 0 && limit != drawn.limit) {
                drawn.limit_name = drawn.limit > 0 ? "lowest limit" : drawn.limit_name;
                drawn.limit = drawn.limit > 0 ? fmin(drawn.limit, limit) : limit;
            }
        }
    }
    put_chart(out, &drawn);
}

/* Neighbours share a row when there are too many for one each. */
static size_t per_row(size_t count)
{
    return (count + MOST_MAP_ROWS - 1) / MOST_MAP_ROWS;
}

static const char *row_name(const char *noun, double first, double last)
{
    return first == last ? words("%s %.0f", noun, first) : words("%.0f-%.0f", first, last);
}

/* Gives whether there was anything to draw. */
static bool put_rank_map(FILE *out, const job *all, figure_id figure)
{
    heat_map drawn = {words("%s, by %s", figure_facts[figure].title, all->noun),
                      figure_facts[figure].kind, axis_length(all),
                      .full = figure == FIGURE_CPU ? 0.25 : 1};
    const size_t share = per_row(all->rank_count);
    bool has_any = false;
    for (size_t i = 0; i < all->rank_count; i++) {
        const rank *process = &all->ranks[i];
        struct map_row *row = &drawn.rows[i / share];
        drawn.row_count = i / share + 1;
        row->name =
            row_name(all->noun, (double)all->ranks[i - i % share].number, (double)process->number);
        size_t count = 0;
        const consumer *owners = rank_consumers(process, figure, &count);
        for (size_t j = 0; j < count; j++) {
            series_spread(&owners[j].figures[figure], process->shift, drawn.duration, row->columns,
                          MAP_COLUMNS);
            has_any |= owners[j].figures[figure].count > 0;
        }
        drawn.full = fmax(drawn.full, round(4 * tally_max(rank_tally(process, figure))) / 4);
    }
    if (has_any) {
        put_heat_map(out, &drawn);
    }
    return has_any;
}

void put_charts(FILE *out, const job *all)
{
    bool stalled[CHART_COLUMNS] = {false};
    mark_stalls(all, stalled);
    fputs("<div class=\"charts\">\n", out);
    for (figure_id figure = 0; figure < FIGURE_COUNT; figure++) {
        put_figure(out, all, figure, stalled);
    }
    fputs("</div>\n", out);
    if (all->rank_count == 1) {
        put_lane_maps(out, all, all->ranks);
    } else if (all->rank_count > 2) {
        fputs("<div class=\"maps\">\n", out);
        put_rank_map(out, all, FIGURE_CPU);
        if (!put_rank_map(out, all, FIGURE_GPU_UTILIZATION)) {
            put_rank_map(out, all, FIGURE_GPU_KERNELS);
        }
        fputs("</div>\n", out);
    }
}

static void put_core_map(FILE *out, const job *all, const rank *process)
{
    heat_map drawn = {"Each allowed core, busy by all processes", IN_SHARE, axis_length(all),
                      .full = 1};
    const size_t share = per_row(process->core_count);
    for (size_t i = 0; i < process->core_count; i++) {
        struct map_row *row = &drawn.rows[i / share];
        drawn.row_count = i / share + 1;
        row->name = row_name("core", process->cores[i - i % share].id, process->cores[i].id);
        series_spread(&process->cores[i].busy, process->shift, drawn.duration, row->columns,
                      MAP_COLUMNS);
    }
    if (drawn.row_count > 0) {
        put_heat_map(out, &drawn);
    }
}

static void put_thread_map(FILE *out, const job *all, const rank *process)
{
    heat_map drawn = {"The busiest threads", IN_CORES, axis_length(all), .full = 1};
    for (size_t i = 0; i < process->thread_count && drawn.row_count < MOST_MAP_ROWS; i++) {
        const lane *thread = &process->threads[i];
        if (thread->busy.count > 0) {
            struct map_row *row = &drawn.rows[drawn.row_count++];
            row->name = thread->name;
            series_spread(&thread->busy, process->shift, drawn.duration, row->columns, MAP_COLUMNS);
        }
    }
    if (drawn.row_count > 0) {
        put_heat_map(out, &drawn);
    }
}

void put_lane_maps(FILE *out, const job *all, const rank *process)
{
    fputs("<div class=\"maps\">\n", out);
    put_core_map(out, all, process);
    put_thread_map(out, all, process);
    fputs("</div>\n", out);
}
