/* Splits a file into records, and refuses one that is no report. */
#include "job.h"

#include <errno.h>

enum { VERSION = 1, FIRST_READ_BYTES = 1 << 16, MOST_RECORD_BYTES = 16 << 20 };

static const char format_name[] = "gpubridge-report";

/* A window on the file, with a 0 after it. Records are found by parsing and not by line, so that
 * a file which a JSON tool has laid out again reads the same. */
typedef struct reader {
    FILE *file;
    char *bytes;
    size_t at;
    size_t size_bytes;
} reader;

bool begins_like_a_report(const char *bytes, size_t size_bytes)
{
    const char *start = words("{\"format\":\"%s\"", format_name);
    return memcmp(bytes, start, size_bytes < strlen(start) ? size_bytes : strlen(start)) == 0;
}

static bool has_more(reader *from)
{
    while (from->size_bytes - from->at < MOST_RECORD_BYTES && !feof(from->file) &&
           !ferror(from->file)) {
        const size_t left = from->size_bytes - from->at;
        const size_t wanted = left + FIRST_READ_BYTES;
        if (from->at > 0) {
            memmove(from->bytes, from->bytes + from->at, left);
        }
        from->bytes = reallocate(from->bytes, left + wanted + 1);
        from->size_bytes = left + fread(from->bytes + left, 1, wanted, from->file);
        from->bytes[from->size_bytes] = '\0';
        from->at = 0;
    }
    return from->at < from->size_bytes;
}

/* Passes over space, a byte-order mark, a list's punctuation, and the zeros that a crash leaves. */
static bool find_record(reader *from)
{
    while (has_more(from) && strchr(" \t\r\n[,]\xef\xbb\xbf", from->bytes[from->at]) != NULL) {
        from->at++;
    }
    return has_more(from);
}

/* NULL for what is no record, and then the rest of its line is passed over. */
static cJSON *take_record(reader *from)
{
    const char *start = from->bytes + from->at;
    const char *end = NULL;
    cJSON *record = cJSON_ParseWithLengthOpts(start, from->size_bytes - from->at + 1, &end, false);
    if (string_in(record, "type")[0] != '\0' || string_in(record, "format")[0] != '\0') {
        from->at += (size_t)(end - start);
        return record;
    }
    cJSON_Delete(record);
    from->at += strcspn(start, "\r\n");
    return NULL;
}

static gb_status begin_rank(job *all, const cJSON *header, const char *path, size_t most_points)
{
    const double version = number_in(header, "version");
    if (version > VERSION) {
        return REFUSE("'%s' is a report of version %g, and this gpubridge reads version %d; use a "
                      "newer gpubridge",
                      path, version, VERSION);
    }
    if (version != VERSION) {
        return REFUSE("'%s' is damaged: the `version` in its header is not a number from 1 up",
                      path);
    }
    rank *process = APPEND(all->ranks, all->rank_count);
    *process = (rank){.path = path, .most_points = most_points};
    rank_begin(process, header);
    return GB_OK;
}

static gb_status refuse_kind(const reader *from, const cJSON *first, const char *path)
{
    static const struct {
        const char *start;
        const char *advice;
    } kinds[] = {{"\x1f\x8b", "it is compressed; unpack it first"},
                 {"\xff\xfe", "it is in UTF-16; save it as UTF-8"},
                 {"\xfe\xff", "it is in UTF-16; save it as UTF-8"}};
    const char *advice =
        is_same(string_in(first, "type"), "sample")
            ? "its first line, the header, is missing; give the whole file"
            : "give the JSON Lines files that the policy's monitor.file names, and "
              "no trace or text summary";
    for (size_t i = 0; i < COUNT(kinds); i++) {
        advice = strncmp(from->bytes, kinds[i].start, 2) == 0 ? kinds[i].advice : advice;
    }
    return REFUSE("'%s' is not a gpubridge report: %s", path, advice);
}

/* Files that were joined into one have a header for each process. */
static gb_status read_records(job *all, reader *from, const char *path, size_t most_points)
{
    const size_t first_rank = all->rank_count;
    size_t unread_count = 0;
    bool is_line_whole = false; /* the last of those has its end, which a crash does not leave */
    gb_status status = GB_OK;
    while (status == GB_OK && find_record(from)) {
        const size_t began_at = from->at;
        cJSON *record = take_record(from);
        if (is_same(string_in(record, "format"), format_name)) {
            status = begin_rank(all, record, path, most_points);
            unread_count = 0;
        } else if (all->rank_count == first_rank) {
            if (!begins_like_a_report(from->bytes + began_at, from->at - began_at)) {
                status = refuse_kind(from, record, path);
            } else if (find_record(from)) {
                status = REFUSE("'%s' is damaged, or is not a gpubridge report: its first line is "
                                "not a whole header",
                                path);
            }
        } else if (record != NULL) {
            all->ranks[all->rank_count - 1].damaged_count += unread_count;
            rank_add(&all->ranks[all->rank_count - 1], record);
            unread_count = 0;
        } else {
            unread_count++;
            is_line_whole = from->bytes[from->at] != '\0';
        }
        cJSON_Delete(record);
    }
    if (all->rank_count == first_rank) {
        *APPEND(all->blank_paths, all->blank_count) = path;
    } else if (is_line_whole) {
        all->ranks[all->rank_count - 1].damaged_count += unread_count;
    }
    return status;
}

gb_status job_read(job *all, const char *path, size_t most_points)
{
    const char *shown = printable(path);
    reader from = {.file = fopen(path, "rbe")};
    if (from.file == NULL) {
        return REFUSE("cannot read '%s': %s", shown, strerror(errno));
    }

    gb_status status = read_records(all, &from, shown, most_points);
    if (ferror(from.file)) {
        status = REFUSE("cannot read '%s': %s", shown, strerror(errno));
    }
    free(from.bytes);
    fclose(from.file);
    return status;
}
