/* Deals spans into the rows of a timeline so that none overlaps another in its row. A viewer nests
 * or drops those that do. */
#ifndef GBI_TELEMETRY_TRACE_ROWS_H
#define GBI_TELEMETRY_TRACE_ROWS_H

#include <stdbool.h>
#include <stdint.h>

#define GBI_MAX_ROWS 64

/* A flood queues thousands of launches at once, and nobody can read as many rows. */
#define GBI_QUEUE_ROWS 8

/* The rows for one kind of span on one device. All zeros has none. */
typedef struct gbi_rows {
    int count;
    uint64_t free_at_ns[GBI_MAX_ROWS];
} gbi_rows;

/* Gives the span's row, or -1 if none can take it. Spans may come in any order. One that
 * `may_be_cut` has its start moved up rather than add a row past GBI_QUEUE_ROWS. */
int gbi_rows_place(gbi_rows *rows, uint64_t *start_ns, uint64_t end_ns, bool may_be_cut);

#endif
