/* A worker's side of remote launches, met with messages that no real client would send. */
#include "cluster/serve/peer.h"
#include "launch/server/server.h"
#include "launch/server/service.h"
#include "sim/sim.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ADD = 1, HELD = 2, FAILING = 3 }; /* the kernels' handles */
#define PARAMS "uint *v, uint k"

static test_server server;

/* Each test has one worker, in a cluster of its own. */
static struct {
    gb_cluster *cluster;
    gb_runtime *runtime;
    gb_worker *worker;
    gbc_server *server;
    atomic_uint warnings;
    atomic_uint launches;
    gbc_monitor gate; /* guards the rest */
    bool is_open;
    unsigned arrivals;
} the;

static gb_status add(const gb_call *call)
{
    uint32_t *values = call->args[0].data;
    for (uint64_t index = call->begin[0]; index < call->end[0]; index++) {
        values[index] += *(const uint32_t *)call->args[1].data;
    }
    the.launches += call->begin[0] == 0;
    return GB_OK;
}

static void wait_at_gate(void)
{
    gbc_lock(&the.gate);
    the.arrivals++;
    while (!the.is_open) {
        gbc_wait_until(&the.gate, GB_WAIT_FOREVER);
    }
    gbc_unlock(&the.gate);
}

/* Waits for the gate. Then it adds, or fails if there is nothing to add. */
static gb_status add_when_let(const gb_call *call)
{
    wait_at_gate();
    return *(const uint32_t *)call->args[1].data ? add(call)
                                                 : gb_fail(GB_ERROR_KERNEL, "nothing to add");
}

static gb_status fail_at_length(const gb_call *call)
{
    (void)call;
    return gb_fail(GB_ERROR_KERNEL, "it fails%3000s", "");
}

static gb_status count_items(const gb_call *call)
{
    the.launches += call->begin[0] == 0;
    for (volatile uint64_t index = call->begin[0]; index < call->end[0]; index++) {
    }
    return GB_OK;
}

static unsigned arrivals(void)
{
    gbc_lock(&the.gate);
    const unsigned count = the.arrivals;
    gbc_unlock(&the.gate);
    return count;
}

static void set_gate(bool is_open)
{
    gbc_lock(&the.gate);
    the.is_open = is_open;
    gbc_wake_all(&the.gate);
    gbc_unlock(&the.gate);
}

static void add_kernel(const char *id, gb_kernel_function function)
{
    assert_ok(gb_kernel_register(
        the.runtime,
        GB_DESC(gb_kernel_desc, .id = id, .signature = PARAMS,
                GB_VARIANTS(
                    GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = function))),
        NULL));
}

static void count_warning(void *user, gb_log_level level, const char *component,
                          const char *message)
{
    (void)user;
    the.warnings += level <= GB_LOG_WARN &&
                    (strcmp(component, "schedule") == 0 || strncmp(message, "w has ", 6) == 0);
}

static void start_on(const gb_backend *backend, const char *settings, gb_worker_desc desc)
{
    static unsigned count;
    char name[16];
    snprintf(name, sizeof name, "c%u", ++count);
    assert_ok(gb_cluster_connect(GB_DESC(gb_cluster_desc, .url = server.url, .name = name,
                                         .timeout_ns = PATIENCE_NS, .log = count_warning),
                                 &the.cluster));
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse(settings, &policy));
    assert_ok(gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .log = count_warning,
                                        .backends = &backend, .backend_count = backend != NULL),
                                &the.runtime));
    gb_policy_destroy(policy);
    add_kernel("add", add);
    add_kernel("held", add_when_let);
    add_kernel("failing", fail_at_length);
    the.warnings = the.launches = the.arrivals = 0;
    set_gate(false);
    desc.struct_size = sizeof desc;
    desc.flags = GB_WORKER_NO_ACTORS;
    desc.name = "w";
    desc.lease_ns = GBC_LONGEST_LEASE_NS;
    assert_ok(gb_worker_start(the.cluster, the.runtime, &desc, &the.worker));
    the.server = ((gbc_launch_post *)the.worker->states[0])->server;
}

#define start(...)                                                                                 \
    start_on(NULL, "{backends: [cpu], cpu: {threads: 4}}", (gb_worker_desc){__VA_ARGS__})

static int stop(void **state)
{
    (void)state;
    set_gate(true);
    gb_worker_stop(the.worker, 0);
    gb_cluster_release(the.cluster);
    const gb_status status = gb_runtime_destroy(the.runtime);
    the.worker = NULL;
    the.cluster = NULL;
    the.runtime = NULL;
    return status != GB_OK;
}

static peer *open_with(uint32_t most_message_bytes)
{
    peer *client = peer_create(the.cluster);
    assert_ok(peer_open(client, the.worker->run, most_message_bytes));
    return client;
}

/* With the kernels loaded, and a buffer 1 of 4 KiB. */
static peer *ready_client(void)
{
    peer *client = open_with(UINT32_MAX);
    assert_ok(peer_run(client, LOAD(ADD, "add", PARAMS), LOAD(HELD, "held", PARAMS),
                       LOAD(FAILING, "failing", PARAMS), ALLOCATE(1, 4 * KIB)));
    return client;
}

/* To one word of buffer 1. */
#define ADD_TO(kernel, word, amount)                                                               \
    LAUNCH(kernel, 1, BUFFER(1, (uint64_t)4 * (word), 4), VALUE(uint32_t, amount))

static uint32_t word_of(peer *client, uint64_t index)
{
    uint32_t word = 0;
    assert_ok(peer_run(client, DOWNLOAD(1, 4 * index, 4)));
    memcpy(&word, peer_bytes(client), sizeof word);
    return word;
}

static uint64_t pool_bytes(void)
{
    gb_pool_stats pool = {.struct_size = sizeof pool};
    assert_ok(gb_device_get_pool_stats(gb_device_get(the.runtime, 0), &pool));
    return pool.used_bytes;
}

/* ---- Steps ---- */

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

/* ---- The catalog ---- */

/* Its IDs, each with a space after it. */
static uint64_t list_kernels(peer *client, const char *after, char *ids, size_t capacity)
{
    gbc_list_write(after, &client->message);
    peer_send(client, &client->control);
    const void *bytes = NULL;
    size_t size_bytes = 0;
    gbc_catalog catalog;
    assert_ok(peer_receive(client, &bytes, &size_bytes));
    assert_ok(gbc_catalog_read(bytes, size_bytes, &catalog));
    assert_false(catalog.has_more);
    *ids = '\0';
    for (gbc_catalog_entry entry; gbc_catalog_next(&catalog, &entry);) {
        snprintf(ids + strlen(ids), capacity - strlen(ids), "%s ", entry.id);
    }
    return catalog.catalog_hash;
}

static void only_offered_kernels_are_listed_or_loaded(void **state)
{
    (void)state;
    start(.kernels = (const char *[]){"ad?*", "saxpy", "cluster/*"}, .kernel_count = 3);
    peer *client = open_with(UINT32_MAX);
    char ids[256];
    const uint64_t hash = list_kernels(client, "", ids, sizeof ids);
    assert_string_equal(ids, "add saxpy ");
    assert_fails(peer_run(client, LOAD(1, "held", PARAMS)), GB_ERROR_NOT_FOUND, "offers no kernel");
    assert_fails(peer_run(client, LOAD(1, "cluster/zero", "uchar *to")), GB_ERROR_NOT_FOUND,
                 "offers no kernel");
    assert_fails(peer_run(client, LOAD(1, "kernel void add() {}", "")), GB_ERROR_NOT_FOUND,
                 "offers no kernel");
    assert_fails(peer_run(client, LOAD(1, "add", "float *v, uint k")), GB_ERROR_MISMATCH, PARAMS);
    add_kernel("other", add);
    assert_ok(gb_kernel_register(the.runtime,
                                 GB_DESC(gb_kernel_desc, .id = "add-elsewhere", .signature = PARAMS,
                                         .flags = GB_KERNEL_BY_ID),
                                 NULL));
    assert_fails(peer_run(client, LOAD(1, "add-elsewhere", PARAMS)), GB_ERROR_NOT_FOUND,
                 "offers no kernel");
    assert_int_equal(list_kernels(client, "", ids, sizeof ids), hash);
    add_kernel("add-too", add);
    assert_int_not_equal(list_kernels(client, "add", ids, sizeof ids), hash);
    assert_string_equal(ids, "add-too saxpy ");
    assert_ok(peer_run(client, LOAD(1, "add-too", PARAMS)));
    peer_destroy(client);
}

static void a_catalog_comes_in_pages_past_an_entry_that_none_can_hold(void **state)
{
    (void)state;
    start(0);
    char summary[GBC_LEAST_MESSAGE_BYTES + 1] = "";
    memset(summary, 'x', sizeof summary - 1);
    const uint32_t count = gbc_offer_digest(&the.server->offer).kernel_count;
    assert_ok(gb_kernel_register(
        the.runtime,
        GB_DESC(
            gb_kernel_desc, .id = "long", .summary = summary,
            GB_VARIANTS(GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = add))),
        NULL));
    char last[GB_MAX_ID_LENGTH + 1] = "";
    uint32_t listed = 0;
    unsigned pages = 0;
    gbc_writer page = {0};
    for (gbc_catalog catalog = {.has_more = true}; catalog.has_more; pages++) {
        gbc_offer_write_page(&the.server->offer, 1, last, GBC_LEAST_MESSAGE_BYTES, &page);
        assert_in_range(page.size_bytes, 1, GBC_LEAST_MESSAGE_BYTES);
        assert_ok(gbc_catalog_read(page.bytes, page.size_bytes, &catalog));
        assert_true(catalog.entry_count > 0);
        for (gbc_catalog_entry entry; gbc_catalog_next(&catalog, &entry); listed++) {
            assert_true(strcmp(entry.id, last) > 0);
            snprintf(last, sizeof last, "%s", entry.id);
        }
    }
    gbc_writer_free(&page);
    assert_true(pages > 1);
    assert_int_equal(listed, count);
}

/* ---- Clients apart ---- */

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

/* ---- Messages ---- */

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

/* ---- Draining ---- */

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

#define TEST(name) cmocka_unit_test_teardown(name, stop)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(transfers_match_plain_memory_at_any_alignment),
        TEST(a_built_in_works_out_its_range_and_takes_empty_buffers),
        TEST(bytes_stay_on_the_card_between_launches),
        TEST(each_step_has_its_own_outcome),
        TEST(a_failed_launchs_bytes_can_be_used_again_and_later_writes_stand),
        TEST(sentences_are_cut_to_fit_the_reply),
        TEST(steps_that_reach_too_far_are_refused_and_change_nothing),
        TEST(only_offered_kernels_are_listed_or_loaded),
        TEST(a_catalog_comes_in_pages_past_an_entry_that_none_can_hold),
        TEST(a_client_can_neither_name_anothers_buffers_nor_see_its_old_bytes),
        TEST(a_long_kernel_holds_up_only_what_needs_its_bytes),
        TEST(a_worker_with_one_thread_answers_while_that_runs_a_kernel),
        TEST(a_worker_is_heard_from_while_a_sessions_own_thread_is_held_up),
        TEST(clients_take_turns_on_a_device_and_one_that_closes_leaves_it),
        TEST(a_kernel_that_is_loading_holds_up_no_other_client),
        TEST(memory_and_clients_are_limited),
        TEST(the_cpus_small_cache_is_no_limit_on_clients),
        TEST(a_vanished_clients_memory_is_freed_and_its_work_called_off),
        TEST(a_request_is_taken_once_and_only_in_its_turn),
        TEST(an_open_can_be_repeated_but_not_redirected),
        TEST(bad_messages_to_the_worker_get_errors_and_one_warning),
        TEST(a_bad_request_ends_its_own_session_with_none_of_it_done),
        TEST(a_draining_worker_serves_its_sessions_and_opens_no_more),
        TEST(a_worker_that_runs_out_of_time_to_drain_tells_its_clients),
    };
    test_without_huge_pages();
    gbc_monitor_init(&the.gate);
    server_start(&server, "");
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    server_remove(&server);
    return failures;
}
