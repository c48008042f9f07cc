/* The page's tables. */
#include "page.h"

enum { MOST_THREAD_ROWS = 32, MOST_CORE_ROWS = 256 };

/* The first `text_count` columns hold text, and the rest numbers. */
static void begin_table(FILE *out, const char *const *headings, size_t count, size_t text_count)
{
    fprintf(out, "<div class=\"scroll\"><table class=\"text%zu\"><tr>", text_count);
    for (size_t i = 0; i < count; i++) {
        fprintf(out, "<th>%s</th>", headings[i]);
    }
    fputs("</tr>\n", out);
}

static void end_table(FILE *out)
{
    fputs("</table></div>\n", out);
}

static void put_cell(FILE *out, const char *text)
{
    fprintf(out, "<td>%s</td>", html(text));
}

static void put_tally(FILE *out, tally whole, measure kind)
{
    put_cell(out, amount(tally_min(whole), kind));
    put_cell(out, amount(tally_mean(whole), kind));
    put_cell(out, amount(tally_max(whole), kind));
}

static void put_own_figures(FILE *out, const consumer *owner)
{
    for (figure_id figure = 0; figure < FIGURE_COUNT; figure++) {
        const struct figure_facts *facts = &figure_facts[figure];
        if (is_worth_showing(figure, owner->figures[figure].whole)) {
            fputs("<tr>", out);
            put_cell(out, facts->title);
            put_tally(out, owner->figures[figure].whole, facts->kind);
            put_cell(out,
                     owner->limits[figure] > 0 ? amount(owner->limits[figure], facts->kind) : "");
            fputs("</tr>\n", out);
        }
    }
}

static void put_shared_figure(FILE *out, const job *all, figure_id figure)
{
    const struct figure_facts *facts = &figure_facts[figure];
    tally whole = {0};
    const rank *extremes[2] = {NULL, NULL};
    double means[2] = {INFINITY, -INFINITY};
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        const tally own = rank_tally(process, figure);
        tally_add(&whole, own);
        for (size_t i = 0; i < 2; i++) {
            if (i == 0 ? tally_mean(own) < means[i] : tally_mean(own) > means[i]) {
                means[i] = tally_mean(own);
                extremes[i] = process;
            }
        }
    }
    if (extremes[0] == NULL || extremes[1] == NULL || !is_worth_showing(figure, whole)) {
        return;
    }
    fputs("<tr>", out);
    put_cell(out, facts->title);
    put_tally(out, whole, facts->kind);
    const bool are_alike = is_same(amount(means[0], facts->kind), amount(means[1], facts->kind));
    for (size_t i = 0; i < 2; i++) {
        fprintf(out, "<td>%s <small>%s</small></td>", amount(means[i], facts->kind),
                are_alike ? "in all" : words("in %s", job_name_one(all, extremes[i])));
    }
    fputs("</tr>\n", out);
}

void put_figure_table(FILE *out, const rank *process)
{
    static const char *const headings[] = {"Figure", "Minimum", "Mean", "Maximum", "Limit"};
    begin_table(out, headings, COUNT(headings), 1);
    put_own_figures(out, &process->process);
    for (size_t i = 0; i < process->gpu_count; i++) {
        const consumer *gpu = &process->gpus[i];
        fprintf(out, "<tr><th colspan=\"5\">%s <small>%s</small></th></tr>\n", html(gpu->selector),
                html(gpu->name));
        put_own_figures(out, gpu);
    }
    end_table(out);
}

void put_shared_table(FILE *out, const job *all)
{
    static const char *const headings[] = {"Figure",  "Minimum",     "Mean",
                                           "Maximum", "Lowest mean", "Highest mean"};
    begin_table(out, headings, COUNT(headings), 1);
    for (figure_id figure = 0; figure < FIGURE_COUNT; figure++) {
        put_shared_figure(out, all, figure);
    }
    end_table(out);
}

static const char *outcome_of(const rank *process)
{
    const char *end = process->has_end ? "ended" : "cut short";
    return process->stall_count > 0 ? words("%s, %s", counted(process->stall_count, "stall"), end)
                                    : end;
}

void put_rank_table(FILE *out, const job *all, const bool *is_listed)
{
    const char *const headings[] = {sentence(all->noun), "Host",        "File",
                                    "Outcome",           "Process ID",  "Time",
                                    "Mean CPU",          "Peak memory", "Mean GPU"};
    bool has_gpu = false;
    for (size_t i = 0; i < all->rank_count; i++) {
        has_gpu |= !isnan(rank_gpu_use(&all->ranks[i]));
    }
    begin_table(out, headings, COUNT(headings) - !has_gpu, 4);
    for (size_t i = 0; i < all->rank_count; i++) {
        const rank *process = &all->ranks[i];
        const char *slash = strrchr(process->path, '/');
        const char *const cells[] = {
            is_listed[i] ? words("%ld", process->number) : NULL,
            process->host,
            slash != NULL ? slash + 1 : process->path,
            outcome_of(process),
            amount(process->pid, IN_COUNT),
            amount(process->duration, IN_SECONDS),
            amount(tally_mean(rank_tally(process, FIGURE_CPU)), IN_CORES),
            amount(tally_max(rank_tally(process, FIGURE_RESIDENT)), IN_BYTES),
            amount(rank_gpu_use(process), IN_SHARE)};
        if (is_listed[i]) {
            fputs("<tr>", out);
            for (size_t j = 0; j < COUNT(cells) - !has_gpu; j++) {
                put_cell(out, cells[j]);
            }
            fputs("</tr>\n", out);
        }
    }
    end_table(out);
}

static void put_left_out(FILE *out, size_t count, size_t most, const char *noun)
{
    if (count > most) {
        fprintf(out, "<p class=\"note\">Not listed: %s.</p>\n", counted(count - most, noun));
    }
}

static void put_threads(FILE *out, const rank *process)
{
    static const char *const headings[] = {"Thread",
                                           "State",
                                           "May run on",
                                           "ID",
                                           "Minimum",
                                           "Mean",
                                           "Maximum",
                                           "CPU time",
                                           "Waited for a core",
                                           "Voluntary switches",
                                           "Forced switches",
                                           "Minor faults",
                                           "Major faults"};
    fputs("<h3>Threads, busiest first, with their use of a core</h3>\n", out);
    begin_table(out, headings, COUNT(headings), 3);
    for (size_t i = 0; i < process->thread_count && i < MOST_THREAD_ROWS; i++) {
        const lane *thread = &process->threads[i];
        fputs("<tr>", out);
        put_cell(out, thread->name);
        put_cell(out, state_name(thread->state));
        put_cell(out, thread->affinity);
        put_cell(out, amount(thread->id, IN_COUNT));
        put_tally(out, thread->busy.whole, IN_SHARE);
        put_cell(out, amount(thread->cpu_seconds, IN_SECONDS));
        put_cell(out, amount(thread->waiting_seconds, IN_SECONDS));
        for (size_t j = 0; j < THREAD_COUNTER_COUNT; j++) {
            put_cell(out, amount(thread->counters[j], IN_COUNT));
        }
        fputs("</tr>\n", out);
    }
    end_table(out);
    put_left_out(out, process->thread_count, MOST_THREAD_ROWS, "quieter thread");
}

static void put_cores(FILE *out, const rank *process)
{
    static const char *const headings[] = {"Core", "Minimum", "Mean", "Maximum"};
    fprintf(out, "<details%s><summary>%s, busy by all processes</summary>\n",
            process->core_count <= 8 ? " open" : "", counted(process->core_count, "allowed core"));
    begin_table(out, headings, COUNT(headings), 1);
    for (size_t i = 0; i < process->core_count && i < MOST_CORE_ROWS; i++) {
        fputs("<tr>", out);
        put_cell(out, amount(process->cores[i].id, IN_COUNT));
        put_tally(out, process->cores[i].busy.whole, IN_SHARE);
        fputs("</tr>\n", out);
    }
    end_table(out);
    put_left_out(out, process->core_count, MOST_CORE_ROWS, "other core");
    fputs("</details>\n", out);
}

void put_lane_tables(FILE *out, const rank *process)
{
    if (process->thread_count > 0) {
        put_threads(out, process);
    }
    if (process->core_count > 0) {
        put_cores(out, process);
    }
}
