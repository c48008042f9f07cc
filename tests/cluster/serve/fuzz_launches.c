/* The fuzzer's decoders and seeds for workers' announcements and for launches. */
#include "cluster/serve/fuzz.h"

#include "cluster/serve/steps.h"
#include "roster/announcement.h"

#include <stdlib.h>
#include <string.h>

/* ---- Decoders ---- */

static bool read_announcement(const uint8_t *bytes, size_t size_bytes)
{
    gbc_announcement *announcement = NULL;
    if (gbc_announcement_read(bytes, size_bytes, &announcement)) {
        return false;
    }
    gbc_writer writer = {0};
    gbc_announcement_write(announcement, &writer); /* which reads all of it */
    gbc_writer_free(&writer);
    free(announcement);
    return true;
}

static bool read_catalog(const uint8_t *bytes, size_t size_bytes)
{
    gbc_catalog catalog;
    if (gbc_catalog_read(bytes, size_bytes, &catalog)) {
        return false;
    }
    uint32_t count = 0;
    for (gbc_catalog_entry entry; gbc_catalog_next(&catalog, &entry); count++) {
        fuzz_touch_text(entry.id);
        fuzz_touch_text(entry.signature);
        fuzz_touch_text(entry.summary);
    }
    FUZZ_CHECK(count == catalog.entry_count);
    return true;
}

/* What is read must be written back as the same bytes. */
static bool read_request(const uint8_t *bytes, size_t size_bytes)
{
    gbc_request request;
    if (gbc_request_read(bytes, size_bytes, &request)) {
        return false;
    }
    gbc_writer writer = {0};
    gbc_request_begin(&writer);
    for (gbc_step step; gbc_request_next(&request, &step);) {
        const size_t before_bytes = writer.size_bytes;
        gbc_request_add(&writer, &step);
        FUZZ_CHECK(writer.size_bytes - before_bytes == gbc_step_bytes(&step));
    }
    gbc_request_seal(&writer, &request.token, request.number, request.slot);
    FUZZ_CHECK(writer.size_bytes == size_bytes && memcmp(writer.bytes, bytes, size_bytes) == 0);
    gbc_writer_free(&writer);
    return true;
}

static bool read_reply(const uint8_t *bytes, size_t size_bytes)
{
    gbc_reply reply;
    if (gbc_reply_read(bytes, size_bytes, &reply)) {
        return false;
    }
    uint32_t count = 0;
    for (gbc_outcome outcome; gbc_reply_next(&reply, &outcome); count++) {
        fuzz_touch(outcome.bytes, outcome.size_bytes);
        fuzz_touch_text(outcome.sentence);
    }
    FUZZ_CHECK(count == reply.outcome_count);
    return true;
}

bool fuzz_launch_decoders(const uint8_t *bytes, size_t size_bytes)
{
    const char *after = NULL;
    gbc_refusal refusal;
    if (gbc_list_read(bytes, size_bytes, &after) == GB_OK) {
        fuzz_touch_text(after);
        return true;
    }
    if (gbc_refusal_read(bytes, size_bytes, &refusal) == GB_OK) {
        fuzz_touch_text(refusal.sentence);
        FUZZ_CHECK(refusal.status > GB_NOT_READY);
        return true;
    }
    return read_announcement(bytes, size_bytes) || read_catalog(bytes, size_bytes) ||
           read_request(bytes, size_bytes) || read_reply(bytes, size_bytes) ||
           gbc_open_read(bytes, size_bytes, &(gbc_open){0}) == GB_OK ||
           gbc_opened_read(bytes, size_bytes, &(gbc_opened){0}) == GB_OK ||
           gbc_close_read(bytes, size_bytes, &(gbc_session_token){0}) == GB_OK ||
           gbc_heartbeat_read(bytes, size_bytes, &(gbc_heartbeat){0}) == GB_OK ||
           gbc_pulse_read(bytes, size_bytes, &(gbc_pulse){0}) == GB_OK;
}

/* ---- Seeds ---- */

typedef struct sower {
    fuzz_seed_function visit;
    void *user;
    gbc_writer input;
    gbc_writer message;
} sower;

static void add_bytes(sower *seeds, unsigned flags, const uint8_t *bytes, size_t size_bytes)
{
    if (seeds->input.size_bytes > 0) {
        gbc_put_bytes(&seeds->input, FUZZ_SEPARATOR, sizeof FUZZ_SEPARATOR - 1);
    }
    gbc_put_u8(&seeds->input, (uint8_t)flags);
    gbc_put_bytes(&seeds->input, bytes, size_bytes);
}

static void add_message(sower *seeds, unsigned flags)
{
    add_bytes(seeds, flags, seeds->message.bytes, seeds->message.size_bytes);
}

static void add_request(sower *seeds, unsigned flags, uint8_t slot, const gbc_step *const *steps)
{
    write_request(&FUZZ_TOKEN, 1, slot, steps, &seeds->message);
    add_message(seeds, FUZZ_TO_SESSION | FUZZ_IN_TURN | flags);
}

static void sow(sower *seeds)
{
    FUZZ_CHECK(seeds->input.size_bytes <= FUZZ_LONGEST_INPUT_BYTES);
    seeds->visit(seeds->user, seeds->input.bytes, seeds->input.size_bytes);
    seeds->input.size_bytes = 0;
}

static void sow_alone(void *user, const uint8_t *bytes, size_t size_bytes)
{
    add_bytes(user, 0, bytes, size_bytes);
    sow(user);
}

static void sow_message(sower *seeds)
{
    sow_alone(seeds, seeds->message.bytes, seeds->message.size_bytes);
}

static void sow_what_workers_send(sower *seeds)
{
    gbc_writer *message = &seeds->message;
    gbc_announcement_write(&(gbc_announcement){.standing = GBC_SERVING,
                                               .term = 1,
                                               .run = FUZZ_RUN,
                                               .lease_ns = GBC_SECOND,
                                               .version = "1",
                                               .device_count = 1,
                                               .type_count = 1,
                                               .devices = &(gb_worker_device){.kind = GB_DEVICE_CPU,
                                                                              .selector = "cpu:0",
                                                                              .name = "a",
                                                                              .speed = 1},
                                               .types = &(gb_worker_type){.id = "t", .shards = 1}},
                           message);
    sow_message(seeds);
    gbc_catalog_write(FUZZ_RUN, 1, message);
    gbc_catalog_add(message, &(gbc_catalog_entry){"a", "int b", "c", true, true}, SIZE_MAX);
    sow_message(seeds);
    gbc_opened_write(&(gbc_opened){1, GBC_SECOND, GBC_LEAST_MESSAGE_BYTES, 1}, message);
    sow_message(seeds);
    gbc_refusal_write(&(gbc_refusal){GB_ERROR_LIMIT, "no"}, message);
    sow_message(seeds);
    gbc_pulse_write(&(gbc_pulse){2, 1, 1}, message);
    sow_message(seeds);
    gbc_reply_write(&(gbc_reply){.number = 1}, message);
    memset(gbc_reply_add_success(message, 4), 0, 4);
    gbc_reply_add_failure(message, GB_ERROR_KERNEL, "no", &(size_t){2});
    sow_message(seeds);
}

#define REACH(fails)                                                                               \
    LAUNCH(1, 8, BUFFER(1, 0, 16), BUFFER(1, 16, 32), BUFFER(2, 1, 7),                             \
           {.kind = GB_ARG_VALUE, .span.size_bytes = 24, .bytes = (uint64_t[3]){fails}},           \
           {.kind = GB_ARG_LOCAL, .span.size_bytes = 16})

static void sow_sessions(sower *seeds)
{
    gbc_writer *message = &seeds->message;
    gbc_list_write("s", message);
    add_message(seeds, 0);
    gbc_open_write(&(gbc_open){{{3, 4}}, FUZZ_RUN, GBC_LEAST_MESSAGE_BYTES}, message);
    add_message(seeds, 0);
    gbc_heartbeat_write(&(gbc_heartbeat){FUZZ_TOKEN, 1, 0}, message);
    add_message(seeds, 0);
    gbc_close_write(&FUZZ_TOKEN, message);
    add_message(seeds, 0);
    sow(seeds);

    for (unsigned flags = 0; flags <= FUZZ_WAIT; flags += FUZZ_WAIT) {
        add_request(seeds, 0, 0,
                    STEPS(ALLOCATE(1, 256), ALLOCATE(2, 64), LOAD(1, "reach", FUZZ_PARAMS)));
        add_message(seeds, FUZZ_TO_SESSION);
        add_request(seeds, flags, 1,
                    STEPS(UPLOAD(1, 0, 8, "abcdefgh"), REACH(0), DOWNLOAD(1, 0, 64)));
        add_request(seeds, flags, 2, STEPS(REACH(1), UPLOAD(1, 20, 4, "ijkl"), DOWNLOAD(2, 0, 8)));
        add_request(seeds, flags, 3, STEPS(COPY(1, 64, 2, 16, 32), ZERO(1, 3, 9), ZERO(1, 0, 32)));
        gbc_heartbeat_write(&(gbc_heartbeat){FUZZ_TOKEN, 3, 4}, message);
        add_message(seeds, FUZZ_TO_SESSION);
        add_request(seeds, flags, 4, STEPS(FREE(2), UNLOAD(1), DOWNLOAD(1, 0, 64)));
        sow(seeds);
    }
}

/* A worker offers the built-ins, so they too must stand any arguments. */
static void sow_built_in(void *user, gb_kernel *kernel)
{
    static const uint64_t values[] = {4, 0, 0, 0};
    gb_kernel_info info = {.struct_size = sizeof info};
    FUZZ_CHECK(gb_kernel_get_info(kernel, &info) == GB_OK);
    gbc_step launch = {.kind = GBC_STEP_LAUNCH, .kernel = 1, .arg_count = info.param_count};
    for (uint32_t index = 0; index < info.param_count; index++) {
        gb_param_info param = {.struct_size = sizeof param};
        FUZZ_CHECK(gb_kernel_get_param(kernel, index, &param) == GB_OK);
        launch.args[index] =
            param.kind == GB_ARG_BUFFER
                ? (gbc_arg)BUFFER(1, (uint64_t)index * 2048, (uint64_t)256 * param.size_bytes)
                : (gbc_arg){.kind = (uint8_t)param.kind,
                            .span.size_bytes = param.size_bytes,
                            .bytes = values};
    }
    add_request(user, FUZZ_WAIT, 0,
                STEPS(ALLOCATE(1, 32768), LOAD(1, info.id, info.signature),
                      UPLOAD(1, 0, sizeof values, values), &launch));
    sow(user);
}

void fuzz_each_seed(fuzz_seed_function visit, void *user)
{
    sower seeds = {.visit = visit, .user = user};
    sow_what_workers_send(&seeds);
    sow_sessions(&seeds);
    FUZZ_CHECK(gb_kernel_list(fuzz_runtime(), sow_built_in, &seeds) == GB_OK);
    fuzz_each_actor_message(sow_alone, &seeds);
    fuzz_each_shard_message(sow_alone, &seeds);
    gbc_writer_free(&seeds.input);
    gbc_writer_free(&seeds.message);
}
