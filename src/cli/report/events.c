/* The findings and stalls in one process's report. */
#include "rank.h"

enum { MOST_WAITS = 16 };

void rank_add_finding(rank *process, const cJSON *record)
{
    const finding found = {printable(string_in(record, "kind")),
                           printable(string_in(record, "subject")),
                           printable(string_in(record, "text")),
                           printable(string_in(record, "advice")), flag_in(record, "withdrawn")};
    for (size_t i = 0; i < process->finding_count; i++) {
        finding *earlier = &process->findings[i];
        if (is_same(earlier->kind, found.kind) && is_same(earlier->subject, found.subject)) {
            *earlier = found;
            return;
        }
    }
    *APPEND(process->findings, process->finding_count) = found;
}

bool is_mpi_call(const char *function)
{
    return strncmp(function + (function[0] == 'P'), "MPI_", strlen("MPI_")) == 0;
}

static bool has_exchange(const cJSON *record)
{

    EACH_ITEM (stack, record, "stacks") {
        EACH_ITEM (frame, stack, "frames") {
            if (is_mpi_call(string_in(frame, "function"))) {
                return true;
            }
        }
    }
    return false;
}

void rank_add_stall(rank *process, cJSON *record, double seconds)
{
    stall *found = APPEND(process->stalls, process->stall_count);
    *found = (stall){.number = number_in(record, "stall"),
                     .began = fmax(seconds - zero_if_unknown(number_in(record, "still")), 0),
                     .ended = NAN,
                     .kind = "",
                     .name = "",
                     .lines = "",
                     .is_exchange = has_exchange(record)};
    size_t count = 0;
    EACH_ITEM (wait, record, "waits") {
        if (number_in(wait, "stall") == found->number) {
            found->is_exchange |= is_same(string_in(wait, "kind"), "activity");
            if (found->kind[0] == '\0') {
                found->kind = printable(string_in(wait, "kind"));
                found->name = printable(string_in(wait, "name"));
            }
        }
        if (count++ < MOST_WAITS) {
            const int depth = (int)fmin(zero_if_unknown(number_in(wait, "depth")), 8);
            found->lines =
                words("%s%*s%s\n", found->lines, 2 * depth, "", printable(string_in(wait, "text")));
        }
    }
    if (count > MOST_WAITS) {
        found->lines = words("%sand %zu more\n", found->lines, count - MOST_WAITS);
    }
    if (first_in(record, "stacks") != NULL) {
        cJSON_Delete(process->stacks);
        process->stacks = cJSON_DetachItemFromObjectCaseSensitive(record, "stacks");
    }
}

void rank_end_stall(rank *process, const cJSON *record, double seconds)
{
    for (size_t i = process->stall_count; i-- > 0;) {
        stall *found = &process->stalls[i];
        if (found->number == number_in(record, "stall")) {
            found->ended = fmax(seconds, found->began);
            return;
        }
    }
}

double stall_end(const rank *process, const stall *wait)
{
    return isnan(wait->ended) ? process->duration : wait->ended;
}
