/* Lays out an inquiry as a report: roots first, each with what is behind it, as far as there is
 * room.
 */
#include "telemetry/stall/report.h"

#include "base/draft.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* One root may not take all the lines. */
enum { MAX_LINES = 128, MAX_LINES_PER_ROOT = 24 };

typedef struct line {
    gb_wait wait;
    char *sentence;
    size_t sentence_bytes;
    char name[GBI_NAME_BYTES];
    char device[GBI_NAME_BYTES];
} line;

typedef struct whole_report {
    gb_stall_report report;
    char *text;
    char *json;
    const gb_wait *waits[MAX_LINES];
    line lines[MAX_LINES];
} whole_report;

typedef struct layout {
    const gbi_report_order *order;
    whole_report *whole;
    size_t line_limit;
    uint64_t unlisted_count;
    bool lacks_memory;
} layout;

static bool close_stream(FILE *stream)
{
    return stream != NULL && fclose(stream) == 0;
}

/* Gives the stream for its sentence, or NULL if there is no room or no memory. */
static FILE *begin_line(layout *self, gb_wait wait)
{
    gb_stall_report *report = &self->whole->report;
    if (report->wait_count >= self->line_limit) {
        self->unlisted_count += wait.count;
        return NULL;
    }
    line *added = &self->whole->lines[report->wait_count];
    self->whole->waits[report->wait_count++] = &added->wait;
    gbi_set_name(added->name, wait.name);
    gbi_set_name(added->device, wait.device);
    added->wait = wait;
    added->wait.name = added->name;
    added->wait.device = added->device;
    FILE *out = gbi_draft_open(&added->sentence, &added->sentence_bytes);
    self->lacks_memory |= out == NULL;
    return out;
}

static void end_line(layout *self, FILE *out)
{
    line *added = &self->whole->lines[self->whole->report.wait_count - 1];
    self->lacks_memory |= !close_stream(out);
    added->wait.text = added->sentence;
}

static void add_cause(layout *self, uint32_t depth, const gbi_cause *cause)
{
    FILE *out =
        begin_line(self, (gb_wait){.kind = cause->kind,
                                   .depth = depth,
                                   .count = cause->count,
                                   .still_ns = cause->still_ns,
                                   .thread = cause->thread_id,
                                   .name = cause->name,
                                   .device = cause->device != NULL ? cause->device->selector : "",
                                   .stall = cause->stall});
    if (out != NULL) {
        gbi_word_cause(out, cause);
        end_line(self, out);
    }
}

static void add_followers(layout *self, uint32_t depth, const gbi_followers *followers)
{
    FILE *out = begin_line(self, (gb_wait){.kind = GB_WAIT_EARLIER,
                                           .depth = depth,
                                           .count = followers->count,
                                           .name = followers->name,
                                           .device = ""});
    if (out != NULL) {
        gbi_word_followers(out, followers);
        end_line(self, out);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): a chain of causes has four at most */
static void add_tree(layout *self, uint32_t depth, const gbi_cause *cause)
{
    const gbi_inquiry *inquiry = self->order->inquiry;
    const gbi_following *following = &self->order->following[cause - inquiry->causes];
    add_cause(self, depth, cause);
    for (size_t i = 0; i < GBI_FOLLOWER_GROUPS && following->groups[i].count != 0; i++) {
        add_followers(self, depth + 1, &following->groups[i]);
    }
    if (following->other_count != 0) {
        add_followers(self, depth + 1,
                      &(gbi_followers){.kind = GBI_TASK_GROUP, .count = following->other_count});
    }
    for (uint32_t i = 0; i < inquiry->count; i++) {
        if (inquiry->causes[i].ahead == cause) {
            add_tree(self, depth + 1, &inquiry->causes[i]);
        }
    }
}

/* The latest stall first, and then the stillest. */
static int compare_roots(const void *first, const void *second)
{
    const gbi_cause *a = *(const gbi_cause *const *)first;
    const gbi_cause *b = *(const gbi_cause *const *)second;
    return a->stall != b->stall         ? (a->stall > b->stall ? -1 : 1)
           : a->still_ns != b->still_ns ? (a->still_ns > b->still_ns ? -1 : 1)
                                        : (a > b) - (a < b);
}

static void add_all(layout *self)
{
    const gbi_inquiry *inquiry = self->order->inquiry;
    const gbi_cause *roots[GBI_MAX_CAUSES];
    size_t count = 0;
    for (uint32_t i = 0; i < inquiry->count; i++) {
        if (inquiry->causes[i].ahead == NULL) {
            roots[count++] = &inquiry->causes[i];
        }
    }
    qsort((void *)roots, count, sizeof(const gbi_cause *), compare_roots);
    for (size_t i = 0; i < count; i++) {
        self->line_limit = gbi_min(self->whole->report.wait_count + MAX_LINES_PER_ROOT, MAX_LINES);
        add_tree(self, 0, roots[i]);
    }
}

static void write_text(const layout *self, FILE *out)
{
    const gb_stall_report *report = &self->whole->report;
    if (report->stall != 0) {
        fprintf(out, "Stall %" PRIu64 ": pending work has made no progress for ", report->stall);
        gbi_word_duration(out, gbi_stall_still_ns(self->order->inquiry, report->stall));
        fputs(".\n", out);
    } else {
        fputs(report->wait_count != 0 ? "Pending work:\n" : "Nothing is waiting.\n", out);
    }
    bool is_in_stall = report->stall != 0;
    for (size_t i = 0; i < report->wait_count; i++) {
        const gb_wait *wait = report->waits[i];
        if (is_in_stall && wait->depth == 0 && wait->stall != report->stall) {
            fputs("Other pending work:\n", out);
            is_in_stall = false;
        }
        fprintf(out, "%*s- %s\n", 2 * (int)wait->depth, "", wait->text);
    }
    if (self->unlisted_count != 0) {
        fprintf(out, "Not listed: %" PRIu64 " more.\n", self->unlisted_count);
    }
}

static void put_seconds(FILE *out, const char *key, uint64_t duration_ns)
{
    fprintf(out, ",\"%s\":", key);
    gbi_put_decimal(out, (double)duration_ns / 1e9, 3);
}

static void put_string(FILE *out, const char *key, const char *value)
{
    fprintf(out, ",\"%s\":", key);
    gbi_put_name(out, value, GBI_AS_JSON);
}

/* It leaves the object open. */
static void write_json(const layout *self, FILE *out)
{
    const gb_stall_report *report = &self->whole->report;
    fputs("{\"type\":\"stall\"", out);
    put_seconds(out, "t", self->order->run_ns);
    fprintf(out, ",\"stall\":%" PRIu64, report->stall);
    put_seconds(out, "still", gbi_stall_still_ns(self->order->inquiry, report->stall));
    fprintf(out, ",\"unlisted\":%" PRIu64 ",\"waits\":[", self->unlisted_count);
    for (size_t i = 0; i < report->wait_count; i++) {
        const gb_wait *wait = report->waits[i];
        fprintf(out, "%s{\"kind\":\"%s\",\"depth\":%" PRIu32 ",\"stall\":%" PRIu64,
                i != 0 ? "," : "", gb_wait_kind_name(wait->kind), wait->depth, wait->stall);
        fprintf(out, ",\"count\":%" PRIu64, wait->count);
        put_seconds(out, "still", wait->still_ns);
        fprintf(out, ",\"thread\":%" PRIu64, wait->thread);
        put_string(out, "name", wait->name);
        put_string(out, "device", wait->device);
        put_string(out, "text", wait->text);
        fputc('}', out);
    }
    fputc(']', out);
}

static bool write_both(const layout *self)
{
    whole_report *whole = self->whole;
    size_t sizes[2];
    FILE *text = gbi_draft_open(&whole->text, &sizes[0]);
    FILE *json = gbi_draft_open(&whole->json, &sizes[1]);
    if (text != NULL && json != NULL) {
        write_text(self, text);
        write_json(self, json);
        if (self->order->wants_stacks) {
            gbi_write_stacks(text, json);
        }
        fputc('}', json);
    }
    const bool has_text = close_stream(text);
    const bool has_json = close_stream(json);
    whole->report.text = whole->text;
    whole->report.json = whole->json;
    return has_text && has_json;
}

gb_status gbi_stall_report_make(const gbi_report_order *order, gb_stall_report **report)
{
    whole_report *whole = calloc(1, sizeof *whole);
    if (whole == NULL) {
        return GBI_NO_MEMORY();
    }
    whole->report = (gb_stall_report){.stall = order->stall, .waits = whole->waits};
    layout self = {
        .order = order, .whole = whole, .unlisted_count = order->inquiry->unlisted_count};
    add_all(&self);
    if (self.lacks_memory || !write_both(&self)) {
        gbi_stall_report_free(&whole->report);
        return GBI_NO_MEMORY();
    }
    *report = &whole->report;
    return GB_OK;
}

void gbi_stall_report_free(gb_stall_report *report)
{
    if (report == NULL) {
        return;
    }
    whole_report *whole = GBI_CONTAINER(report, whole_report, report);
    for (size_t i = 0; i < report->wait_count; i++) {
        free(whole->lines[i].sentence);
    }
    free(whole->text);
    free(whole->json);
    free(whole);
}
