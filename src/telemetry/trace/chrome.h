/* Writes spans to a file as Chrome's trace events. One thread at a time, without the runtime's
 * lock. docs/tracing.md describes the file. */
#ifndef GBI_TELEMETRY_TRACE_CHROME_H
#define GBI_TELEMETRY_TRACE_CHROME_H

#include "base/output.h"
#include "telemetry/trace/cursor.h"

typedef struct gbi_chrome gbi_chrome;

/* Takes the open file over, even if it fails. Time 0 is now. */
gb_status gbi_chrome_create(gbi_output *output, uint64_t unix_offset_ns, gbi_chrome **chrome);

const char *gbi_chrome_path(const gbi_chrome *chrome);

/* A regular file ends, with GB_ERROR_LIMIT, before it would pass that size. */
void gbi_chrome_limit(gbi_chrome *chrome, uint64_t max_size_bytes);

/* Writes the spans, and a mark if some were `dropped` just after them. Gives how many it could not
 * write: after one failure it writes no more, so that the file has no hidden gap. */
uint64_t gbi_chrome_write(gbi_chrome *chrome, gbi_span_cursor cursor, uint64_t dropped);

/* Makes a regular file whole JSON, until the next write. */
void gbi_chrome_round_off(gbi_chrome *chrome);

/* The failure that has ended the writing, with its sentence, or GB_OK. */
gb_status gbi_chrome_status(const gbi_chrome *chrome);

/* Ends the file, and gives its last status. */
gb_status gbi_chrome_destroy(gbi_chrome *chrome);

#endif
