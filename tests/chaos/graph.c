/* Takes a random graph from its first step to its verdict. */
#include "chaos/parts.h"

#include <stdlib.h>

enum { NO_STEP = 1000000 };

static void begin_step(graph *self, uint32_t step)
{
    self->random = random_state_for(self->options.seed * 1000003 + step);
    self->step = step == NO_STEP ? 0 : step;
}

/* One of the latest that has an event, or NULL. */
static graph_operation *pick_unfinished(graph *self)
{
    const uint32_t age = below(self, 4);
    graph_operation *found = NULL;
    for (graph_operation *each = self->first; each != NULL; each = each->next) {
        if (each->event != NULL && (found == NULL || found->step + age < self->step)) {
            found = each;
        }
    }
    return found;
}

static void wait_or_cancel(graph *self)
{
    graph_operation *operation = pick_unfinished(self);
    const bool cancels = self->options.cancels && !one_in(self, 4);
    if (operation == NULL) {
        return;
    }
    begin_operation(self, "%s step %u", cancels ? "cancel" : "wait for", operation->step);
    const gb_status status = cancels ? gb_event_cancel(operation->event) : GB_ERROR_BUSY;
    operation->is_disturbed = status == GB_OK;
    if (status != GB_ERROR_BUSY && expect_ok(self, status, "gb_event_cancel") &&
        gb_event_poll(operation->event) != GB_ERROR_CANCELLED) {
        complain(self, "step %u: %s was cancelled, and does not say so", operation->step,
                 operation->text);
    }
    await_operation(self, operation);
}

/* These are hints, so a fault may fail them in any run. They must not harm the bytes. */
static void tend_a_pool(graph *self)
{
    const size_t index = below(self, gb_device_count(self->runtime));
    gb_device *device = gb_device_get(self->runtime, index);
    const graph_array *array = self->slots[below(self, SLOT_COUNT)];
    if (one_in(self, 2)) {
        begin_operation(self, "trim device %zu", index);
        (void)gb_device_trim(device);
    } else {
        begin_operation(self, "reserve a%u on device %zu", array->number, index);
        (void)gb_buffer_reserve(array->buffer, device);
    }
}

static void take_step(graph *self)
{
    const uint32_t kind = below(self, 100);
    if (kind < 43) {
        launch_any(self, true);
    } else if (kind < 50) {
        use_sequence(self);
    } else if (kind < 58) {
        launch_chain(self);
    } else if (kind < 62) {
        read_span(self, pick_span(self, false, 0));
    } else if (kind < 66) {
        write_span(self);
    } else if (kind < 76) {
        transfer_rows(self, kind < 71);
    } else if (kind < 81) {
        map_span(self);
    } else if (kind < 88) {
        const size_t slot = below(self, SLOT_COUNT);
        empty_slot(self, slot);
        fill_slot(self, slot);
    } else if (kind < 95) {
        wait_or_cancel(self);
    } else if (kind < 97) {
        tend_a_pool(self);
    } else if (kind < 98 || !self->options.has_functions) {
        begin_operation(self, "wait for all");
        expect_ok(self, gb_runtime_wait(self->runtime, GB_WAIT_FOREVER), "gb_runtime_wait");
    } else {
        begin_operation(self, "replace the kernel cross");
        replace_cross(self);
    }
}

/* In pieces, so that bytes with no result do not keep the rest from being checked. */
static void read_back(graph *self, graph_array *array)
{
    const uint32_t piece = self->options.may_fail ? 64 : array->count;
    for (uint32_t begin = 0; begin < array->count; begin += piece) {
        const uint32_t rest = array->count - begin;
        read_span(self, (graph_span){array, begin, rest < piece ? rest : piece});
    }
}

static void conclude(graph *self)
{
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        if (self->slots[slot]->wrapped == NULL || one_in(self, 2)) {
            read_back(self, self->slots[slot]);
        }
        empty_slot(self, slot);
    }
    for (graph_operation *each = self->first; each != NULL; each = each->next) {
        await_operation(self, each);
    }
    release_sequence(self);
    release_kernels(self);
    check_spread_of_failures(self);
}

static void free_records(graph *self)
{
    while (self->first != NULL) {
        graph_operation *operation = self->first;
        self->first = operation->next;
        free(operation->host);
        free(operation->expected);
        free(operation);
    }
    while (self->newest != NULL) {
        graph_array *array = self->newest;
        self->newest = array->older;
        free(array);
    }
}

gb_status graph_run(gb_runtime *runtime, const graph_options *options)
{
    graph self = {.runtime = runtime, .options = *options};
    begin_step(&self, NO_STEP);
    register_kernels(&self);
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        fill_slot(&self, slot);
    }
    for (uint32_t step = 0; step < options->steps && self.complaint[0] == '\0'; step++) {
        if (options->between_steps != NULL) {
            options->between_steps(options->user, step);
        }
        if (step >= 64 || !(options->skipped >> step & 1)) {
            begin_step(&self, step);
            take_step(&self);
        }
    }
    begin_step(&self, options->steps);
    conclude(&self);
    free_records(&self);
    if (options->tally != NULL) {
        options->tally->launches += self.tally.launches;
        options->tally->recorded_launches += self.tally.recorded_launches;
        options->tally->words_compared += self.tally.words_compared;
        options->tally->rollbacks += self.tally.rollbacks;
        options->tally->errors += self.tally.errors;
        options->tally->losses_of_data += self.tally.losses_of_data;
    }
    return self.complaint[0] == '\0' ? GB_OK : gb_fail(GB_ERROR_MISMATCH, "%s", self.complaint);
}
