/* Runs the fuzzer's target on its seeds, whole, cut short and mutated. */
#include "cluster/serve/fuzz.h"
#include "support/check.h"
#include "support/random.h"

static void run_whole(void *user, const uint8_t *bytes, size_t size_bytes)
{
    (void)user;
    LLVMFuzzerTestOneInput(bytes, size_bytes);
}

static void seeds_reach_every_decoder_and_run_steps(void **state)
{
    (void)state;
    static const gbc_form forms[] = {GBC_FORM_ANNOUNCEMENT,  GBC_FORM_LIST,
                                     GBC_FORM_CATALOG,       GBC_FORM_OPEN,
                                     GBC_FORM_OPENED,        GBC_FORM_CLOSE,
                                     GBC_FORM_REFUSAL,       GBC_FORM_HEARTBEAT,
                                     GBC_FORM_PULSE,         GBC_FORM_REQUEST,
                                     GBC_FORM_REPLY,         GBC_FORM_ACTOR_TYPE,
                                     GBC_FORM_ACTOR_BATCH,   GBC_FORM_ACTOR_REPLIES,
                                     GBC_FORM_ACTOR_RECORDS, GBC_FORM_ACTOR_CHECKPOINT,
                                     GBC_FORM_ACTOR_PACK,    GBC_FORM_SHARD,
                                     GBC_FORM_CHUNK,         GBC_FORM_OUTBOX};
    fuzz_each_seed(run_whole, NULL);
    const fuzz_tally tally = fuzz_get_tally();
    for (size_t index = 0; index < COUNT_OF(forms); index++) {
        if (tally.forms[forms[index]] == 0) {
            fail_test("no seed is a sound message of form %d", forms[index]);
        }
    }
    assert_true(tally.failed_steps > 0 && tally.good_steps > 10 * tally.failed_steps);
}

static void run_damaged(void *user, const uint8_t *bytes, size_t size_bytes)
{
    static const uint8_t edges[] = {0, 1, 2, 0x7f, 0x80, 0xff};
    uint64_t *random = user;
    for (size_t count = 0; count < 4 + size_bytes / 32; count++) {
        uint8_t mutant[FUZZ_LONGEST_INPUT_BYTES];
        memcpy(mutant, bytes, size_bytes);
        const size_t at = random_below(random, size_bytes);
        const size_t length = random_below(random, 4) == 0 && at + 8 <= size_bytes ? 8 : 1;
        memset(mutant + at, edges[random_below(random, sizeof edges)], length);
        LLVMFuzzerTestOneInput(mutant, count % 8 == 0 ? at : size_bytes);
    }
}

static void damaged_seeds_run_or_are_refused(void **state)
{
    (void)state;
    fuzz_runtime();
    const fuzz_tally before = fuzz_get_tally();
    uint64_t random = 1;
    fuzz_each_seed(run_damaged, &random);
    const fuzz_tally after = fuzz_get_tally();
    assert_true(after.refusals > before.refusals);
    assert_true(after.failed_steps > before.failed_steps && after.good_steps > before.good_steps);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeds_reach_every_decoder_and_run_steps),
        cmocka_unit_test(damaged_seeds_run_or_are_refused),
    };
    test_without_huge_pages();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
