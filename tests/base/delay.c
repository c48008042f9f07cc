/* A thread's waits for a processor are told apart from its sleeps. */
#include "base/delay.h"
#include "base/os.h"

#include "support/check.h"
#include "support/threads.h"

#include <sys/resource.h>

enum { MILLISECOND = 1000000 };

static long sleeps_so_far(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void a_sleep_is_no_delay(void **state)
{
    (void)state;
    gbi_delay_begin(true);
    const uint64_t began_ns = gbi_now_ns();
    for (const long sleeps = sleeps_so_far(); sleeps_so_far() == sleeps;) {
        gbi_sleep_ns(MILLISECOND);
    }
    assert_int_equal(gbi_delay_end(gbi_now_ns() - began_ns), 0);
}

static gb_status spin(void *user, unsigned index)
{
    (void)index;
    while (!atomic_load((atomic_bool *)user)) {
        gbi_relax();
    }
    return GB_OK;
}

static void another_thread_on_the_same_processor_is_one(void **state)
{
    (void)state;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)gbi_thread_processor(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    atomic_bool is_over = false;
    test_thread *rival = thread_begin(spin, &is_over);
    uint64_t delay_ns = 0;
    uint64_t elapsed_ns = 0;
    for (const uint64_t deadline_ns = gbi_deadline_ns(PATIENCE_NS);
         delay_ns < MILLISECOND / 4 && gbi_now_ns() < deadline_ns;) {
        gbi_delay_begin(true);
        const uint64_t began_ns = gbi_now_ns();
        gbi_thread_yield();
        elapsed_ns = gbi_now_ns() - began_ns;
        delay_ns = gbi_delay_end(elapsed_ns);
    }
    is_over = true;
    assert_ok(thread_end(rival));
    assert_in_range(delay_ns, MILLISECOND / 4, elapsed_ns);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sleep_is_no_delay),
        cmocka_unit_test(another_thread_on_the_same_processor_is_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
