/* Records the graph's operations, and judges their outcomes. */
#include "chaos/parts.h"

#include <inttypes.h>
#include <stdlib.h>

void complain(graph *self, const char *format, ...)
{
    if (self->complaint[0] != '\0') {
        return;
    }
    const int length =
        snprintf(self->complaint, sizeof self->complaint, "seed %" PRIu64 ": ", self->options.seed);
    va_list values;
    va_start(values, format);
    vsnprintf(self->complaint + length, sizeof self->complaint - (size_t)length, format, values);
    va_end(values);
    if (self->options.trace != NULL) {
        fprintf(self->options.trace, "WRONG: %s\n", self->complaint);
    }
}

bool expect_ok(graph *self, gb_status status, const char *what)
{
    if (status != GB_OK) {
        complain(self, "step %u: %s gave %s: %s", self->step, what, gb_status_name(status),
                 gb_last_error());
    }
    return status == GB_OK;
}

graph_operation *begin_operation(graph *self, const char *format, ...)
{
    graph_operation *operation = checked_calloc(sizeof *operation);
    operation->step = self->step;
    operation->status = GB_NOT_READY;
    va_list values;
    va_start(values, format);
    vsnprintf(operation->text, sizeof operation->text, format, values);
    va_end(values);
    *(self->last != NULL ? &self->last->next : &self->first) = operation;
    if (self->options.trace != NULL) {
        fprintf(self->options.trace, "step %u: %s\n", self->step, operation->text);
    }
    return self->last = operation;
}

void touch(graph_operation *operation, graph_span span, gb_access access)
{
    operation->touches[operation->touch_count].span = span;
    operation->touches[operation->touch_count++].access = access;
}

static bool is_fitting(const graph_operation *operation, gb_status status)
{
    switch (status) {
    case GB_ERROR_DEPENDENCY:
    case GB_ERROR_DATA_LOST:
    case GB_ERROR_DEVICE_LOST:
    case GB_ERROR_DEVICE_FAULT:
    case GB_ERROR_NO_DEVICE:
    case GB_ERROR_OUT_OF_MEMORY:
    case GB_ERROR_TRANSIENT:
    case GB_ERROR_TIMEOUT:
    case GB_ERROR_DRIVER:
    case GB_ERROR_QUOTA:
        return gb_last_error()[0] != '\0';
    default:
        return status == GB_ERROR_CANCELLED && operation->is_disturbed;
    }
}

static void compare(graph *self, const graph_operation *operation)
{
    size_t wrong = 0;
    size_t first = 0;
    for (size_t i = operation->host_count; i-- > 0;) {
        if (operation->host[i] != operation->expected[i]) {
            wrong++;
            first = i;
        }
    }
    self->tally.words_compared += operation->host_count;
    if (wrong > 0) {
        complain(self, "step %u: %s has %zu wrong words; word %zu is %#x, not %#x", operation->step,
                 operation->text, wrong, first, operation->host[first], operation->expected[first]);
    }
}

void end_operation(graph *self, graph_operation *operation, gb_status status)
{
    operation->status = status;
    if (status == GB_OK && operation->expected != NULL) {
        compare(self, operation);
    } else if (status != GB_OK) {
        operation->ran_too_soon = strstr(gb_last_error(), "ran behind a launch") != NULL;
        self->tally.errors++;
        self->tally.losses_of_data += status == GB_ERROR_DATA_LOST;
        if (self->options.trace != NULL) {
            fprintf(self->options.trace, "  step %u's %s gave %s: %s\n", operation->step,
                    operation->text, gb_status_name(status), gb_last_error());
        }
        if (!self->options.may_fail || !is_fitting(operation, status)) {
            complain(self, "step %u: %s gave %s: %s", operation->step, operation->text,
                     gb_status_name(status), gb_last_error());
        }
    }
    /* The memory is the caller's again. If the runtime still counts on it, that will show. */
    random_fill(operation->host, operation->host_count * sizeof *operation->host, 0);
    free(operation->host);
    free(operation->expected);
    operation->host = operation->expected = NULL;
    operation->host_count = 0;
}

void await_operation(graph *self, graph_operation *operation)
{
    if (operation->event != NULL) {
        end_operation(self, operation, gb_event_wait(operation->event, GB_WAIT_FOREVER));
        gb_event_release(operation->event);
        operation->event = NULL;
    }
}

/* In order of doubt. */
enum fate { FATE_WHOLE, FATE_EITHER, FATE_FAILED };

static enum fate worst_input(const graph_operation *operation)
{
    enum fate worst = FATE_WHOLE;
    for (size_t t = 0; t < operation->touch_count; t++) {
        const graph_span span = operation->touches[t].span;
        for (uint32_t i = 0; i < span.count && operation->touches[t].access != GB_OVERWRITE; i++) {
            const enum fate fate = span.array->fates[span.begin + i];
            worst = fate > worst ? fate : worst;
        }
    }
    return worst;
}

static bool has_succeeded(const graph_operation *operation)
{
    return (operation->whole != NULL ? operation->whole : operation)->status == GB_OK;
}

static enum fate fate_of_outputs(const graph *self, const graph_operation *operation,
                                 enum fate input)
{
    if (has_succeeded(operation) || !self->options.may_fail) {
        return FATE_WHOLE;
    }
    const bool has_failed = operation->status != GB_NOT_READY || input == FATE_FAILED;
    return has_failed && !operation->has_pieces ? FATE_FAILED : FATE_EITHER;
}

void check_spread_of_failures(graph *self)
{
    for (const graph_operation *each = self->first; each != NULL; each = each->next) {
        const enum fate input = worst_input(each);
        if (has_succeeded(each) && input == FATE_FAILED) {
            complain(self, "step %u: %s succeeded on the output of work that failed", each->step,
                     each->text);
        }
        if (each->status == GB_ERROR_DEPENDENCY && input == FATE_WHOLE && !each->has_pieces &&
            !each->ran_too_soon) {
            complain(self, "step %u: %s blames earlier work, which succeeded", each->step,
                     each->text);
        }
        for (size_t t = 0; t < each->touch_count; t++) {
            const graph_span span = each->touches[t].span;
            if (each->touches[t].access != GB_READ) {
                memset(span.array->fates + span.begin, (int)fate_of_outputs(self, each, input),
                       span.count);
            }
        }
    }
}
