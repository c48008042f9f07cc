/* A worker keeps its clients apart: their bytes, their turns and their limits. */
#include "cluster/serve/fixture.h"
#include "sim/sim.h"

#include <string.h>

static gb_status count_items(const gb_call *call)
{
    the.launches += call->begin[0] == 0;
    for (volatile uint64_t index = call->begin[0]; index < call->end[0]; index++) {
    }
    return GB_OK;
}

static uint64_t pool_bytes(void)
{
    gb_pool_stats pool = {.struct_size = sizeof pool};
    assert_ok(gb_device_get_pool_stats(gb_device_get(the.runtime, 0), &pool));
    return pool.used_bytes;
}

static void a_client_can_neither_name_anothers_buffers_nor_see_its_old_bytes(void **state)
{
    (void)state;
    start(0);
    peer *first = ready_client();
    peer *second = open_with(UINT32_MAX);
    uint8_t secret[4 * KIB];
    memset(secret, 0xa5, sizeof secret);
    assert_ok(peer_run(first, UPLOAD(1, 0, sizeof secret, secret)));
    assert_fails(peer_run(second, DOWNLOAD(1, 0, 4)), GB_ERROR_INVALID_ARGUMENT, "no buffer 1");
    assert_fails(peer_run(second, FREE(1)), GB_ERROR_INVALID_ARGUMENT, "no buffer 1");

    /* Knowing the other's subject is no help without its token. */
    write_request(&second->token, first->sent + 1, 0, STEPS(DOWNLOAD(1, 0, 4)), &second->message);
    peer_send(second, &first->session);
    assert_fails(peer_refusal(second), GB_ERROR_DEVICE_LOST, "no such session");
    assert_int_equal(word_of(first, 0), 0xa5a5a5a5);

    /* Nor does a launch that claims to overwrite all of a buffer, and does not, uncover them. */
    assert_ok(peer_run(first, FREE(1)));
    assert_ok(peer_run(
        second, LOAD(ADD, "add", PARAMS), ALLOCATE(1, sizeof secret),
        LAUNCH(ADD, 1, {.kind = GB_ARG_BUFFER, .is_overwritten = true, .span = {1, 0, 2 * KIB}},
               VALUE(uint32_t, 0)),
        DOWNLOAD(1, 0, sizeof secret)));
    assert_all_bytes(peer_bytes(second), 0, sizeof secret);
    peer_destroy(first);
    peer_destroy(second);
}

static void a_long_kernel_holds_up_only_what_needs_its_bytes(void **state)
{
    (void)state;
    start(0);
    peer *slow = ready_client();
    peer_start(slow, 1, STEPS(ADD_TO(HELD, 0, 1), DOWNLOAD(1, 0, 4)));
    peer_start(slow, 2, STEPS(UPLOAD(1, 0, 4, &(uint32_t){50}), ADD_TO(ADD, 0, 1)));
    assert_eventually(arrivals() == 1);

    peer *quick = ready_client();
    assert_ok(peer_run(quick, ADD_TO(ADD, 0, 2)));
    assert_int_equal(word_of(quick, 0), 2);
    assert_ok(peer_run(slow, ADD_TO(ADD, 1, 3)));
    assert_int_equal(word_of(slow, 1), 3);
    const gbc_pulse pulse = peer_pulse(slow, 6);
    assert_int_equal(pulse.taken, slow->sent);
    assert_int_equal(pulse.answered, 1);

    set_gate(true);
    for (int count = 0; count < 2; count++) {
        assert_ok(peer_finish(slow, ANY_REQUEST));
        if (slow->outcomes[1].size_bytes > 0) {
            assert_same_bytes(peer_bytes(slow), &(uint32_t){1}, 4);
        }
    }
    assert_int_equal(word_of(slow, 0), 51);
    peer_destroy(slow);
    peer_destroy(quick);
}

static void a_worker_with_one_thread_answers_while_that_runs_a_kernel(void **state)
{
    (void)state;
    start_on(NULL, "{backends: [cpu], cpu: {threads: 1}}", (gb_worker_desc){0});
    peer *client = ready_client();
    const uint64_t held = peer_start(client, 1, STEPS(ADD_TO(HELD, 0, 5)));
    assert_eventually(arrivals() == 1);
    assert_int_equal(peer_pulse(client, 2).taken, held);
    assert_int_equal(word_of(client, 1), 0);
    set_gate(true);
    assert_ok(peer_finish(client, held));
    assert_int_equal(word_of(client, 0), 5);
    peer_destroy(client);
}

static gb_status plan_when_let(void *user, gb_plan *plan, const gb_arg *args, const gb_range *range)
{
    (void)user;
    (void)plan;
    (void)args;
    (void)range;
    wait_at_gate();
    return GB_OK;
}

static void a_worker_is_heard_from_while_a_sessions_own_thread_is_held_up(void **state)
{
    (void)state;
    start(0);
    assert_ok(gb_kernel_register(
        the.runtime,
        GB_DESC(gb_kernel_desc, .id = "slow-plan", .signature = PARAMS, .plan = plan_when_let),
        NULL));
    peer *client = ready_client();
    const uint64_t held =
        peer_start(client, 1, STEPS(LOAD(4, "slow-plan", PARAMS), ADD_TO(4, 0, 5)));
    assert_eventually(arrivals() == 1);
    gbc_heartbeat_write(&(gbc_heartbeat){client->token, held, 2}, &client->message);
    peer_send(client, &client->control);
    const void *bytes = NULL;
    size_t size_bytes = 0;
    gbc_opened terms;
    assert_ok(peer_receive(client, &bytes, &size_bytes));
    assert_ok(gbc_opened_read(bytes, size_bytes, &terms));
    set_gate(true);
    assert_ok(peer_finish(client, held));
    peer_destroy(client);
}

static void clients_take_turns_on_a_device_and_one_that_closes_leaves_it(void **state)
{
    (void)state;
    start_on(NULL, "{backends: [cpu], cpu: {threads: 1}}", (gb_worker_desc){0});
    add_kernel("endless", count_items);
    peer *slow = ready_client();
    peer_start(slow, 0,
               STEPS(LOAD(9, "endless", PARAMS),
                     LAUNCH(9, (uint64_t)1 << 40, BUFFER(1, 0, 4), VALUE(uint32_t, 0))));
    assert_eventually(the.launches == 1);
    peer *quick = ready_client();
    assert_ok(peer_run(quick, ADD_TO(ADD, 0, 2), DOWNLOAD(1, 0, 4)));
    assert_same_bytes(peer_bytes(quick), &(uint32_t){2}, 4);
    assert_int_equal(peer_pulse(slow, 1).answered, 0);
    peer_destroy(slow);
    assert_ok(gb_runtime_wait(the.runtime, PATIENCE_NS));
    peer_destroy(quick);
}

static void a_kernel_that_is_loading_holds_up_no_other_client(void **state)
{
    sim_backend *sim = sim_create("sim");
    sim_device *card = sim_add(sim, &(sim_desc){0});
    start_on(sim_table(sim),
             "{backends: [cpu], kernels: [{id: held, devices: [sim]}, {id: add, devices: [cpu]}]}",
             (gb_worker_desc){0});
    set_gate(true);
    sim_hold(card, SIM_LOAD);
    peer *slow = ready_client();
    const uint64_t number = peer_start(slow, 0, STEPS(ADD_TO(HELD, 0, 1)));
    assert_true(sim_await(card, SIM_LOADS_BEGUN, 1));
    assert_int_equal(peer_pulse(slow, 1).answered, 0);
    peer *quick = ready_client();
    assert_ok(peer_run(quick, ADD_TO(ADD, 0, 2)));
    sim_release(card, SIM_LOAD);
    assert_ok(peer_finish(slow, number));
    peer_destroy(slow);
    peer_destroy(quick);
    assert_int_equal(stop(state), 0);
    sim_destroy(sim);
}

static void note_free_memory(void *user, const gb_worker_info *info)
{
    *(uint64_t *)user = info->devices[0]->free_memory_bytes;
}

static void memory_and_clients_are_limited(void **state)
{
    (void)state;
    start(.memory_bytes = 96 * KIB, .client_memory_bytes = 64 * KIB, .max_clients = 2);
    uint64_t announced_bytes = 0;
    assert_ok(gb_cluster_list_workers(the.cluster, note_free_memory, &announced_bytes));
    assert_int_equal(announced_bytes, 64 * KIB);
    peer *first = ready_client();
    peer *second = open_with(UINT32_MAX);
    peer *third = peer_create(the.cluster);
    assert_fails(peer_open(third, the.worker->run, UINT32_MAX), GB_ERROR_LIMIT, "clients");
    assert_ok(peer_run(first, ALLOCATE(2, 60 * KIB)));
    assert_fails(peer_run(first, ALLOCATE(3, 1)), GB_ERROR_OUT_OF_MEMORY, "lets a client have");
    assert_fails(peer_run(second, ALLOCATE(1, UINT64_MAX)), GB_ERROR_OUT_OF_MEMORY, "a client");
    assert_fails(peer_run(second, ALLOCATE(1, 33 * KIB)), GB_ERROR_OUT_OF_MEMORY,
                 "32768 bytes left");

    /* A buffer that work still holds is not free. */
    const uint64_t held = peer_start(first, 1, STEPS(ADD_TO(HELD, 0, 1)));
    assert_fails(peer_run(first, FREE(1), ALLOCATE(1, 4 * KIB)), GB_ERROR_OUT_OF_MEMORY,
                 "a client");
    set_gate(true);
    assert_ok(peer_finish(first, held));
    assert_ok(peer_run(first, ALLOCATE(1, 4 * KIB)));

    peer_destroy(first);
    assert_eventually(gbc_server_count_clients(the.server) == 1);
    assert_ok(peer_run(second, ALLOCATE(1, 64 * KIB)));
    assert_ok(peer_open(third, the.worker->run, UINT32_MAX));
    peer_destroy(second);
    peer_destroy(third);
}

static void the_cpus_small_cache_is_no_limit_on_clients(void **state)
{
    (void)state;
    start_on(NULL, "{backends: [cpu], memory: {pool_limit: 1MiB}}", (gb_worker_desc){0});
    peer *client = ready_client();
    assert_ok(peer_run(client, ALLOCATE(2, 16 * MIB), DOWNLOAD(2, 15 * MIB, 4)));
    assert_fails(peer_run(client, ALLOCATE(3, GIB << 16)), GB_ERROR_OUT_OF_MEMORY, "a client");
    peer_destroy(client);
}

static void a_vanished_clients_memory_is_freed_and_its_work_called_off(void **state)
{
    (void)state;
    start(0);
    peer *staying = ready_client();
    the.server->patience_ns = 200 * GBC_MILLISECOND;
    peer *vanishing = peer_create(the.cluster);
    /* On a loaded machine it can be given up too early, and then it tries again. */
    while (arrivals() == 0) {
        peer_destroy(vanishing);
        vanishing = peer_create(the.cluster);
        if (peer_open(vanishing, the.worker->run, UINT32_MAX) != GB_OK) {
            continue;
        }
        write_request(&vanishing->token, 1, 0,
                      STEPS(LOAD(ADD, "add", PARAMS), LOAD(HELD, "held", PARAMS), ALLOCATE(1, MIB),
                            ADD_TO(HELD, 0, 1), ADD_TO(ADD, 0, 1), DOWNLOAD(1, 0, 4)),
                      &vanishing->message);
        peer_send(vanishing, &vanishing->session);
        assert_fails(peer_refusal(vanishing), GB_ERROR_DEVICE_LOST, "nothing came from the client");
        assert_eventually(gbc_server_count_clients(the.server) == 1);
    }
    assert_int_equal(the.server->used_bytes, 4 * KIB);
    set_gate(true);
    assert_ok(gb_runtime_wait(the.runtime, PATIENCE_NS));
    assert_int_equal(the.launches, arrivals());
    assert_eventually(pool_bytes() == 0);
    gbc_heartbeat_write(&(gbc_heartbeat){.token = vanishing->token}, &vanishing->message);
    peer_send(vanishing, &vanishing->control);
    assert_fails(peer_refusal(vanishing), GB_ERROR_DEVICE_LOST, "no such session");
    assert_int_equal(word_of(staying, 0), 0);
    peer_destroy(vanishing);
    peer_destroy(staying);
}

int run_client_cases(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_client_can_neither_name_anothers_buffers_nor_see_its_old_bytes),
        TEST(a_long_kernel_holds_up_only_what_needs_its_bytes),
        TEST(a_worker_with_one_thread_answers_while_that_runs_a_kernel),
        TEST(a_worker_is_heard_from_while_a_sessions_own_thread_is_held_up),
        TEST(clients_take_turns_on_a_device_and_one_that_closes_leaves_it),
        TEST(a_kernel_that_is_loading_holds_up_no_other_client),
        TEST(memory_and_clients_are_limited),
        TEST(the_cpus_small_cache_is_no_limit_on_clients),
        TEST(a_vanished_clients_memory_is_freed_and_its_work_called_off),
    };
    return cmocka_run_group_tests_name("client", tests, NULL, NULL);
}
