/* gpubridge report: one page from the monitor's files, and what is wrong on standard output. */
#include "output.h"
#include "page.h"

#include <sys/stat.h>

static const char default_page[] = "report.html";

static bool is_same_file(const char *path, const struct stat *other)
{
    struct stat facts;
    return stat(path, &facts) == 0 && facts.st_dev == other->st_dev &&
           facts.st_ino == other->st_ino;
}

/* `-o run.rank*.jsonl`, with the page's name forgotten, must not cost rank 0 its report. */
static gb_status check_replaceable(const request *given, const char *path)
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size == 0) {
        return GB_OK;
    }
    char start[sizeof PAGE_START] = "";
    FILE *file = fopen(path, "rbe");
    if (file != NULL) {
        (void)!fread(start, 1, sizeof start - 1, file);
        fclose(file);
    }
    bool is_report = begins_like_a_report(start, sizeof start - 1);
    for (size_t i = 0; i < given->operands.count; i++) {
        is_report |= is_same_file(given->operands.items[i], &facts);
    }
    if (is_report) {
        return REFUSE("'%s' is a report's file; give the page another name", printable(path));
    }
    return given->output == NULL && !is_same(start, PAGE_START)
               ? REFUSE("'%s' exists, and is not a page of this command's; name the page with -o",
                        path)
               : GB_OK;
}

static gb_status read_all(job *all, const word_list *paths)
{
    /* The charts of many ranks need less detail from each. */
    const size_t most_points = paths->count <= 64 ? 1024 : paths->count <= 256 ? 256 : 128;
    for (size_t i = 0; i < paths->count; i++) {
        TRY(job_read(all, paths->items[i], most_points));
    }
    if (all->rank_count == 0) {
        return REFUSE("'%s' has no record: it is empty, or was cut short in its first line",
                      all->blank_paths[0]);
    }
    job_arrange(all);
    return GB_OK;
}

static void print_problems(const job *all, const problem_list *found)
{
    if (found->count == 0) {
        puts(NOTHING_WRONG ".");
    }
    for (size_t i = 0; i < found->count; i++) {
        const problem *each = &found->items[i];
        const bool has_ranks = all->rank_count > 1 && each->ranks.count > 0;
        printf("%s%s\n", each->title,
               has_ranks ? words(" (%s)", job_name_set(all, &each->ranks)) : "");
        const char *text = words("%s\n%s%s", each->text, each->lines, each->advice);
        for (int length = 0; *text != '\0'; text += length + (text[length] == '\n')) {
            length = (int)strcspn(text, "\n");
            if (length > 0) {
                printf("  %.*s\n", length, text);
            }
        }
    }
}

static gb_status make_page(const request *given, job *all, problem_list *found, draft *page)
{
    const char *path = given->output == NULL         ? default_page
                       : is_same(given->output, "-") ? "/dev/stdout"
                                                     : given->output;
    TRY(output_prepare(path, &page->file));
    TRY(page->file.is_standard_output ? GB_OK : check_replaceable(given, path));
    TRY(read_all(all, &given->operands));
    problems_find(all, found);
    put_page(draft_open(page), all, found);
    TRY(drafts_publish(page, 1));
    if (!page->file.is_standard_output) {
        print_problems(all, found);
        printf("Wrote %s\n", printable(path));
    }
    return GB_OK;
}

gb_status command_report(const request *given)
{
    if (given->operands.count == 0) {
        return REFUSE(
            "`report` needs the FILE of each rank, as the policy's monitor.file names it");
    }
    job all = {.ranks = NULL};
    problem_list found = {.items = NULL};
    draft page = {.text = NULL};
    const gb_status status = make_page(given, &all, &found, &page);
    draft_discard(&page);
    problems_finish(&found);
    job_finish(&all);
    words_release();
    return status;
}
