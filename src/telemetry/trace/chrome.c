/* Writes spans as Chrome's trace events: a process for each device, and a thread for each row.
 *
 * A kernel of 20 us leaves a few hundred nanoseconds for its events, so they are put together
 * by hand. printf would take several times that. */
#include "telemetry/trace/chrome.h"

#include "base/facts.h"
#include "base/failure.h"
#include "base/job.h"
#include "base/text.h"
#include "device/device.h"
#include "telemetry/trace/rows.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 1
#define ENDING "\n]\n"

/* A shorter wait is only the call itself, on the thread that then ran the kernel. */
#define SHORTEST_DRAWN_WAIT_NS 2000

/* Text is written out in whole events, once there is this much. */
#define CHUNK_BYTES ((size_t)64 << 10)
/* A longer name is cut. Each of its bytes may become six. */
#define LONGEST_NAME 255
#define QUOTED_BYTES (6 * LONGEST_NAME + 3)
/* For a span, the events that introduce its device and its row, and what ends a file. */
#define SPARE_BYTES ((size_t)16 << 10)

enum { KIND_COUNT = GB_SPAN_RING + 1, THREADS_PER_KIND = 100 };

struct gbi_chrome {
    gbi_output output;
    gbi_failure *failure;
    bool has_ending;
    uint64_t origin_ns;
    uint64_t max_size_bytes;
    uint64_t held_spans; /* in `text` */
    uint64_t lost_spans;
    char *end;                          /* of `text` */
    bool is_named[GBI_MAX_DEVICES + 1]; /* these two are by process, where 0 is no device */
    gbi_rows rows[GBI_MAX_DEVICES + 1][KIND_COUNT];
    char text[CHUNK_BYTES + SPARE_BYTES];
};

/* A word that can be copied whole, whatever its length. */
typedef struct word {
    char text[23];
    uint8_t size_bytes;
} word;

#define WORD(text)                                                                                 \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

static const word kinds[KIND_COUNT] = {
    [GB_SPAN_QUEUE] = WORD("queue"), [GB_SPAN_COMPILE] = WORD("compile"),
    [GB_SPAN_COPY] = WORD("copy"),   [GB_SPAN_KERNEL] = WORD("kernel"),
    [GB_SPAN_SLICE] = WORD("slice"), [GB_SPAN_RING] = WORD("ring")};

/* From the top of a device's timeline. Queues have the most rows, so they come last. */
static const unsigned ranks[KIND_COUNT] = {
    [GB_SPAN_KERNEL] = 1, [GB_SPAN_SLICE] = 2,   [GB_SPAN_RING] = 3,
    [GB_SPAN_COPY] = 4,   [GB_SPAN_COMPILE] = 5, [GB_SPAN_QUEUE] = 6};

static const word clocks[] = {[GB_CLOCK_DEVICE] = WORD("device"),
                              [GB_CLOCK_HOST] = WORD("host"),
                              [GB_CLOCK_BATCH] = WORD("batch"),
                              [GB_CLOCK_ESTIMATE] = WORD("estimate")};

static const word priorities[] = {[GB_PRIORITY_BACKGROUND] = WORD("background"),
                                  [GB_PRIORITY_LOW] = WORD("low"),
                                  [GB_PRIORITY_NORMAL] = WORD("normal"),
                                  [GB_PRIORITY_HIGH] = WORD("high"),
                                  [GB_PRIORITY_URGENT] = WORD("urgent")};

static const word waits[GBI_WAIT_COUNT] = {WORD(",\"earlier_work_us\":"), WORD(",\"compile_us\":"),
                                           WORD(",\"memory_us\":"),       WORD(",\"copy_us\":"),
                                           WORD(",\"turn_us\":"),         WORD(",\"retry_us\":")};

/* ---- Each of these writes at `at`, and gives the end of what it wrote ---- */

static inline char *put_bytes(char *at, const void *bytes, size_t size_bytes)
{
    return (char *)memcpy(at, bytes, size_bytes) + size_bytes;
}

#define PUT(at, literal) put_bytes(at, literal, sizeof(literal) - 1)

static inline char *put_word(char *at, const word *given)
{
    return (char *)memcpy(at, given, sizeof *given) + given->size_bytes;
}

/* Of a number below 10,000. It may store a byte past the end. */
static inline char *put_digits(char *at, unsigned value, size_t count)
{
#define TEN(first)                                                                                 \
    first "0" first "1" first "2" first "3" first "4" first "5" first "6" first "7" first          \
          "8" first "9"
    static const char pairs[] =
        TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");
#undef TEN
    const char *high = &pairs[(size_t)(value / 100) * 2];
    const char *low = &pairs[(size_t)(value % 100) * 2];
    if (count > 2) {
        at = (char *)memcpy(at, high + (count == 3), 2) + count - 2;
    }
    return (char *)memcpy(at, low + (count == 1), 2) + (count == 1 ? 1 : 2);
}

static inline char *put_small_number(char *at, unsigned value)
{
    return value < 100 ? put_digits(at, value, value < 10 ? 1 : 2)
                       : put_digits(at, value, value < 1000 ? 3 : 4);
}

static char *put_large_number(char *at, uint64_t value)
{
    unsigned groups[4];
    size_t count = 0;
    for (; value >= 10000; value /= 10000) {
        groups[count++] = (unsigned)(value % 10000);
    }
    at = put_small_number(at, (unsigned)value);
    while (count != 0) {
        at = put_digits(at, groups[--count], 4);
    }
    return at;
}

static inline char *put_number(char *at, uint64_t value)
{
    return value < 10000 ? put_small_number(at, (unsigned)value) : put_large_number(at, value);
}

static inline char *put_microseconds(char *at, uint64_t time_ns)
{
    return put_digits(PUT(put_number(at, time_ns / 1000), "."), (unsigned)(time_ns % 1000), 3);
}

static char *put_id(char *at, const void *id, size_t size_bytes)
{
    *at++ = '"';
    for (const uint8_t *byte = id; byte != (const uint8_t *)id + size_bytes; byte++) {
        *at++ = "0123456789abcdef"[*byte >> 4];
        *at++ = "0123456789abcdef"[*byte & 15];
    }
    return PUT(at, "\"");
}

static char *put_odd_name(char *at, const char *name)
{
    char kept[LONGEST_NAME + 1];
    snprintf(kept, sizeof kept, "%s", name);
    FILE *out = fmemopen(at, QUOTED_BYTES, "w");
    if (out == NULL) {
        return PUT(at, "\"?\"");
    }
    gbi_put_name(out, kept, GBI_AS_JSON);
    fclose(out);
    return at + strlen(at);
}

static inline char *put_name(char *at, const char *name)
{
    size_t count = 0;
    at[0] = '"';
    for (; name[count] != '\0'; count++) {
        const unsigned char byte = (unsigned char)name[count];
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\' || count == LONGEST_NAME) {
            return put_odd_name(at, name);
        }
        at[count + 1] = (char)byte;
    }
    return PUT(at + count + 1, "\"");
}

/* Up to its arguments, which the caller writes and closes. */
static char *put_metadata(char *at, const char *name, unsigned process, unsigned thread)
{
    at = put_name(PUT(at, ",\n{\"ph\":\"M\",\"name\":"), name);
    at = put_number(PUT(at, ",\"pid\":"), process);
    return PUT(put_number(PUT(at, ",\"tid\":"), thread), ",\"args\":{");
}

static char *introduce_process(char *at, unsigned process, const gb_device *device)
{
    char name[LONGEST_NAME + 1] = "gpubridge";
    if (device != NULL) {
        snprintf(name, sizeof name, "%s %s", device->selector, device->desc.name);
    }
    at = PUT(put_name(PUT(put_metadata(at, "process_name", process, 0), "\"name\":"), name), "}}");
    at = put_metadata(at, "process_sort_index", process, 0);
    return PUT(put_number(PUT(at, "\"sort_index\":"), process), "}}");
}

/* Perfetto takes a thread's number to be the machine's own, so no two devices share one. */
static unsigned thread_of(unsigned process, gb_span_kind kind, int row)
{
    return (process * 10 + ranks[kind]) * THREADS_PER_KIND + (unsigned)row;
}

static char *introduce_row(char *at, unsigned process, gb_span_kind kind, int row)
{
    const unsigned thread = thread_of(process, kind, row);
    at = put_word(PUT(put_metadata(at, "thread_name", process, thread), "\"name\":\""),
                  &kinds[kind]);
    at = put_metadata(PUT(at, "\"}}"), "thread_sort_index", process, thread);
    return PUT(put_number(PUT(at, "\"sort_index\":"), thread), "}}");
}

/* Up to its arguments, or the end of an event with none. */
static inline char *put_head(char *at, char phase, const gbi_span_cursor *span, unsigned process,
                             int row, uint64_t time_ns)
{
    at = PUT(at, ",\n{\"ph\":\"");
    *at++ = phase;
    at = put_word(PUT(at, "\",\"cat\":\""), &kinds[span->kind]);
    at = put_name(PUT(at, "\",\"name\":"), gbi_span_name(span->record));
    at = put_number(PUT(at, ",\"pid\":"), process);
    at = put_number(PUT(at, ",\"tid\":"), thread_of(process, span->kind, row));
    return put_microseconds(PUT(at, ",\"ts\":"), time_ns);
}

static inline char *put_origin(char *at, const gbi_span_cursor *span)
{
    static const gbi_span_origin none;
    const gbi_span_origin *origin = &span->record->origin;
    if (origin->launch != 0) {
        at = put_number(PUT(at, ",\"launch\":"), origin->launch);
    }
    if (memcmp(origin->trace_id, none.trace_id, sizeof none.trace_id) != 0) {
        at = put_id(PUT(at, ",\"trace_id\":"), origin->trace_id, sizeof origin->trace_id);
        at = put_id(PUT(at, ",\"parent_span_id\":"), origin->parent_id, sizeof origin->parent_id);
        at = put_id(PUT(at, ",\"span_id\":"), &span->id, sizeof span->id);
    }
    return at;
}

/* Its kernel's event then tells of the wait, which halves the file for a stream of small launches.
 */
static inline bool started_at_once(const gbi_span_record *record)
{
    return record->kind == GB_SPAN_KERNEL && gbi_waited_ns(record) < SHORTEST_DRAWN_WAIT_NS;
}

/* It leaves them open. */
static inline char *put_arguments(char *at, const gbi_span_cursor *span)
{
    const gbi_span_record *record = span->record;
    at = put_word(PUT(at, ",\"args\":{\"clock\":\""), &clocks[span->clock]);
    at = span->status == GB_OK ? PUT(at, "\",\"status\":\"GB_OK\"")
                               : put_name(PUT(at, "\",\"status\":"), gb_status_name(span->status));
    at = put_origin(at, span);
    if (record->priority != GB_PRIORITY_DEFAULT) {
        at = put_name(PUT(at, ",\"tenant\":"), gbi_span_tenant(record));
        at = PUT(put_word(PUT(at, ",\"priority\":\""), &priorities[record->priority]), "\"");
    }
    if (record->attempt > 1) {
        at = put_number(PUT(at, ",\"attempt\":"), record->attempt);
    }
    if (span->kind == GB_SPAN_KERNEL) {
        at = put_number(PUT(at, ",\"items\":"), record->items);
    }
    if (span->kind == GB_SPAN_KERNEL || span->kind == GB_SPAN_COPY) {
        at = put_number(PUT(at, ",\"bytes\":"), record->size_bytes);
    }
    const bool has_waits = span->kind == GB_SPAN_QUEUE || started_at_once(record);
    for (int i = 0; has_waits && i < GBI_WAIT_COUNT; i++) {
        if (record->waits_ns[i] != 0) {
            at = put_microseconds(put_word(at, &waits[i]), record->waits_ns[i]);
        }
    }
    return at;
}

/* A viewer finds a row of its own for a pair of events. */
static char *put_pair(char *at, const gbi_span_cursor *span, unsigned process, uint64_t start_ns,
                      uint64_t end_ns)
{
    at = PUT(put_head(at, 'b', span, process, 0, start_ns), ",\"id2\":{\"local\":");
    at = PUT(put_arguments(PUT(put_id(at, &span->id, sizeof span->id), "}"), span), "}}");
    at = PUT(put_head(at, 'e', span, process, 0, end_ns), ",\"id2\":{\"local\":");
    return PUT(put_id(at, &span->id, sizeof span->id), "}}");
}

static uint64_t since_origin(const gbi_chrome *chrome, uint64_t time_ns)
{
    return time_ns - gbi_min(chrome->origin_ns, time_ns);
}

static char *put_span(gbi_chrome *chrome, char *at, const gbi_span_cursor *span)
{
    const gb_device *device = span->record->device;
    const unsigned process = device != NULL ? device->index + 1 : 0;
    if (!chrome->is_named[process]) {
        chrome->is_named[process] = true;
        at = introduce_process(at, process, device);
    }
    const uint64_t true_start_ns = since_origin(chrome, span->start_ns);
    const uint64_t end_ns = gbi_max(since_origin(chrome, span->end_ns), true_start_ns + 2);
    uint64_t start_ns = true_start_ns;
    gbi_rows *rows = &chrome->rows[process][span->kind];
    const int known_rows = rows->count;
    const int row = gbi_rows_place(rows, &start_ns, end_ns, span->kind == GB_SPAN_QUEUE);
    if (row < 0) {
        return put_pair(at, span, process, start_ns, end_ns);
    }
    at = row == known_rows ? introduce_row(at, process, span->kind, row) : at;
    at = put_head(at, 'X', span, process, row, start_ns);
    /* The last nanosecond is left out, or a viewer's rounding could make neighbors overlap. */
    at = put_arguments(put_microseconds(PUT(at, ",\"dur\":"), end_ns - start_ns - 1), span);
    if (start_ns != true_start_ns) {
        at = put_microseconds(PUT(at, ",\"undrawn_us\":"), start_ns - true_start_ns);
    }
    return PUT(at, "}}");
}

/* Up to its arguments, which the caller writes and closes. */
static char *put_mark(char *at, const char *name, uint64_t time_ns)
{
    at = put_name(PUT(at, "{\"ph\":\"i\",\"s\":\"p\",\"cat\":\"trace\",\"name\":"), name);
    return PUT(put_microseconds(PUT(at, ",\"pid\":0,\"tid\":0,\"ts\":"), time_ns), ",\"args\":{");
}

/* The time is a string, since a JSON reader may keep only 53 bits of a number. */
static char *put_opening(char *at, uint64_t unix_ns)
{
    gbi_job_place place;
    gbi_job_place_find(&place);
    at = put_mark(PUT(at, "[\n"), "gpubridge trace", 0);
    at = put_number(PUT(at, "\"version\":"), FORMAT_VERSION);
    at = put_number(PUT(at, ",\"start_unix_ns\":\""), unix_ns);
    at = put_name(PUT(at, "\",\"host\":"), place.host);
    at = put_number(PUT(at, ",\"process\":"), place.process);
    at = place.launcher != NULL ? put_number(PUT(at, ",\"rank\":"), place.rank) : at;
    return introduce_process(PUT(at, "}}"), 0, NULL);
}

/* ---- The file ---- */

static void append(gbi_chrome *chrome, const char *text, size_t size_bytes)
{
    const gb_status status = gbi_output_append(&chrome->output, text, size_bytes);
    if (status != GB_OK && chrome->failure == NULL) {
        chrome->failure = gbi_failure_capture(status);
    }
}

static void write_out(gbi_chrome *chrome)
{
    if (chrome->failure == NULL && chrome->end != chrome->text) {
        if (chrome->has_ending) {
            gbi_output_take_back(&chrome->output, sizeof ENDING - 1);
            chrome->has_ending = false;
        }
        append(chrome, chrome->text, (size_t)(chrome->end - chrome->text));
    }
    chrome->lost_spans += chrome->failure != NULL ? chrome->held_spans : 0;
    chrome->held_spans = 0;
    chrome->end = chrome->text;
}

gb_status gbi_chrome_create(gbi_output *output, uint64_t unix_offset_ns, gbi_chrome **chrome)
{
    gbi_chrome *made = calloc(1, sizeof *made);
    if (made == NULL) {
        gbi_output_close(output);
        return GBI_NO_MEMORY();
    }
    made->output = *output;
    gbi_output_wait_for_reader(&made->output);
    made->origin_ns = gbi_now_ns();
    made->max_size_bytes = UINT64_MAX;
    made->is_named[0] = true;
    made->end = put_opening(made->text, made->origin_ns + unix_offset_ns);
    write_out(made);
    if (made->failure != NULL) {
        return gbi_chrome_destroy(made);
    }
    *chrome = made;
    return GB_OK;
}

const char *gbi_chrome_path(const gbi_chrome *chrome)
{
    return chrome->output.path;
}

void gbi_chrome_limit(gbi_chrome *chrome, uint64_t max_size_bytes)
{
    chrome->max_size_bytes = chrome->output.is_regular ? max_size_bytes : UINT64_MAX;
}

static bool has_room(const gbi_chrome *chrome)
{
    return chrome->output.size_bytes + (size_t)(chrome->end - chrome->text) + SPARE_BYTES <=
           chrome->max_size_bytes;
}

static void end_at_limit(gbi_chrome *chrome, uint64_t time_ns)
{
    char *at = put_mark(PUT(chrome->end, ",\n"), "size limit", since_origin(chrome, time_ns));
    chrome->end = PUT(put_number(PUT(at, "\"bytes\":"), chrome->max_size_bytes), "}}");
    write_out(chrome);
    if (chrome->failure == NULL) {
        chrome->failure = gbi_failure_capture(
            GBI_FAIL(GB_ERROR_LIMIT,
                     "%s has reached `trace.max_size`; raise that, or lower `trace.sample_rate`",
                     chrome->output.path));
    }
}

uint64_t gbi_chrome_write(gbi_chrome *chrome, gbi_span_cursor cursor, uint64_t dropped)
{
    chrome->lost_spans = 0;
    while (gbi_read_span(&cursor)) {
        if (chrome->failure == NULL && !has_room(chrome)) {
            end_at_limit(chrome, cursor.end_ns);
        }
        chrome->held_spans++;
        if (chrome->failure == NULL &&
            !(cursor.kind == GB_SPAN_QUEUE && started_at_once(cursor.record))) {
            chrome->end = put_span(chrome, chrome->end, &cursor);
        }
        if (chrome->end >= chrome->text + CHUNK_BYTES) {
            write_out(chrome);
        }
    }
    if (dropped != 0) {
        char *at =
            put_mark(PUT(chrome->end, ",\n"), "spans dropped", since_origin(chrome, cursor.end_ns));
        chrome->end = PUT(put_number(PUT(at, "\"count\":"), dropped), "}}");
    }
    write_out(chrome);
    return chrome->lost_spans;
}

void gbi_chrome_round_off(gbi_chrome *chrome)
{
    if (!chrome->has_ending && chrome->output.is_regular && chrome->output.size_bytes != 0) {
        const uint64_t size_bytes = chrome->output.size_bytes;
        append(chrome, ENDING, sizeof ENDING - 1);
        chrome->has_ending = chrome->output.size_bytes != size_bytes;
    }
}

gb_status gbi_chrome_status(const gbi_chrome *chrome)
{
    return gbi_failure_raise(chrome->failure);
}

gb_status gbi_chrome_destroy(gbi_chrome *chrome)
{
    gbi_chrome_round_off(chrome);
    if (!chrome->output.is_regular && chrome->failure == NULL) {
        append(chrome, ENDING, sizeof ENDING - 1);
    }
    gbi_output_close(&chrome->output);
    const gb_status status = gbi_chrome_status(chrome);
    gbi_failure_release(chrome->failure);
    free(chrome);
    return status;
}
