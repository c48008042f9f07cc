/* The public functions on layouts. A layout is a type of the typed tree, under another name. */
#include "compiler/layout.h"

#include "compiler/front/ast.h"

static const gb_layout *layout_of(const gbi_ast_type *type)
{
    return (const gb_layout *)type;
}

static const gbi_ast_type *type_of(const gb_layout *layout)
{
    return (const gbi_ast_type *)layout;
}

const gb_layout *gbi_param_layout(const gbi_ast_function *function, size_t index)
{
    const gbi_ast_type *type = function->variables[index]->type;
    return layout_of(type->kind == GBI_TYPE_POINTER ? type->element : type);
}

static gb_layout_kind kind_of(const gbi_ast_type *type)
{
    static const gb_layout_kind kinds[] = {
        [GBI_TYPE_VOID] = GB_LAYOUT_OPAQUE,    [GBI_TYPE_NUMBER] = GB_LAYOUT_NUMBER,
        [GBI_TYPE_POINTER] = GB_LAYOUT_OPAQUE, [GBI_TYPE_ARRAY] = GB_LAYOUT_ARRAY,
        [GBI_TYPE_STRUCT] = GB_LAYOUT_STRUCT,  [GBI_TYPE_UNION] = GB_LAYOUT_UNION,
        [GBI_TYPE_HALF] = GB_LAYOUT_HALF};
    if (type->size_bytes == 0) {
        return GB_LAYOUT_OPAQUE;
    }
    return type->scalar == GBI_BOOL ? GB_LAYOUT_BOOL : kinds[type->kind];
}

static bool has_fields(gb_layout_kind kind)
{
    return kind == GB_LAYOUT_STRUCT || kind == GB_LAYOUT_UNION;
}

gb_status gb_layout_get_info(const gb_layout *layout, gb_layout_info *info)
{
    GBI_REQUIRE(layout);
    GBI_REQUIRE(info);
    const gbi_ast_type *type = type_of(layout);
    const gb_layout_kind kind = kind_of(type);
    const bool is_counted = kind == GB_LAYOUT_NUMBER || kind == GB_LAYOUT_ARRAY || has_fields(kind);
    const gb_layout_info ours = {
        .kind = kind,
        .size_bytes = type->size_bytes,
        .alignment_bytes = type->alignment_bytes,
        .type = kind == GB_LAYOUT_NUMBER ? (gb_type)type->scalar : GB_TYPE_BYTES,
        .count = is_counted ? type->count : 0,
        .element = kind == GB_LAYOUT_ARRAY ? layout_of(type->element) : NULL,
        .name = has_fields(kind) && type->name != NULL ? type->name : ""};
    return gbi_struct_write(info, &ours, sizeof ours, "gb_layout_info");
}

gb_status gb_layout_get_field(const gb_layout *layout, size_t index, gb_field_info *info)
{
    GBI_REQUIRE(layout);
    GBI_REQUIRE(info);
    const gbi_ast_type *type = type_of(layout);
    const uint32_t count = has_fields(kind_of(type)) ? type->count : 0;
    if (index >= count) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "field %zu is out of range: the layout has %u",
                        index, count);
    }
    const gbi_ast_field *field = &type->fields[index];
    const gb_field_info ours = {.offset_bytes = field->offset_bytes,
                                .name = field->name != NULL ? field->name : "",
                                .layout = layout_of(field->type)};
    return gbi_struct_write(info, &ours, sizeof ours, "gb_field_info");
}
