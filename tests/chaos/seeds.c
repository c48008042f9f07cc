/* Random graphs on simulated devices that fail at random, against a run with no fault.
 *
 * CHAOS_FIRST and CHAOS_COUNT choose the seeds, and CHAOS_ONLY a pattern for the tests. The first
 * failure is printed with its trace, once each step that it does not need has been left out, going
 * by CHAOS_SHRINK tries. CHAOS_SKIP leaves those out again. CHAOS_TRACE prints each trace as it is
 * made, for a run that crashes or hangs. Every third seed has tenants, priorities and slices. */
#include "chaos/rig.h"
#include "support/check.h"

#include <inttypes.h>
#include <stdlib.h>

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    return text != NULL ? strtoull(text, NULL, 0) : otherwise;
}

/* The trace of a run that fails, for the caller to free. NULL if it passes. */
static char *failure_of(rig_trial trial, rig_tally *tally)
{
    char *text = NULL;
    size_t length = 0;
    FILE *memory = open_memstream(&text, &length);
    assert_non_null(memory);
    trial.trace = getenv("CHAOS_TRACE") != NULL ? stderr : memory;
    fprintf(trial.trace, "==== seed %" PRIu64 ", skipping %#" PRIx64 "\n", trial.seed,
            trial.skipped);
    const gb_status status = rig_run(&trial, tally);
    fprintf(memory, "%s\n", gb_last_error());
    fclose(memory);
    if (status == GB_OK) {
        free(text);
        return NULL;
    }
    return text;
}

/* Threads take turns differently each time, so a step gets several chances to prove needless. */
static char *shrink(rig_trial trial, char *failure)
{
    for (uint32_t step = 64; step-- > 0;) {
        rig_trial smaller = trial;
        smaller.skipped |= UINT64_C(1) << step;
        for (uint64_t tries = number_from("CHAOS_SHRINK", 3); tries > 0; tries--) {
            char *again = failure_of(smaller, &(rig_tally){0});
            if (again != NULL) {
                free(failure);
                failure = again;
                trial = smaller;
                break;
            }
        }
    }
    return failure;
}

static rig_tally run_seeds(rig_mode mode, uint64_t usual_count)
{
    rig_tally tally = {0};
    uint64_t failures = 0;
    const uint64_t first = number_from("CHAOS_FIRST", 0);
    const uint64_t count = number_from("CHAOS_COUNT", usual_count);
    for (uint64_t seed = first; seed < first + count; seed++) {
        const rig_trial trial = {mode, seed, number_from("CHAOS_SKIP", 0), NULL};
        char *failure = failure_of(trial, &tally);
        if (failure != NULL) {
            fprintf(stderr, "seed %" PRIu64 " fails: %s\n", seed, gb_last_error());
        }
        if (failure != NULL && failures++ == 0) {
            failure = shrink(trial, failure);
            fputs(failure, stderr);
        }
        free(failure);
    }
    uint64_t faults = 0;
    for (sim_step step = 0; step < SIM_STEP_COUNT; step++) {
        faults += tally.faults[step];
    }
    printf("%" PRIu64 " seeds: %" PRIu64 " launches (%" PRIu64 " recorded), %" PRIu64
           " words compared, %" PRIu64 " errors; %" PRIu64 " faults, %" PRIu64 " losses, %" PRIu64
           " hangs, %" PRIu64 " revivals, %" PRIu64 " replays, %" PRIu64 " checkpoints\n",
           count, tally.graph.launches, tally.graph.recorded_launches, tally.graph.words_compared,
           tally.graph.errors, faults, tally.losses, tally.hangs, tally.revivals, tally.replays,
           tally.checkpoints);
    assert_int_equal(failures, 0);
    if (count < usual_count) {
        skip(); /* too few to be sure of every kind of fault */
    }
    assert_true(tally.shared_launches > 0);
    assert_true(tally.graph.words_compared > 0 && tally.graph.recorded_launches > 0);
    for (sim_step step = 0; step < SIM_STEP_COUNT; step++) {
        assert_int_equal(tally.faults[step] > 0, mode != RIG_CALM && step != SIM_FREE);
    }
    return tally;
}

static void with_no_fault_every_read_matches_the_model(void **state)
{
    (void)state;
    assert_int_equal(run_seeds(RIG_CALM, 40).replays, 0);
}

static void with_recovery_no_fault_changes_a_byte_or_gives_an_error(void **state)
{
    (void)state;
    const rig_tally tally = run_seeds(RIG_COVERED, 200);
    assert_true(tally.losses > 0 && tally.hangs > 0 && tally.replays > 0 && tally.checkpoints > 0);
}

static void past_its_limits_a_read_is_right_or_gives_a_fitting_error(void **state)
{
    (void)state;
    const rig_tally tally = run_seeds(RIG_HOSTILE, 200);
    assert_true(tally.losses > 0 && tally.graph.losses_of_data > 0 && tally.graph.rollbacks > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_fault_every_read_matches_the_model),
        cmocka_unit_test(with_recovery_no_fault_changes_a_byte_or_gives_an_error),
        cmocka_unit_test(past_its_limits_a_read_is_right_or_gives_a_fitting_error)};
    test_without_huge_pages();
    cmocka_set_test_filter(getenv("CHAOS_ONLY"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
