/* Layouts in a type's record. */
#include "actor/layout.h"

#include <string.h>

enum {
    DEEPEST = 32,
    LONGEST_BYTES = 16384,
    LONGEST_NAME = 1024,
    LEAST_FIELD_BYTES = 28,
    ARENA_ALIGNMENT = 8
};

void *gbc_arena_add(gbc_arena *arena, const void *from, size_t size_bytes)
{
    void *room = arena->bytes ? arena->bytes + arena->used_bytes : NULL;
    arena->used_bytes += (size_bytes + ARENA_ALIGNMENT - 1) / ARENA_ALIGNMENT * ARENA_ALIGNMENT;
    return room && from ? memcpy(room, from, size_bytes) : room;
}

static bool has_fields(gb_layout_kind kind)
{
    return kind == GB_LAYOUT_STRUCT || kind == GB_LAYOUT_UNION;
}

static void put_head(gbc_writer *writer, const gb_cluster_layout *layout)
{
    gbc_put_u8(writer, (uint8_t)layout->kind);
    gbc_put_u8(writer, (uint8_t)layout->type);
    gbc_put_u32(writer, layout->size_bytes);
    gbc_put_u32(writer, layout->alignment_bytes);
    gbc_put_u32(writer, layout->count);
    gbc_put_text(writer, layout->name);
}

/* NOLINTBEGIN(misc-no-recursion): no layout is deeper than DEEPEST. */

/* False if it does not fit before `end_bytes`. */
static bool put_runtime_part(gbc_writer *writer, const gb_layout *layout, unsigned depth,
                             size_t end_bytes)
{
    gb_layout_info info = {.struct_size = sizeof info};
    if (depth == DEEPEST || gb_layout_get_info(layout, &info) || strlen(info.name) > LONGEST_NAME) {
        return false;
    }
    put_head(writer, &(gb_cluster_layout){.kind = info.kind,
                                          .type = info.type,
                                          .size_bytes = info.size_bytes,
                                          .alignment_bytes = info.alignment_bytes,
                                          .count = info.count,
                                          .name = info.name});
    if (info.kind == GB_LAYOUT_ARRAY) {
        return put_runtime_part(writer, info.element, depth + 1, end_bytes);
    }
    for (uint32_t index = 0; has_fields(info.kind) && index < info.count; index++) {
        gb_field_info field = {.struct_size = sizeof field};
        if (gb_layout_get_field(layout, index, &field) || strlen(field.name) > LONGEST_NAME) {
            return false;
        }
        gbc_put_u32(writer, field.offset_bytes);
        gbc_put_text(writer, field.name);
        if (!put_runtime_part(writer, field.layout, depth + 1, end_bytes)) {
            return false;
        }
    }
    return !writer->has_failed && writer->size_bytes <= end_bytes;
}

void gbc_put_runtime_layout(gbc_writer *writer, const gb_layout *layout)
{
    const size_t start = writer->size_bytes;
    gbc_put_u8(writer, 1);
    if (!layout || !put_runtime_part(writer, layout, 0, start + LONGEST_BYTES)) {
        writer->size_bytes = start;
        gbc_put_u8(writer, 0);
    }
}

static void put_part(gbc_writer *writer, const gb_cluster_layout *layout)
{
    put_head(writer, layout);
    if (layout->element) {
        put_part(writer, layout->element);
    }
    for (uint32_t index = 0; has_fields(layout->kind) && index < layout->count; index++) {
        gbc_put_u32(writer, (uint32_t)layout->fields[index].offset_bytes);
        gbc_put_text(writer, layout->fields[index].name);
        put_part(writer, layout->fields[index].layout);
    }
}

void gbc_put_layout(gbc_writer *writer, const gb_cluster_layout *layout)
{
    gbc_put_u8(writer, layout != NULL);
    if (layout) {
        put_part(writer, layout);
    }
}

static const gb_cluster_layout *get_part(gbc_reader *reader, gbc_arena *arena, unsigned depth,
                                         uint32_t *size_bytes)
{
    gb_cluster_layout layout = {.struct_size = sizeof layout};
    layout.kind = gbc_get_u8(reader);
    layout.type = gbc_get_u8(reader);
    layout.size_bytes = *size_bytes = gbc_get_u32(reader);
    layout.alignment_bytes = gbc_get_u32(reader);
    layout.count =
        has_fields(layout.kind) ? gbc_get_count(reader, LEAST_FIELD_BYTES) : gbc_get_u32(reader);
    layout.name = gbc_get_text(reader, LONGEST_NAME);
    if (!gbc_require(reader, depth < DEEPEST)) {
        return NULL;
    }
    uint32_t part_bytes = 0;
    if (layout.kind == GB_LAYOUT_ARRAY) {
        layout.element = get_part(reader, arena, depth + 1, &part_bytes);
        gbc_require(reader, (uint64_t)part_bytes * layout.count == layout.size_bytes);
    } else if (has_fields(layout.kind)) {
        gb_cluster_field *fields = gbc_arena_add(arena, NULL, layout.count * sizeof *fields);
        for (uint32_t index = 0; index < layout.count && !reader->has_failed; index++) {
            gb_cluster_field field = {.offset_bytes = gbc_get_u32(reader)};
            field.name = gbc_get_text(reader, LONGEST_NAME);
            field.layout = get_part(reader, arena, depth + 1, &part_bytes);
            gbc_require(reader, (uint64_t)field.offset_bytes + part_bytes <= layout.size_bytes);
            if (fields) {
                fields[index] = field;
            }
        }
        layout.fields = fields;
    }
    return gbc_arena_add(arena, &layout, sizeof layout);
}

const gb_cluster_layout *gbc_get_layout(gbc_reader *reader, gbc_arena *arena, uint32_t size_bytes)
{
    const uint8_t is_known = gbc_get_u8(reader);
    if (!gbc_require(reader, is_known <= 1) || !is_known) {
        return NULL;
    }
    const size_t left_bytes = reader->left_bytes;
    uint32_t found_bytes = 0;
    const gb_cluster_layout *layout = get_part(reader, arena, 0, &found_bytes);
    gbc_require(reader,
                found_bytes == size_bytes && left_bytes - reader->left_bytes <= LONGEST_BYTES);
    return layout;
}

static bool has_moved(const gb_cluster_field *field, const gb_cluster_layout *other)
{
    for (uint32_t index = 0; *field->name && index < other->count; index++) {
        if (strcmp(field->name, other->fields[index].name) == 0) {
            return field->offset_bytes != other->fields[index].offset_bytes;
        }
    }
    return false;
}

bool gbc_layouts_agree(const gb_cluster_layout *one, const gb_cluster_layout *other)
{
    if (!one || !other) {
        return true;
    }
    if (one->kind != other->kind || one->type != other->type ||
        one->size_bytes != other->size_bytes || one->count != other->count) {
        return false;
    }
    for (uint32_t index = 0; has_fields(one->kind) && index < one->count; index++) {
        const gb_cluster_field *field = &one->fields[index];
        if (field->offset_bytes != other->fields[index].offset_bytes || has_moved(field, other) ||
            !gbc_layouts_agree(field->layout, other->fields[index].layout)) {
            return false;
        }
    }
    return gbc_layouts_agree(one->element, other->element);
}

/* NOLINTEND(misc-no-recursion) */
