/* Checks a launch's arguments and range against the kernel's signature and shape function. */
#include "catalog/arguments.h"

#include "memory/storage.h"

#include <gpubridge/pipeline.h>

#include <inttypes.h>
#include <string.h>

#define REFUSE(...) GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

/* Far more than any device has, and low enough that the sum of all fits 32 bits. */
#define MAX_LOCAL_BYTES (64 * GBI_MIB)

gb_status gbi_blame_argument(gb_status status, const gb_kernel *kernel, uint32_t index)
{
    return gb_fail(status, "argument %u (`%s`) of '%s': %s", index,
                   kernel->signature.params[index].name, kernel->id, gb_last_error());
}

static const char *kind_name(unsigned kind)
{
    switch (kind) {
    case GB_ARG_VALUE:
        return "a value";
    case GB_ARG_BUFFER:
        return "a buffer";
    case GB_ARG_LOCAL:
        return "local memory";
    case GB_ARG_ITEMS:
    case GB_ARG_RESULTS:
    case GB_ARG_SUMMARY:
    case GB_ARG_BATCH_COUNT:
    case GB_ARG_BATCH_FIRST:
        return "what only a pipeline's stage takes";
    default:
        return "an argument that no gb_arg_* function made";
    }
}

/* A number that came as bytes is made a number, so that shape and plan functions meet one form. */
static gb_status check_value(const gb_backend_param *param, gb_arg *arg)
{
    char type[GBI_TYPE_NAME_BYTES];
    if (arg->type != GB_TYPE_BYTES && (arg->type != param->type || param->lanes != 1)) {
        return REFUSE("expected %s, got %s", gbi_param_type_name(param, type),
                      gbi_type_name((gb_type)arg->type));
    }
    if (arg->size_bytes != param->size_bytes) {
        return REFUSE("expected the %u bytes of %s, got %" PRIu64, param->size_bytes,
                      gbi_param_type_name(param, type), arg->size_bytes);
    }
    if (arg->type == GB_TYPE_BYTES && arg->as.bytes == NULL) {
        return REFUSE("its bytes are NULL");
    }
    if (arg->type == GB_TYPE_BYTES && param->type != GB_TYPE_BYTES && param->lanes == 1) {
        const void *bytes = arg->as.bytes;
        arg->type = (uint16_t)param->type;
        arg->as.u64 = 0;
        memcpy(&arg->as, bytes, param->size_bytes);
    }
    return GB_OK;
}

static gb_status check_extent(const gb_backend_param *param, const gb_arg *arg, uint64_t max_bytes)
{
    char type[GBI_TYPE_NAME_BYTES];
    const uint64_t element_bytes = param->size_bytes;
    if (arg->size_bytes > max_bytes) {
        return REFUSE("its first %" PRIu64 " bytes were asked for, and it has only %" PRIu64,
                      arg->size_bytes, max_bytes);
    }
    if ((element_bytes & (element_bytes - 1)) == 0 ? arg->size_bytes & (element_bytes - 1)
                                                   : arg->size_bytes % element_bytes) {
        return REFUSE("its size of %" PRIu64 " bytes is not a multiple of the %u of a %s",
                      arg->size_bytes, param->size_bytes, gbi_param_type_name(param, type));
    }
    return GB_OK;
}

static gb_status check_buffer(const gb_kernel *kernel, const gb_backend_param *param, gb_arg *arg)
{
    const gb_buffer *buffer = arg->as.buffer;
    if (buffer == NULL || buffer->tag != GBI_TAG_BUFFER) {
        return REFUSE("the buffer is %s", buffer == NULL ? "NULL" : "released, or is not one");
    }
    if (buffer->storage->memory->context != kernel->context) {
        return REFUSE("the buffer belongs to another runtime");
    }
    if ((arg->flags & GB_ARG_OVERWRITE) && param->access == GB_READ) {
        return REFUSE("it is given as an output, but the parameter is const");
    }
    if (buffer->offset_bytes & (gbi_param_alignment(param) - 1)) {
        char type[GBI_TYPE_NAME_BYTES];
        return REFUSE(
            "the view's offset of %" PRIu64 " is not a multiple of %u, the alignment of %s",
            buffer->offset_bytes, gbi_param_alignment(param), gbi_param_type_name(param, type));
    }
    const unsigned stated = kernel->signature.stated_alignments[param - kernel->signature.params];
    if (stated != 0 && buffer->offset_bytes % stated != 0) {
        return REFUSE("the view's offset of %" PRIu64 " is not a multiple of %u, the alignment of "
                      "the widest thing that the kernel reads or writes there",
                      buffer->offset_bytes, stated);
    }
    /* Only the CPU can be given an aligned copy. A card would fault. */
    const gbi_wrap *wrap = buffer->storage->wrap;
    const uint64_t alignment = gbi_max(gbi_param_alignment(param), stated);
    if (wrap != NULL && !wrap->home->is_host && (wrap->memory.address & (alignment - 1)) != 0) {
        return REFUSE("the wrapped pointer %#" PRIx64 " is not a multiple of %" PRIu64
                      ", the alignment of what the kernel reads or writes there",
                      wrap->memory.address, alignment);
    }
    if (!(arg->flags & GB_ARG_PREFIX)) {
        arg->flags |= GB_ARG_PREFIX;
        arg->size_bytes = buffer->size_bytes;
    }
    return check_extent(param, arg, buffer->size_bytes);
}

static gb_status check_arg(const gb_kernel *kernel, const gb_backend_param *param, gb_arg *arg)
{
    if (arg->kind != param->kind) {
        return REFUSE("expected %s, got %s", kind_name(param->kind), kind_name(arg->kind));
    }
    const uint32_t known_flags = arg->kind == GB_ARG_BUFFER ? GB_ARG_OVERWRITE | GB_ARG_PREFIX : 0;
    if ((arg->flags & ~known_flags) != 0 || arg->reserved != 0) {
        return REFUSE("it sets a flag or field that does not apply");
    }
    if (arg->kind == GB_ARG_BUFFER) {
        return check_buffer(kernel, param, arg);
    }
    if (arg->kind == GB_ARG_VALUE) {
        return check_value(param, arg);
    }
    if (arg->size_bytes == 0 || arg->size_bytes > MAX_LOCAL_BYTES) {
        return REFUSE("local memory is from 1 byte to 64 MiB, not %" PRIu64, arg->size_bytes);
    }
    return GB_OK;
}

static gb_status check_args(gbi_invocation *invocation, const gb_arg *args, size_t arg_count)
{
    const gb_kernel *kernel = invocation->kernel;
    for (uint32_t i = 0; i < kernel->signature.count; i++) {
        if (i >= kernel->signature.required_count &&
            (i >= arg_count || !gb_arg_is_given(args[i]))) {
            invocation->args[i] = (gb_arg){0};
            continue;
        }
        invocation->args[i] = args[i];
        if (check_arg(kernel, &kernel->signature.params[i], &invocation->args[i]) != GB_OK) {
            return gbi_blame_argument(GB_ERROR_INVALID_ARGUMENT, kernel, i);
        }
    }
    return GB_OK;
}

static gb_status normalize_range(const gb_kernel *kernel, gb_range *range)
{
    if (range->dimensions > 3) {
        return REFUSE("'%s': a range has 1 to 3 dimensions, not %u", kernel->id, range->dimensions);
    }
    if (range->dimensions == 0) {
        *range = (gb_range){0};
        return GB_OK;
    }
    const bool has_local = (range->local[0] | range->local[1] | range->local[2]) != 0;
    uint64_t items = 1;
    bool overflows = false;
    for (uint32_t d = 0; d < 3; d++) {
        const bool is_used = d < range->dimensions;
        if (!is_used && (range->global[d] > 1 || range->local[d] > 1)) {
            return REFUSE("'%s': the range has %u dimensions, but a size in dimension %u",
                          kernel->id, range->dimensions, d);
        }
        range->global[d] = is_used ? range->global[d] : 1;
        range->local[d] = has_local ? (uint32_t)gbi_max(range->local[d], 1) : 0;
        overflows |= __builtin_mul_overflow(items, range->global[d], &items);
    }
    if ((overflows || items > INT64_MAX) && !gbi_range_is_empty(range)) {
        return GBI_FAIL(GB_ERROR_LIMIT,
                        "'%s': the range has 2^63 work items or more; did a size overflow?",
                        kernel->id);
    }
    return GB_OK;
}

static gb_status apply_shape(gbi_invocation *invocation)
{
    const gb_kernel *kernel = invocation->kernel;
    gbi_forget_error();
    const gb_status status = kernel->shape(kernel->user, invocation->args, &invocation->range);
    if (status != GB_OK) {
        return gb_last_error()[0] != '\0'
                   ? status
                   : gb_fail(status, "the shape function of '%s' refused the launch", kernel->id);
    }
    /* It is the application's code, so what it leaves is checked again. */
    GBI_TRY(check_args(invocation, invocation->args, kernel->signature.count));
    return normalize_range(kernel, &invocation->range);
}

gb_status gbi_refuse_arg_count(const gb_kernel *kernel, size_t arg_count)
{
    const gbi_signature *signature = &kernel->signature;
    if (signature->required_count != signature->count) {
        return REFUSE("'%s' takes %u to %u arguments (%s), not %zu", kernel->id,
                      signature->required_count, signature->count, signature->text, arg_count);
    }
    return REFUSE("'%s' takes %u arguments (%s), not %zu", kernel->id, signature->count,
                  signature->text, arg_count);
}

/* Only its device knows whether the application's own kernel by ID needs a range. */
static bool may_lack_range(const gb_kernel *kernel)
{
    return kernel->is_offered ? kernel->has_own_range : kernel->plan != NULL || kernel->is_by_id;
}

gb_status gbi_invocation_init(gbi_invocation *invocation, gb_kernel *kernel, const gb_range *range,
                              const gb_arg *args, size_t arg_count)
{
    const gbi_signature *signature = &kernel->signature;
    if (arg_count < signature->required_count || arg_count > signature->count) {
        return gbi_refuse_arg_count(kernel, arg_count);
    }
    if (arg_count != 0 && args == NULL) {
        return REFUSE("'%s': `args` is NULL", kernel->id);
    }
    invocation->kernel = kernel;
    invocation->range = *range;
    GBI_TRY(check_args(invocation, args, arg_count));
    GBI_TRY(normalize_range(kernel, &invocation->range));
    invocation->is_shaped = kernel->shape != NULL && range->dimensions == 0;
    if (kernel->shape != NULL) {
        GBI_TRY(apply_shape(invocation));
    }
    if (invocation->range.dimensions == 0 && !may_lack_range(kernel)) {
        return REFUSE("'%s' does not work out its own range; give it one, such as gb_range_1d(n)",
                      kernel->id);
    }
    return GB_OK;
}

gbi_range gbi_arg_bytes(const gb_arg *arg)
{
    return (gbi_range){arg->as.buffer->offset_bytes,
                       arg->as.buffer->offset_bytes + arg->size_bytes};
}

/* The plan's const parameter that shares bytes with `written`, unless the plan was also given those
 * bytes to write. */
static const gb_backend_param *const_owner(const gbi_invocation *plan, const gb_arg *written)
{
    const gb_backend_param *owner = NULL;
    for (uint32_t i = 0; i < plan->kernel->signature.count; i++) {
        const gb_backend_param *param = &plan->kernel->signature.params[i];
        const gb_arg *arg = &plan->args[i];
        if (arg->kind != GB_ARG_BUFFER || arg->as.buffer->storage != written->as.buffer->storage) {
            continue;
        }
        if (param->access != GB_READ &&
            gbi_range_covers(gbi_arg_bytes(arg), gbi_arg_bytes(written))) {
            return NULL;
        }
        if (param->access == GB_READ &&
            gbi_ranges_overlap(gbi_arg_bytes(arg), gbi_arg_bytes(written))) {
            owner = param;
        }
    }
    return owner;
}

gb_status gbi_check_step_writes(const gbi_invocation *step, const gbi_invocation *plan)
{
    for (uint32_t i = 0; i < step->kernel->signature.count; i++) {
        const gb_backend_param *param = &step->kernel->signature.params[i];
        const bool writes = param->kind == GB_ARG_BUFFER && param->access != GB_READ &&
                            step->args[i].size_bytes != 0;
        const gb_backend_param *owner = writes ? const_owner(plan, &step->args[i]) : NULL;
        if (owner != NULL) {
            gb_fail(GB_ERROR_INVALID_ARGUMENT, "it would write to `%s` of '%s', which is const",
                    owner->name, plan->kernel->id);
            return gbi_blame_argument(GB_ERROR_INVALID_ARGUMENT, step->kernel, i);
        }
    }
    return GB_OK;
}
