/* The public functions that capture a sequence and replay it. */
#include "runtime/sequence/sequence.h"

#include <string.h>

#define CHECK_SEQUENCE(sequence)                                                                   \
    GBI_CHECK_HANDLE(sequence, GBI_TAG_SEQUENCE, &(sequence)->runtime->context)

gb_status gb_sequence_create(gb_runtime *runtime, gb_sequence **sequence)
{
    GBI_CLEAR_RESULT(sequence);
    GBI_CHECK_RUNTIME(runtime);
    gb_sequence *made = calloc(1, sizeof *made);
    if (made == NULL) {
        return GBI_NO_MEMORY();
    }
    made->tag = GBI_TAG_SEQUENCE;
    made->runtime = runtime;
    *sequence = made;
    gbi_enter(runtime);
    gbi_list_append(&runtime->sequences, &made->link);
    return gbi_leave(runtime, GB_OK);
}

static bool has_buffer(const gb_arg *arg)
{
    return arg->kind == GB_ARG_BUFFER && arg->as.buffer != NULL;
}

/* How much of `values` it takes. */
static size_t value_slots(const gb_arg *arg)
{
    return arg->kind == GB_ARG_VALUE && arg->type == GB_TYPE_BYTES
               ? (size_t)gbi_divide_up(arg->size_bytes, sizeof(max_align_t))
               : 0;
}

/* The first of `args` with the same handle as the one at `index`. */
static uint32_t first_with_buffer(const gb_arg *args, uint32_t index)
{
    uint32_t first = 0;
    while (!has_buffer(&args[first]) || args[first].as.buffer != args[index].as.buffer) {
        first++;
    }
    return first;
}

/* Those of the first `count` arguments. */
static void release_views(const gb_arg *args, uint32_t count)
{
    for (uint32_t i = count; i-- > 0;) {
        if (has_buffer(&args[i]) && first_with_buffer(args, i) == i) {
            gbi_buffer_release(args[i].as.buffer);
        }
    }
}

/* A plan may compare handles, so those that were the same stay so. */
static gb_status take_view(const gbi_invocation *given, uint32_t index, gb_arg *kept)
{
    const gb_arg *arg = &given->args[index];
    gb_buffer *buffer = arg->as.buffer;
    if (buffer->storage->wrap != NULL) {
        GBI_TRY(
            gbi_wrap_check(buffer->storage->wrap, given->kernel->signature.params[index].access));
    }
    const uint32_t first = first_with_buffer(given->args, index);
    kept[index].as.buffer = kept[first].as.buffer;
    return first == index ? gbi_buffer_view(buffer, 0, buffer->size_bytes, &kept[index].as.buffer)
                          : GB_OK;
}

static gb_status keep_arguments(gbi_captured *captured, const gbi_invocation *given)
{
    gb_arg *kept = captured->invocation.args;
    max_align_t *value = captured->values;
    for (uint32_t i = 0; i < given->kernel->signature.count; i++) {
        const gb_arg *arg = &given->args[i];
        kept[i] = *arg;
        const gb_status status = has_buffer(arg) ? take_view(given, i, kept) : GB_OK;
        if (status != GB_OK) {
            release_views(kept, i);
            return gbi_blame_argument(status, given->kernel, i);
        }
        if (value_slots(arg) != 0) {
            kept[i].as.bytes = memcpy(value, arg->as.bytes, (size_t)arg->size_bytes);
            value += value_slots(arg);
        }
    }
    return GB_OK;
}

static void drop_scripts(gb_sequence *sequence)
{
    for (uint32_t i = 0; i < sequence->runtime->devices.count; i++) {
        gbi_sequence_drop_script(sequence, i);
    }
}

void gbi_sequences_drop_scripts(gb_runtime *runtime)
{
    GBI_LIST_EACH (link, &runtime->sequences) {
        drop_scripts(GBI_CONTAINER(link, gb_sequence, link));
    }
}

static gb_status capture(gb_sequence *sequence, const gbi_invocation *invocation)
{
    if (sequence->callers != 0) {
        return GBI_FAIL(GB_ERROR_BUSY, "a sequence cannot grow during a call that replays it");
    }
    size_t slots = 0;
    for (uint32_t i = 0; i < invocation->kernel->signature.count; i++) {
        slots += value_slots(&invocation->args[i]);
    }
    gbi_captured *captured = calloc(1, sizeof *captured + slots * sizeof(max_align_t));
    if (captured == NULL) {
        return GBI_NO_MEMORY();
    }
    const gb_status status = keep_arguments(captured, invocation);
    if (status != GB_OK) {
        free(captured);
        return status;
    }
    captured->invocation.kernel = invocation->kernel;
    captured->invocation.range = invocation->range;
    captured->invocation.is_shaped = invocation->is_shaped;
    invocation->kernel->references++;
    gbi_list_append(&sequence->captured, &captured->link);
    drop_scripts(sequence);
    gbi_settle(&sequence->runtime->scheduler, NULL);
    return GB_OK;
}

gb_status gb_sequence_add(gb_sequence *sequence, gb_kernel *kernel, gb_range range,
                          const gb_arg *args, size_t arg_count)
{
    CHECK_SEQUENCE(sequence);
    GBI_CHECK_KERNEL(kernel);
    gb_runtime *runtime = sequence->runtime;
    if (kernel->context != &runtime->context) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "'%s' belongs to another runtime", kernel->id);
    }
    gbi_invocation invocation;
    GBI_TRY(gbi_invocation_init(&invocation, kernel, &range, args, arg_count));
    gbi_enter(runtime);
    return gbi_leave(runtime, capture(sequence, &invocation));
}

/* With no launch to refuse it. */
static gb_status check_selector(gb_runtime *runtime, const gbi_target *target)
{
    const gbi_selection *found = NULL;
    GBI_TRY(gbi_devices_look_up(&runtime->devices, target->selector, &found));
    return found->set != 0 || found->is_auto || target->may_fall_back
               ? GB_OK
               : gbi_devices_explain_none(&runtime->devices, target->selector);
}

static gb_status make_tasks(gb_sequence *sequence, const gbi_target *target, gbi_list *tasks)
{
    if (gbi_list_is_empty(&sequence->captured) && target->selector != NULL) {
        GBI_TRY(check_selector(sequence->runtime, target));
    }
    gbi_script *script = NULL;
    GBI_TRY(gbi_sequence_choose(sequence, target, &script));
    gbi_script_load(script); /* side by side, where the launches would ask in turn */
    return gbi_script_add_replay(script, target->retry, tasks);
}

gb_status gb_sequence_replay(gb_sequence *sequence, const gb_launch_desc *desc, gb_event **event)
{
    if (event != NULL) {
        *event = NULL;
    }
    CHECK_SEQUENCE(sequence);
    gbi_launch_request request;
    GBI_TRY(gbi_launch_request_read(&request, desc));
    if (request.range.dimensions != 0) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "a replay takes no range: each launch has the one that it was added with");
    }
    gb_runtime *runtime = sequence->runtime;
    gbi_list tasks = {0};
    gbi_enter(runtime);
    sequence->callers++;
    const gb_status status = make_tasks(sequence, &request.target, &tasks);
    sequence->callers--;
    return gbi_conclude_launch(runtime, status, &tasks, &request, event);
}

gb_status gb_sequence_get_stats(gb_sequence *sequence, gb_sequence_stats *stats)
{
    CHECK_SEQUENCE(sequence);
    GBI_REQUIRE(stats);
    gbi_enter(sequence->runtime);
    const gb_sequence_stats own = sequence->stats;
    gbi_leave(sequence->runtime, GB_OK);
    return gbi_struct_write(stats, &own, sizeof own, "gb_sequence_stats");
}

static void destroy(gb_sequence *sequence)
{
    drop_scripts(sequence);
    for (gbi_link *link; (link = gbi_list_pop(&sequence->captured)) != NULL;) {
        gbi_captured *captured = gbi_captured_of(link);
        release_views(captured->invocation.args, captured->invocation.kernel->signature.count);
        gbi_kernel_release(captured->invocation.kernel);
        free(captured);
    }
    sequence->tag = GBI_TAG_NONE;
    free(sequence);
}

static gb_status check_sequence(const gb_sequence *sequence)
{
    CHECK_SEQUENCE(sequence);
    return GB_OK;
}

void gb_sequence_release(gb_sequence *sequence)
{
    if (sequence == NULL || check_sequence(sequence) != GB_OK) {
        return;
    }
    gb_runtime *runtime = sequence->runtime;
    gbi_enter(runtime);
    gbi_list_remove(&runtime->sequences, &sequence->link);
    destroy(sequence);
    gbi_settle(&runtime->scheduler, NULL);
    gbi_leave(runtime, GB_OK);
}

void gbi_sequences_free(gb_runtime *runtime)
{
    for (gbi_link *link; (link = gbi_list_pop(&runtime->sequences)) != NULL;) {
        destroy(GBI_CONTAINER(link, gb_sequence, link));
    }
}
