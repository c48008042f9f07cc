/* Writes and reads packs of handlers' tells. */
#include "actor/host/pack.h"

#include <stdlib.h>

void gbc_put_packed(gbc_writer *writer, const void *batch, uint32_t size_bytes)
{
    gbc_put_u32(writer, size_bytes);
    gbc_put_bytes(writer, batch, size_bytes);
}

bool gbc_is_pack(const void *bytes, size_t size_bytes)
{
    return size_bytes >= GBC_HEADER_BYTES &&
           ((const uint8_t *)bytes)[GBC_HEADER_BYTES - 1] == GBC_FORM_ACTOR_PACK;
}

bool gbc_next_packed(gbc_reader *rest, gbc_packed *packed)
{
    if (rest->left_bytes == 0) {
        return false;
    }
    packed->size_bytes = gbc_get_u32(rest);
    packed->bytes = gbc_get_bytes(rest, packed->size_bytes);
    return gbc_require(
        rest, packed->bytes &&
                  gbc_batch_read_head(packed->bytes, packed->size_bytes, &packed->head) == GB_OK &&
                  packed->head.sender < GBC_FIRST_CLIENT);
}

gb_status gbc_pack_read(const void *bytes, size_t size_bytes, gbc_reader *rest)
{
    GBC_TRY(gbc_reader_expect(rest, bytes, size_bytes, GBC_FORM_ACTOR_PACK));
    gbc_reader reader = *rest;
    for (gbc_packed packed; gbc_next_packed(&reader, &packed);) {
    }
    return gbc_reader_end(&reader, "a pack of tells");
}

static gb_status add_run(gbc_draft *draft, const gbc_run *run)
{
    if (run->action != GBC_TELL) {
        return gb_fail(GB_ERROR_DAMAGED, "a pack of tells has something else");
    }
    for (size_t index = 0; index < run->count; index++) {
        GBC_TRY(gbc_draft_add(draft, GBC_TELL, run->kind, run->ids[index],
                              run->messages + index * run->message_bytes, run->message_bytes));
    }
    return GB_OK;
}

gb_status gbc_unpack(const gbc_packed *packed, gbc_draft *draft)
{
    gbc_batch *batch = NULL;
    gb_status status = gbc_batch_read(packed->bytes, packed->size_bytes, &batch);
    for (size_t index = 0; status == GB_OK && index < batch->run_count; index++) {
        status = add_run(draft, &batch->runs[index]);
    }
    free(batch);
    return status;
}
