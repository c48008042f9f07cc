/* How a session opens and ends, with messages that are repeated, early or malformed. */
#include "cluster/serve/fixture.h"

#include <string.h>

static void a_request_is_taken_once_and_only_in_its_turn(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    const uint64_t number = peer_start(client, 3, STEPS(ADD_TO(ADD, 0, 1), DOWNLOAD(1, 0, 4)));
    assert_ok(peer_finish(client, number));
    peer_send(client, &client->session);
    assert_ok(peer_finish(client, number));
    assert_same_bytes(peer_bytes(client), &(uint32_t){1}, 4);

    /* After a gap, and once the reply has been forgotten, the pulse is the only answer. */
    write_request(&client->token, number + 2, 4, STEPS(ADD_TO(ADD, 0, 1)), &client->message);
    peer_send(client, &client->session);
    assert_int_equal(peer_pulse(client, 0).taken, number);
    write_request(&client->token, number, 3, STEPS(ADD_TO(ADD, 0, 1)), &client->message);
    peer_send(client, &client->session);
    assert_int_equal(peer_pulse(client, 0).answered, 1 | 1 << 3);

    const uint64_t held = peer_start(client, 3, STEPS(ADD_TO(HELD, 0, 10)));
    peer_send(client, &client->session);
    assert_int_equal(peer_pulse(client, 1 << 3).answered, 1);
    set_gate(true);
    assert_ok(peer_finish(client, held));
    assert_int_equal(word_of(client, 0), 11);
    peer_destroy(client);
}

static void an_open_can_be_repeated_but_not_redirected(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    const uint64_t channel = client->terms.channel;
    assert_ok(peer_open(client, the.worker->run, UINT32_MAX));
    assert_int_equal(client->terms.channel, channel);
    peer *other = peer_create(the.cluster);
    assert_fails(peer_open(other, the.worker->run + 1, UINT32_MAX), GB_ERROR_DEVICE_LOST,
                 "started again");
    other->token = client->token;
    assert_fails(peer_open(other, the.worker->run, UINT32_MAX), GB_ERROR_ALREADY_EXISTS, "moved");

    /* A worker may publish where a client may not, so it answers nowhere but at an inbox. */
    const gbc_subject log = gbc_subject_of(the.cluster, "news.other");
    natsSubscription *watch = NULL;
    assert_int_equal(natsConnection_SubscribeSync(&watch, the.cluster->connection, log.text),
                     NATS_OK);
    other->token.words[0]++;
    gbc_open_write(&(gbc_open){other->token, the.worker->run, UINT32_MAX}, &other->message);
    assert_ok(gbc_publish(the.cluster, other->control.text, log.text, other->message.bytes,
                          other->message.size_bytes));
    assert_ok(peer_open(client, the.worker->run, UINT32_MAX));
    uint64_t count = 1;
    assert_int_equal(natsSubscription_QueuedMsgs(watch, &count), NATS_OK);
    assert_int_equal(count, 0);
    assert_int_equal(gbc_server_count_clients(the.server), 1);
    end_subscription(the.cluster, watch);
    peer_destroy(other);
    peer_destroy(client);
}

static void bad_messages_to_the_worker_get_errors_and_one_warning(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    gbc_open_write(&(gbc_open){client->token, the.worker->run, UINT32_MAX}, &client->message);
    const size_t whole_bytes = client->message.size_bytes;
    gbc_put_room(&client->message, 512 * KIB);
    memset(client->message.bytes + whole_bytes, 0, 512 * KIB);
    peer_send(client, &client->control);
    assert_fails(peer_refusal(client), GB_ERROR_DAMAGED, "too many");
    for (size_t size_bytes = 0; size_bytes < whole_bytes; size_bytes++) {
        client->message.size_bytes = size_bytes;
        peer_send(client, &client->control);
        assert_status(peer_refusal(client), GB_ERROR_DAMAGED);
    }
    client->message.size_bytes = whole_bytes;
    client->message.bytes[3] = GBC_FORM_REPLY;
    peer_send(client, &client->control);
    assert_fails(peer_refusal(client), GB_ERROR_DAMAGED, "form");
    client->message.bytes[0] = GBC_WIRE_VERSION + 1;
    peer_send(client, &client->control);
    assert_fails(peer_refusal(client), GB_ERROR_MISMATCH, "upgrade");
    assert_int_equal(word_of(client, 0), 0);
    assert_int_equal(the.warnings, 1);
    peer_destroy(client);
}

static void assert_ends_session(peer *client, gb_status status, const char *words)
{
    peer_send(client, &client->session);
    assert_fails(peer_refusal(client), status, words);
    assert_eventually(gbc_server_count_clients(the.server) == 1);
    assert_int_equal(the.server->used_bytes, 4 * KIB);
    peer_destroy(client);
}

/* A new client, whose `message` is its next request. */
static peer *about_to_send(const gbc_step *const *steps)
{
    peer *client = open_with(GBC_LEAST_MESSAGE_BYTES);
    assert_ok(peer_run(client, LOAD(ADD, "add", PARAMS), ALLOCATE(1, 4 * KIB)));
    write_request(&client->token, client->sent + 1, 0, steps, &client->message);
    return client;
}

static void a_bad_request_ends_its_own_session_with_none_of_it_done(void **state)
{
    (void)state;
    static const uint8_t bytes[4 * KIB];
    start(0);
    peer *bystander = ready_client();
    const gbc_step *launch = ADD_TO(ADD, 0, 1);
    assert_ends_session(about_to_send(STEPS(launch, UPLOAD(1, 0, sizeof bytes, bytes))),
                        GB_ERROR_LIMIT, "the message has");
    assert_ends_session(about_to_send(STEPS(launch, DOWNLOAD(1, 0, UINT32_MAX))), GB_ERROR_LIMIT,
                        "the reply would have");
    assert_ends_session(about_to_send(STEPS(launch, ZERO(1, UINT64_MAX, 2))), GB_ERROR_DAMAGED,
                        "malformed");
    assert_ends_session(about_to_send(STEPS(launch, ALLOCATE(GBC_MOST_HANDLES, 1))),
                        GB_ERROR_DAMAGED, "malformed");
    peer *client = about_to_send(STEPS(launch, launch));
    client->message.size_bytes--;
    assert_ends_session(client, GB_ERROR_DAMAGED, "cut short");
    client = about_to_send(STEPS(launch));
    client->message.bytes[0] = GBC_WIRE_VERSION + 1;
    assert_ends_session(client, GB_ERROR_MISMATCH, "upgrade");
    client = ready_client();
    peer_start(client, 5, STEPS(ADD_TO(HELD, 0, 0)));
    write_request(&client->token, client->sent + 1, 5, STEPS(ADD_TO(ADD, 1, 1)), &client->message);
    assert_ends_session(client, GB_ERROR_LIMIT, "slot 5");
    assert_int_equal(the.launches, 0);
    assert_int_equal(the.warnings, 1);
    assert_ok(peer_run(bystander, launch));
    peer_destroy(bystander);
}

static void a_draining_worker_serves_its_sessions_and_opens_no_more(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    const uint64_t held = peer_start(client, 0, STEPS(ADD_TO(HELD, 0, 4)));
    gbc_server_begin_drain(the.server);
    peer *late = peer_create(the.cluster);
    assert_fails(peer_open(late, the.worker->run, UINT32_MAX), GB_ERROR_DEVICE_LOST, "draining");
    assert_fails(gbc_server_finish_drain(the.server, 0), GB_ERROR_TIMEOUT, "still using it: 1");
    set_gate(true);
    assert_ok(peer_finish(client, held));
    assert_int_equal(word_of(client, 0), 4);
    peer_destroy(client);
    peer_destroy(late);
    assert_ok(gbc_server_finish_drain(the.server, gbc_deadline_after(PATIENCE_NS)));
}

static void a_worker_that_runs_out_of_time_to_drain_tells_its_clients(void **state)
{
    (void)state;
    start(0);
    peer *client = ready_client();
    peer_start(client, 0, STEPS(ADD_TO(HELD, 0, 4), DOWNLOAD(1, 0, 4)));
    assert_eventually(arrivals() == 1);
    const gb_status status = gb_worker_stop(the.worker, 0);
    the.worker = NULL;
    assert_int_equal(status, GB_ERROR_TIMEOUT);
    assert_fails(peer_refusal(client), GB_ERROR_DEVICE_LOST, "w has stopped");
    peer_destroy(client);
}

int run_session_cases(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_request_is_taken_once_and_only_in_its_turn),
        TEST(an_open_can_be_repeated_but_not_redirected),
        TEST(bad_messages_to_the_worker_get_errors_and_one_warning),
        TEST(a_bad_request_ends_its_own_session_with_none_of_it_done),
        TEST(a_draining_worker_serves_its_sessions_and_opens_no_more),
        TEST(a_worker_that_runs_out_of_time_to_drain_tells_its_clients),
    };
    return cmocka_run_group_tests_name("session", tests, NULL, NULL);
}
