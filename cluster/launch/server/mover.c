/* Copies and zeroes bytes with launches, so that they can stay on a card. */
#include "launch/server/mover.h"

#include "common/os.h"

#include <gpubridge/backend.h>

#include <string.h>

enum { WIDE_BYTES = 16 };

extern const char gbc_mover_source[];

static gb_status move_on_cpu(const gb_call *call)
{
    const gb_value *to = &call->args[call->arg_count - 1];
    const uint64_t piece_bytes = to->size_bytes / call->size[0];
    const uint64_t offset_bytes = call->begin[0] * piece_bytes;
    const uint64_t size_bytes = (call->end[0] - call->begin[0]) * piece_bytes;
    if (call->arg_count == 1) {
        memset((char *)to->data + offset_bytes, 0, size_bytes);
    } else {
        memcpy((char *)to->data + offset_bytes, (const char *)call->args[0].data + offset_bytes,
               size_bytes);
    }
    return GB_OK;
}

static gb_status add_kernel(gb_runtime *runtime, const char *id, bool is_wide, gb_kernel **kernel)
{
    return gb_kernel_register(
        runtime,
        GB_DESC(gb_kernel_desc, .flags = GB_KERNEL_PRIVATE | GB_KERNEL_TRUSTED, .id = id,
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION,
                                    .function = move_on_cpu),
                            GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE,
                                    .code = gbc_mover_source, .entry = strchr(id, '/') + 1,
                                    .options = is_wide ? "-DPIECE=uint4" : "-DPIECE=uchar"))),
        kernel);
}

gb_status gbc_mover_init(gbc_mover *mover, gb_runtime *runtime)
{
    *mover = (gbc_mover){0};
    for (size_t index = 0; index < 2; index++) {
        GBC_TRY(add_kernel(runtime, "cluster/copy", index == 1, &mover->copy[index]));
        GBC_TRY(add_kernel(runtime, "cluster/zero", index == 1, &mover->zero[index]));
    }
    return GB_OK;
}

void gbc_mover_finish(gbc_mover *mover)
{
    for (size_t index = 0; index < 2; index++) {
        gb_kernel_release(mover->copy[index]);
        gb_kernel_release(mover->zero[index]);
    }
}

static gb_status view_of(const gbc_extent *extent, gb_buffer **view)
{
    return extent ? gb_buffer_view(extent->buffer, extent->offset_bytes, extent->size_bytes, view)
                  : GB_OK;
}

gb_status gbc_move(const gbc_mover *mover, const char *tenant, const gbc_extent *from,
                   const gbc_extent *to, gb_event **event)
{
    const bool is_wide =
        (to->offset_bytes | to->size_bytes | (from ? from->offset_bytes : 0)) % WIDE_BYTES == 0;
    const gb_launch_desc desc = {.struct_size = sizeof desc,
                                 .tenant = tenant,
                                 .range = gb_range_1d(to->size_bytes / (is_wide ? WIDE_BYTES : 1))};
    gb_buffer *source = NULL;
    gb_buffer *destination = NULL;
    gb_status status = view_of(from, &source);
    status = status ? status : view_of(to, &destination);
    if (status == GB_OK && from) {
        status =
            gb_launch_for_client(mover->copy[is_wide], &desc,
                                 GB_ARGS(gb_arg_buffer(source), gb_arg_output(destination)), event);
    } else if (status == GB_OK) {
        status = gb_launch_for_client(mover->zero[is_wide], &desc,
                                      GB_ARGS(gb_arg_output(destination)), event);
    }
    gb_buffer_release(source);
    gb_buffer_release(destination);
    return status;
}
