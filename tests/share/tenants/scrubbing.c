/* Memory that one tenant has used shows the next none of what it held. */
#include "cast.h"

#include <gpubridge/backend.h>

#include <string.h>

#define SIZE (4 * KIB)
#define TENANTS "tenants: [{name: a}, {name: b}]\n"

enum { SECRET = 0xa5, GRAIN = 256 };

static const char *const selectors[] = {"sim", "cpu"};

static gb_status write_secret(const gb_call *call)
{
    memset(call->args[0].data, SECRET, call->args[0].size_bytes);
    return GB_OK;
}

static gb_status write_nothing(const gb_call *call)
{
    (void)call;
    return GB_OK;
}

static gb_status copy_padding(const gb_call *call)
{
    memcpy(call->args[1].data, (char *)call->args[0].data + call->args[0].size_bytes,
           call->args[1].size_bytes);
    return GB_OK;
}

static void run_for(const char *tenant, const char *selector, const char *id, const gb_arg *args,
                    size_t arg_count)
{
    assert_ok(gb_launch(kernel_named(id),
                        GB_DESC(gb_launch_desc, .flags = GB_LAUNCH_WAIT, .device = selector,
                                .tenant = tenant, .range = gb_range_1d(1)),
                        args, arg_count, NULL));
}

static sim_device *start(const char *policy)
{
    sim_device *gpu = start_with_gpu(NULL, policy);
    register_function("secret", "out uchar *v", write_secret, NULL);
    register_function("idler", "out uchar *v", write_nothing, NULL);
    register_function("peek", "const uchar *v, out uchar *padding", copy_padding, NULL);
    return gpu;
}

/* The start of the device's pool is then free, and full of the secret. */
static void leave_secret(const char *tenant, const char *selector, uint64_t size_bytes)
{
    gb_buffer *buffer = new_buffer(size_bytes);
    run_for(tenant, selector, "secret", GB_ARGS(gb_arg_output(buffer)));
    assert_ok(give_up(buffer));
}

static void an_output_that_is_not_written_holds_zeros(void **state)
{
    (void)state;
    start(TENANTS);
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        leave_secret("a", selectors[i], 4 * SIZE);
        gb_buffer *whole = new_buffer(SIZE);
        gb_buffer *in_parts = new_buffer(SIZE);
        run_for("b", selectors[i], "idler", GB_ARGS(gb_arg_output(whole)));
        assert_ok(run_number_for("b", selectors[i], new_view(in_parts, KIB, KIB), 8));
        run_for("b", selectors[i], "idler", GB_ARGS(gb_arg_output(in_parts)));
        assert_all_bytes(contents_of(whole), 0, SIZE);
        assert_all_bytes(contents_of(new_view(in_parts, 0, KIB)), 0, KIB);
        assert_all_bytes(contents_of(new_view(in_parts, 2 * KIB, 2 * KIB)), 0, 2 * KIB);
    }
}

static void a_mapping_for_overwriting_holds_zeros(void **state)
{
    (void)state;
    start("");
    leave_secret(NULL, "cpu", SIZE);
    assert_ok(DEFINE("late", .weight = 1));
    void *address = NULL;
    assert_ok(gb_buffer_map(new_buffer(SIZE), GB_OVERWRITE, &address));
    assert_all_bytes(address, 0, SIZE);
}

static void room_taken_before_there_were_tenants_is_zeroed_too(void **state)
{
    (void)state;
    start("");
    leave_secret(NULL, "sim", SIZE);
    gb_buffer *target = new_buffer(SIZE);
    assert_ok(gb_buffer_reserve(target, device_of("sim")));
    assert_ok(DEFINE("late", .weight = 1));
    run_for("late", "sim", "idler", GB_ARGS(gb_arg_output(target)));
    assert_all_bytes(contents_of(target), 0, SIZE);
}

static void the_padding_after_a_buffer_holds_zeros(void **state)
{
    (void)state;
    start(TENANTS);
    for (size_t i = 0; i < COUNT_OF(selectors); i++) {
        leave_secret("a", selectors[i], SIZE);
        gb_buffer *padding = new_buffer(GRAIN - 3);
        gb_buffer *source = new_buffer_of("ab", 3);
        run_for("b", selectors[i], "peek", GB_ARGS(gb_arg_buffer(source), gb_arg_output(padding)));
        assert_all_bytes(contents_of(padding), 0, GRAIN - 3);
        assert_holds(source, "ab");
    }
}

static void a_replica_that_compaction_has_moved_is_zeroed_again(void **state)
{
    (void)state;
    start(TENANTS "memory: {pool_limit: 16KiB}");
    gb_buffer *pieces[4];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) {
        pieces[i] = new_buffer(SIZE);
        run_for(i % 2 ? "b" : "a", "sim", i % 2 ? "idler" : "secret",
                GB_ARGS(gb_arg_output(pieces[i])));
    }
    for (size_t i = 0; i < COUNT_OF(pieces); i += 2) {
        assert_ok(give_up(pieces[i]));
        /* The replica is then stale, so a move copies none of it. */
        assert_ok(gb_buffer_write(pieces[i + 1], 0, numbers_from(0, SIZE / 4), SIZE));
    }
    assert_ok(gb_buffer_reserve(new_buffer(2 * SIZE), device_of("sim")));
    assert_int_equal(pool_of("sim").compacted_bytes, SIZE);
    for (size_t i = 1; i < COUNT_OF(pieces); i += 2) {
        run_for("b", "sim", "idler", GB_ARGS(gb_arg_output(pieces[i])));
        assert_all_bytes(contents_of(pieces[i]), 0, SIZE);
    }
}

static void memory_traded_with_the_journal_is_zeroed(void **state)
{
    (void)state;
    sim_device *gpu = start(TENANTS);
    gb_buffer *source = new_buffer(SIZE);
    gb_buffer *target = new_buffer(SIZE);
    assert_ok(run_number_for("b", "cpu", source, 1));
    assert_ok(finish(start_blend("sim", source, target, 0)));
    leave_secret("a", "cpu", SIZE);
    run_for("b", "cpu", "idler", GB_ARGS(gb_arg_output(source)));
    assert_all_bytes(contents_of(source), 0, SIZE);
    sim_lose(gpu);
    assert_numbered(target, 1);
}

/* Leaves the secret in its scratch if `mode` is not 0, and shows what the scratch holds. */
static gb_status write_if_told(const gb_call *call)
{
    return *(const uint32_t *)call->args[1].data != 0 ? write_secret(call) : GB_OK;
}

static gb_status show_scratch(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    (void)user;
    (void)range;
    gb_buffer *scratch = NULL;
    assert_ok(gb_plan_scratch(plan, SIZE, &scratch));
    assert_ok(gb_plan_launch(plan, kernel_named("if-told"), gb_range_1d(1),
                             GB_ARGS(gb_arg_output(scratch), args[1])));
    return gb_plan_launch(plan, kernel_of(KERNEL_BLEND), gb_range_1d(SIZE / 4),
                          GB_ARGS(gb_arg_buffer(scratch), args[0], gb_arg_u32(0)));
}

static void scratch_shows_nothing_of_another_tenants_launch_or_replay(void **state)
{
    (void)state;
    static const uint32_t zeros[SIZE / 4];
    const uint32_t yes = 1;
    start(TENANTS);
    register_function("if-told", "out uchar *v, const uint *mode", write_if_told, NULL);
    gb_kernel *plan = NULL;
    assert_ok(gb_kernel_register(runtime,
                                 GB_DESC(gb_kernel_desc, .id = "show", .plan = show_scratch,
                                         .signature = "uint *shown, const uint *mode"),
                                 &plan));
    gb_buffer *shown = new_buffer(SIZE);
    gb_buffer *mode = new_buffer(4);
    const gb_arg args[] = {gb_arg_buffer(shown), gb_arg_buffer(mode)};
    gb_sequence *sequence = NULL;
    assert_ok(gb_sequence_create(runtime, &sequence));
    assert_ok(gb_sequence_add(sequence, plan, gb_range_1d(1), args, 2));
    for (size_t i = 0; i < 2 * COUNT_OF(selectors); i++) {
        for (int is_second = 0; is_second < 2; is_second++) {
            const gb_launch_desc desc = {.struct_size = sizeof desc,
                                         .flags = GB_LAUNCH_WAIT,
                                         .device = selectors[i / 2],
                                         .tenant = is_second ? "b" : "a"};
            assert_ok(gb_buffer_write(shown, 0, zeros, SIZE));
            assert_ok(gb_buffer_write(mode, 0, is_second ? zeros : &yes, 4));
            if (i % 2) {
                assert_ok(gb_sequence_replay(sequence, &desc, NULL));
            } else {
                run_for(desc.tenant, desc.device, "show", args, 2);
            }
            assert_all_bytes(contents_of(shown), is_second ? 0 : SECRET, SIZE);
        }
    }
}

static void nothing_is_zeroed_for_one_tenant_and_a_replica_only_once_for_two(void **state)
{
    (void)state;
    sim_device *gpu = start("tenants: [{name: a}]\nsharing: {tenant: a, priority: low}");
    leave_secret(NULL, "sim", SIZE - 1);
    leave_secret("a", "sim", SIZE - 1);
    assert_int_equal(sim_count(gpu, SIM_BYTES_ZEROED), 0);

    gb_buffer *target = new_buffer(SIZE - 4);
    for (uint32_t i = 0; i < 6; i++) {
        assert_ok(run_number_for("default", selectors[i % 2], target, i));
    }
    assert_int_equal(sim_count(gpu, SIM_BYTES_ZEROED), SIZE);
}

/* To that machine the bytes are another buffer once it has zeroed them, wherever that was done. */
static void a_stale_replica_of_another_machines_block_is_zeroed_again(void **state)
{
    (void)state;
    static const uint8_t zeros[SIZE];
    start(TENANTS);
    gb_buffer *block = new_buffer(SIZE);
    const gb_launch_desc desc = {.struct_size = sizeof desc,
                                 .flags = GB_LAUNCH_WAIT,
                                 .device = "sim",
                                 .tenant = "a",
                                 .range = gb_range_1d(1)};
    assert_ok(
        gb_launch_for_client(kernel_named("secret"), &desc, GB_ARGS(gb_arg_output(block)), NULL));
    assert_ok(gb_buffer_write(block, 0, zeros, SIZE));
    assert_ok(
        gb_launch_for_client(kernel_named("idler"), &desc, GB_ARGS(gb_arg_output(block)), NULL));
    assert_holds(block, zeros);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_output_that_is_not_written_holds_zeros),
        TEST(a_mapping_for_overwriting_holds_zeros),
        TEST(room_taken_before_there_were_tenants_is_zeroed_too),
        TEST(the_padding_after_a_buffer_holds_zeros),
        TEST(a_replica_that_compaction_has_moved_is_zeroed_again),
        TEST(memory_traded_with_the_journal_is_zeroed),
        TEST(scratch_shows_nothing_of_another_tenants_launch_or_replay),
        TEST(a_stale_replica_of_another_machines_block_is_zeroed_again),
        TEST(nothing_is_zeroed_for_one_tenant_and_a_replica_only_once_for_two),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
