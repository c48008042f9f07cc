/* What describe.h says of types and kernels, against the host compiler's layout of the same. */
#include "fixture.h"

#include <string.h>

#define TYPES                                                                                      \
    "typedef struct { char tag; double weight; } Item;"                                            \
    "typedef struct { bool is_open; float3 place; Item items[2][3];"                               \
    "  union { int whole; short halves[2]; }; enum { LOW = -1 } level; } Shelf;"

typedef struct item {
    int8_t tag;
    double weight;
} item;

typedef struct shelf {
    bool is_open;
    _Alignas(16) float place[4];
    item items[2][3];
    int32_t whole;
    int32_t level;
} shelf;

static gb_layout_info info_of(const gb_layout *layout)
{
    gb_layout_info info = {.struct_size = sizeof info};
    assert_ok(gb_layout_get_info(layout, &info));
    return info;
}

static const gb_layout *field(const gb_layout *layout, size_t index, const char *name,
                              size_t offset_bytes)
{
    gb_field_info info = {.struct_size = sizeof info};
    assert_ok(gb_layout_get_field(layout, index, &info));
    assert_string_equal(info.name, name);
    assert_int_equal(info.offset_bytes, offset_bytes);
    return info.layout;
}

static gb_layout_info assert_layout(const gb_layout *layout, gb_layout_kind kind, gb_type type,
                                    uint32_t count, size_t size_bytes)
{
    const gb_layout_info info = info_of(layout);
    assert_int_equal(info.kind, kind);
    assert_int_equal(info.type, type);
    assert_int_equal(info.count, count);
    assert_int_equal(info.size_bytes, size_bytes);
    assert_int_equal(info.element != NULL, kind == GB_LAYOUT_ARRAY);
    return info;
}

static void assert_is_item(const gb_layout *layout)
{
    assert_string_equal(
        assert_layout(layout, GB_LAYOUT_STRUCT, GB_TYPE_BYTES, 2, sizeof(item)).name, "Item");
    assert_layout(field(layout, 0, "tag", 0), GB_LAYOUT_NUMBER, GB_TYPE_I8, 1, 1);
    assert_layout(field(layout, 1, "weight", offsetof(item, weight)), GB_LAYOUT_NUMBER, GB_TYPE_F64,
                  1, 8);
}

static void assert_is_shelf(const gb_layout *layout)
{
    assert_int_equal(
        assert_layout(layout, GB_LAYOUT_STRUCT, GB_TYPE_BYTES, 5, sizeof(shelf)).alignment_bytes,
        _Alignof(shelf));
    assert_layout(field(layout, 0, "is_open", 0), GB_LAYOUT_BOOL, GB_TYPE_BYTES, 0, 1);
    assert_layout(field(layout, 1, "place", offsetof(shelf, place)), GB_LAYOUT_NUMBER, GB_TYPE_F32,
                  3, 16);
    const gb_layout *row = assert_layout(field(layout, 2, "items", offsetof(shelf, items)),
                                         GB_LAYOUT_ARRAY, GB_TYPE_BYTES, 2, 6 * sizeof(item))
                               .element;
    assert_is_item(assert_layout(row, GB_LAYOUT_ARRAY, GB_TYPE_BYTES, 3, 3 * sizeof(item)).element);
    const gb_layout *either = field(layout, 3, "", offsetof(shelf, whole));
    assert_string_equal(assert_layout(either, GB_LAYOUT_UNION, GB_TYPE_BYTES, 2, 4).name, "");
    assert_layout(field(either, 1, "halves", 0), GB_LAYOUT_ARRAY, GB_TYPE_BYTES, 2, 4);
    assert_layout(field(layout, 4, "level", offsetof(shelf, level)), GB_LAYOUT_NUMBER, GB_TYPE_I32,
                  1, 4);
}

static gb_actor_type_info type_info(const char *id)
{
    gb_actor_type_info info = {.struct_size = sizeof info};
    assert_ok(gb_actor_type_get_info(runtime, id, &info));
    assert_string_equal(info.id, id);
    return info;
}

static gb_handler_info handler(const char *id, gb_kind kind, const char *name, size_t message_bytes,
                               size_t reply_bytes)
{
    gb_handler_info info = {.struct_size = sizeof info};
    assert_ok(gb_actor_type_get_handler(runtime, id, kind, &info));
    assert_int_equal(info.kind, kind);
    assert_string_equal(info.name, name);
    assert_int_equal(info.message_bytes, message_bytes);
    assert_int_equal(info.reply_bytes, reply_bytes);
    return info;
}

static void source_gives_the_layouts_of_state_messages_and_replies(void **state)
{
    (void)state;
    assert_ok(try_register((gb_actor_type_desc){
        .id = "shelf",
        .flags = GB_ACTOR_TYPE_TRUSTED,
        .source = TYPES "void put(gb_context *cx, Shelf *s, const Item *item, uint2 *at) {}"
                        "void top(gb_context *cx, Shelf *s, Item *item) {}"
                        "void shut(gb_context *cx, Shelf *s) {}"}));
    const gb_actor_type_info type = type_info("shelf");
    assert_int_equal(type.flags, GB_ACTOR_TYPE_TRUSTED);
    assert_int_equal(type.state_bytes, sizeof(shelf));
    assert_int_equal(type.handler_count, 3);
    assert_is_shelf(type.state);

    const gb_handler_info put = handler("shelf", 0, "put", sizeof(item), 8);
    assert_is_item(put.message);
    assert_layout(put.reply, GB_LAYOUT_NUMBER, GB_TYPE_U32, 2, 8);
    const gb_handler_info top = handler("shelf", 1, "top", 0, sizeof(item));
    assert_null(top.message);
    assert_is_item(top.reply);
    assert_null(handler("shelf", 2, "shut", 0, 0).reply);
}

static void ignore(gb_context *cx, void *self, const void *message, void *reply)
{
    (void)cx;
    (void)self;
    (void)message;
    (void)reply;
}

static void register_native(const char *id)
{
    assert_ok(try_register((gb_actor_type_desc){
        .id = id,
        .state_bytes = 24,
        GB_HANDLERS(GB_DESC(gb_handler_desc, .name = "ignore", .function = ignore,
                            .message_bytes = 3, .reply_bytes = 5))}));
}

static void c_functions_have_sizes_and_no_layouts(void **state)
{
    (void)state;
    register_native("native");
    const gb_actor_type_info type = type_info("native");
    assert_int_equal(type.flags, 0);
    assert_int_equal(type.state_bytes, 24);
    assert_null(type.state);
    const gb_handler_info only = handler("native", 0, "ignore", 3, 5);
    assert_null(only.message);
    assert_null(only.reply);
}

static void note_listed(void *user, const gb_actor_type_info *info)
{
    char *letters = user;
    assert_int_equal(type_info(info->id).state_bytes, info->state_bytes);
    if (strncmp(info->id, "listed/", strlen("listed/")) == 0) {
        letters[strlen(letters)] = info->id[strlen("listed/")];
    }
}

static void types_are_listed_in_the_order_of_registration(void **state)
{
    (void)state;
    char letters[8] = "";
    register_native("listed/c");
    register_native("listed/a");
    register_native("listed/b");
    assert_ok(gb_actor_type_list(runtime, note_listed, letters));
    assert_string_equal(letters, "cab");
}

static const gb_layout *param(const gb_kernel *kernel, size_t index)
{
    const gb_layout *layout = NULL;
    assert_ok(gb_kernel_get_param_layout(kernel, index, &layout));
    return layout;
}

static void a_kernels_parameters_have_layouts_by_value_and_by_pointer(void **state)
{
    (void)state;
    gb_kernel *kernel = NULL;
    assert_ok(gb_kernel_register_source(
        runtime, "stock",
        TYPES
        "kernel void first(int other) {}"
        "kernel void stock(global Shelf *s, Item item, global void *any, global half *h) {}"));
    assert_ok(gb_kernel_find(runtime, "stock", &kernel));
    assert_ok(gb_kernel_remove(runtime, "stock"));
    assert_is_shelf(param(kernel, 0));
    assert_is_item(param(kernel, 1));
    assert_layout(param(kernel, 2), GB_LAYOUT_OPAQUE, GB_TYPE_BYTES, 0, 0);
    assert_layout(param(kernel, 3), GB_LAYOUT_HALF, GB_TYPE_BYTES, 0, 2);
    const gb_layout *none = NULL;
    assert_fails(gb_kernel_get_param_layout(kernel, 4, &none), GB_ERROR_INVALID_ARGUMENT,
                 "parameter 4 is out of range");
    gb_kernel_release(kernel);

    assert_ok(gb_kernel_find(runtime, "saxpy", &kernel));
    assert_null(param(kernel, 0));
    gb_kernel_release(kernel);
}

static void what_is_not_there_is_refused(void **state)
{
    (void)state;
    gb_actor_type_info type = {.struct_size = sizeof type};
    gb_handler_info second = {.struct_size = sizeof second};
    gb_field_info first = {.struct_size = sizeof first};
    assert_ok(gb_actor_type_register_source(runtime, "bare", "void h(gb_context *c, int4 *s) {}"));
    assert_fails(gb_actor_type_get_info(runtime, "absent", &type), GB_ERROR_NOT_FOUND, "'absent'");
    assert_fails(gb_actor_type_get_handler(runtime, "bare", 1, &second), GB_ERROR_INVALID_ARGUMENT,
                 "'bare' has 1");
    assert_fails(gb_layout_get_field(type_info("bare").state, 0, &first), GB_ERROR_INVALID_ARGUMENT,
                 "the layout has 0");
    assert_fails(gb_layout_get_field(NULL, 0, &first), GB_ERROR_INVALID_ARGUMENT, "`layout`");
    assert_fails(gb_actor_type_list(runtime, NULL, NULL), GB_ERROR_INVALID_ARGUMENT, "`visit`");
}

int run_description_tests(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(source_gives_the_layouts_of_state_messages_and_replies),
        cmocka_unit_test(c_functions_have_sizes_and_no_layouts),
        cmocka_unit_test(types_are_listed_in_the_order_of_registration),
        cmocka_unit_test(a_kernels_parameters_have_layouts_by_value_and_by_pointer),
        cmocka_unit_test(what_is_not_there_is_refused)};
    return cmocka_run_group_tests_name("describing", tests, NULL, NULL);
}
