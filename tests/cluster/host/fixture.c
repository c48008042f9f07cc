/* usage: test-cluster-host [PLUGIN], where a plugin is for the tests on its first device. */
#include "fixture.h"

#include "actor/host/checkpoint.h"
#include "actor/recovery/fickle.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

extern const char test_purse_source[];

enum { MOST_WORKERS = 4, MOST_ENTRIES = 4096, MOST_OUTPUTS = 16384 };

_Atomic bool is_at_gate;
_Atomic bool is_gate_open;
gbc_log_entry *entries;
size_t entry_count;
uint64_t log_time_ns;

static worker workers[MOST_WORKERS];
static worker_desc descs[MOST_WORKERS];
static size_t worker_count;
static gbc_draft draft;

static gb_kind own_kind(const worker_desc *desc, gb_kind kind)
{
    return desc->is_reversed ? (gb_kind)desc->handler_count - 1 - kind : kind;
}

static void fold(gb_context *cx, void *state, const void *message, void *reply)
{
    purse *self = state;
    const uint64_t value = *(const uint64_t *)message;
    self->count++;
    *(uint64_t *)reply = self->digest = self->digest * 1000003 + value;
    if (value == UNLUCKY) {
        gb_refuse(cx, -UNLUCKY);
    }
}

static void spread(gb_context *cx, void *state, const void *message, void *reply)
{
    (void)reply;
    purse *self = state;
    const uint64_t hops = *(const uint64_t *)message;
    const uint64_t digest = self->digest = self->digest * 31 + gb_self(cx) + ++self->count;
    const uint64_t left = hops - 1;
    gb_emit(cx, (uint32_t)hops, GB_BYTES(digest));
    gb_tell(cx, (uint32_t)digest % SPREAD_IDS, own_kind(gb_user(cx), FOLD), GB_BYTES(digest));
    if (hops != 0) {
        gb_tell(cx, (uint32_t)(digest >> 3) % SPREAD_IDS, own_kind(gb_user(cx), SPREAD),
                GB_BYTES(left));
    }
}

static void leave(gb_context *cx, void *state, const void *message, void *reply)
{
    (void)state, (void)message, (void)reply;
    gb_release_self(cx);
}

static void shout(gb_context *cx, void *state, const void *message, void *reply)
{
    (void)state, (void)reply;
    gb_tell_all(cx, FOLD, message, sizeof(uint64_t));
    gb_tell_next(cx, FOLD, message, sizeof(uint64_t));
    gb_port_tell(cx, 0, 1, message, sizeof(uint64_t));
}

static void gate(gb_context *cx, void *state, const void *message, void *reply)
{
    (void)cx, (void)state, (void)message, (void)reply;
    for (is_at_gate = true; !is_gate_open;) {
        sched_yield();
    }
}

static void carry(gb_context *cx, void *state, const void *message, void *reply)
{
    bulk load = *(const bulk *)message;
    ((purse *)state)->count++;
    memcpy(reply, &load, sizeof load);
    if (load.hops-- != 0) {
        gb_emit(cx, 0, GB_BYTES(load));
        gb_tell(cx, 0, BULK, GB_BYTES(load));
    }
}

static const gb_handler_desc handlers[KIND_COUNT] = {
    {sizeof(gb_handler_desc), 8, 8, "fold", fold},
    {sizeof(gb_handler_desc), 8, 0, "spread", spread},
    {sizeof(gb_handler_desc), 0, 0, "leave", leave},
    {sizeof(gb_handler_desc), 8, 0, "shout", shout},
    {sizeof(gb_handler_desc), 0, 0, "gate", gate},
    {sizeof(gb_handler_desc), sizeof(bulk), sizeof(bulk), "bulk", carry},
};

gbc_type *type_with(uint32_t handler_count)
{
    gb_cluster_handler_info *infos = new_scratch(KIND_COUNT * sizeof *infos);
    const gb_cluster_handler_info **list = new_scratch(KIND_COUNT * sizeof(void *));
    for (gb_kind kind = 0; kind < handler_count; kind++) {
        infos[kind] = (gb_cluster_handler_info){.kind = kind,
                                                .name = handlers[kind].name,
                                                .message_bytes = handlers[kind].message_bytes,
                                                .reply_bytes = handlers[kind].reply_bytes};
        list[kind] = &infos[kind];
    }
    gbc_type *type = new_scratch(sizeof *type);
    *type = (gbc_type){.shard_count = SHARDS,
                       .id = "purse",
                       .schema = 3,
                       .state_bytes = sizeof(purse),
                       .handlers = list,
                       .handler_count = handler_count};
    return type;
}

static void *copy_of(const void *bytes, size_t size_bytes)
{
    return memcpy(new_scratch(size_bytes + 1), bytes, size_bytes);
}

static void keep_output(void *user, const gbc_output *output)
{
    worker *self = user;
    assert_true(self->output_count < MOST_OUTPUTS && output->size_bytes <= GBC_HOST_OUTPUT_BYTES);
    gbc_output *kept = &self->outputs[self->output_count++];
    *kept = *output;
    kept->bytes = copy_of(output->bytes, output->size_bytes);
    kept->inbox = output->inbox ? formatted("%s", output->inbox) : NULL;
}

static void register_type(gb_runtime *runtime, worker_desc *desc)
{
    if (desc->backends) {
        assert_ok(gb_actor_type_register_source(runtime, "purse", test_purse_source));
        return;
    }
    const gb_handler_desc *own[KIND_COUNT];
    for (gb_kind kind = 0; kind < desc->handler_count; kind++) {
        own[own_kind(desc, kind)] = &handlers[kind];
    }
    assert_ok(gb_actor_type_register(runtime,
                                     GB_DESC(gb_actor_type_desc, .id = "purse", .max_sends = 3,
                                             .state_bytes = sizeof(purse), .handlers = own,
                                             .handler_count = desc->handler_count, .user = desc)));
}

worker *start_worker(worker_desc desc)
{
    desc.handler_count = desc.handler_count ? desc.handler_count : KIND_COUNT;
    descs[worker_count] = desc;
    worker *self = &workers[worker_count++];
    *self = (worker){.outputs = new_scratch(MOST_OUTPUTS * sizeof(gbc_output))};
    gb_policy *policy = NULL;
    assert_ok(gb_policy_parse(desc.policy ? desc.policy : "{}", &policy));
    assert_ok(
        gb_policy_set(policy, "backends", desc.backends ? "[one, two, three, cpu]" : "[cpu]"));
    assert_ok(gb_policy_set(policy, "log.level", "off"));
    assert_ok(
        gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy, .backends = desc.backends,
                                  .backend_count = desc.backends ? FICKLE_COUNT : 0),
                          &self->runtime));
    gb_policy_destroy(policy);
    register_type(self->runtime, &descs[worker_count - 1]);
    assert_ok(gbc_host_create(self->runtime, type_with((uint32_t)desc.handler_count), keep_output,
                              self, &self->host));
    for (uint32_t shard = 0; shard < SHARDS && !desc.is_empty; shard++) {
        assert_ok(gbc_host_adopt(self->host, shard, EPOCH, NULL, 0));
    }
    return self;
}

int tear_down(void **state)
{
    (void)state;
    int failures = 0;
    is_gate_open = true;
    for (; worker_count > 0; worker_count--) {
        gbc_host_destroy(workers[worker_count - 1].host);
        failures += gb_runtime_destroy(workers[worker_count - 1].runtime) != GB_OK;
    }
    is_at_gate = is_gate_open = false;
    gbc_draft_free(&draft);
    entries = NULL;
    entry_count = log_time_ns = 0;
    scratch_free_all();
    return failures;
}

uint64_t id_in(uint32_t shard, unsigned nth)
{
    uint64_t id = 0;
    while (gbc_shard_of(id, SHARDS) != shard || nth-- != 0) {
        id++;
    }
    return id;
}

void put_bytes(gbc_action action, gb_kind kind, uint64_t id, const void *bytes, uint32_t size_bytes)
{
    assert_ok(gbc_draft_add(&draft, action, kind, id, bytes, size_bytes));
}

void put(gbc_action action, gb_kind kind, uint64_t id, uint64_t value)
{
    put_bytes(action, kind, id, &value, action <= GBC_ASK ? handlers[kind].message_bytes : 0);
}

gbc_log_entry *log_bytes(uint32_t shard, const void *bytes, size_t size_bytes)
{
    entries = entries ? entries : new_scratch(MOST_ENTRIES * sizeof *entries);
    assert_true(entry_count < MOST_ENTRIES);
    uint8_t *unaligned = (uint8_t *)new_scratch(size_bytes + 1) + 1;
    entries[entry_count] = (gbc_log_entry){.shard = shard,
                                           .position = entry_count + 1,
                                           .time_ns = log_time_ns,
                                           .bytes = memcpy(unaligned, bytes, size_bytes),
                                           .size_bytes = size_bytes};
    return &entries[entry_count++];
}

gbc_log_entry *log_batch(uint32_t shard, gbc_batch_head head)
{
    head.sender = head.sender ? head.sender : CLIENT;
    gbc_writer writer = {0};
    gbc_draft_write(&draft, &head, &writer);
    gbc_draft_clear(&draft);
    gbc_log_entry *entry = log_bytes(shard, writer.bytes, writer.size_bytes);
    gbc_writer_free(&writer);
    return entry;
}

gb_status catch_up(worker *self)
{
    self->output_count = 0;
    assert_ok(gbc_host_apply(self->host, entries, entry_count));
    return entries[entry_count - 1].status;
}

size_t count_outputs(const worker *self, gbc_output_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < self->output_count; i++) {
        count += self->outputs[i].kind == kind;
    }
    return count;
}

const gbc_output *first_output(const worker *self, gbc_output_kind kind)
{
    for (size_t i = 0; i < self->output_count; i++) {
        if (self->outputs[i].kind == kind) {
            return &self->outputs[i];
        }
    }
    fail_test("there is no output of kind %d", kind);
}

gbc_actor_reply reply_to(const worker *self, uint64_t number, uint32_t index)
{
    gbc_actor_reply found = {0};
    unsigned count = 0;
    for (const gbc_output *out = self->outputs; out < self->outputs + self->output_count; out++) {
        if (out->kind != GBC_OUTPUT_REPLY) {
            continue;
        }
        gbc_replies_head head;
        gbc_reader rest;
        assert_ok(gbc_replies_read(out->bytes, out->size_bytes, &head, &rest));
        assert_string_equal(out->inbox, "inbox");
        assert_int_equal(head.shard, out->shard);
        for (gbc_actor_reply reply; head.number == number && gbc_next_reply(&rest, &reply);) {
            found = reply.index == index ? reply : found;
            count += reply.index == index;
        }
    }
    assert_int_equal(count, 1);
    return found;
}

uint64_t value_of(gbc_actor_reply reply)
{
    if (reply.status != GB_OK || reply.size_bytes < sizeof(uint64_t)) {
        fail_test("the reply has %s and %u bytes", gb_status_name(reply.status), reply.size_bytes);
    }
    uint64_t value = 0;
    memcpy(&value, reply.bytes, sizeof value);
    return value;
}

saved capture(const worker *self, uint32_t shard)
{
    gbc_writer writer = {0};
    assert_ok(gbc_host_capture(self->host, shard, &writer));
    const saved copy = {copy_of(writer.bytes, writer.size_bytes), writer.size_bytes};
    gbc_writer_free(&writer);
    return copy;
}

purse purse_of(const worker *self, uint64_t id)
{
    const saved bytes = capture(self, gbc_shard_of(id, SHARDS));
    gbc_saved_shard checkpoint;
    assert_ok(gbc_checkpoint_read(bytes.bytes, bytes.size_bytes, &checkpoint));
    purse found = {.count = UINT64_MAX};
    for (size_t i = 0; i < checkpoint.actor_count; i++) {
        if (checkpoint.ids[i] == id) {
            memcpy(&found, checkpoint.states + i * sizeof found, sizeof found);
        }
    }
    gbc_checkpoint_free(&checkpoint);
    return found;
}

int main(int argc, char **argv)
{
    test_without_huge_pages();
    return (argc > 1 ? run_device_tests(argv[1])
                     : run_entry_tests() + run_checkpoint_tests() + run_replay_tests()) != 0;
}
