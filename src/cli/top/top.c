/* `gpubridge top`: shows the devices and those who use them, live or frame after frame. */
#include "frame.h"
#include "log.h"
#include "name.h"
#include "number.h"
#include "terminal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_INTERVAL_NS (SECOND_NS / 20)
#define MOST_INTERVAL_NS (3600 * SECOND_NS)

/* ---- Options and the policy ---- */

static gb_status read_interval(const char *text, uint64_t *interval_ns)
{
    *interval_ns = SECOND_NS;
    if (text != NULL && time_read(text, interval_ns) != GB_OK) {
        return REFUSE("--interval: %s", gb_last_error());
    }
    return *interval_ns >= LEAST_INTERVAL_NS && *interval_ns <= MOST_INTERVAL_NS
               ? GB_OK
               : REFUSE("--interval: %s is out of range; write 50ms to 1h", text);
}

/* 0 stands for no end. */
static gb_status read_count(const request *given, uint64_t *count)
{
    *count = given->once;
    if (given->count == NULL) {
        return GB_OK;
    }
    if (given->once) {
        return REFUSE("--once is --count 1; give only one of them");
    }
    if (numbers_read(given->count, GB_TYPE_U64, 1, 1, count, NULL) != GB_OK) {
        return REFUSE("--count: %s", gb_last_error());
    }
    return *count != 0 ? GB_OK : REFUSE("--count: write 1 or more");
}

/* The caller frees the text. */
static gb_status format_policy(const gb_policy *policy, char **text)
{
    size_t length = 0;
    TRY(gb_policy_format(policy, NULL, 0, &length));
    *text = reallocate(NULL, length + 1);
    return gb_policy_format(policy, *text, length + 1, &length);
}

/* The policy may be an application's, which would have this process hold memory, join the ledger or
 * write over that application's reports. So only what bears on finding devices is kept of it. */
static gb_status make_own_policy(const char *given, uint64_t interval_ns, gb_policy **policy)
{
    static const char *const sections[] = {
        "backends:", "plugins:", "devices:", "health:", "cache:"};
    char *text = reallocate(NULL, strlen(given) + 100);
    char *end = text + sprintf(text, "sharing:\n  load_interval: %" PRIu64 "ns\n", interval_ns);
    const char *threshold = strstr(given, "\n  busy_threshold: ");
    end = threshold != NULL ? mempcpy(end, threshold + 1, strcspn(threshold + 1, "\n") + 1) : end;
    bool is_kept = false;
    for (const char *line = given, *next; (next = strchr(line, '\n')) != NULL; line = next + 1) {
        is_kept = is_kept && *line == ' ';
        for (size_t i = 0; i < COUNT(sections); i++) {
            is_kept |= strncmp(line, sections[i], strlen(sections[i])) == 0;
        }
        end = is_kept ? mempcpy(end, line, (size_t)(next + 1 - line)) : end;
    }
    *end = '\0';
    const gb_status status = gb_policy_parse(text, policy);
    free(text);
    return status;
}

/* Cuts `text` short. NULL if it names none. */
static const char *find_ledger(char *text)
{
    static const char key[] = "\n  ledger:\n    name: \"";
    char *name = strstr(text, key);
    if (name == NULL) {
        return NULL;
    }
    name += strlen(key);
    name[strcspn(name, "\"")] = '\0';
    return strcmp(name, "none") != 0 ? name : NULL;
}

/* ---- Frames ---- */

static gb_status print_frames(view *seen, uint64_t count, bool is_json)
{
    for (uint64_t done = 0; count == 0 || done < count; done++) {
        for (uint64_t wait_ns; (wait_ns = view_wait_ns(seen)) != 0;) {
            nanosleep(
                &(struct timespec){(time_t)(wait_ns / SECOND_NS), (long)(wait_ns % SECOND_NS)},
                NULL);
        }
        TRY(view_look(seen));
        if (is_json) {
            frame_print_json(seen, stdout);
        } else {
            page sheet = terminal_page(false);
            fputs(done > 0 ? "\n" : "", stdout);
            frame_print(seen, &sheet);
        }
        if (fflush(stdout) != 0) {
            return FAIL("cannot write to standard output: %s", strerror(errno));
        }
    }
    return GB_OK;
}

/* It goes out in one piece, over the last, so that nothing flickers. */
static void draw(const view *seen)
{
    char *text = NULL;
    size_t length = 0;
    page sheet = terminal_page(true);
    sheet.out = open_memstream(&text, &length);
    if (sheet.out == NULL) {
        exit_out_of_memory();
    }
    fputs("\033[H", sheet.out);
    frame_print(seen, &sheet);
    fputs(sheet.rows > 0 ? "\n\033[J" : "", sheet.out);
    if (fclose(sheet.out) != 0) {
        exit_out_of_memory();
    }
    terminal_draw(text, length);
    free(text);
}

static gb_status show_live(view *seen)
{
    TRY(terminal_open());
    gb_status status = GB_OK;
    for (terminal_event event = TERMINAL_REDRAW; status == GB_OK && event != TERMINAL_QUIT;) {
        const bool is_due = view_wait_ns(seen) == 0;
        status = is_due ? view_look(seen) : GB_OK;
        if (is_due || event == TERMINAL_REDRAW) {
            draw(seen);
        }
        event = terminal_wait(view_wait_ns(seen));
    }
    terminal_close();
    return status;
}

static gb_status watch(view *seen, const gb_policy *policy, uint64_t count, bool is_json)
{
    TRY(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .log = log_print),
                          &seen->runtime));
    name_follow_locale();
    outcome result = {GB_OK, ""};
    outcome_add(&result, view_look(seen));
    if (result.status == GB_OK) {
        const bool is_live = count == 0 && !is_json && terminal_is_capable();
        outcome_add(&result, is_live ? show_live(seen) : print_frames(seen, count, is_json));
    }
    view_finish(seen);
    outcome_add(&result, gb_runtime_destroy(seen->runtime));
    log_finish(result.status != GB_OK ? result.sentence : NULL);
    return outcome_end(&result);
}

gb_status command_top(const request *given)
{
    view seen = {.runtime = NULL};
    uint64_t count = 0;
    TRY(read_interval(given->interval, &seen.interval_ns));
    TRY(read_count(given, &count));
    gb_policy *theirs = NULL;
    gb_policy *ours = NULL;
    char *text = NULL;
    TRY(choose_policy(given, &theirs));
    gb_status status = set_key(theirs, "ledger", "sharing.ledger.name", given->ledger, false);
    status = status == GB_OK ? format_policy(theirs, &text) : status;
    status = status == GB_OK ? make_own_policy(text, seen.interval_ns, &ours) : status;
    if (status == GB_OK) {
        seen.ledger_policy = theirs;
        seen.ledger = find_ledger(text);
        status = watch(&seen, ours, count, given->json);
    }
    free(text);
    gb_policy_destroy(ours);
    gb_policy_destroy(theirs);
    return status;
}
