/* The baseline of python.tell: the same ring and batches, from C. tell.py builds and loads it. */
#include <gpubridge/gpubridge.h>

GB_API gb_status tell_open(const char *policy_yaml, const char *file, const uint64_t *ids,
                           size_t count);
GB_API gb_status tell_run(const uint64_t *ids, const uint32_t *amounts, size_t count,
                          size_t repeats);
GB_API gb_status tell_close(const uint64_t *ids, uint32_t *totals, size_t count);

static gb_runtime *runtime;
static gb_ring *ring;
static gb_kind add;

/* Makes a ring of the type in that file, with those actors. */
gb_status tell_open(const char *policy_yaml, const char *file, const uint64_t *ids, size_t count)
{
    gb_policy *policy = NULL;
    gb_status status = gb_policy_parse(policy_yaml, &policy);
    if (status == GB_OK) {
        status = gb_runtime_create(GB_DESC(gb_runtime_desc, .policy = policy), &runtime);
        gb_policy_destroy(policy);
    }
    if (status == GB_OK) {
        status = gb_actor_type_register(runtime,
                                        GB_DESC(gb_actor_type_desc, .id = "counter", .file = file));
    }
    if (status == GB_OK) {
        status = gb_ring_create(runtime, GB_DESC(gb_ring_desc, .type = "counter"), &ring);
    }
    status = status == GB_OK ? gb_ring_find_kind(ring, "add", &add) : status;
    return status == GB_OK ? gb_actor_spawn_batch(ring, ids, count, GB_NO_BYTES) : status;
}

gb_status tell_run(const uint64_t *ids, const uint32_t *amounts, size_t count, size_t repeats)
{
    const gb_messages *batch = GB_DESC(gb_messages, .kind = add, .count = count, .ids = ids,
                                       .messages = amounts, .message_bytes = sizeof *amounts);
    gb_status status = GB_OK;
    for (size_t i = 0; i < repeats && status == GB_OK; i++) {
        status = gb_actor_tell_batch(ring, batch, GB_WAIT_FOREVER, NULL);
        status = status == GB_OK ? gb_ring_settle(ring, GB_WAIT_FOREVER) : status;
    }
    return status;
}

/* Reads those actors' totals first. */
gb_status tell_close(const uint64_t *ids, uint32_t *totals, size_t count)
{
    gb_status status = GB_OK;
    for (size_t i = 0; i < count && status == GB_OK; i++) {
        status = gb_actor_read_state(ring, ids[i], GB_BYTES(totals[i]));
    }
    return status == GB_OK ? gb_runtime_destroy(runtime) : status;
}
