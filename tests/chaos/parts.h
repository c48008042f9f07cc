/* What the files of the random graph share. */
#ifndef TESTS_CHAOS_PARTS_H
#define TESTS_CHAOS_PARTS_H

#include "chaos/graph.h"
#include "support/check.h"
#include "support/kernels.h"
#include "support/random.h"

enum { SLOT_COUNT = 5, MOST_WORDS = 700, MOST_TOUCHES = 4, MOST_CAPTURED = 6 };

/* A buffer, and what it would hold if every operation so far had succeeded. */
typedef struct graph_array {
    struct graph_array *older;
    uint32_t number;
    uint32_t count;
    gb_buffer *buffer;
    uint32_t *wrapped; /* or NULL */
    bool is_read_only;
    bool is_released;
    uint32_t words[MOST_WORDS];
    uint8_t fates[MOST_WORDS]; /* verdict.c's */
} graph_array;

typedef struct graph_span {
    graph_array *array;
    uint32_t begin;
    uint32_t count;
} graph_span;

typedef struct graph_launch {
    const char *name;
    gb_kernel *kernel;
    graph_span spans[MOST_TOUCHES];
    gb_access accesses[MOST_TOUCHES];
    size_t span_count;
    uint32_t items;
    uint32_t k;
    const char *selector;
    bool is_split;
} graph_launch;

typedef struct graph_operation {
    struct graph_operation *next;
    const struct graph_operation *whole; /* the replay that it is part of, or NULL */
    uint32_t step;
    char text[160];
    struct {
        graph_span span;
        gb_access access;
    } touches[MOST_TOUCHES];
    size_t touch_count;
    bool has_pieces;    /* it can fail with some of its outputs whole */
    bool is_disturbed;  /* it was cancelled, or has a timeout */
    bool ran_too_soon;  /* behind one that was then retried, and it cannot be undone */
    gb_event *event;    /* until it has ended */
    gb_status status;   /* GB_NOT_READY until then, and for good if it has no event */
    uint32_t *host;     /* what a transfer reads or fills */
    uint32_t *expected; /* what a read should leave there */
    size_t host_count;
} graph_operation;

typedef struct graph {
    gb_runtime *runtime;
    graph_options options;
    graph_tally tally;
    uint32_t step;
    uint64_t random; /* starts anew at each step, so that one can be left out */
    graph_array *slots[SLOT_COUNT];
    graph_array *newest;
    graph_operation *first;
    graph_operation *last;
    gb_kernel *number;
    gb_kernel *blend;
    gb_kernel *plan;
    gb_kernel *by_host;
    gb_kernel *cross;
    uint32_t salt;         /* what that kernel's `user` points to */
    gb_sequence *sequence; /* or NULL */
    graph_launch captured[MOST_CAPTURED];
    size_t captured_count;
    char complaint[1024];
} graph;

static inline uint32_t below(graph *self, uint64_t limit)
{
    return random_below(&self->random, limit);
}

static inline bool one_in(graph *self, uint64_t count)
{
    return below(self, count) == 0;
}

static inline uint32_t *words_in(graph_span span)
{
    return span.array->words + span.begin;
}

#define SPAN_FORMAT "a%u[%u+%u]"
#define SPAN_VALUES(span) (span).array->number, (span).begin, (span).count

/* ---- verdict.c ---- */

void complain(graph *self, const char *format, ...) GB_PRINTF(2);

/* For a call that no fault excuses. False if it failed. */
bool expect_ok(graph *self, gb_status status, const char *what);

graph_operation *begin_operation(graph *self, const char *format, ...) GB_PRINTF(2);
void touch(graph_operation *operation, graph_span span, gb_access access);

/* Takes the outcome, whose sentence is this thread's, and checks the bytes of a read. */
void end_operation(graph *self, graph_operation *operation, gb_status status);
void await_operation(graph *self, graph_operation *operation);

/* Once all have ended: failures must have spread to all that read their outputs, and no further. */
void check_spread_of_failures(graph *self);

/* ---- arrays.c ---- */

/* Of `count` words if the array has that many. 0: any. */
graph_span pick_span(graph *self, bool is_written, uint32_t count);

/* A new handle, which the caller releases. NULL after a complaint. */
gb_buffer *view_of(graph *self, graph_span span);

void fill_slot(graph *self, size_t slot);
void empty_slot(graph *self, size_t slot);
void read_span(graph *self, graph_span span);
void transfer_rows(graph *self, bool is_write);
void write_span(graph *self);
void map_span(graph *self);

/* ---- kernels.c ---- */

void register_kernels(graph *self);
void replace_cross(graph *self);
void release_kernels(graph *self);
void model_plan(const uint32_t *source, uint32_t *target, uint32_t count, uint32_t k);
void model_cross(const uint32_t *a, const uint32_t *b, uint32_t *sum, uint32_t *total,
                 uint32_t count, uint32_t salt);

/* ---- launches.c ---- */

const char *pick_selector(graph *self);
void choose_manner(graph *self, bool may_block, gb_launch_desc *desc, gb_retry_rule *rule);

/* Makes some launches transactional, if the model will be able to learn their outcome. */
void choose_transaction(const graph *self, bool may_block, gb_launch_desc *desc);
/* For one that has just been submitted with an event. It waits for it, or cancels it. */
bool is_rolled_back(graph *self, graph_operation *operation, const gb_launch_desc *desc,
                    bool may_block);

/* These two leave `k` to the caller. `kernel` has the signature of KERNEL_BLEND. */
graph_launch pick_number(graph *self);
graph_launch pick_blend(graph *self, const char *name, gb_kernel *kernel);

/* Does to the arrays what one of those does to the buffers. */
void model_launch(const graph *self, const graph_launch *what);

void launch_any(graph *self, bool may_block);
void launch_chain(graph *self);

/* ---- sequences.c ---- */

void use_sequence(graph *self);
void release_sequence(graph *self);

#endif
