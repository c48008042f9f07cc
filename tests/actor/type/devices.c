/* Handlers on a device give what they give on the CPU. */
#include "actor/type/hosts.h"
#include "fixture.h"

#include <string.h>

extern const char gbi_context_source[];
extern const char gbi_ordering_source[];
extern const char gbi_protocol_source[];
extern const char test_host_source[];

enum { CALL_COUNT = 9 };

static const char *backend;

static gb_buffer *wrap(const void *bytes, size_t size_bytes, gb_access access)
{
    gb_buffer *buffer = NULL;
    assert_ok(gb_buffer_wrap(runtime, (void *)bytes, size_bytes, access, &buffer));
    return buffer;
}

static void run_host(const gbi_unit *guest, const gbi_actor_type *type, bool is_resident,
                     handling *calls, uint32_t *words)
{
    static const gbi_embedded_file files[] = {{"host.cl", test_host_source},
                                              {"actor/protocol.h", gbi_protocol_source},
                                              {"actor/type/context.cl", gbi_context_source},
                                              {"actor/type/ordering.cl", gbi_ordering_source},
                                              {NULL, NULL}};
    gbi_loop_macros macros;
    gbi_unit *host = NULL;
    gb_kernel *kernel = NULL;
    gbi_loop_macros_init(&macros, type, is_resident, CALL_COUNT);
    assert_ok(gbi_unit_create_host(&(gbi_host_source){files, macros.text, false}, guest, &host));
    assert_ok(gbi_kernel_create_from_unit(
        &runtime->context,
        GB_DESC(gb_kernel_desc, .id = "host",
                GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE, .code = ""))),
        host, &kernel));
    gbi_enter(runtime);
    assert_ok(gbi_leave(runtime, gbi_catalog_add(&runtime->catalog, kernel, true)));
    gb_buffer *buffers[] = {wrap(calls, CALL_COUNT * sizeof *calls, GB_READ_WRITE),
                            wrap(weights, sizeof weights, GB_READ),
                            wrap(words, 12 * sizeof *words, GB_READ_WRITE)};
    gb_range range = gb_range_1d(CALL_COUNT);
    range.local[0] = CALL_COUNT;
    assert_ok(gb_launch(
        kernel, GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .device = backend, .range = range),
        GB_ARGS(gb_arg_buffer(buffers[0]), gb_arg_buffer(buffers[1]), gb_arg_buffer(buffers[2])),
        NULL));
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        assert_ok(gb_buffer_release(buffers[i]));
    }
}

static void handlers_and_intrinsics_agree_with_the_cpu(void **state)
{
    (void)state;
    static handling calls[CALL_COUNT];
    static handling wanted[CALL_COUNT];
    /* Only a resident kernel has the true intrinsics, and can be told to give up on a handler. */
    const bool is_resident = strcmp(backend, "vulkan") != 0;
    const uint32_t kinds[CALL_COUNT] = {
        ADD, PUT, MOVE, SPREAD, LEAVE, WEIGH, WEIGH, PICK, is_resident ? STALL : PUT};
    const gbi_actor_type *type = registered((gb_actor_type_desc){.source = test_handlers_source});
    for (uint32_t i = 0; i < CALL_COUNT; i++) {
        calls[i] = (handling){.state = {.total = 7, .entries = {{9, 1}}}, .frame.self = i};
        calls[i].kind = kinds[i];
        memcpy(calls[i].message, &(entry){i == 6 ? 2 : 3, 4}, sizeof(entry));
        if (kinds[i] == MOVE) {
            memcpy(calls[i].message, (float[]){1, 2, 3, 0}, sizeof calls[i].message);
        }
        wanted[i] = calls[i];
        if (kinds[i] != STALL) {
            call_on_cpu(type, &wanted[i]);
        }
    }
    gbi_unit *guest = NULL;
    uint32_t words[12] = {1, 2, 3, 4};
    assert_ok(gbi_unit_create("handlers.cl", test_handlers_source, strlen(test_handlers_source),
                              NULL, &guest));
    run_host(guest, type, is_resident, calls, words);
    gbi_unit_destroy(guest);
    assert_same_bytes(calls, wanted, sizeof calls);
    assert_same_bytes(words, ((uint32_t[]){1, 2, 3, 4, 11, 12, 13, 14, 21, 22, 23, 0}),
                      sizeof words);
}

static gb_status ask_to_turn(gb_ring *ring, uint32_t turns, uint32_t *reply)
{
    return gb_actor_ask(ring, 1, 0, GB_BYTES(turns), GB_BYTES(*reply), GB_WAIT_FOREVER);
}

static uint32_t turned(uint32_t value, uint32_t turns)
{
    for (uint32_t i = 0; i < turns; i++) {
        value = value * 3 + i;
    }
    return value;
}

static void keep_result(void *user, const gb_result *result)
{
    *(gb_result *)user = *result;
}

static void a_handler_that_lavapipe_cuts_short_fails_its_ring_and_gives_no_reply(void **state)
{
    (void)state;
    need(strcmp(backend, "vulkan") == 0, "a limit on loops");
    enum { FEW = 10000, TOO_MANY = 100000 };
    gb_ring *ring = NULL;
    assert_ok(gb_actor_type_register_source(
        runtime, "turner",
        "void turn(gb_context *cx, uint *self, const uint *turns, uint *reply)"
        "{ for (uint i = 0; i < *turns; i++) { *self = *self * 3 + i; } *reply = *self; }"));
    assert_ok(
        gb_ring_create(runtime,
                       GB_DESC(gb_ring_desc, .flags = GB_RING_SPAWN_ON_MESSAGE, .type = "turner",
                               .device = backend, .batch_delay_ns = UINT64_C(3600000000000)),
                       &ring));
    const uint32_t wanted = turned(0, FEW);
    uint32_t reply = 0;
    assert_ok(ask_to_turn(ring, FEW, &reply));
    assert_int_equal(reply, wanted);

    gb_result result = {0};
    assert_ok(gb_actor_ask_async(ring, 1, 0, GB_BYTES((uint32_t){TOO_MANY}), 0, GB_WAIT_FOREVER));
    assert_ok(gb_ring_drain(ring, keep_result, &result, 1, GB_WAIT_FOREVER));
    if (result.status == GB_OK) { /* Mesa 25 has no such limit */
        assert_ok(ask_to_turn(ring, 0, &reply));
        assert_int_equal(reply, turned(wanted, TOO_MANY));
        assert_ok(gb_ring_destroy(ring));
        return;
    }
    assert_true(result.status == GB_ERROR_LIMIT && result.size_bytes == 0);
    /* The state is half changed, so nothing may show it, here or on the CPU. */
    assert_fails(ask_to_turn(ring, 0, &reply), GB_ERROR_LIMIT, "cut short");
    assert_fails(gb_actor_read_state(ring, 1, GB_BYTES(reply)), GB_ERROR_LIMIT, "cut short");
    assert_fails(gb_ring_move(ring, "cpu"), GB_ERROR_LIMIT, "cut short");
    assert_int_equal(reply, wanted);
    assert_ok(gb_ring_destroy(ring));
}

int run_device_tests(const char *name)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handlers_and_intrinsics_agree_with_the_cpu),
        cmocka_unit_test(a_handler_that_lavapipe_cuts_short_fails_its_ring_and_gives_no_reply)};
    backend = name;
    return cmocka_run_group_tests_name("devices", tests, NULL, NULL);
}
