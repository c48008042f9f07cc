/* Holds, waiting for room, and keeping a card quiet, as a ring's engine meets them. */
#include "sim/machine.h"

#include "device/quiet.h"
#include "schedule/hold.h"
#include "schedule/stream.h"
#include "support/threads.h"

enum { BYTES = 1024 };

#define A_WHILE_NS UINT64_C(20000000)

static atomic_uint notices;

static void notice(void *user)
{
    (void)user;
    notices++;
}

static gbi_task *request(const char *selector, gb_buffer *buffer, gb_access access)
{
    const gbi_held_buffer held = {buffer, access};
    gbi_task *hold = NULL;
    notices = 0;
    assert_ok(gbi_hold_request(
        device_of(selector)->stream->scheduler,
        &(gbi_hold_desc){
            .device = device_of(selector), .buffers = &held, .buffer_count = 1, .notify = notice},
        &hold));
    return hold;
}

static gbi_task *take(const char *selector, gb_buffer *buffer, gb_access access)
{
    gbi_task *hold = request(selector, buffer, access);
    assert_ok(gbi_hold_wait(hold, GB_WAIT_FOREVER));
    assert_int_equal(notices, 1);
    return hold;
}

static void await_wanted(const gbi_task *hold)
{
    while (!gbi_hold_is_wanted(hold)) {
        gbi_sleep_ns(100000);
    }
}

static void a_hold_follows_a_writer_and_gets_its_bytes(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim", buffer, 7);
    gbi_task *hold = request("cpu", new_view(buffer, 256, 64), GB_READ);
    assert_status(gbi_hold_wait(hold, A_WHILE_NS), GB_NOT_READY);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(gbi_hold_wait(hold, GB_WAIT_FOREVER));
    assert_int_equal(gbi_hold_values(hold)->size_bytes, 64);
    assert_same_bytes(gbi_hold_values(hold)->data, numbers_from(7, BYTES / 4) + 64, 64);
    assert_ok(gb_runtime_wait(runtime, GB_WAIT_FOREVER));
    gbi_hold_release(hold);
}

static void a_writer_wants_a_hold_and_a_reader_does_not(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    gbi_task *hold = take("sim", buffer, GB_READ);
    assert_ok(finish(start_blend("sim", buffer, new_buffer(BYTES), 1)));
    assert_false(gbi_hold_is_wanted(hold));
    gb_event *writer = start_number("sim", buffer, 3);
    assert_true(gbi_hold_is_wanted(hold));
    assert_int_equal(notices, 2);
    assert_status(gb_event_wait(writer, A_WHILE_NS), GB_NOT_READY);
    gbi_hold_release(hold);
    assert_numbered(buffer, 3);
}

static void a_launch_with_no_room_wants_a_hold_and_evicts_its_bytes(void **state)
{
    (void)state;
    start_with_gpu(NULL, "memory: {pool_limit: 1MiB}");
    gb_buffer *held = new_buffer(768 * KIB);
    assert_ok(finish(start_number("sim", held, 5)));
    gbi_task *hold = take("sim", held, GB_READ_WRITE);
    gb_event *crowded = start_number("sim", new_buffer(768 * KIB), 0);
    await_wanted(hold);
    assert_status(gb_event_poll(crowded), GB_NOT_READY);
    gbi_hold_release(hold);
    assert_string_equal(ran_on(crowded), "sim:0");
    gbi_hold_release(take("sim", held, GB_READ_WRITE));
    assert_int_equal(pool_of("sim").evictions, 2);
    assert_numbered(held, 5);
}

static void await_crowding(const char *selector)
{
    gbi_scheduler *scheduler = device_of(selector)->stream->scheduler;
    for (bool is_crowded = false; !is_crowded; gbi_sleep_ns(100000)) {
        gbi_lock(&scheduler->context->lock);
        is_crowded = scheduler->crowded_cards != 0;
        gbi_unlock(&scheduler->context->lock);
    }
}

static void later_launches_do_not_pass_one_that_waits_for_room(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "memory: {pool_limit: 1MiB}");
    gb_buffer *first = new_buffer(256 * KIB);
    gb_buffer *second = new_buffer(256 * KIB);
    gb_buffer *large = new_buffer(MIB);
    assert_ok(finish(start_number("sim", first, 0)));
    assert_ok(finish(start_number("sim", second, 0)));
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim", first, 1);
    assert_true(sim_await(gpu, SIM_LAUNCHES_SUBMITTED, 3));
    gb_event *waiting = start_number("sim", large, 2);
    await_crowding("sim");
    gb_event *later = start_number("sim", second, 3);
    sim_release(gpu, SIM_LAUNCH);
    assert_ok(finish(later));
    assert_ok(gb_event_poll(waiting));
    assert_numbered(large, 2);
    assert_numbered(second, 3);
}

static gb_status release_buffer(void *buffer, unsigned index)
{
    (void)index;
    return gb_buffer_release(buffer);
}

static void releasing_a_wrap_wants_its_hold(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    static char memory[BYTES];
    gb_buffer *wrap = NULL;
    assert_ok(gb_buffer_wrap(runtime, memory, BYTES, GB_READ, &wrap));
    gbi_task *hold = take("cpu", wrap, GB_READ);
    assert_ptr_equal(gbi_hold_values(hold)->data, memory);
    test_thread *releaser = thread_begin(release_buffer, wrap);
    await_wanted(hold);
    assert_false(thread_has_returned(releaser));
    gbi_hold_release(hold);
    assert_ok(thread_end(releaser));
}

static void a_hold_that_is_given_up_or_fails_spoils_nothing(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "memory: {pool_limit: 1MiB}");
    gb_buffer *buffer = new_buffer(BYTES);
    sim_hold(gpu, SIM_LAUNCH);
    start_number("sim", buffer, 1);
    gbi_hold_release(request("cpu", buffer, GB_OVERWRITE));
    sim_release(gpu, SIM_LAUNCH);
    assert_numbered(buffer, 1);
    assert_int_equal(notices, 0);

    gb_buffer *large = new_buffer(2 * MIB);
    assert_ok(finish(start_number("cpu", large, 2)));
    gbi_task *hold = request("sim", large, GB_READ_WRITE);
    assert_fails(gbi_hold_wait(hold, GB_WAIT_FOREVER), GB_ERROR_OUT_OF_MEMORY, "memory.pool_limit");
    assert_int_equal(notices, 1);
    gbi_hold_release(hold);
    assert_numbered(large, 2);
}

static void a_hold_on_bytes_with_no_result_fails(void **state)
{
    (void)state;
    start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    start_failure("sim", new_buffer(BYTES), buffer);
    gbi_task *hold = request("sim", buffer, GB_READ);
    assert_fails(gbi_hold_wait(hold, GB_WAIT_FOREVER), GB_ERROR_DEPENDENCY, REFUSAL);
    gbi_hold_release(hold);
}

/* ---- Quiet ---- */

static atomic_bool is_evicted;
static atomic_bool has_stalled;

static void evict(gbi_occupant *occupant)
{
    (void)occupant;
    is_evicted = true;
}

static bool is_stalled(gbi_occupant *occupant)
{
    (void)occupant;
    return has_stalled;
}

static gbi_occupant kernel = {.evict = evict, .is_stalled = is_stalled};

static void move_in(const char *selector)
{
    is_evicted = has_stalled = false;
    assert_true(gbi_occupy(device_of(selector), &kernel, GB_WAIT_FOREVER));
}

static void await_eviction(void)
{
    while (!is_evicted) {
        gbi_sleep_ns(100000);
    }
    gbi_sleep_ns(A_WHILE_NS);
}

static gb_status trim(void *device, unsigned index)
{
    (void)index;
    return gb_device_trim(device);
}

static void a_resident_kernel_leaves_for_a_free_and_stays_away(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_device *device = device_of("sim");
    gb_buffer *buffer = new_buffer(BYTES);
    assert_ok(gb_buffer_reserve(buffer, device));
    move_in("sim");
    assert_ok(finish(start_number("sim", buffer, 0)));
    assert_ok(give_up(buffer));
    assert_false(is_evicted);

    sim_hold(gpu, SIM_FREE);
    test_thread *trimmer = thread_begin(trim, device);
    await_eviction();
    assert_int_equal(sim_count(gpu, SIM_FREES), 0);
    gbi_vacate(device, &kernel);
    assert_true(sim_await(gpu, SIM_FREES, 1));
    assert_false(gbi_occupy(device, &kernel, A_WHILE_NS));
    sim_release(gpu, SIM_FREE);
    move_in("sim");
    gbi_vacate(device, &kernel);
    assert_ok(thread_end(trimmer));
}

static void a_load_by_another_route_waits_for_the_cards_kernel(void **state)
{
    (void)state;
    const sim_desc card = {.card = {.has_pci = true, .pci = {0, 1, 0, 0}}};
    add_gpu("one", &card);
    sim_device *other = add_gpu("two", &card);
    assert_ok(try_start(""));
    move_in("one");
    gb_buffer *buffer = new_buffer(BYTES);
    gb_event *launch = start_number("two", buffer, 4);
    await_eviction();
    assert_int_equal(sim_count(other, SIM_LOADS), 0);
    gbi_vacate(device_of("one"), &kernel);
    assert_string_equal(ran_on(launch), "two:0");
}

static void beside_a_stalled_kernel_the_driver_is_not_asked(void **state)
{
    (void)state;
    sim_device *gpu = start_with_gpu(NULL, "");
    gb_buffer *buffer = new_buffer(BYTES);
    move_in("sim");
    has_stalled = true;
    assert_fails(gb_buffer_reserve(buffer, device_of("sim")), GB_ERROR_TIMEOUT, "rings.stall_time");
    assert_int_equal(sim_count(gpu, SIM_ALLOCATIONS), 0);
    gbi_vacate(device_of("sim"), &kernel);
    assert_ok(gb_buffer_reserve(buffer, device_of("sim")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_hold_follows_a_writer_and_gets_its_bytes),
        TEST(a_writer_wants_a_hold_and_a_reader_does_not),
        TEST(a_launch_with_no_room_wants_a_hold_and_evicts_its_bytes),
        TEST(later_launches_do_not_pass_one_that_waits_for_room),
        TEST(releasing_a_wrap_wants_its_hold),
        TEST(a_hold_that_is_given_up_or_fails_spoils_nothing),
        TEST(a_hold_on_bytes_with_no_result_fails),
        TEST(a_resident_kernel_leaves_for_a_free_and_stays_away),
        TEST(a_load_by_another_route_waits_for_the_cards_kernel),
        TEST(beside_a_stalled_kernel_the_driver_is_not_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
