/* A session whose worker is the test itself, which loses messages and gives wrong answers. */
#include "cluster/remote/rig.h"

#include "launch/client/session.h"

#include <string.h>

enum { WANTED_BYTES = 8, CHANNEL = 5, UNTOUCHED = 0xEE };

typedef struct scene {
    gbc_session *session;
    natsSubscription *control;
    natsSubscription *requests;
    gbc_errand errand;
    uint8_t host[2 * WANTED_BYTES];
    gbc_writer message;
} scene;

static gb_cluster *cluster;

static natsSubscription *listen_at(gbc_subject subject)
{
    natsSubscription *subscription = NULL;
    assert_int_equal(natsConnection_SubscribeSync(&subscription, cluster->connection, subject.text),
                     NATS_OK);
    return subscription;
}

/* It passes over messages of other forms. */
static natsMsg *next_of(natsSubscription *subscription, gbc_form form)
{
    for (;;) {
        natsMsg *message = NULL;
        assert_int_equal(
            natsSubscription_NextMsg(&message, subscription, gbc_milliseconds(PATIENCE_NS)),
            NATS_OK);
        if (natsMsg_GetData(message)[GBC_HEADER_BYTES - 1] == (char)form) {
            return message;
        }
        natsMsg_Destroy(message);
    }
}

static void expect_request(scene *self, uint64_t number)
{
    natsMsg *message = next_of(self->requests, GBC_FORM_REQUEST);
    gbc_request request;
    assert_ok(gbc_request_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message),
                               &request));
    assert_int_equal(request.number, number);
    natsMsg_Destroy(message);
}

static void answer(scene *self)
{
    assert_ok(gbc_publish(cluster, self->session->inbox.text, NULL, self->message.bytes,
                          self->message.size_bytes));
}

static void *answer_opening(void *user)
{
    scene *self = user;
    natsMsg_Destroy(next_of(self->control, GBC_FORM_OPEN));
    answer(self);
    return NULL;
}

/* The worker answers the opening with `message`. */
static gb_status open_scene(scene *self, uint64_t most_silence_ns)
{
    self->control = listen_at(gbc_subject_of(cluster, GBC_LAUNCH_SUBJECT, "w"));
    self->requests =
        listen_at(gbc_subject_of(cluster, GBC_SESSION_SUBJECT, "w", (uint64_t)CHANNEL));
    assert_ok(gbc_session_create(cluster, &(gbc_name){"w"}, 1, most_silence_ns, &self->session));
    pthread_t thread;
    assert_ok(gbc_thread_start("test", answer_opening, self, &thread));
    const gb_status status = gbc_session_open(self->session);
    pthread_join(thread, NULL);
    return status;
}

static void start_download(scene *self, uint64_t number)
{
    memset(self->host, UNTOUCHED, sizeof self->host);
    gbc_errand_clear(&self->errand);
    gbc_errand_add_copy(&self->errand, GBC_STEP_DOWNLOAD, (gbc_span){1, 0, WANTED_BYTES},
                        self->host, 0);
    gbc_lock(&self->session->monitor);
    gbc_session_start(self->session, &self->errand);
    gbc_unlock(&self->session->monitor);
    expect_request(self, number);
}

static void start_scene(scene *self)
{
    *self = (scene){0};
    gbc_opened_write(&(gbc_opened){CHANNEL, PATIENCE_NS, GBC_LEAST_MESSAGE_BYTES, MIB},
                     &self->message);
    assert_ok(open_scene(self, PATIENCE_NS));
    start_download(self, 1);
}

static void end_scene(scene *self)
{
    gbc_session_destroy(self->session);
    natsMsg_Destroy(next_of(self->control, GBC_FORM_CLOSE));
    assert_int_equal(cluster->window_bytes, 0);
    end_subscription(cluster->connection, self->control);
    end_subscription(cluster->connection, self->requests);
    gbc_errand_free(&self->errand);
    gbc_writer_free(&self->message);
}

static void write_reply(scene *self, uint64_t number, uint8_t slot, uint32_t size_bytes)
{
    gbc_reply_write(&(gbc_reply){.number = number, .slot = slot}, &self->message);
    memset(gbc_reply_add_success(&self->message, size_bytes), (int)number, size_bytes);
}

static void expect_bytes(scene *self, uint8_t value)
{
    assert_ok(gbc_session_wait(self->session, &self->errand, PATIENCE_NS));
    assert_all_bytes(self->host, value, WANTED_BYTES);
}

static void what_a_pulse_shows_to_be_lost_is_sent_again(void **state)
{
    (void)state;
    const gbc_pulse pulses[] = {{.sent = 1, .taken = 0}, {.sent = 1, .taken = 1, .answered = 1}};
    scene self;
    start_scene(&self);
    for (size_t i = 0; i < COUNT_OF(pulses); i++) {
        natsMsg_Destroy(next_of(self.requests, GBC_FORM_HEARTBEAT));
        gbc_pulse_write(&pulses[i], &self.message);
        answer(&self);
        expect_request(&self, 1);
    }
    write_reply(&self, 1, 0, WANTED_BYTES);
    answer(&self);
    expect_bytes(&self, 1);
    end_scene(&self);
}

static void a_reply_that_comes_twice_is_not_taken_for_the_next(void **state)
{
    (void)state;
    scene self;
    start_scene(&self);
    write_reply(&self, 1, 0, WANTED_BYTES);
    answer(&self);
    expect_bytes(&self, 1);
    start_download(&self, 2);
    answer(&self);
    write_reply(&self, 2, 0, WANTED_BYTES);
    answer(&self);
    expect_bytes(&self, 2);
    end_scene(&self);
}

/* Writes one, and gives words of the sentence that it should bring; NULL after the last. */
static const char *write_bad_answer(scene *self, int index)
{
    size_t spare_bytes = 100;
    write_reply(self, 1, 0, WANTED_BYTES);
    switch (index) {
    case 0:
        write_reply(self, 1, 0, 2 * WANTED_BYTES);
        return "does not match";
    case 1:
        write_reply(self, 1, 0, WANTED_BYTES - 1);
        return "does not match";
    case 2:
        gbc_reply_add_success(&self->message, 0);
        return "does not match";
    case 3:
        write_reply(self, 2, 0, WANTED_BYTES);
        return "never sent";
    case 4:
        write_reply(self, 1, 1, WANTED_BYTES);
        return "never sent";
    case 5:
        write_reply(self, 1, GBC_SLOTS, WANTED_BYTES);
        return "malformed";
    case 6:
        self->message.size_bytes--;
        return "cut short";
    case 7:
        gbc_put_u8(&self->message, 0);
        return "too many";
    case 8:
        self->message.bytes[0]++;
        return "upgrade";
    case 9:
        self->message.size_bytes = 0;
        return "not one of gpubridge's";
    case 10:
        gbc_list_write("", &self->message);
        return "no place";
    case 11:
        gbc_pulse_write(&(gbc_pulse){.sent = 1, .taken = 2}, &self->message);
        return "never sent";
    case 12:
        gbc_refusal_write(&(gbc_refusal){GB_ERROR_LIMIT, "enough"}, &self->message);
        return "has ended the session: enough";
    case 13:
        gbc_reply_write(&(gbc_reply){.number = 1}, &self->message);
        gbc_reply_add_failure(&self->message, GB_ERROR_DATA_LOST, "its card died", &spare_bytes);
        return "its card died";
    case 14: /* with no kernel to blame */
        gbc_reply_write(&(gbc_reply){.number = 1}, &self->message);
        gbc_reply_add_failure(&self->message, GB_ERROR_DEVICE_LOST, "unplugged", &spare_bytes);
        return "unplugged";
    default:
        return NULL;
    }
}

static void a_bad_answer_loses_the_session_and_writes_nothing(void **state)
{
    (void)state;
    for (int index = 0;; index++) {
        scene self;
        start_scene(&self);
        const char *sentence = write_bad_answer(&self, index);
        answer(&self);
        if (!sentence) {
            expect_bytes(&self, 1);
            end_scene(&self);
            return;
        }
        assert_fails(gbc_session_wait(self.session, &self.errand, PATIENCE_NS),
                     GB_ERROR_DEVICE_LOST, sentence);
        assert_all_bytes(self.host, UNTOUCHED, sizeof self.host);
        end_scene(&self);
    }
}

static void a_fault_of_the_workers_card_casts_suspicion(void **state)
{
    (void)state;
    scene self;
    size_t spare_bytes = 100;
    start_scene(&self);
    gbc_reply_write(&(gbc_reply){.number = 1}, &self.message);
    gbc_reply_add_failure(&self.message, GB_ERROR_DEVICE_FAULT, "bad access", &spare_bytes);
    answer(&self);
    assert_fails(gbc_session_wait(self.session, &self.errand, PATIENCE_NS), GB_ERROR_DEVICE_FAULT,
                 "bad access");
    end_scene(&self);
}

static void a_crash_casts_no_suspicion_on_a_client_with_no_launch_in_flight(void **state)
{
    (void)state;
    scene self;
    start_scene(&self);
    gbc_refusal_write(&(gbc_refusal){GB_ERROR_DEVICE_FAULT, "it has crashed"}, &self.message);
    answer(&self);
    assert_fails(gbc_session_wait(self.session, &self.errand, PATIENCE_NS), GB_ERROR_DEVICE_LOST,
                 "it has crashed");
    end_scene(&self);
}

/* A copy without end, on a model of a link: what the round trip does not hold waits in line. */
static void a_copy_fills_its_link_and_keeps_the_line_short(void **state)
{
    (void)state;
    static const double rates[] = {5e5, 2.5e6, 1.25e7, 1.25e9}; /* bytes a second */
    static const double latencies[] = {1e-4, 0.1};
    for (size_t i = 0; i < COUNT_OF(rates) * COUNT_OF(latencies); i++) {
        const double rate = rates[i / 2];
        const double carried = rate * latencies[i % 2];
        size_t window = i % 3 ? GBC_FIRST_WINDOW_BYTES : GBC_WINDOW_BYTES;
        double line = 0;
        for (int chunks = 0; chunks < 40; chunks++) {
            line = (double)window > carried ? ((double)window - carried) / rate : 0;
            window = gbc_window_after(window, window, window / GBC_CHUNKS_PER_WINDOW,
                                      (uint64_t)(line * 1e9));
        }
        assert_true(line <= 0.3);
        assert_true((double)window >= carried || window == GBC_WINDOW_BYTES);
    }
    assert_int_equal(gbc_window_after(GBC_FIRST_WINDOW_BYTES, KIB, KIB, 0), GBC_FIRST_WINDOW_BYTES);
    assert_int_equal(gbc_window_after(GBC_LEAST_WINDOW_BYTES, MIB, MIB, GBC_SECOND),
                     GBC_LEAST_WINDOW_BYTES);
}

static void an_opening_can_be_refused_or_answered_badly(void **state)
{
    (void)state;
    scene self = {0};
    gbc_refusal_write(&(gbc_refusal){GB_ERROR_LIMIT, "too many clients"}, &self.message);
    assert_fails(open_scene(&self, PATIENCE_NS), GB_ERROR_DEVICE_LOST,
                 "the worker w refuses a session: too many clients");
    end_scene(&self);
    gbc_opened_write(&(gbc_opened){CHANNEL, PATIENCE_NS, MAX_PAYLOAD_BYTES + 1, MIB},
                     &self.message);
    assert_fails(open_scene(&self, PATIENCE_NS), GB_ERROR_DEVICE_LOST, "larger messages");
    end_scene(&self);
}

static void a_worker_that_never_answers_is_given_up(void **state)
{
    (void)state;
    scene self = {0};
    const gbc_opened terms = {CHANNEL, 20 * GBC_MILLISECOND, GBC_LEAST_MESSAGE_BYTES, MIB};
    gbc_opened_write(&terms, &self.message);
    assert_ok(open_scene(&self, GBC_MILLISECOND));
    const gbc_step step = {.kind = GBC_STEP_ALLOCATE, .target = {1, 0, 1}};
    assert_fails(gbc_session_call(self.session, &step), GB_ERROR_DEVICE_LOST, "has not answered");
    end_scene(&self);
}

static void discard(void *user, natsMsg *message)
{
    (void)user;
    natsMsg_Destroy(message);
}

static void a_subscription_can_end_while_messages_are_coming(void **state)
{
    (void)state;
    static const char bytes[MAX_PAYLOAD_BYTES / 2];
    const gbc_subject inbox = gbc_new_inbox(cluster);
    for (int i = 0; i < 100; i++) {
        gbc_subscription *subscription = NULL;
        assert_ok(gbc_subscribe(cluster, inbox.text, MIB, discard, NULL, &subscription));
        for (int j = 0; j < 8; j++) {
            assert_ok(gbc_publish(cluster, inbox.text, NULL, bytes, sizeof bytes));
        }
        gbc_unsubscribe(subscription);
    }
    gbc_subscription *last = NULL;
    assert_ok(gbc_subscribe(cluster, inbox.text, MIB, discard, NULL, &last));
    assert_eventually(gbc_publish(cluster, inbox.text, NULL, "", 0) == GB_OK && !cluster->retired);
    gbc_unsubscribe(last);
}

int run_answers(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_pulse_shows_to_be_lost_is_sent_again),
        cmocka_unit_test(a_reply_that_comes_twice_is_not_taken_for_the_next),
        cmocka_unit_test(a_bad_answer_loses_the_session_and_writes_nothing),
        cmocka_unit_test(a_fault_of_the_workers_card_casts_suspicion),
        cmocka_unit_test(a_crash_casts_no_suspicion_on_a_client_with_no_launch_in_flight),
        cmocka_unit_test(a_copy_fills_its_link_and_keeps_the_line_short),
        cmocka_unit_test(an_opening_can_be_refused_or_answered_badly),
        cmocka_unit_test(a_worker_that_never_answers_is_given_up),
        cmocka_unit_test(a_subscription_can_end_while_messages_are_coming),
    };
    cluster = connect_to(server.url, "answers");
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gb_cluster_release(cluster);
    return failures;
}
