/* Each sensor says which processes use its card, and only while that is wanted. */
#include "share/load/fixture.h"
#include "support/folder.h"

#include <limits.h>
#include <unistd.h>

#define TENTH_NS (SECOND_NS / 10)

/* Process IDs are below 2^22, so none of those from here on is the test's own. */
#define A 5000001
#define B 5000002
#define C 5000003
#define D 5000004

static gbi_sensor *sensor;
static gbi_roll roll;

static void read_after(uint64_t elapsed_ns)
{
    gbi_roll_finish(&roll);
    gbi_sensor_read(sensor, (gbi_moment){.elapsed_ns = elapsed_ns, .roll = &roll});
}

static int teardown(void **state)
{
    gbi_roll_finish(&roll);
    gbi_sensor_close(sensor);
    sensor = NULL;
    return load_teardown(state);
}

#define assert_process(index, id, name, wanted_share, bytes)                                       \
    do {                                                                                           \
        assert_true(roll.count > (index));                                                         \
        assert_int_equal(roll.items[index].process_id, id);                                        \
        assert_string_equal(roll.items[index].program, name);                                      \
        assert_near(roll.items[index].share, wanted_share);                                        \
        assert_int_equal(roll.items[index].memory_bytes, bytes);                                   \
        assert_int_equal(roll.items[index].is_own, (id) == gbi_process_id());                      \
    } while (0)

static void put_name(unsigned id, const char *name)
{
    put_file(formatted("proc/%u/comm", id), formatted("%s\n", name));
}

/* Each step is 100 ticks of each of our two processors. */
static void put_steps(unsigned steps)
{
    put_file("proc/stat", formatted("cpu 1\ncpu0 %u 0 0 0 0 0 0\ncpu2 0 0 0 %u 0 0 0\n",
                                    100 * steps, 100 * steps));
}

static void put_process(unsigned id, const char *name, unsigned started, unsigned ticks)
{
    put_file(
        formatted("proc/%u/stat", id),
        formatted("%u (%s) R 1 7 7 0 -1 4194304 90 0 0 0 %u %u 900 900 -2 -5 1 0 %u 999999 3 1\n",
                  id, name, ticks - ticks / 4, ticks / 4, started));
}

static void the_cpu_lists_those_that_ran_since_the_last_reading(void **state)
{
    (void)state;
    const int64_t resident_bytes = 3 * (int64_t)sysconf(_SC_PAGESIZE);
    const unsigned own = gbi_process_id();
    sensor = gbi_sensor_open(&made_up, &(gbi_subject){.is_on_host = true});
    put_steps(1);
    put_process(A, "asleep", 1, 700);
    put_process(B, "a) R (b\n\033[2J", 1, 500);
    put_process(C, "old", 1, 9000);
    put_process(own, "us", 1, 10);
    put_file("proc/5000009/stat", "5000009 (cut short) R 1 7");
    put_file("proc/5000010/stat", ") (");
    read_after(0);
    assert_false(roll.is_known);

    put_steps(2);
    put_process(B, "a) R (b\n\033[2J", 1, 600);
    put_process(C, "new", 2, 20); /* the ID is used again */
    put_process(D, "newer", 3, 40);
    put_process(own, "us", 1, 12);
    read_after(SECOND_NS);
    assert_true(roll.is_known);
    assert_int_equal(roll.count, 4);
    assert_process(0, B, "a) R (b\n\033[2J", 0.5, resident_bytes);
    assert_process(1, D, "newer", 0.2, resident_bytes);
    assert_process(2, C, "new", 0.1, resident_bytes);
    assert_process(3, own, "us", 0.01, resident_bytes);

    /* What was counted before a reading that listed nothing is not compared with. */
    put_steps(3);
    gbi_sensor_read(sensor, (gbi_moment){.elapsed_ns = SECOND_NS});
    put_steps(4);
    read_after(SECOND_NS);
    assert_false(roll.is_known);
    put_steps(5);
    put_process(D, "newer", 3, 4000);
    read_after(SECOND_NS);
    assert_int_equal(roll.count, 1);
    assert_process(0, D, "newer", 1, resident_bytes);
}

static void open_card(const char *vendor)
{
    put_file("sys/bus/pci/devices/0000:03:00.0/vendor", vendor);
    sensor = gbi_sensor_open(&made_up, &(gbi_subject){.pci = "0000:03:00.0"});
}

static void put_clients(const char *name, uint64_t steps, const char *memory)
{
    const char *busy = formatted("%s%s", engine(name, 20 * steps), memory);
    put_client("5000001", 3, 1, busy);
    put_client("5000001", 4, 1, busy); /* the same client again */
    put_client("5000001", 5, 2, busy);
    put_client("5000002", 3, 3,
               formatted("%s%s", engine(name, 5 * steps), engine("compute", 50 * steps)));
    put_client("5000003", 3, 4, "drm-resident-system0:\t2 MiB\ndrm-resident-gtt:\t1 GB\n");
    put_client("5000004", 3, 100, busy); /* another card's */
    put_client("self", 3, 5, engine(name, 7));
    put_name(A, "render\nfarm");
    put_name(B, "solver");
}

static void check_clients(const char *name, const char *memory, int64_t memory_bytes)
{
    put_clients(name, 1, memory);
    read_after(0);
    put_clients(name, 2, memory);
    read_after(TENTH_NS);
    assert_int_equal(roll.count, 4);
    assert_process(0, B, "solver", 0.5, GB_LOAD_UNKNOWN);
    assert_process(1, A, "render\nfarm", 0.4, 2 * memory_bytes);
    assert_process(2, gbi_process_id(), "", 0, GB_LOAD_UNKNOWN);
    assert_process(3, C, "", GB_LOAD_UNKNOWN, 2 << 20);

    assert_int_equal(unlink(in_test_folder("proc/5000002/fdinfo/3")), 0);
    read_after(TENTH_NS);
    assert_int_equal(roll.count, 3);
    put_file("sys/bus/pci/devices/0000:03:00.0/power/runtime_status", "suspended\n");
    read_after(TENTH_NS);
    assert_true(roll.is_known && roll.count == 0);
}

static void an_intel_card_adds_up_the_clients_of_each_process(void **state)
{
    (void)state;
    open_card("0x8086\n");
    check_clients("render", "drm-resident-gtt:\t192 KiB\ndrm-resident-vram0:\t24 KiB\n", 24 << 10);
}

static void so_does_an_amd_card(void **state)
{
    (void)state;
    open_card("0x1002\n");
    check_clients("gfx", "drm-memory-vram:\t4096\ndrm-memory-gtt:\t8 KiB\n", 4096);
}

static mock_card *put_users(void)
{
    mock_card *card = &nvml->cards[1];
    card->percent = 80;
    card->compute_users[0] = (mock_user){A, GIB};
    card->compute_users[1] = (mock_user){B, 2 * GIB};
    card->graphics_users[0] = (mock_user){B, 2 * GIB};
    card->graphics_users[1] = (mock_user){C, ULLONG_MAX};
    card->processes[0] = (mock_process){.pid = B, .percent = 10, .age_us = 5000};
    card->processes[1] = (mock_process){.pid = B, .percent = 60};
    card->processes[2] = (mock_process){.pid = D, .percent = 20};
    put_name(A, "idler");
    put_name(B, "trainer");
    return card;
}

static void nvml_joins_its_lists_and_its_samples(void **state)
{
    (void)state;
    mock_card *card = put_users();
    sensor = gbi_sensor_open(&made_up, &(gbi_subject){.pci = "0000:02:00.0"});
    read_after(0);
    assert_int_equal(roll.count, 4);
    assert_process(0, B, "trainer", 0.6, 2 * GIB);
    assert_process(1, D, "", 0.2, GB_LOAD_UNKNOWN);
    assert_process(2, A, "idler", 0, GIB);
    assert_process(3, C, "", 0, GB_LOAD_UNKNOWN);

    card->processes[0].pid = 0;
    read_after(0);
    assert_process(0, B, "trainer", 0, 2 * GIB);
    card->is_divided = true;
    read_after(0);
    assert_process(0, B, "trainer", GB_LOAD_UNKNOWN, 2 * GIB);
    card->is_lost = true;
    read_after(0);
    assert_false(roll.is_known);
}

static void in_a_container_only_a_user_of_the_driver_gives_its_name(void **state)
{
    (void)state;
    enter_container();
    put_users();
    sensor = gbi_sensor_open(&made_up, &(gbi_subject){.pci = "0000:02:00.0"});
    put_link("proc/5000001/fd/3", "/dev/null");
    put_link("proc/5000002/fd/3", "/dev/nvidiactl");
    read_after(0);
    assert_process(0, B, "trainer", 0.6, 2 * GIB);
    assert_process(2, A, "", 0, GIB);
}

/* It calls into the runtime, as a visitor may. */
static void keep_process(void *user, const gb_device_process *process)
{
    (void)user;
    assert_int_equal(process->struct_size, sizeof *process);
    *gbi_roll_add(&roll, 0) = *process;
    load_of("sim:1");
}

static gb_status list(const char *selector, uint64_t timeout_ns)
{
    gbi_roll_finish(&roll);
    return gb_device_list_processes(device_of(selector), timeout_ns, keep_process, NULL);
}

static void processes_are_read_when_they_are_wanted_and_not_for_long_after(void **state)
{
    (void)state;
    start_metered("");
    put_users();
    load_of("sim:1");
    const gbi_gauge *gauge = &runtime->meter.gauges[device_of("sim:1")->card->index];
    await_locked(gauge->rolls_taken == 0);

    /* It does not wait the hour until the next reading. */
    assert_status(list("sim:1", 0), GB_NOT_READY);
    assert_ok(list("sim:1", PATIENCE_NS));
    assert_int_equal(roll.count, 4);
    assert_process(0, B, "trainer", 0.6, 2 * GIB);
    assert_ok(list("sim:0", PATIENCE_NS));
    assert_int_equal(roll.count, 0);

    for (int i = 0; i < 11; i++) {
        read_again("sim:1");
    }
    await_locked(gauge->rolls_taken == 0 && gauge->roll.items == NULL);
}

static void a_card_with_no_sensor_cannot_say(void **state)
{
    (void)state;
    nvml->has_no_driver = true;
    start_metered("");
    assert_fails(list("sim:0", PATIENCE_NS), GB_ERROR_UNSUPPORTED, "sim:0");
    assert_fails(gb_device_list_processes(device_of("sim:0"), 0, NULL, NULL),
                 GB_ERROR_INVALID_ARGUMENT, "`visit` is NULL");
}

#define PROCESS_TEST(name) cmocka_unit_test_setup_teardown(name, load_setup, teardown)

int run_process_tests(void)
{
    const struct CMUnitTest tests[] = {
        PROCESS_TEST(the_cpu_lists_those_that_ran_since_the_last_reading),
        PROCESS_TEST(an_intel_card_adds_up_the_clients_of_each_process),
        PROCESS_TEST(so_does_an_amd_card),
        PROCESS_TEST(nvml_joins_its_lists_and_its_samples),
        PROCESS_TEST(in_a_container_only_a_user_of_the_driver_gives_its_name),
        PROCESS_TEST(processes_are_read_when_they_are_wanted_and_not_for_long_after),
        PROCESS_TEST(a_card_with_no_sensor_cannot_say),
    };
    return cmocka_run_group_tests_name("processes", tests, NULL, NULL);
}
