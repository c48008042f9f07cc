/* The graph's sequence, which is captured at one step and replayed at that and later ones. */
#include "chaos/parts.h"

void release_sequence(graph *self)
{
    gb_sequence_stats stats = {.struct_size = sizeof stats};
    if (self->sequence != NULL) {
        expect_ok(self, gb_sequence_get_stats(self->sequence, &stats), "gb_sequence_get_stats");
    }
    self->tally.recorded_launches += stats.recorded_launches;
    gb_sequence_release(self->sequence);
    self->sequence = NULL;
    self->captured_count = 0;
}

static void capture(graph *self)
{
    const uint32_t kind = below(self, self->options.has_functions ? 12 : 11);
    graph_launch what = kind < 2    ? pick_number(self)
                        : kind < 9  ? pick_blend(self, "blend", self->blend)
                        : kind < 11 ? pick_blend(self, "plan", self->plan)
                                    : pick_blend(self, "by_host", self->by_host);
    what.k = random_next(&self->random);
    gb_arg args[MOST_TOUCHES + 1];
    for (size_t i = 0; i < what.span_count; i++) {
        args[i] = gb_arg_buffer(view_of(self, what.spans[i]));
    }
    args[what.span_count] = gb_arg_u32(what.k);
    expect_ok(self,
              gb_sequence_add(self->sequence, what.kernel, gb_range_1d(what.items), args,
                              what.span_count + 1),
              "gb_sequence_add");
    for (size_t i = 0; i < what.span_count; i++) {
        expect_ok(self, gb_buffer_release(args[i].as.buffer), "releasing a view");
    }
    self->captured[self->captured_count++] = what;
}

/* It keeps any other buffer alive. */
static bool has_released_wrap(const graph *self)
{
    for (size_t i = 0; i < self->captured_count; i++) {
        for (size_t k = 0; k < self->captured[i].span_count; k++) {
            const graph_array *array = self->captured[i].spans[k].array;
            if (array->is_released && array->wrapped != NULL) {
                return true;
            }
        }
    }
    return false;
}

/* Each launch is an operation of its own, which is known to have succeeded if the replay has. */
static void follow_replay(graph *self, const graph_operation *replay)
{
    for (size_t i = 0; i < self->captured_count; i++) {
        const graph_launch *what = &self->captured[i];
        const graph_span target = what->spans[what->span_count - 1];
        graph_operation *operation = begin_operation(
            self, "  %s from " SPAN_FORMAT " to " SPAN_FORMAT " over %u", what->name,
            SPAN_VALUES(what->spans[0]), SPAN_VALUES(target), what->items);
        operation->whole = replay;
        operation->has_pieces = what->kernel == self->plan;
        for (size_t k = 0; k < what->span_count; k++) {
            touch(operation, what->spans[k], what->accesses[k]);
        }
        model_launch(self, what);
        self->tally.launches++;
    }
}

static void replay(graph *self, const char *selector, bool waits)
{
    gb_retry_rule rule = {.struct_size = sizeof rule};
    gb_launch_desc desc = {.struct_size = sizeof desc, .device = selector};
    choose_manner(self, false, &desc, &rule);
    choose_transaction(self, true, &desc);
    graph_operation *operation =
        begin_operation(self, "replay on %s, flags %u%s%s", selector, desc.flags,
                        desc.retry != NULL ? ", own rule" : "", desc.timeout_ns ? ", timeout" : "");
    operation->has_pieces = true;
    const gb_status status = gb_sequence_replay(self->sequence, &desc, &operation->event);
    if (status != GB_OK) {
        end_operation(self, operation, status);
        return;
    }
    if (is_rolled_back(self, operation, &desc, true)) {
        return;
    }
    follow_replay(self, operation);
    if (waits) {
        await_operation(self, operation);
    }
}

void use_sequence(graph *self)
{
    if (has_released_wrap(self)) {
        begin_operation(self, "replay with a wrap that has been released");
        if (gb_sequence_replay(self->sequence, NULL, NULL) == GB_OK) {
            complain(self, "step %u: a replay took a wrap that has been released", self->step);
        }
        release_sequence(self);
    } else if (self->captured_count == MOST_CAPTURED || one_in(self, 4)) {
        release_sequence(self);
    }
    if (self->sequence == NULL) {
        begin_operation(self, "capture a new sequence");
        expect_ok(self, gb_sequence_create(self->runtime, &self->sequence), "gb_sequence_create");
    }
    uint32_t additions = self->captured_count == 0 ? 2 + below(self, 3) : one_in(self, 6);
    for (; additions > 0; additions--) {
        capture(self);
    }
    const char *selector = pick_selector(self);
    const bool waits = one_in(self, 2);
    for (uint32_t count = 1 + below(self, 8); count > 0; count--) {
        replay(self, selector, waits);
    }
}
