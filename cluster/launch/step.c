/* Writes and reads one step of a request. */
#include "launch/protocol.h"

#include <string.h>

enum {
    SPAN_BYTES = 20,
    TEXT_BYTES = 5,        /* besides its characters */
    LAUNCH_HEAD_BYTES = 43 /* the kernel, the range, the priority and the count */
};

static void put_span(gbc_writer *writer, const gbc_span *span)
{
    gbc_put_u32(writer, span->handle);
    gbc_put_u64(writer, span->offset_bytes);
    gbc_put_u64(writer, span->size_bytes);
}

static uint32_t get_handle(gbc_reader *reader)
{
    const uint32_t handle = gbc_get_u32(reader);
    gbc_require(reader, handle > 0 && handle < GBC_MOST_HANDLES);
    return handle;
}

static gbc_span get_span(gbc_reader *reader, bool may_be_empty)
{
    gbc_span span;
    span.handle = gbc_get_u32(reader);
    span.offset_bytes = gbc_get_u64(reader);
    span.size_bytes = gbc_get_u64(reader);
    gbc_require(reader, span.size_bytes == 0
                            ? may_be_empty && span.handle == 0 && span.offset_bytes == 0
                            : span.handle > 0 && span.handle < GBC_MOST_HANDLES &&
                                  span.offset_bytes <= UINT64_MAX - span.size_bytes);
    return span;
}

static size_t arg_bytes(const gbc_arg *arg)
{
    switch (arg->kind) {
    case GB_ARG_VALUE:
        return 6 + arg->span.size_bytes;
    case GB_ARG_BUFFER:
        return 2 + SPAN_BYTES;
    case GB_ARG_LOCAL:
        return 9;
    default:
        return 1;
    }
}

static void put_arg(gbc_writer *writer, const gbc_arg *arg)
{
    gbc_put_u8(writer, arg->kind);
    if (arg->kind == GB_ARG_VALUE) {
        gbc_put_u8(writer, arg->type);
        gbc_put_u32(writer, (uint32_t)arg->span.size_bytes);
        gbc_put_bytes(writer, arg->bytes, arg->span.size_bytes);
    } else if (arg->kind == GB_ARG_BUFFER) {
        gbc_put_u8(writer, arg->is_overwritten);
        put_span(writer, &arg->span);
    } else if (arg->kind == GB_ARG_LOCAL) {
        gbc_put_u64(writer, arg->span.size_bytes);
    }
}

static bool suits_type(uint8_t type, uint64_t size_bytes)
{
    static const uint8_t sizes[] = {
        [GB_TYPE_I8] = 1,  [GB_TYPE_U8] = 1,  [GB_TYPE_I16] = 2, [GB_TYPE_U16] = 2,
        [GB_TYPE_I32] = 4, [GB_TYPE_U32] = 4, [GB_TYPE_I64] = 8, [GB_TYPE_U64] = 8,
        [GB_TYPE_F32] = 4, [GB_TYPE_F64] = 8};
    return type == GB_TYPE_BYTES ? size_bytes > 0 && size_bytes <= GB_MAX_ARG_BYTES
                                 : type < sizeof sizes && size_bytes == sizes[type];
}

static void get_arg(gbc_reader *reader, gbc_arg *arg)
{
    *arg = (gbc_arg){.kind = gbc_get_u8(reader)};
    gbc_require(reader, arg->kind <= GB_ARG_LOCAL);
    if (arg->kind == GB_ARG_VALUE) {
        arg->type = gbc_get_u8(reader);
        arg->span.size_bytes = gbc_get_u32(reader);
        gbc_require(reader, suits_type(arg->type, arg->span.size_bytes));
        arg->bytes = gbc_get_bytes(reader, arg->span.size_bytes);
    } else if (arg->kind == GB_ARG_BUFFER) {
        const uint8_t is_overwritten = gbc_get_u8(reader);
        gbc_require(reader, is_overwritten <= 1);
        arg->is_overwritten = is_overwritten;
        arg->span = get_span(reader, true);
    } else if (arg->kind == GB_ARG_LOCAL) {
        arg->span.size_bytes = gbc_get_u64(reader);
    }
}

static void put_launch(gbc_writer *writer, const gbc_step *step)
{
    gbc_put_u32(writer, step->kernel);
    gbc_put_u8(writer, (uint8_t)step->range.dimensions);
    for (int d = 0; d < 3; d++) {
        gbc_put_u64(writer, step->range.global[d]);
        gbc_put_u32(writer, step->range.local[d]);
    }
    gbc_put_u8(writer, (uint8_t)step->priority);
    gbc_put_u8(writer, (uint8_t)step->arg_count);
    for (uint32_t i = 0; i < step->arg_count; i++) {
        put_arg(writer, &step->args[i]);
    }
}

static void get_launch(gbc_reader *reader, gbc_step *step)
{
    step->kernel = get_handle(reader);
    step->range.dimensions = gbc_get_u8(reader);
    for (int d = 0; d < 3; d++) {
        step->range.global[d] = gbc_get_u64(reader);
        step->range.local[d] = gbc_get_u32(reader);
    }
    step->priority = gbc_get_u8(reader);
    gbc_require(reader, step->priority <= GB_PRIORITY_URGENT);
    const uint8_t count = gbc_get_u8(reader);
    step->arg_count =
        gbc_require(reader, step->range.dimensions <= 3 && count <= GB_MAX_ARGS) ? count : 0;
    for (uint32_t i = 0; i < step->arg_count; i++) {
        get_arg(reader, &step->args[i]);
    }
}

size_t gbc_step_bytes(const gbc_step *step)
{
    size_t size_bytes = 1;
    switch (step->kind) {
    case GBC_STEP_ALLOCATE:
        return size_bytes + 12;
    case GBC_STEP_FREE:
    case GBC_STEP_UNLOAD:
        return size_bytes + 4;
    case GBC_STEP_LOAD:
        return size_bytes + 4 + TEXT_BYTES + strlen(step->id) + TEXT_BYTES +
               strlen(step->signature);
    case GBC_STEP_UPLOAD:
        return GBC_UPLOAD_HEAD_BYTES + step->target.size_bytes;
    case GBC_STEP_DOWNLOAD:
    case GBC_STEP_ZERO:
        return size_bytes + SPAN_BYTES;
    case GBC_STEP_COPY:
        return size_bytes + SPAN_BYTES + SPAN_BYTES;
    case GBC_STEP_LAUNCH:
        size_bytes += LAUNCH_HEAD_BYTES;
        for (uint32_t i = 0; i < step->arg_count; i++) {
            size_bytes += arg_bytes(&step->args[i]);
        }
        break;
    }
    return size_bytes;
}

void gbc_step_put(gbc_writer *writer, const gbc_step *step)
{
    gbc_put_u8(writer, (uint8_t)step->kind);
    switch (step->kind) {
    case GBC_STEP_ALLOCATE:
        gbc_put_u32(writer, step->target.handle);
        gbc_put_u64(writer, step->target.size_bytes);
        break;
    case GBC_STEP_FREE:
        gbc_put_u32(writer, step->target.handle);
        break;
    case GBC_STEP_LOAD:
        gbc_put_u32(writer, step->kernel);
        gbc_put_text(writer, step->id);
        gbc_put_text(writer, step->signature);
        break;
    case GBC_STEP_UNLOAD:
        gbc_put_u32(writer, step->kernel);
        break;
    case GBC_STEP_UPLOAD:
        put_span(writer, &step->target);
        gbc_put_bytes(writer, step->bytes, step->target.size_bytes);
        break;
    case GBC_STEP_DOWNLOAD:
        put_span(writer, &step->source);
        break;
    case GBC_STEP_ZERO:
        put_span(writer, &step->target);
        break;
    case GBC_STEP_COPY:
        put_span(writer, &step->source);
        put_span(writer, &step->target);
        break;
    case GBC_STEP_LAUNCH:
        put_launch(writer, step);
        break;
    }
}

void gbc_step_get(gbc_reader *reader, gbc_step *step)
{
    step->kind = gbc_get_u8(reader);
    switch (step->kind) {
    case GBC_STEP_ALLOCATE:
        step->target = (gbc_span){.handle = get_handle(reader)};
        step->target.size_bytes = gbc_get_u64(reader);
        gbc_require(reader, step->target.size_bytes > 0);
        break;
    case GBC_STEP_FREE:
        step->target = (gbc_span){.handle = get_handle(reader)};
        break;
    case GBC_STEP_LOAD:
        step->kernel = get_handle(reader);
        step->id = gbc_get_text(reader, GB_MAX_ID_LENGTH);
        step->signature = gbc_get_text(reader, GBC_MOST_SIGNATURE_BYTES);
        break;
    case GBC_STEP_UNLOAD:
        step->kernel = get_handle(reader);
        break;
    case GBC_STEP_UPLOAD:
        step->target = get_span(reader, false);
        step->bytes = gbc_get_bytes(reader, step->target.size_bytes);
        break;
    case GBC_STEP_DOWNLOAD:
        step->source = get_span(reader, false);
        gbc_require(reader, step->source.size_bytes <= UINT32_MAX);
        break;
    case GBC_STEP_ZERO:
        step->target = get_span(reader, false);
        break;
    case GBC_STEP_COPY:
        step->source = get_span(reader, false);
        step->target = get_span(reader, false);
        gbc_require(reader, step->source.size_bytes == step->target.size_bytes);
        break;
    case GBC_STEP_LAUNCH:
        get_launch(reader, step);
        break;
    default:
        gbc_require(reader, false);
    }
}
