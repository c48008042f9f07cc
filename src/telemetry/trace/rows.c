/* Deals spans into the rows of a timeline. */
#include "telemetry/trace/rows.h"

int gbi_rows_place(gbi_rows *rows, uint64_t *start_ns, uint64_t end_ns, bool may_be_cut)
{
    int row = 0;
    int earliest = 0;
    for (; row < rows->count && rows->free_at_ns[row] > *start_ns; row++) {
        earliest = rows->free_at_ns[row] < rows->free_at_ns[earliest] ? row : earliest;
    }
    if (row == rows->count && may_be_cut && row >= GBI_QUEUE_ROWS &&
        rows->free_at_ns[earliest] + 1 < end_ns) {
        row = earliest;
        *start_ns = rows->free_at_ns[row];
    }
    if (row == GBI_MAX_ROWS) {
        return -1;
    }
    rows->count += row == rows->count;
    rows->free_at_ns[row] = end_ns;
    return row;
}
