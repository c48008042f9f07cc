/* Each sensor reads what the system publishes, and takes anything else for unknown. */
#include "share/load/fixture.h"
#include "support/folder.h"

#include <inttypes.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#define CARD "sys/bus/pci/devices/0000:03:00.0/"
#define TENTH_NS (SECOND_NS / 10)

static gbi_sensor *sensor;

static void open_sensor(gbi_subject subject)
{
    gbi_sensor_close(sensor);
    sensor = gbi_sensor_open(&made_up, &subject);
}

static void open_card(const char *vendor)
{
    put_file(CARD "vendor", vendor);
    open_sensor((gbi_subject){.pci = "0000:03:00.0"});
}

static gbi_reading read_after(uint64_t elapsed_ns)
{
    return gbi_sensor_read(sensor, (gbi_moment){.elapsed_ns = elapsed_ns});
}

static int teardown(void **state)
{
    gbi_sensor_close(sensor);
    sensor = NULL;
    return load_teardown(state);
}

/* Each of processors 0 and 2 gets these ticks. Processor 1, which is not ours, is always busy. */
static void put_ticks(unsigned busy, unsigned idle, unsigned own)
{
    const char *line = formatted("%u %u %u %u %u %u %u %u %u 0", busy / 5, busy / 5, busy / 5,
                                 idle / 2, idle / 2, busy / 5, busy / 5, 3 * busy, busy / 5);
    put_file("proc/stat",
             formatted("cpu  1 1 1 1 1 1 1 1 0 0\ncpu0 %s\ncpu1 %u 0 0 0 0 0 0 0 0 0\ncpu2 %s\n"
                       "intr 5 0\n",
                       line, busy + idle, line));
    put_file("proc/self/stat",
             formatted("7 (a) b (c) R 1 7 7 0 -1 4194304 90 0 0 0 %u %u %u 9 20 0 1\n", own / 2,
                       own / 2, 5 * own));
}

static void the_cpu_is_the_processors_that_we_may_use(void **state)
{
    (void)state;
    open_sensor((gbi_subject){.is_on_host = true});
    put_ticks(1000, 1000, 50);
    assert_unknown(read_after(0).total);
    put_ticks(1080, 1020, 110);
    const gbi_reading reading = read_after(SECOND_NS);
    assert_near(reading.total, 0.8);
    assert_near(reading.own, 0.3);
    assert_int_equal(reading.width, 2);
    assert_unknown(reading.power_watts);

    put_ticks(1090, 1110, 210);
    assert_near(read_after(SECOND_NS).own, 0.1); /* no more than the total */
}

static void counters_that_make_no_sense_are_unknown(void **state)
{
    (void)state;
    open_sensor((gbi_subject){.is_on_host = true});
    static const char *const texts[] = {
        "",
        "cpu 1\ncpu0 9 9\ncpu2 9 9\n",
        "cpu 1\ncpu0 900 0 x 0 0 0 0\ncpu2 900 0 0 0 0 0 0\n",
        "cpu 1\ncpu0 99999999999999999999 0 0 0 0 0 0\ncpu2 900 0 0 0 0 0 0\n",
        "cpu 1\ncpu0 900 0 0 900 0 0 0\n",                         /* one has gone offline */
        "cpu 1\ncpu0 5 0 0 900 0 0 0\ncpu2 5 0 0 900 0 0 0\n",     /* backward */
        "cpu 1\ncpu0 100 0 0 100 0 0 0\ncpu2 100 0 0 100 0 0 0\n", /* standing still */
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        put_ticks(100, 100, 0);
        read_after(0);
        put_file("proc/stat", texts[i]);
        assert_unknown(read_after(SECOND_NS).total);
    }
    put_ticks(200, 200, 0);
    put_file("proc/self/stat", "7 (short) R 1\n");
    const gbi_reading reading = read_after(SECOND_NS);
    assert_near(reading.total, 0.5);
    assert_unknown(reading.own);
}

static void amd_gives_the_total_and_our_clients_our_share(void **state)
{
    (void)state;
    open_card("0x1002\n");
    put_file(CARD "gpu_busy_percent", "80\n");
    put_file(CARD "mem_info_vram_used", "5000000000\n");
    put_file(CARD "mem_info_vram_total", "17163091968\n");
    put_file(CARD "hwmon/hwmon4/temp1_input", "54500\n");
    put_file(CARD "hwmon/hwmon4/power1_average", "135000000\n");
    put_client("self", 5, 1, engine("gfx", 1000));
    put_client("900", 5, 2, engine("gfx", 1000));
    read_after(0);
    put_file(CARD "gpu_busy_percent", "100\n");
    put_client("self", 5, 1, engine("gfx", 1025));
    put_client("900", 5, 2, engine("gfx", 1060));
    const gbi_reading reading = read_after(TENTH_NS);
    assert_string_equal(sensor->kind->name, "amdgpu");
    assert_near(reading.total, 0.9);
    assert_near(reading.own, 0.25);
    assert_int_equal(reading.used_memory_bytes, 5000000000);
    assert_int_equal(reading.memory_bytes, 17163091968);
    assert_near(reading.temperature_celsius, 54.5);
    assert_near(reading.power_watts, 135);

    assert_unknown(read_after(TENTH_NS).own);
    static const char *const garbled[] = {"", "101\n", "-1\n", "5O\n"};
    for (size_t i = 0; i < COUNT_OF(garbled); i++) {
        put_file(CARD "gpu_busy_percent", garbled[i]);
        assert_unknown(read_after(TENTH_NS).total);
    }
    put_file(CARD "power/runtime_status", "suspended\n");
    assert_near(read_after(TENTH_NS).total, 0);
    assert_unknown(read_after(TENTH_NS).power_watts);
}

static void put_i915_clients(uint64_t steps)
{
    put_client("self", 5, 1, engine("render", 20 * steps));
    put_client("40", 5, 1, engine("render", 20 * steps)); /* ourselves, by number */
    put_client("900", 3, 2, engine("render", 30 * steps));
    put_client("900", 4, 2, engine("render", 30 * steps));
    put_client("901", 3, 2, engine("render", 30 * steps));
    put_client("902", 3, 3, engine("video", 100 * steps));
    put_client("903", 3, 100, engine("render", 100 * steps)); /* another card's */
    put_client("904", 3, 4, "drm-engine-render:\tmuch\n");
    put_file(CARD "hwmon/hwmon1/energy1_input", formatted("%" PRIu64 "\n", 4000000 * (steps + 1)));
}

static void each_client_of_an_intel_card_counts_once(void **state)
{
    (void)state;
    open_card("0x8086\n");
    put_i915_clients(1);
    assert_unknown(read_after(0).total);
    put_i915_clients(2);
    gbi_reading reading = read_after(TENTH_NS);
    assert_string_equal(sensor->kind->name, "fdinfo");
    assert_near(reading.total, 0.5);
    assert_near(reading.own, 0.2);
    assert_false(reading.is_partial);

    put_i915_clients(1);
    assert_near(read_after(TENTH_NS).total, 0);
    put_i915_clients(3);
    reading = read_after(TENTH_NS);
    assert_near(reading.total, 0.5); /* from the highest that each counter has been */
    assert_near(reading.power_watts, 80);

    put_file(CARD "power/runtime_status", "suspended\n");
    assert_near(read_after(TENTH_NS).total, 0);
    put_file(CARD "power/runtime_status", "active\n");
    assert_near(read_after(TENTH_NS).total, 0);
    put_i915_clients(4);
    assert_near(read_after(TENTH_NS).total, 0.5);
}

static void ignore_name(void *user, const char *name)
{
    (void)user;
    (void)name;
}

static void a_process_that_cannot_be_read_makes_the_total_partial(void **state)
{
    (void)state;
    open_card("0x8086\n");
    put_i915_clients(1);
    assert_int_equal(chmod(test_folder(), 0755), 0);
    assert_int_equal(chmod(in_test_folder("proc/902/fd"), 0), 0);
    setfsuid(geteuid() == 0 ? 65534 : geteuid()); /* root could read it all the same */
    const bool is_closed =
        gbi_fact_list(ignore_name, NULL, "%s", in_test_folder("proc/902/fd")) != GBI_LISTED;
    const gbi_reading reading = read_after(0);
    setfsuid(geteuid());
    assert_int_equal(chmod(in_test_folder("proc/902/fd"), 0755), 0);
    need(is_closed, "a way to be refused a folder");
    assert_true(reading.is_partial);
}

static const char *xe_engine(uint64_t cycles, uint64_t clock)
{
    return formatted("drm-cycles-rcs:\t0\ndrm-total-cycles-rcs:\t%" PRIu64
                     "\ndrm-cycles-ccs:\t%" PRIu64 "\ndrm-total-cycles-ccs:\t%" PRIu64
                     "\ndrm-engine-capacity-ccs:\t4\n",
                     clock, cycles, clock);
}

static void xe_counts_cycles_and_clients_come_and_go(void **state)
{
    (void)state;
    open_card("0x8086\n");
    read_after(0);
    assert_unknown(read_after(TENTH_NS).total); /* as on a kernel that has no such counters */

    put_client("900", 3, 7, xe_engine(900000, 5000));
    assert_unknown(read_after(SECOND_NS).total); /* what it did before it was found is not news */
    put_client("900", 3, 7, xe_engine(903000, 6000));
    const gbi_reading reading = read_after(TENTH_NS);
    assert_near(reading.total, 0.75);
    assert_near(reading.own, 0);

    put_client("900", 3, 8, xe_engine(990000, 7000)); /* the descriptor is used again */
    assert_unknown(read_after(TENTH_NS).total);
    read_after(TENTH_NS);
    put_client("900", 3, 8, xe_engine(991000, 8000));
    assert_near(read_after(TENTH_NS).total, 0.25);

    enter_container();
    assert_true(read_after(SECOND_NS).is_partial);
}

static void nvml_finds_a_card_by_uuid_before_address(void **state)
{
    (void)state;
    nvml->cards[0].percent = 10;
    nvml->cards[1].percent = 20;
    open_sensor(
        (gbi_subject){.uuid = "ab000000-0000-0000-0000-000000000000", .pci = "0000:02:00.0"});
    const gbi_reading reading = read_after(0);
    assert_near(reading.total, 0.1);
    assert_int_equal(reading.used_memory_bytes, 3 * GIB);
    assert_int_equal(reading.memory_bytes, 8 * GIB);
    assert_near(reading.temperature_celsius, 61);
    assert_near(reading.power_watts, 250.5);

    open_sensor(
        (gbi_subject){.uuid = "cd000000-0000-0000-0000-000000000000", .pci = "0000:02:00.0"});
    assert_near(read_after(0).total, 0.2);
    open_sensor((gbi_subject){.pci = "0000:09:00.0"});
    assert_null(sensor);
}

static void what_nvml_cannot_say_is_unknown(void **state)
{
    (void)state;
    nvml->cards[0] =
        (mock_card){.uuid = "MIG-cd000000-0000-0000-0000-000000000000", .is_divided = true};
    open_sensor(
        (gbi_subject){.uuid = "cd000000-0000-0000-0000-000000000000", .pci = "0000:02:00.0"});
    assert_unknown(read_after(0).total);
    assert_int_equal(read_after(0).memory_bytes, 8 * GIB);

    const gbi_subject subject = {.pci = "0000:02:00.0"};
    open_sensor(subject);
    nvml->cards[1].percent = 4000000000;
    assert_unknown(read_after(0).total);
    nvml->cards[1].percent = 50;
    nvml->cards[1].is_lost = true;
    const gbi_reading reading = read_after(0);
    assert_unknown(reading.total);
    assert_unknown(reading.memory_bytes);
    assert_unknown(reading.temperature_celsius);
    assert_unknown(reading.power_watts);

    nvml->has_no_driver = true;
    open_sensor(subject);
    assert_null(sensor);
    nvml->has_no_driver = false;
    static const char *const others[] = {"libgpubridge-has-no-such.so", "libm.so.6"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        made_up.nvml_library = others[i];
        open_sensor(subject);
        assert_unknown(read_after(0).total);
    }
}

static void samples_of_processes_divide_the_total(void **state)
{
    (void)state;
    open_sensor((gbi_subject){.pci = "0000:02:00.0"});
    mock_card *card = &nvml->cards[1];
    set_use(1, 20, 60);
    card->percent = 100;
    card->processes[2] = (mock_process){.pid = gbi_process_id(), .percent = 90, .age_us = 500000};
    card->processes[3] = (mock_process){.pid = 1, .percent = 90, .age_us = 5000000};
    assert_near(read_after(0).own, 0.25);

    card->processes[1].pid = 0; /* the other is hidden from us */
    assert_unknown(read_after(0).own);
    card->processes[0].pid = 0;
    assert_unknown(read_after(0).own);
}

static void in_a_container_our_sample_is_the_one_most_like_our_work(void **state)
{
    (void)state;
    enter_container();
    open_sensor((gbi_subject){.pci = "0000:02:00.0"});
    set_use(1, 30, 70);
    assert_near(gbi_sensor_read(sensor, (gbi_moment){.own_guess = 0}).own, 0); /* a namesake */
    nvml->cards[1].processes[0].pid += 2;
    assert_near(gbi_sensor_read(sensor, (gbi_moment){.own_guess = 0.35}).own, 0.3);
    assert_near(gbi_sensor_read(sensor, (gbi_moment){.own_guess = 0.9}).own, 0.7);
    assert_unknown(gbi_sensor_read(sensor, (gbi_moment){.own_guess = 0.01}).own);
    assert_unknown(gbi_sensor_read(sensor, (gbi_moment){.own_guess = GB_LOAD_UNKNOWN}).own);
}

#define SENSOR_TEST(name) cmocka_unit_test_setup_teardown(name, load_setup, teardown)

int run_sensor_tests(void)
{
    const struct CMUnitTest tests[] = {
        SENSOR_TEST(the_cpu_is_the_processors_that_we_may_use),
        SENSOR_TEST(counters_that_make_no_sense_are_unknown),
        SENSOR_TEST(amd_gives_the_total_and_our_clients_our_share),
        SENSOR_TEST(each_client_of_an_intel_card_counts_once),
        SENSOR_TEST(a_process_that_cannot_be_read_makes_the_total_partial),
        SENSOR_TEST(xe_counts_cycles_and_clients_come_and_go),
        SENSOR_TEST(nvml_finds_a_card_by_uuid_before_address),
        SENSOR_TEST(what_nvml_cannot_say_is_unknown),
        SENSOR_TEST(samples_of_processes_divide_the_total),
        SENSOR_TEST(in_a_container_our_sample_is_the_one_most_like_our_work),
    };
    return cmocka_run_group_tests_name("sensors", tests, NULL, NULL);
}
