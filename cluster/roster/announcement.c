/* What a worker says of itself. */
#include "roster/announcement.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_TEXT = 1024, LEAST_DEVICE_BYTES = 46, LEAST_TYPE_BYTES = 9 };

void gbc_announcement_write(const gbc_announcement *announcement, gbc_writer *writer)
{
    gbc_writer_begin(writer, GBC_FORM_ANNOUNCEMENT);
    gbc_put_u8(writer, (uint8_t)announcement->standing);
    gbc_put_u32(writer, announcement->flags);
    gbc_put_u64(writer, announcement->term);
    gbc_put_u64(writer, announcement->run);
    gbc_put_u64(writer, announcement->lease_ns);
    gbc_put_text(writer, announcement->version);
    gbc_put_u64(writer, announcement->capabilities);
    gbc_put_u64(writer, announcement->catalog_hash);
    gbc_put_u32(writer, announcement->kernel_count);
    gbc_put_u32(writer, announcement->client_count);
    gbc_put_u32(writer, announcement->device_count);
    gbc_put_u32(writer, announcement->type_count);
    for (uint32_t index = 0; index < announcement->device_count; index++) {
        const gb_worker_device *device = &announcement->devices[index];
        gbc_put_u32(writer, device->kind);
        gbc_put_text(writer, device->selector);
        gbc_put_text(writer, device->name);
        gbc_put_u64(writer, device->memory_bytes);
        gbc_put_u64(writer, device->free_memory_bytes);
        gbc_put_u64(writer, device->backlog);
        gbc_put_f64(writer, device->speed);
    }
    for (uint32_t index = 0; index < announcement->type_count; index++) {
        gbc_put_text(writer, announcement->types[index].id);
        gbc_put_u32(writer, announcement->types[index].shards);
    }
}

static void read_head(gbc_reader *reader, gbc_announcement *head)
{
    head->standing = gbc_get_u8(reader);
    head->flags = gbc_get_u32(reader);
    head->term = gbc_get_u64(reader);
    head->run = gbc_get_u64(reader);
    head->lease_ns = gbc_get_u64(reader);
    head->version = gbc_get_text(reader, LONGEST_TEXT);
    head->capabilities = gbc_get_u64(reader);
    head->catalog_hash = gbc_get_u64(reader);
    head->kernel_count = gbc_get_u32(reader);
    head->client_count = gbc_get_u32(reader);
    head->device_count = gbc_get_count(reader, LEAST_DEVICE_BYTES);
    head->type_count = gbc_get_count(reader, LEAST_TYPE_BYTES);
    gbc_require(reader, head->standing >= GBC_SERVING && head->standing <= GBC_GONE &&
                            head->lease_ns >= GBC_SHORTEST_LEASE_NS &&
                            head->lease_ns <= GBC_LONGEST_LEASE_NS);
}

static void read_lists(gbc_reader *reader, gbc_announcement *announcement)
{
    for (uint32_t index = 0; index < announcement->device_count; index++) {
        gb_worker_device *device = &announcement->devices[index];
        device->struct_size = sizeof *device;
        device->kind = gbc_get_u32(reader);
        device->selector = gbc_get_text(reader, LONGEST_TEXT);
        device->name = gbc_get_text(reader, LONGEST_TEXT);
        device->memory_bytes = gbc_get_u64(reader);
        device->free_memory_bytes = gbc_get_u64(reader);
        device->backlog = gbc_get_u64(reader);
        device->speed = gbc_get_f64(reader);
        gbc_require(reader, device->kind >= GB_DEVICE_CPU && device->kind <= GB_DEVICE_SOFTWARE &&
                                device->speed >= 0);
    }
    for (uint32_t index = 0; index < announcement->type_count; index++) {
        gb_worker_type *type = &announcement->types[index];
        type->struct_size = sizeof *type;
        type->id = gbc_get_text(reader, GB_MAX_ID_LENGTH);
        type->shards = gbc_get_u32(reader);
    }
}

gb_status gbc_announcement_read(const void *bytes, size_t size_bytes,
                                gbc_announcement **announcement)
{
    *announcement = NULL;
    gbc_reader reader;
    gbc_announcement head;
    GBC_TRY(gbc_reader_expect(&reader, bytes, size_bytes, GBC_FORM_ANNOUNCEMENT));
    read_head(&reader, &head);
    gbc_announcement *made = gbc_allocate(sizeof head + head.device_count * sizeof *head.devices +
                                          head.type_count * sizeof *head.types + size_bytes);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->devices = (gb_worker_device *)(made + 1);
    made->types = (gb_worker_type *)(made->devices + head.device_count);
    /* Again from a copy, which the strings can point into. */
    void *copy = memcpy(made->types + head.type_count, bytes, size_bytes);
    gbc_reader_expect(&reader, copy, size_bytes, GBC_FORM_ANNOUNCEMENT);
    read_head(&reader, made);
    read_lists(&reader, made);
    const gb_status status = gbc_reader_end(&reader, "a worker's announcement");
    if (status) {
        free(made);
        return status;
    }
    *announcement = made;
    return GB_OK;
}
