/* A made-up /proc and /sys, a stand-in for NVML, and a runtime whose readings are taken by hand. */
#ifndef TESTS_SHARE_LOAD_FIXTURE_H
#define TESTS_SHARE_LOAD_FIXTURE_H

#include "runtime/runtime.h"
#include "share/load/mock_nvml.h"
#include "sim/machine.h"

#include <math.h>

#define assert_near(got, wanted)                                                                   \
    do {                                                                                           \
        const double got_ = (double)(got);                                                         \
        if (!(fabs(got_ - (double)(wanted)) < 1e-6)) {                                             \
            fail_test("%s is %g, not %g", #got, got_, (double)(wanted));                           \
        }                                                                                          \
    } while (0)

#define assert_unknown(figure) assert_near(figure, GB_LOAD_UNKNOWN)

#define SECOND_NS UINT64_C(1000000000)
#define HOUR_NS (3600 * SECOND_NS)

extern mock_nvml *nvml;

/* Its root is the test's folder, and it has processors 0 and 2. It is outside any container. */
extern gbi_system made_up;

/* These make the folders on the way, and replace what is there. */
void put_file(const char *path, const char *text);
void put_link(const char *path, const char *target);

/* A DRM client of the card at 0000:03:00.0, or of another if `id` is 100 or more. */
void put_client(const char *process, int descriptor, int id, const char *engines);
const char *engine(const char *name, uint64_t busy_ms);

void enter_container(void);

/* Of sim:0 and sim:1. */
extern sim_device *gpus[2];

/* Starts the runtime on two idle cards that the stand-in knows. Nothing is read again unless a test
 * says so. `sharing` has more keys of that section, in YAML's flow style. */
void start_metered(const char *sharing);
void set_sharing(const char *key, const char *value);

/* How a card's time is being spent, by processes that NVML can tell apart. */
void set_use(unsigned gpu, unsigned own_percent, unsigned outside_percent);

/* Has the card's next round happen now, and gives the outcome. */
gb_device_load read_again(const char *selector);
gb_device_load load_of(const char *selector);

/* Until `condition` holds, which is tested with the runtime's lock held. */
#define await_locked(condition)                                                                    \
    for (uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);; gbi_sleep_ns(100000)) {             \
        gbi_enter(runtime);                                                                        \
        const bool holds = (condition);                                                            \
        gbi_leave(runtime, GB_OK);                                                                 \
        if (holds) {                                                                               \
            break;                                                                                 \
        }                                                                                          \
        assert_true(gbi_now_ns() < deadline_ns);                                                   \
    }

int load_setup(void **state);
int load_teardown(void **state);
#define LOAD_TEST(name) cmocka_unit_test_setup_teardown(name, load_setup, load_teardown)

int run_sensor_tests(void);
int run_process_tests(void);
int run_meter_tests(void);
int run_backoff_tests(void);
int run_placement_tests(void);

#endif
