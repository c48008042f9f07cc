/* Merges every rank's stacks into one tree, from the outermost call in.
 *
 * A frame is its module's name and its offset there, which no load address changes. A tree, and not
 * a list, since ranks that spin in one call are each caught at another place inside it. */
#include "page.h"

enum { MOST_FRAMES = 256, MOST_NAMES = 3, MOST_BRANCHES = 12, MOST_LINES = 2000, MOST_DEPTH = 24 };

typedef struct call {
    const char *module; /* these two are in a rank's records, and not yet printable */
    const char *function;
    double offset; /* NAN if the threads are at several */
    bool is_innermost;
    bool is_in_mpi; /* below a call to MPI, where ranks differ by chance */
    struct call *callees;
    size_t callee_count;

    /* Of the threads that pass through it. */
    number_set ranks;
    size_t thread_count;
    const char *names[MOST_NAMES + 1];
    size_t name_count;
    const char *state; /* that all of them have, or "" */
    bool is_notable;   /* one is a main thread, or is not asleep */
    size_t sequence;
} call;

/* Where a running thread happens to be in its innermost function does not set it apart. */
static call *find_callee(call *caller, const char *module, const char *function, double offset,
                         bool is_innermost)
{
    for (size_t i = 0; i < caller->callee_count; i++) {
        call *callee = &caller->callees[i];
        const bool is_at_offset =
            callee->offset == offset || (isnan(callee->offset) && isnan(offset));
        if (callee->is_innermost == is_innermost && (is_innermost || is_at_offset) &&
            is_same(callee->module, module) && is_same(callee->function, function)) {
            callee->offset = is_at_offset ? offset : NAN;
            return callee;
        }
    }
    call *added = APPEND(caller->callees, caller->callee_count);
    *added = (call){module,       function,    offset,
                    is_innermost, .state = "", .sequence = caller->callee_count};
    return added;
}

static void add_threads(call *frame, const rank *process, const cJSON *stack)
{
    set_add(&frame->ranks, process->number, process->number);
    EACH_ITEM (thread, stack, "threads") {
        const char *name = string_in(thread, "name");
        const char *state = string_in(thread, "state");
        size_t i = 0;
        while (i < frame->name_count && !is_same(frame->names[i], name)) {
            i++;
        }
        if (i == frame->name_count && i < COUNT(frame->names)) {
            frame->names[frame->name_count++] = name;
        }
        frame->thread_count++;
        const bool took_the_stacks = is_same(name, "gb-stall");
        frame->is_notable |=
            number_in(thread, "tid") == process->pid || !(is_same(state, "S") || took_the_stacks);
        frame->state = frame->thread_count == 1 || is_same(frame->state, state) ? state : "";
    }
}

static void add_stack(call *root, const rank *process, const cJSON *stack)
{
    const cJSON *frames[MOST_FRAMES];
    size_t count = 0;
    for (const cJSON *frame = first_in(stack, "frames"); frame != NULL && count < MOST_FRAMES;
         frame = frame->next) {
        frames[count++] = frame;
    }
    if (count == 0) {
        const char *why = string_in(stack, "missing");
        add_threads(find_callee(root, "", words("No stack%s%s", why[0] != '\0' ? ": " : "", why),
                                NAN, true),
                    process, stack);
    }
    for (call *frame = root; count-- > 0;) {
        const char *module = string_in(frames[count], "module");
        const char *function = string_in(frames[count], "function");
        const char *slash = strrchr(module, '/');
        const bool is_in_mpi = frame->is_in_mpi || is_mpi_call(frame->function);
        frame = find_callee(frame, slash != NULL ? slash + 1 : module, function,
                            number_in(frames[count], "offset"), count == 0);
        frame->is_in_mpi = is_in_mpi;
        add_threads(frame, process, stack);
    }
}

static int by_weight(const void *left, const void *right)
{
    const call *a = left;
    const call *b = right;
    return a->is_notable != b->is_notable     ? ORDER(b->is_notable, a->is_notable)
           : a->ranks.count != b->ranks.count ? ORDER(b->ranks.count, a->ranks.count)
                                              : ORDER(a->sequence, b->sequence);
}

static const char *frame_name(const call *frame)
{
    return frame->function[0] != '\0' ? printable(frame->function)
           : frame->module[0] != '\0' ? words("in %s", printable(frame->module))
                                      : "unknown code";
}

static void put_frame(FILE *out, const call *frame)
{
    fprintf(out, "<li>%s <small>%s%s</small>",
            frame->function[0] != '\0' ? html(frame_name(frame)) : "?",
            html(printable(frame->module)),
            isnan(frame->offset) ? "" : words("+0x%llx", (unsigned long long)frame->offset));
    if (frame->is_innermost && frame->state[0] != '\0') {
        fprintf(out, " <em>%s</em>", html(state_name(printable(frame->state))));
    }
    fputs("</li>\n", out);
}

static bool goes_straight_on(const call *frame)
{
    return frame->callee_count == 1;
}

static void put_summary(FILE *out, const job *all, const call *first)
{
    const call *telling = first; /* the innermost with a name, before any branch */
    for (const call *frame = first; goes_straight_on(frame); frame = frame->callees) {
        telling = frame->callees->function[0] != '\0' ? frame->callees : telling;
    }
    fprintf(out, "<details%s><summary>", first->is_notable && !first->is_in_mpi ? " open" : "");
    if (all->rank_count > 1) {
        fprintf(out, "<span class=\"ranks\">%s</span> ", job_name_set(all, &first->ranks));
    }
    fprintf(out, "%s (", counted(first->thread_count, "thread"));
    for (size_t i = 0; i < first->name_count; i++) {
        fprintf(out, "%s%s", i > 0 ? ", " : "",
                i < MOST_NAMES ? html(printable(first->names[i])) : "…");
    }
    fprintf(out, ") <code>%s</code></summary><ol>\n", html(frame_name(telling)));
}

/* NOLINTBEGIN(misc-no-recursion): no deeper than MOST_FRAMES */

/* Of too many branches, the commonest are shown, and the rarest: the odd rank is often the culprit.
 * Each gets a fair part of the lines that are left. Gives how many it used. */
static size_t put_callees(FILE *out, const job *all, call *caller, size_t lines, size_t depth)
{
    SORT(caller->callees, caller->callee_count, by_weight);
    size_t notable = 0;
    while (notable < caller->callee_count && caller->callees[notable].is_notable) {
        notable++;
    }
    const size_t shown =
        caller->callee_count < MOST_BRANCHES ? caller->callee_count : MOST_BRANCHES;
    size_t used = 0;
    size_t put = 0;
    for (; put < shown && used < lines && depth < MOST_DEPTH; put++) {
        call *frame =
            &caller->callees[notable > shown && put >= shown / 2 ? notable - shown + put : put];
        const size_t limit = used + 2 * (lines - used) / (shown - put + 1);
        put_summary(out, all, frame);
        for (; goes_straight_on(frame); frame = frame->callees, used++) {
            put_frame(out, frame);
        }
        put_frame(out, frame);
        used += 2;
        fputs("</ol>", out);
        used += put_callees(out, all, frame, limit > used ? limit - used : 0, depth + 1);
        fputs("</details>\n", out);
    }
    if (put < caller->callee_count) {
        fprintf(out, "<p class=\"note\">Not shown: %s from here.</p>\n",
                counted(caller->callee_count - put, "other call"));
    }
    return used;
}

static void finish_call(call *frame)
{
    for (size_t i = 0; i < frame->callee_count; i++) {
        finish_call(&frame->callees[i]);
    }
    free(frame->callees);
    free(frame->ranks.ranges);
}

/* NOLINTEND(misc-no-recursion) */

void put_stacks(FILE *out, const job *all)
{
    call root = {.function = ""};
    for (const rank *process = all->ranks; process < all->ranks + all->rank_count; process++) {
        const cJSON *stack = NULL;
        cJSON_ArrayForEach (stack, process->stacks) {
            add_stack(&root, process, stack);
        }
    }
    fputs("<div class=\"stacks\">\n", out);
    put_callees(out, all, &root, MOST_LINES, 0);
    fputs("</div>\n", out);
    finish_call(&root);
}
