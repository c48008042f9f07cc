/* The steps of a request: transfers, launches and their outcomes. */
#include "cluster/serve/fixture.h"
#include "sim/sim.h"
#include "support/random.h"

#include <string.h>

static void transfers_match_plain_memory_at_any_alignment(void **state)
{
    (void)state;
    enum { SIZE = 4096, ROUNDS = 40 };
    start(0);
    peer *client = ready_client();
    uint8_t model[SIZE] = {0};
    uint64_t random = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        const size_t unit = round % 2 ? 16 : 1;
        const size_t size = unit * (1 + random_below(&random, 1024 / unit));
        const size_t low = unit * random_below(&random, 1024 / unit);
        const size_t high = 2048 + unit * random_below(&random, 1024 / unit);
        const size_t wiped = unit * random_below(&random, 3072 / unit);
        uint8_t bytes[1024];
        random_fill(bytes, size, round);
        memcpy(model + low, bytes, size);
        memcpy(model + high, model + low, size);
        memset(model + wiped, 0, size);
        assert_ok(peer_run(client, UPLOAD(1, low, size, bytes), COPY(1, low, 1, high, size),
                           ZERO(1, wiped, size), DOWNLOAD(1, 0, SIZE)));
        assert_same_bytes(peer_bytes(client), model, SIZE);
    }
    peer_destroy(client);
}

static void a_built_in_works_out_its_range_and_takes_empty_buffers(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    gb_kernel *sum = NULL;
    gb_kernel_info info = {.struct_size = sizeof info};
    assert_ok(gb_kernel_find(the.runtime, "sum", &sum));
    assert_ok(gb_kernel_get_info(sum, &info));
    const float values[] = {1, 2, 4, 99, 99};
    assert_ok(peer_run(client, LOAD(9, "sum", info.signature), UPLOAD(1, 0, sizeof values, values),
                       LAUNCH(9, 0, BUFFER(1, 0, 12), BUFFER(1, 12, 4)),
                       LAUNCH(9, 0, BUFFER(0, 0, 0), BUFFER(1, 16, 4)), DOWNLOAD(1, 12, 8)));
    assert_same_bytes(peer_bytes(client), ((float[]){7, 0}), 8);
    gb_kernel_release(sum);
    peer_destroy(client);
}

static void bytes_stay_on_the_card_between_launches(void **state)
{
    sim_backend *sim = sim_create("sim");
    sim_device *card = sim_add(sim, &(sim_desc){0});
    start_on(sim_table(sim),
             "{backends: [cpu], devices: {exclude: [cpu]}, recovery: {enabled: false}}",
             (gb_worker_desc){0});
    peer *client = ready_client();
    assert_ok(peer_run(client, ZERO(1, 0, 4 * KIB), UPLOAD(1, 0, 4, &(uint32_t){100})));
    for (int round = 0; round < 5; round++) {
        assert_ok(peer_run(client, ADD_TO(ADD, 0, 1)));
    }
    assert_ok(peer_run(client, COPY(1, 0, 1, 4, 4), ZERO(1, 0, 4), ADD_TO(ADD, 1, 1)));
    assert_int_equal(sim_count(card, SIM_LAUNCHES_RUN), 8);
    assert_int_equal(sim_count(card, SIM_BYTES_IN), 4);
    assert_int_equal(sim_count(card, SIM_BYTES_OUT), 0);
    assert_int_equal(word_of(client, 0), 0);
    assert_int_equal(word_of(client, 1), 106);
    peer_destroy(client);
    assert_int_equal(stop(state), 0);
    sim_destroy(sim);
}

static void each_step_has_its_own_outcome(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    assert_fails(peer_run(client, ADD_TO(ADD, 0, 5), DOWNLOAD(1, 0, 4), ADD_TO(FAILING, 1, 1),
                          ADD_TO(ADD, 2, 7), DOWNLOAD(1, 8, 4)),
                 GB_ERROR_KERNEL, "it fails");
    for (size_t index = 0; index < 5; index++) {
        assert_int_equal(client->outcomes[index].status, index == 2 ? GB_ERROR_KERNEL : GB_OK);
    }
    assert_same_bytes(client->outcomes[1].bytes, &(uint32_t){5}, 4);
    assert_same_bytes(client->outcomes[4].bytes, &(uint32_t){7}, 4);
    assert_int_equal(the.warnings, 0);
    peer_destroy(client);
}

static void a_failed_launchs_bytes_can_be_used_again_and_later_writes_stand(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    const uint32_t old[] = {1, 2, 3, 4};
    assert_ok(peer_run(client, UPLOAD(1, 0, sizeof old, old)));
    const uint64_t number = peer_start(client, 0,
                                       STEPS(LAUNCH(HELD, 1, BUFFER(1, 0, 12), VALUE(uint32_t, 0)),
                                             UPLOAD(1, 4, 4, &(uint32_t){9})));
    assert_int_equal(peer_pulse(client, 1).taken, number);
    set_gate(true);
    assert_fails(peer_finish(client, number), GB_ERROR_KERNEL, "nothing to add");
    assert_ok(peer_run(client, ADD_TO(ADD, 2, 7), DOWNLOAD(1, 0, 16)));
    assert_same_bytes(peer_bytes(client), ((uint32_t[]){0, 9, 7, 4}), 16);
    peer_destroy(client);
}

static void sentences_are_cut_to_fit_the_reply(void **state)
{
    (void)state;
    start(0);
    peer *client = open_with(GBC_LEAST_MESSAGE_BYTES);
    assert_fails(peer_run(client, LOAD(FAILING, "failing", PARAMS), ALLOCATE(1, 4 * KIB),
                          ADD_TO(FAILING, 0, 1), ADD_TO(FAILING, 1, 1), DOWNLOAD(1, KIB, KIB)),
                 GB_ERROR_KERNEL, "it fails");
    assert_all_bytes(peer_bytes(client), 0, KIB);
    peer_destroy(client);
}

static void steps_that_reach_too_far_are_refused_and_change_nothing(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    const uint64_t word = 3;
    assert_ok(peer_run(client, UPLOAD(1, 0, 4, &word), ALLOCATE(2, 8), FREE(2)));
    const struct {
        const gbc_step *step;
        const char *words;
    } cases[] = {
        {UPLOAD(1, 4 * KIB - 7, 8, &word), "out of range"},
        {UPLOAD(1, UINT64_MAX - 8, 8, &word), "out of range"},
        {DOWNLOAD(1, 4 * KIB, 1), "out of range"},
        {ZERO(1, 0, UINT64_MAX), "out of range"},
        {COPY(1, 0, 1, 4 * KIB - 1, 2), "out of range"},
        {COPY(1, 4 * KIB - 1, 1, 0, 2), "out of range"},
        {COPY(1, 1, 1, 0, 2), "overlap"},
        {ADD_TO(ADD, KIB, 1), "out of range"},
        {DOWNLOAD(2, 0, 1), "no buffer 2"},
        {FREE(2), "no buffer 2"},
        {FREE(GBC_MOST_HANDLES - 1), "no buffer"},
        {UNLOAD(9), "no kernel 9"},
        {ADD_TO(9, 0, 1), "no kernel 9"},
        {LAUNCH(ADD, 1, BUFFER(1, 0, 4)), "takes 2 arguments"},
        {LAUNCH(ADD, 1, BUFFER(1, 1, 4), VALUE(uint32_t, 1)), "alignment"},
        {LAUNCH(ADD, 1, BUFFER(1, 0, 4), VALUE(uint8_t, 1)), "expected the 4 bytes"},
        {LAUNCH(ADD, 1, VALUE(uint64_t, 4096), VALUE(uint32_t, 1)), "expected a buffer"},
        {LAUNCH(ADD, 1, BUFFER(1, 0, 4), BUFFER(1, 0, 4)), "expected a value"},
        {LAUNCH(ADD, 1, {0}, VALUE(uint32_t, 1)), "expected a buffer"},
        {LAUNCH(ADD, 0, BUFFER(1, 0, 4), VALUE(uint32_t, 1)), "its own range"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        assert_fails(peer_run(client, cases[index].step), GB_ERROR_INVALID_ARGUMENT,
                     cases[index].words);
    }
    assert_fails(peer_run(client, ALLOCATE(1, 8)), GB_ERROR_ALREADY_EXISTS, "buffer 1");
    assert_fails(peer_run(client, LOAD(ADD, "held", PARAMS)), GB_ERROR_ALREADY_EXISTS, "kernel 1");
    assert_fails(peer_run(client, LAUNCH(ADD, UINT64_MAX, BUFFER(1, 0, 4), VALUE(uint32_t, 1))),
                 GB_ERROR_LIMIT, "work items");
    static const uint8_t large[GB_MAX_ARG_BYTES];
    const gbc_arg value = {.kind = GB_ARG_VALUE, .span.size_bytes = sizeof large, .bytes = large};
    assert_fails(peer_run(client, LAUNCH(ADD, 1, value, value, value, value)), GB_ERROR_LIMIT,
                 "arguments come to");
    assert_int_equal(word_of(client, 0), 3);
    assert_int_equal(the.launches, 0);
    peer_destroy(client);
}

int run_running_cases(void)
{
    const struct CMUnitTest tests[] = {
        TEST(transfers_match_plain_memory_at_any_alignment),
        TEST(a_built_in_works_out_its_range_and_takes_empty_buffers),
        TEST(bytes_stay_on_the_card_between_launches),
        TEST(each_step_has_its_own_outcome),
        TEST(a_failed_launchs_bytes_can_be_used_again_and_later_writes_stand),
        TEST(sentences_are_cut_to_fit_the_reply),
        TEST(steps_that_reach_too_far_are_refused_and_change_nothing),
    };
    return cmocka_run_group_tests_name("running", tests, NULL, NULL);
}
