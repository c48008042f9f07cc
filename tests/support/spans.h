/* Keeps the spans that support/runtime.h's runtime gives to a callback. */
#ifndef TESTS_SUPPORT_SPANS_H
#define TESTS_SUPPORT_SPANS_H

#include "support/runtime.h"

enum { MOST_SPANS = 8192 };

/* The test's thread may read these after a flush. */
extern gb_span spans[MOST_SPANS];
extern size_t span_count;

/* A gb_span_function. */
void keep_span(void *user, const gb_span *span);

/* Forgets earlier spans, and starts a trace that keeps them. */
void keep_spans(gb_trace_desc desc);

/* Waits for all work, and flushes. */
void collect_spans(void);

/* `name` may be NULL for any, and `launch` 0. */
size_t count_spans(gb_span_kind kind, const char *name, uint64_t launch);
/* There must be just one. */
const gb_span *the_span(gb_span_kind kind, const char *name, uint64_t launch);

/* A sampled context whose bytes follow from `seed`, in scratch memory. */
gb_trace_context *new_context(uint8_t seed);
void assert_child_of(const gb_span *span, const gb_trace_context *context);

/* No two have one ID, none ends before it starts, and each queue's waits add up. */
void assert_spans_are_sound(void);

#endif
