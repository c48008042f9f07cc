/* The graph's launches. */
#include "chaos/parts.h"

const char *pick_selector(graph *self)
{
    size_t count = 0;
    while (self->options.selectors != NULL && self->options.selectors[count] != NULL) {
        count++;
    }
    return count > 0 ? self->options.selectors[below(self, count)] : "auto";
}

static bool overlap(graph_span a, graph_span b)
{
    return a.array == b.array && a.begin < b.begin + b.count && b.begin < a.begin + a.count;
}

/* It draws nothing from the graph's own stream, so a seed makes the same calls with no tenants. */
static void choose_owner(const graph *self, gb_launch_desc *desc)
{
    uint64_t random = random_state_for(self->random);
    size_t count = 0;
    while (self->options.tenants[count] != NULL) {
        count++;
    }
    desc->tenant = self->options.tenants[random_below(&random, count + 1)];
    desc->priority = random_below(&random, GB_PRIORITY_URGENT + 1);
    if (self->options.trace != NULL) {
        fprintf(self->options.trace, "  next: priority %d, tenant %s\n", desc->priority,
                desc->tenant != NULL ? desc->tenant : "none");
    }
}

void choose_manner(graph *self, bool may_block, gb_launch_desc *desc, gb_retry_rule *rule)
{
    if (self->options.tenants != NULL) {
        choose_owner(self, desc);
    }
    const uint32_t manner = below(self, 10);
    desc->flags = manner == 0 && may_block ? GB_LAUNCH_WAIT : manner < 3 ? GB_LAUNCH_NO_BLOCK : 0;
    desc->flags |= self->options.may_fail && one_in(self, 8) ? 0 : GB_LAUNCH_FALLBACK;
    if (self->options.may_fail && one_in(self, 8)) {
        rule->flags = one_in(self, 2) ? GB_RETRY_SAME_DEVICE : GB_RETRY_OTHER_DEVICES;
        rule->attempts = below(self, 3);
        desc->retry = rule;
    }
    if (self->options.cancels && one_in(self, 12)) {
        desc->timeout_ns = UINT64_C(1) << below(self, 22);
    }
}

/* It leaves the graph's own numbers alone, and so the rest of the program as it would be. */
static uint32_t aside(const graph *self, uint64_t salt, uint32_t limit)
{
    uint64_t state = random_state_for(self->random + salt);
    return random_below(&state, limit);
}

void choose_transaction(const graph *self, bool may_block, gb_launch_desc *desc)
{
    const bool can_learn_outcome = !self->options.may_fail || may_block || self->options.cancels;
    desc->flags |= can_learn_outcome && aside(self, 1, 4) == 0 ? GB_LAUNCH_TRANSACTIONAL : 0;
}

/* A cancelled one may still be running, so the steps that follow are queued behind it. */
bool is_rolled_back(graph *self, graph_operation *operation, const gb_launch_desc *desc,
                    bool may_block)
{
    if (!(desc->flags & GB_LAUNCH_TRANSACTIONAL) || !self->options.may_fail) {
        return false;
    }
    if (operation->event != NULL && self->options.cancels &&
        (!may_block || aside(self, 2, 2) == 0)) {
        (void)gb_event_wait(operation->event, (UINT64_C(1) << aside(self, 3, 19)) - 1);
        operation->is_disturbed = gb_event_cancel(operation->event) == GB_OK;
    }
    await_operation(self, operation);
    self->tally.rollbacks += operation->status != GB_OK;
    return operation->status != GB_OK;
}

/* The reversed input of `cross` has no division, so each part reads all of it. */
static gb_status launch_split(graph *self, const graph_launch *what, const gb_launch_desc *desc,
                              const gb_arg *args, size_t arg_count, gb_event **event)
{
    static const gb_division of_blend[] = {{"source", .row_bytes = 4}, {"target", .row_bytes = 4}};
    static const gb_division of_cross[] = {
        {"b", .halo_rows = 3}, {.param = "sum"}, {.param = "total"}};
    gb_share shares[] = {{"cpu", 1}, {"gpu", 1}};
    shares[below(self, 2)].weight += below(self, 4);
    const bool is_cross = what->kernel == self->cross;
    const gb_split_desc split = {.struct_size = sizeof split,
                                 .divisions = is_cross ? of_cross : of_blend,
                                 .division_count = is_cross ? 3 : 2,
                                 .shares = shares,
                                 .share_count = one_in(self, 4) ? 0 : COUNT_OF(shares)};
    return gb_launch_split(what->kernel, desc, &split, args, arg_count, event);
}

/* False if it was refused or rolled back, which changes nothing. */
static bool submit(graph *self, const graph_launch *what, bool may_block)
{
    gb_retry_rule rule = {.struct_size = sizeof rule};
    gb_launch_desc desc = {
        .struct_size = sizeof desc, .range = gb_range_1d(what->items), .device = what->selector};
    choose_manner(self, may_block, &desc, &rule);
    choose_transaction(self, may_block, &desc);
    const bool has_event =
        !one_in(self, 6) || (desc.flags & (GB_LAUNCH_WAIT | GB_LAUNCH_TRANSACTIONAL));

    gb_arg args[MOST_TOUCHES + 1];
    char spans[80] = "";
    for (size_t i = 0, length = 0; i < what->span_count; i++) {
        args[i] = gb_arg_buffer(view_of(self, what->spans[i]));
        length += (size_t)snprintf(spans + length, sizeof spans - length, " " SPAN_FORMAT,
                                   SPAN_VALUES(what->spans[i]));
    }
    args[what->span_count] = gb_arg_u32(what->k);
    graph_operation *operation =
        begin_operation(self, "%s%s%s over %u on %s, flags %u%s%s", what->is_split ? "split " : "",
                        what->name, spans, what->items, what->selector, desc.flags,
                        desc.retry != NULL ? ", own rule" : "", desc.timeout_ns ? ", timeout" : "");
    operation->has_pieces = what->kernel == self->plan || what->is_split;

    /* A waiting launch's status could be a refusal or a failure, and those differ for the model. */
    const bool waits_apart = self->options.may_fail && (desc.flags & GB_LAUNCH_WAIT);
    desc.flags &= waits_apart ? ~(uint32_t)GB_LAUNCH_WAIT : ~0U;
    const size_t arg_count = what->span_count + (what->kernel != self->cross);
    gb_event **event = has_event ? &operation->event : NULL;
    const gb_status status = what->is_split
                                 ? launch_split(self, what, &desc, args, arg_count, event)
                                 : gb_launch(what->kernel, &desc, args, arg_count, event);
    if (status != GB_OK) {
        end_operation(self, operation, status);
    } else if (waits_apart) {
        await_operation(self, operation);
    }
    const bool counts = status == GB_OK && !is_rolled_back(self, operation, &desc, may_block);
    for (size_t i = 0; i < what->span_count; i++) {
        if (counts) {
            touch(operation, what->spans[i], what->accesses[i]);
        } else if (status == GB_OK && what->accesses[i] != GB_OVERWRITE) {
            touch(operation, what->spans[i], GB_READ);
        }
        expect_ok(self, gb_buffer_release(args[i].as.buffer), "releasing a view");
    }
    self->tally.launches++;
    return counts;
}

graph_launch pick_number(graph *self)
{
    graph_launch what = {"number", self->number, .accesses = {GB_OVERWRITE}, .span_count = 1};
    what.spans[0] = pick_span(self, true, 0);
    what.items = what.spans[0].count;
    what.selector = pick_selector(self);
    return what;
}

/* The two are apart or the very same, and the range may leave the ends of both alone. */
graph_launch pick_blend(graph *self, const char *name, gb_kernel *kernel)
{
    graph_launch what = {name, kernel, .accesses = {GB_READ, GB_READ_WRITE}, .span_count = 2};
    const graph_span target = what.spans[1] = pick_span(self, true, 0);
    const graph_span source = pick_span(self, false, target.count);
    what.spans[0] = overlap(source, target) ? target : source;
    what.items = one_in(self, 5) ? 1 + below(self, what.spans[0].count) : what.spans[0].count;
    what.selector = pick_selector(self);
    what.is_split = kernel == self->blend && self->options.splits && one_in(self, 4);
    return what;
}

void model_launch(const graph *self, const graph_launch *what)
{
    const uint32_t *source = words_in(what->spans[0]);
    uint32_t *target = words_in(what->spans[what->span_count - 1]);
    if (what->kernel == self->plan) {
        model_plan(source, target, what->items, what->k);
        return;
    }
    for (uint32_t i = 0; i < what->items; i++) {
        target[i] = what->kernel == self->number ? number_at(what->k, i, 0, 0)
                                                 : blend_of(target[i], source[i], what->k);
    }
}

static void launch_picked(graph *self, graph_launch what, bool may_block)
{
    what.k = random_next(&self->random);
    if (submit(self, &what, may_block)) {
        model_launch(self, &what);
    }
}

/* Two inputs that may overlap in any way, and two outputs. */
static void launch_cross(graph *self, bool may_block)
{
    graph_launch what = {"cross", self->cross, .span_count = 4,
                         .accesses = {GB_READ, GB_READ, GB_OVERWRITE, GB_READ_WRITE}};
    graph_span *spans = what.spans;
    what.selector = pick_selector(self);
    what.is_split = self->options.splits && one_in(self, 4);
    for (uint32_t tries = 0; tries < 20; tries++) {
        what.items = 1 + below(self, 256);
        bool fits = true;
        for (size_t i = 0; i < what.span_count; i++) {
            spans[i] = pick_span(self, i >= 2, what.items);
            fits &= spans[i].count == what.items;
            for (size_t j = 0; j < i && i >= 2; j++) {
                fits &= !overlap(spans[i], spans[j]);
            }
        }
        if (!fits) {
            continue;
        }
        if (submit(self, &what, may_block)) {
            model_cross(words_in(spans[0]), words_in(spans[1]), words_in(spans[2]),
                        words_in(spans[3]), what.items, self->salt);
        }
        return;
    }
}

void launch_any(graph *self, bool may_block)
{
    const uint32_t kind = below(self, self->options.has_functions ? 12 : 8);
    if (kind < 2) {
        launch_picked(self, pick_number(self), may_block);
    } else if (kind < 7) {
        launch_picked(self, pick_blend(self, "blend", self->blend), may_block);
    } else if (kind < 8) {
        launch_picked(self, pick_blend(self, "plan", self->plan), may_block);
    } else if (kind < 9) {
        launch_picked(self, pick_blend(self, "by_host", self->by_host), may_block);
    } else {
        launch_cross(self, may_block);
    }
}

void launch_chain(graph *self)
{
    const graph_launch what = pick_blend(self, "blend", self->blend);
    for (uint32_t count = 2 + below(self, one_in(self, 8) ? 40 : 6); count > 0; count--) {
        launch_picked(self, what, false);
    }
}
