/* Lays out the page: what is wrong, then charts, tables and stacks. */
#include "page.h"

#include <time.h>

enum { MOST_RANK_ROWS = 64, MOST_DETAILED_RANKS = 8 };

extern const char report_style[];

static size_t count_hosts(const job *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->rank_count; i++) {
        size_t earlier = i;
        while (earlier > 0 && !is_same(all->ranks[earlier - 1].host, all->ranks[i].host)) {
            earlier--;
        }
        count += earlier == 0;
    }
    return count;
}

static void put_fact(FILE *out, const char *name, const char *value)
{
    if (value[0] != '\0') {
        fprintf(out, "<div><dt>%s</dt><dd>%s</dd></div>", name, html(value));
    }
}

static void put_heading(FILE *out, const job *all, bool has_samples, bool has_stacks)
{
    const rank *first = all->ranks;
    const char *program = first->program[0] != '\0' ? html(first->program) : "A run";
    fprintf(out,
            PAGE_START "<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                       "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                       "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                       "style-src 'unsafe-inline'\">\n"
                       "<title>%s: gpubridge report</title>\n<style>\n%s</style></head><body>\n"
                       "<header><h1>%s <small>gpubridge report</small></h1><nav>%s%s</nav><dl>",
            program, report_style, program,
            has_samples ? "<a href=\"#utilization\">Utilization</a><a href=\"#figures\">Figures</a>"
                        : "",
            has_stacks ? "<a href=\"#stacks\">Stacks</a>" : "");
    if (is_same(all->noun, "rank")) {
        put_fact(out, "Ranks",
                 all->missing.count > 0 ? words("%zu of %zu", all->present.count,
                                                all->present.count + all->missing.count)
                                        : words("%zu", all->present.count));
    } else {
        put_fact(out, all->rank_count > 1 ? "Processes" : "Process ID",
                 amount(all->rank_count > 1 ? (double)all->rank_count : first->pid, IN_COUNT));
    }
    const size_t hosts = count_hosts(all);
    put_fact(out, hosts > 1 ? "Hosts" : "Host", hosts > 1 ? words("%zu", hosts) : first->host);
    put_fact(out, "Duration", amount(all->duration, IN_SECONDS));
    char date[64] = "";
    struct tm parts;
    if (all->start > 0 && gmtime_r(&(time_t){(time_t)all->start}, &parts) != NULL) {
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts);
    }
    put_fact(out, "Started", date);
    put_fact(out, "Sampled every",
             has_samples && first->interval > 0 ? words("%g s", first->interval) : "");
    put_fact(out, "Job", all->run_count == 1 ? first->job : "");
    fputs("</dl></header>\n", out);
}

static void put_problems(FILE *out, const job *all, const problem_list *found)
{
    static const char *const levels[] = {"stuck", "incomplete", "waste", "uneven"};
    fputs("<section id=\"problems\"><h2>What is wrong</h2>\n", out);
    if (found->count == 0) {
        fputs("<article class=\"well\"><h3>" NOTHING_WRONG "</h3></article>\n", out);
    }
    for (size_t i = 0; i < found->count; i++) {
        const problem *each = &found->items[i];
        fprintf(out, "<article class=\"%s\"><b>%s</b><div><h3>%s</h3>", levels[each->level],
                levels[each->level], html(each->title));
        if (all->rank_count > 1 && each->ranks.count > 0) {
            fprintf(out, " <span class=\"ranks\">%s</span>", job_name_set(all, &each->ranks));
        }
        fprintf(out, "<p>%s</p>", html(each->text));
        if (each->lines[0] != '\0') {
            fprintf(out, "<pre>%s</pre>", html(each->lines));
        }
        if (each->advice[0] != '\0') {
            fprintf(out, "<p class=\"note\">%s</p>", html(each->advice));
        }
        fputs("</div></article>\n", out);
    }
    fputs("</section>\n", out);
}

/* Marks at most `most`: the ranks that the problems point to, and then the lowest. */
static bool *choose_ranks(const job *all, const problem_list *found, size_t most)
{
    bool *is_chosen = reallocate(NULL, all->rank_count * sizeof *is_chosen);
    memset(is_chosen, 0, all->rank_count * sizeof *is_chosen);
    for (size_t i = 0; i < found->count + all->rank_count && most > 0; i++) {
        const rank *process =
            i < found->count ? found->items[i].example : &all->ranks[i - found->count];
        if (process != NULL && !is_chosen[process - all->ranks]) {
            is_chosen[process - all->ranks] = true;
            most--;
        }
    }
    return is_chosen;
}

static void put_choice_note(FILE *out, const job *all, size_t most)
{
    if (all->rank_count > most) {
        fprintf(out,
                "<p class=\"note\">These are %zu of %zu: those that stand out, and the lowest. "
                "For any other, make a page from its file alone.</p>\n",
                most, all->rank_count);
    }
}

static void put_each_rank(FILE *out, const job *all, const problem_list *found)
{
    bool *is_chosen = choose_ranks(all, found, MOST_RANK_ROWS);
    fprintf(out, "<details%s><summary>Each %s</summary>\n", all->rank_count <= 16 ? " open" : "",
            all->noun);
    put_rank_table(out, all, is_chosen);
    put_choice_note(out, all, MOST_RANK_ROWS);
    fputs("</details>\n", out);
    free(is_chosen);

    is_chosen = choose_ranks(all, found, MOST_DETAILED_RANKS);
    for (size_t i = 0; i < all->rank_count; i++) {
        if (is_chosen[i] && all->ranks[i].sample_count > 0) {
            fprintf(out, "<details><summary>%s of %s</summary>\n",
                    all->ranks[i].gpu_count > 0 ? "Cores, threads and GPUs" : "Cores and threads",
                    job_name_one(all, &all->ranks[i]));
            put_lane_maps(out, all, &all->ranks[i]);
            put_figure_table(out, &all->ranks[i]);
            put_lane_tables(out, &all->ranks[i]);
            fputs("</details>\n", out);
        }
    }
    put_choice_note(out, all, MOST_DETAILED_RANKS);
    free(is_chosen);
}

static void put_figures(FILE *out, const job *all, const problem_list *found)
{
    fputs("<section id=\"utilization\"><h2>Utilization</h2>\n", out);
    if (all->is_staggered) {
        fputs(
            "<p class=\"note\">They started far apart, so each is drawn from its own start.</p>\n",
            out);
    }
    put_charts(out, all);
    fputs("</section>\n<section id=\"figures\"><h2>Minimum, mean and maximum</h2>\n", out);
    if (all->rank_count == 1) {
        put_figure_table(out, all->ranks);
        put_lane_tables(out, all->ranks);
    } else {
        put_shared_table(out, all);
        put_each_rank(out, all, found);
    }
    fputs("</section>\n", out);
}

void put_page(FILE *out, const job *all, const problem_list *found)
{
    bool has_samples = false;
    bool has_stacks = false;
    for (size_t i = 0; i < all->rank_count; i++) {
        has_samples |= all->ranks[i].sample_count > 0;
        has_stacks |= all->ranks[i].stacks != NULL;
    }
    put_heading(out, all, has_samples, has_stacks);
    put_problems(out, all, found);
    if (has_samples) {
        put_figures(out, all, found);
    } else {
        fputs("<p class=\"note\">There are no charts, as no sample was taken. A shorter "
              "monitor.interval takes one sooner.</p>\n",
              out);
    }
    if (has_stacks) {
        fprintf(out,
                "<section id=\"stacks\"><h2>Stacks</h2>\n<p class=\"note\">Every thread at %s "
                "latest stall, "
                "outermost call first. Calls in common are shown once, and branch where the "
                "threads part.</p>\n",
                all->rank_count > 1 ? words("each %s's", all->noun) : "the");
        put_stacks(out, all);
        fputs("</section>\n", out);
    }
    fputs("</body></html>\n", out);
}
