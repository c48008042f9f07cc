/* Feeds an input to the decoders and to a worker, and checks what that does. */
#include "cluster/serve/fuzz.h"

#include "cluster/serve/steps.h"
#include "launch/server/client.h"

#include <gpubridge/gpubridge.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_MESSAGE_BYTES = 3072,
    MOST_CLIENTS = 3,
    MOST_ITEMS = 4096,
    SECRET = 0x5a,
    SECRET_BYTES = 64
};

static struct {
    gb_runtime *runtime;
    gbc_server *server;
    gbc_monitor monitor; /* guards the rest */
    fuzz_tally tally;
    gbc_client *clients[MOST_CLIENTS + 1]; /* by number, while they listen */
    uint64_t secrets_seen;
    bool has_sent;
} the;

/* Client 1 is a bystander, whose token is not known to inputs and whose session never ends. */
static gbc_session_token bystander;
static bool is_for_decoders_alone;
static gbc_monitor delivery; /* held while a session takes a message */

void fuzz_abort(const char *what)
{
    fprintf(stderr, "this does not hold: %s (%s)\n", what, gb_last_error());
    abort();
}

void fuzz_touch(const void *bytes, size_t size_bytes)
{
    for (size_t index = 0; index < size_bytes; index++) {
        (void)((const volatile uint8_t *)bytes)[index];
    }
}

void fuzz_touch_text(const char *text)
{
    fuzz_touch(text, text ? strlen(text) + 1 : 0);
}

/* ---- The worker's kernel ---- */

static gb_status limit_range(void *user, gb_arg *args, gb_range *range)
{
    (void)user;
    (void)args;
    return range->global[0] * range->global[1] * range->global[2] <= MOST_ITEMS
               ? GB_OK
               : gb_fail(GB_ERROR_LIMIT, "too many work items");
}

/* It reaches every byte that it is given, and no other. */
static gb_status reach(const gb_call *call)
{
    if ((call->begin[0] | call->begin[1] | call->begin[2]) != 0) {
        return GB_OK;
    }
    const gb_value *args = call->args;
    fuzz_touch(args[0].data, args[0].size_bytes);
    fuzz_touch(args[3].data, args[3].size_bytes);
    for (uint64_t index = 0; index < args[1].size_bytes / sizeof(uint32_t); index++) {
        ((uint32_t *)args[1].data)[index]++;
    }
    if (args[2].size_bytes > 0) {
        memset(args[2].data, 1, args[2].size_bytes);
    }
    return *(const uint64_t *)args[3].data ? gb_fail(GB_ERROR_KERNEL, "as asked") : GB_OK;
}

/* ---- The carrier ---- */

static void count_outcomes(gbc_reply *reply, bool is_bystanders)
{
    for (gbc_outcome outcome; gbc_reply_next(reply, &outcome);) {
        if (!is_bystanders) {
            ++*(outcome.status ? &the.tally.failed_steps : &the.tally.good_steps);
            continue;
        }
        FUZZ_CHECK(outcome.status == GB_OK);
        for (uint32_t index = 0; index < outcome.size_bytes; index++) {
            FUZZ_CHECK(((const uint8_t *)outcome.bytes)[index] == SECRET);
        }
        the.secrets_seen += outcome.size_bytes == SECRET_BYTES;
    }
}

static void check_message(void *user, const char *subject, const void *bytes, size_t size_bytes)
{
    (void)user;
    FUZZ_CHECK(size_bytes <= MOST_MESSAGE_BYTES && fuzz_launch_decoders(bytes, size_bytes));
    const uint8_t form = ((const uint8_t *)bytes)[GBC_HEADER_BYTES - 1];
    const bool is_bystanders = strcmp(subject, "bystander") == 0;
    gbc_reply reply;
    gbc_lock(&the.monitor);
    if (form == GBC_FORM_REPLY && gbc_reply_read(bytes, size_bytes, &reply) == GB_OK) {
        count_outcomes(&reply, is_bystanders);
    } else if (form == GBC_FORM_REFUSAL) {
        FUZZ_CHECK(!is_bystanders);
        the.tally.refusals++;
    }
    the.has_sent = true;
    gbc_wake_all(&the.monitor);
    gbc_unlock(&the.monitor);
}

static gb_status listen_to(void *user, uint64_t channel, gbc_client *client, void **listener)
{
    (void)user;
    (void)channel;
    FUZZ_CHECK(client->number <= MOST_CLIENTS);
    gbc_lock(&the.monitor);
    the.clients[client->number] = client;
    gbc_unlock(&the.monitor);
    *listener = client;
    return GB_OK;
}

static void stop_listening(void *listener)
{
    gbc_lock(&delivery);
    gbc_lock(&the.monitor);
    the.clients[((gbc_client *)listener)->number] = NULL;
    gbc_unlock(&the.monitor);
    gbc_unlock(&delivery);
}

static size_t most_message_bytes(void *user)
{
    (void)user;
    return MOST_MESSAGE_BYTES;
}

/* As if cut off, so that no session ends for its silence. */
static uint64_t no_connection(void *user)
{
    (void)user;
    return 0;
}

static void read_log(void *user, gb_log_level level, const char *message)
{
    (void)user;
    (void)level;
    fuzz_touch_text(message);
}

/* ---- Feeding ---- */

static gbc_client *client_of(uint32_t number)
{
    gbc_lock(&the.monitor);
    gbc_client *client = the.clients[number];
    gbc_unlock(&the.monitor);
    return client;
}

static bool has_unanswered_requests(gbc_client *client)
{
    gbc_lock(&client->monitor);
    const bool has_some = client->running != 0 && !client->is_refused;
    gbc_unlock(&client->monitor);
    return has_some && gbc_client_note_life(client);
}

static void send_to_session(uint32_t number, unsigned flags, uint8_t *bytes, size_t size_bytes)
{
    gbc_lock(&delivery);
    gbc_client *client = client_of(number);
    if (client && (flags & FUZZ_IN_TURN) && size_bytes >= GBC_REQUEST_HEAD_BYTES &&
        bytes[GBC_HEADER_BYTES - 1] == GBC_FORM_REQUEST) {
        const uint8_t slot = bytes[GBC_REQUEST_HEAD_BYTES - sizeof(uint32_t) - 1];
        gbc_request_seal(&(gbc_writer){bytes, size_bytes, size_bytes, false}, &client->token,
                         client->taken + 1, slot);
    }
    if (client) {
        gbc_client_take(client, &(gbc_letter){bytes, size_bytes, "fuzzer"});
    }
    while (client && (flags & FUZZ_WAIT) && has_unanswered_requests(client)) {
        gbc_lock(&the.monitor);
        while (!the.has_sent) {
            gbc_wait_until(&the.monitor, GB_WAIT_FOREVER);
        }
        the.has_sent = false;
        gbc_unlock(&the.monitor);
    }
    gbc_unlock(&delivery);
}

static void open_session(const gbc_session_token *token, const char *inbox)
{
    gbc_writer writer = {0};
    gbc_open_write(&(gbc_open){*token, FUZZ_RUN, UINT32_MAX}, &writer);
    gbc_server_take(the.server, &(gbc_letter){writer.bytes, writer.size_bytes, inbox});
    gbc_writer_free(&writer);
}

static void ask_for_bystander(const gbc_step *const *steps)
{
    gbc_writer writer = {0};
    write_request(&bystander, 1, 0, steps, &writer);
    send_to_session(1, FUZZ_IN_TURN | FUZZ_WAIT, writer.bytes, writer.size_bytes);
    gbc_writer_free(&writer);
}

static void start_worker(void)
{
    gb_policy *policy = NULL;
    FUZZ_CHECK(!gb_policy_parse("{backends: [cpu], cpu: {threads: 2}}", &policy));
    FUZZ_CHECK(!gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &the.runtime));
    gb_policy_destroy(policy);
    FUZZ_CHECK(!gb_kernel_register(
        the.runtime,
        GB_DESC(gb_kernel_desc, .id = "reach", .signature = FUZZ_PARAMS, .shape = limit_range,
                GB_VARIANTS(
                    GB_DESC(gb_variant_desc, .kind = GB_VARIANT_C_FUNCTION, .function = reach))),
        NULL));
    gbc_monitor_init(&the.monitor);
    gbc_monitor_init(&delivery);
    const gbc_carrier carrier = {.send = check_message,
                                 .listen = listen_to,
                                 .stop_listening = stop_listening,
                                 .most_message_bytes = most_message_bytes,
                                 .connection = no_connection,
                                 .log = read_log};
    FUZZ_CHECK(!gbc_server_create(
        the.runtime,
        GB_DESC(gb_worker_desc, .name = "w", .memory_bytes = 65536, .max_clients = MOST_CLIENTS),
        FUZZ_RUN, &carrier, &the.server));
    bystander = (gbc_session_token){{gbc_random(), gbc_random()}};
    open_session(&bystander, "bystander");
    uint8_t secret[SECRET_BYTES];
    memset(secret, SECRET, sizeof secret);
    ask_for_bystander(STEPS(ALLOCATE(1, sizeof secret), UPLOAD(1, 0, sizeof secret, secret)));
}

gb_runtime *fuzz_runtime(void)
{
    if (!the.runtime) {
        start_worker();
    }
    return the.runtime;
}

fuzz_tally fuzz_get_tally(void)
{
    gbc_lock(&the.monitor);
    const fuzz_tally tally = the.tally;
    gbc_unlock(&the.monitor);
    return tally;
}

static void feed_frame(unsigned flags, const uint8_t *message, size_t size_bytes)
{
    /* A block of its own, so that a read past its end is seen. */
    uint8_t *bytes = malloc(size_bytes + (size_bytes == 0));
    FUZZ_CHECK(bytes);
    memcpy(bytes, message, size_bytes);
    const bool is_of_launches = fuzz_launch_decoders(bytes, size_bytes);
    if (fuzz_actor_decoders(bytes, size_bytes) || fuzz_shard_decoders(bytes, size_bytes) ||
        is_of_launches) {
        gbc_lock(&the.monitor);
        FUZZ_CHECK(size_bytes >= GBC_HEADER_BYTES);
        the.tally.forms[bytes[GBC_HEADER_BYTES - 1]]++;
        gbc_unlock(&the.monitor);
    }
    if (!is_for_decoders_alone && (flags & FUZZ_TO_SESSION)) {
        send_to_session(2, flags, bytes, size_bytes);
    } else if (!is_for_decoders_alone) {
        gbc_server_take(the.server, &(gbc_letter){bytes, size_bytes, "fuzzer"});
    }
    free(bytes);
}

/* All but the bystander's, which is the first. */
static void end_sessions(void)
{
    gbc_lock(&the.server->monitor);
    for (gbc_client *client = the.server->clients->next; client; client = client->next) {
        gbc_client_end(client, GBC_END_CLOSED);
        while (!client->has_left) {
            gbc_wait_until(&the.server->monitor, GB_WAIT_FOREVER);
        }
    }
    gbc_unlock(&the.server->monitor);
    FUZZ_CHECK(gbc_server_count_clients(the.server) == 1);
}

static void feed_frames(const uint8_t *bytes, size_t size_bytes)
{
    for (const uint8_t *end = bytes + size_bytes; bytes < end;) {
        const size_t separator_bytes = sizeof FUZZ_SEPARATOR - 1;
        const uint8_t *next =
            memmem(bytes + 1, (size_t)(end - bytes - 1), FUZZ_SEPARATOR, separator_bytes);
        feed_frame(bytes[0], bytes + 1, (size_t)((next ? next : end) - bytes - 1));
        bytes = next ? next + separator_bytes : end;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size_bytes)
{
    gb_runtime *runtime = fuzz_runtime();
    if (is_for_decoders_alone) {
        feed_frames(bytes, size_bytes);
        return 0;
    }
    const uint64_t used_bytes = the.server->used_bytes;
    open_session(&FUZZ_TOKEN, "fuzzer");
    feed_frames(bytes, size_bytes);
    end_sessions();
    FUZZ_CHECK(the.server->used_bytes == used_bytes);
    FUZZ_CHECK(gb_runtime_wait(runtime, GB_WAIT_FOREVER) == GB_OK);
    const uint64_t secrets_seen = the.secrets_seen;
    ask_for_bystander(STEPS(DOWNLOAD(1, 0, SECRET_BYTES)));
    FUZZ_CHECK(the.secrets_seen == secrets_seen + 1);
    return 0;
}

static void save_seed(void *user, const uint8_t *bytes, size_t size_bytes)
{
    static unsigned count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%u", (const char *)user, ++count);
    FILE *file = fopen(path, "wb");
    FUZZ_CHECK(file);
    const size_t written_bytes = fwrite(bytes, 1, size_bytes, file);
    FUZZ_CHECK(fclose(file) == 0 && written_bytes == size_bytes);
}

/* --seeds=FOLDER writes the seeds there, and --decoders leaves the worker out, which is far faster.
 * libFuzzer passes over options with two dashes. */
int LLVMFuzzerInitialize(int *count,
                         char ***arguments) /* NOLINT(readability-non-const-parameter) */
{
    static const char option[] = "--seeds=";
    for (int index = 1; index < *count; index++) {
        is_for_decoders_alone |= strcmp((*arguments)[index], "--decoders") == 0;
        if (strncmp((*arguments)[index], option, sizeof option - 1) == 0) {
            fuzz_each_seed(save_seed, (*arguments)[index] + sizeof option - 1);
        }
    }
    return 0;
}
