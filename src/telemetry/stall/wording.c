/* The sentences of a stall's report. */
#include "telemetry/stall/report.h"

#include "base/stacks/threads.h"
#include "base/text.h"

#include <inttypes.h>

const char *gb_wait_kind_name(gb_wait_kind kind)
{
    static const char *const names[] = {
        [GB_WAIT_KERNEL] = "kernel",     [GB_WAIT_MAPPING] = "mapping",
        [GB_WAIT_COMPILE] = "compile",   [GB_WAIT_COPY] = "copy",
        [GB_WAIT_MEMORY] = "memory",     [GB_WAIT_QUOTA] = "quota",
        [GB_WAIT_TURN] = "turn",         [GB_WAIT_QUEUE] = "queue",
        [GB_WAIT_HOLD] = "hold",         [GB_WAIT_RING] = "ring",
        [GB_WAIT_CALLBACK] = "callback", [GB_WAIT_ACTIVITY] = "activity",
        [GB_WAIT_RECOVERY] = "recovery", [GB_WAIT_REST] = "rest",
        [GB_WAIT_LOCK] = "lock",         [GB_WAIT_EARLIER] = "earlier"};
    return (size_t)kind < GBI_COUNT(names) && names[kind] != NULL ? names[kind] : "unknown";
}

void gbi_word_duration(FILE *out, uint64_t duration_ns)
{
    const bool is_short = duration_ns < 1000000000;
    gbi_put_decimal(out, (double)duration_ns / (is_short ? 1e6 : 1e9), is_short ? 0 : 1);
    fputs(is_short ? " ms" : " s", out);
}

static void put_thread(FILE *out, uint32_t id)
{
    gbi_thread_status thread;
    const bool is_alive = gbi_thread_status_read(id, &thread);
    fprintf(out, "thread %" PRIu32 " (", id);
    gbi_put_name(out, is_alive ? thread.name : "which has ended", GBI_AS_PROSE);
    fputc(')', out);
}

/* In a pattern, {one|many} goes by the count. $c is the count, $n the name, $d the device, $t the
 * thread and $b the bytes; and $w says what the work is. */
static const char *pattern_of(const gbi_cause *cause)
{
    switch (cause->plight) {
    case GBI_RUNS:
        return cause->has_other_names
                   ? "kernel $n, or another of the $c launches sent with it, is running on $d"
                   : "kernel $n is running on $d{|, in one of $c launches sent together}";
    case GBI_SUBMITS:
        return "$w {is|are} being handed to $d, whose driver or host function has not returned";
    case GBI_IS_MAPPED:
        return "a buffer was mapped by $t and has not been unmapped ($b bytes)";
    case GBI_COMPILES:
        return "kernel $n is being compiled or loaded for $d, and $c {launch waits|launches wait}";
    case GBI_COPIES:
        return "$w {waits|wait} for memory to be allocated or copied on $d";
    case GBI_LACKS_ROOM:
        return "$w {waits|wait} for memory on $d, which unfinished work has filled";
    case GBI_LACKS_QUOTA:
        return "tenant $n is at its memory quota on $d, and $c {launch waits|launches wait}";
    case GBI_LACKS_TURN:
        return "$c {launch|launches} of tenant $n {waits|wait} for a turn on $d";
    case GBI_IS_OUTRANKED:
        return "$c {launch|launches} of tenant $n {waits|wait} for a turn on $d, which a higher "
               "priority has";
    case GBI_YIELDS_TO_PROCESS:
        return "$c {launch|launches} of tenant $n {waits|wait} for a turn on $d, which another "
               "process or runtime of the ledger has";
    case GBI_IS_QUEUED:
        return "$w {is|are} queued on $d";
    case GBI_IS_HELD:
        return cause->name[0] != '\0'
                   ? "the $n ring holds buffers on $d that other work needs"
                   : "a pipeline or a ring holds buffers on $d that other work needs";
    case GBI_IN_HANDLER:
        return "a handler of the $n ring on $d has not returned, with $c {message|messages} queued";
    case GBI_HAS_MAIL:
        return "the $n ring on $d has $c {message|messages} queued";
    case GBI_IN_CALLBACK:
        return "a callback has not returned{|, and $c are due, counting that one}";
    case GBI_IS_UNPOLLED:
        return "$c {callback is|callbacks are} held, and gb_runtime_poll has not been called";
    case GBI_IS_ACTIVE:
        return "the application's $n, begun by $t, has not ended";
    case GBI_REBUILDS:
        return "$w {waits|wait} for the bytes of a lost device to be computed again";
    case GBI_RESTS:
        return "background work of $n rests while other programs use $d";
    case GBI_BACKS_OFF:
        return "$w {waits|wait} to be tried again after a failure";
    case GBI_IS_LOCKED:
        return "some thread keeps the runtime locked, as a log function that blocks does";
    }
    return "";
}

static void put_quoted(FILE *out, const char *name)
{
    fputc('\'', out);
    gbi_put_name(out, name, GBI_AS_PROSE);
    fputc('\'', out);
}

static void put_work(FILE *out, const gbi_cause *cause)
{
    const bool is_one = cause->count == 1;
    const bool is_launch = cause->name[0] != '\0';
    fprintf(out, "%" PRIu64 " %s", cause->count,
            is_launch ? (is_one ? "launch of " : "launches of ")
                      : (is_one ? "request for a buffer" : "requests for buffers"));
    if (is_launch) {
        put_quoted(out, cause->name);
        fputs(cause->has_other_names ? " and others" : "", out);
    }
}

static void put_field(FILE *out, char field, const gbi_cause *cause)
{
    if (field == 'c' || field == 'b') {
        fprintf(out, "%" PRIu64, field == 'c' ? cause->count : cause->size_bytes);
    } else if (field == 'n') {
        put_quoted(out, cause->name);
    } else if (field == 'd') {
        gbi_put_name(out, cause->device->selector, GBI_AS_PROSE);
    } else if (field == 't') {
        put_thread(out, cause->thread_id);
    } else {
        put_work(out, cause);
    }
}

static void put_pattern(FILE *out, const char *pattern, const gbi_cause *cause)
{
    bool is_skipping = false;
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at == '{' || *at == '|' || *at == '}') {
            is_skipping = *at != '}' && (*at == '{') != (cause->count == 1);
        } else if (!is_skipping && *at == '$') {
            put_field(out, *++at, cause);
        } else if (!is_skipping) {
            fputc(*at, out);
        }
    }
}

void gbi_word_cause(FILE *out, const gbi_cause *cause)
{
    put_pattern(out, pattern_of(cause), cause);
    if (cause->still_ns != 0 && cause->ahead == NULL) {
        fputs("; no progress for ", out);
        gbi_word_duration(out, cause->still_ns);
    }
}

void gbi_word_followers(FILE *out, const gbi_followers *followers)
{
    static const char *const patterns[] = {
        [GBI_TASK_LAUNCH] = "$w {waits|wait} for it",
        [GBI_TASK_READ] = "$c {read waits|reads wait} for it",
        [GBI_TASK_WRITE] = "$c {write waits|writes wait} for it",
        [GBI_TASK_MAP] = "$c {mapping waits|mappings wait} for it",
        [GBI_TASK_HOLD] = "$c {request|requests} of a ring or a pipeline {waits|wait} for it",
        [GBI_TASK_GROUP] = "$c more {launch or transfer waits|launches and transfers wait} for it"};
    gbi_cause work = {.count = followers->count};
    gbi_set_name(work.name, followers->name);
    put_pattern(out, patterns[followers->kind], &work);
}
