/* Spawning, releasing and listing actors, and reaching their states. All of it is done with
 * control, so one thread at a time has every parcel. */
#include "actor/ring/parts.h"

#include <inttypes.h>

#define CONTROLLED_WAIT(may_be_interrupted)                                                        \
    ((gbi_wait){.timeout_ns = GB_WAIT_FOREVER,                                                     \
                .heeds_stalls = true,                                                              \
                .has_control = true,                                                               \
                .is_interruptible = (may_be_interrupted)})

/* Spawns, reads and releases go this many at a time, if there are the parcels. */
enum { LONGEST_RUN = 4096 };

static uint8_t *parcel(const gb_ring *ring, size_t index)
{
    return ring->engine->parcels + index * ring->engine->parcel_stride_bytes;
}

/* Makes the directories follow all earlier messages, and frees every parcel. */
static gb_status catch_up(gb_ring *ring, bool is_interruptible)
{
    gb_status status = GB_ERROR_TRANSIENT;
    while (status == GB_ERROR_TRANSIENT && gbi_ring_failure(ring) == NULL) {
        status = gbi_ring_probe(ring, &CONTROLLED_WAIT(is_interruptible), NULL);
    }
    ring->has_loose_parcels &= status != GB_OK;
    return status;
}

static bool messages_change_actors(const gb_ring *ring)
{
    return ring->settings.spawns_on_message ||
           (ring->settings.type->habits & GBI_HABIT_RELEASES_SELF) != 0;
}

/* Posts the records and waits for their answers. The caller releases any docket that it gets. After
 * a recovery it gives GB_ERROR_TRANSIENT, and cuts `posting` to those that were sent and answered.
 */
static gb_status exchange(gb_ring *ring, gbi_posting *posting, bool is_interruptible,
                          gbi_docket **docket)
{
    GBI_TRY(gbi_docket_create(ring, posting->count, 0, docket));
    gbi_wait wait = CONTROLLED_WAIT(is_interruptible);
    size_t sent = 0;
    posting->each.token = (*docket)->first_token;
    gb_status status = gbi_ring_post(ring, posting, &wait, &sent);
    (*docket)->unanswered = sent;
    if (status == GB_OK) {
        status = gbi_docket_wait(ring, *docket, posting->ids, &wait);
    }
    if (status == GB_ERROR_TRANSIENT) {
        posting->count = sent;
    }
    ring->has_loose_parcels |= !gbi_docket_is_answered(*docket);
    return status == GB_ERROR_TIMEOUT
               ? GBI_FAIL(GB_ERROR_TIMEOUT, "%s; this call may yet take effect", gb_last_error())
               : status;
}

static bool went_well(gbi_docket *docket, size_t index)
{
    const gbi_cell *cell = gbi_docket_cell(docket, index);
    return atomic_load_explicit(&cell->is_answered, memory_order_acquire) && cell->status == GB_OK;
}

static gb_status reach(gb_ring *ring, enum gbi_request request, uint64_t id, void *state)
{
    static const uint32_t first_parcel = 0;
    const size_t state_bytes = request != GBI_DO_RELEASE ? ring->settings.type->state_bytes : 0;
    if (ring->has_loose_parcels) {
        GBI_TRY(catch_up(ring, true));
    }
    if (request == GBI_DO_WRITE) {
        gbi_copy_small(parcel(ring, first_parcel), state, state_bytes);
    }
    gbi_posting posting = {.each = {.request = (uint16_t)request,
                                    .payload = &first_parcel,
                                    .size_bytes = sizeof first_parcel},
                           .count = 1,
                           .ids = &id};
    gbi_docket *docket = NULL;
    gb_status status = exchange(ring, &posting, true, &docket);
    if (status == GB_OK && !went_well(docket, 0)) {
        status = gbi_ring_explain(ring, id, gbi_docket_cell(docket, 0)->status, 0);
    } else if (status == GB_OK && request == GBI_DO_READ) {
        gbi_copy_small(state, parcel(ring, first_parcel), state_bytes);
    } else if (status == GB_ERROR_TRANSIENT && request != GBI_DO_READ && went_well(docket, 0)) {
        status = GB_OK;
    }
    gbi_docket_release(ring, docket);
    return status;
}

gb_status gbi_ring_reach(gb_ring *ring, enum gbi_request request, uint64_t id, void *state)
{
    GBI_TRY(gbi_ring_take_control(ring));
    gb_status status = GB_ERROR_TRANSIENT;
    while (status == GB_ERROR_TRANSIENT && gbi_ring_failure(ring) == NULL) {
        status = reach(ring, request, id, state);
    }
    if (request == GBI_DO_RELEASE && status == GB_OK) {
        gbi_rosters_advance(ring);
    }
    gbi_ring_give_control(ring);
    return status;
}

typedef struct reaching {
    enum gbi_request request;
    const uint64_t *ids;
    size_t count;
    uint8_t *states;
    bool *found;
    size_t done;
    const uint64_t *first_missing;
} reaching;

/* Reaches the next few. A recovery cuts that short, and loses the parcels of all their reads. */
static gb_status reach_run(gb_ring *ring, reaching *all)
{
    if (ring->has_loose_parcels) {
        GBI_TRY(catch_up(ring, true));
    }
    const bool reads = all->request == GBI_DO_READ;
    uint32_t parcels[LONGEST_RUN];
    gbi_posting posting = {
        .each = {.request = (uint16_t)all->request,
                 .payload = parcels,
                 .size_bytes = sizeof *parcels},
        .count = gbi_min(all->count - all->done,
                         reads ? gbi_min(LONGEST_RUN, ring->engine->parcel_count) : LONGEST_RUN),
        .ids = all->ids + all->done};
    for (uint32_t i = 0; i < posting.count; i++) {
        parcels[i] = reads ? i : 0;
    }
    gbi_docket *docket = NULL;
    gb_status status = exchange(ring, &posting, true, &docket);
    if (status == GB_ERROR_TRANSIENT && gbi_ring_failure(ring) == NULL) {
        posting.count = reads ? 0 : posting.count;
        status = GB_OK;
    }
    const size_t state_bytes = ring->settings.type->state_bytes;
    for (size_t i = 0; i < posting.count && status == GB_OK; i++, all->done++) {
        const gb_status answer = gbi_docket_cell(docket, i)->status;
        if (answer == GB_OK && all->states != NULL) {
            gbi_copy_small(all->states + all->done * state_bytes, parcel(ring, i), state_bytes);
        } else if (answer == GB_ERROR_NOT_FOUND && all->first_missing == NULL) {
            all->first_missing = &posting.ids[i];
        } else if (answer != GB_OK && answer != GB_ERROR_NOT_FOUND) {
            status = gbi_ring_explain(ring, posting.ids[i], answer, 0);
        }
        if (all->found != NULL) {
            all->found[all->done] = answer == GB_OK;
        }
    }
    gbi_docket_release(ring, docket);
    return status;
}

gb_status gbi_ring_reach_many(gb_ring *ring, enum gbi_request request, const uint64_t *ids,
                              size_t count, void *states, bool *found)
{
    GBI_TRY(gbi_ring_take_control(ring));
    reaching all = {.request = request, .ids = ids, .count = count, .states = states};
    all.found = found;
    gb_status status = GB_OK;
    while (all.done < count && status == GB_OK) {
        status = reach_run(ring, &all);
    }
    if (request == GBI_DO_RELEASE) {
        gbi_rosters_advance(ring);
    }
    gbi_ring_give_control(ring);
    return status == GB_OK && found == NULL && all.first_missing != NULL
               ? gbi_ring_explain(ring, *all.first_missing, GB_ERROR_NOT_FOUND, 0)
               : status;
}

static gb_status check_distinct(const uint64_t *ids, size_t count)
{
    gbi_directory seen = {0};
    gb_status status = gbi_directory_reserve(&seen, count) ? GB_OK : GBI_NO_MEMORY();
    for (size_t i = 0; i < count && status == GB_OK; i++) {
        gbi_directory_add(&seen, gbi_spread(ids[i]));
        if (gbi_directory_size(&seen) == i) {
            status =
                GBI_FAIL(GB_ERROR_ALREADY_EXISTS, "the batch has the ID %" PRIu64 " twice", ids[i]);
        }
    }
    gbi_directory_finish(&seen);
    return status;
}

/* Refuses a batch that the engine would refuse a part of, and makes room in the directories. */
static gb_status check_new(gb_ring *ring, const uint64_t *ids, size_t count)
{
    const uint32_t shard_count = ring->engine->shard_count;
    uint32_t added[GBI_MAX_SHARDS] = {0};
    for (size_t i = 0; i < count; i++) {
        const uint64_t spread = gbi_spread(ids[i]);
        const uint32_t index = gbi_shard_of(spread, shard_count);
        gbi_shard_lock(&ring->shards[index]);
        const bool is_taken = gbi_directory_has(&ring->shards[index].berth.directory, spread);
        gbi_shard_unlock(&ring->shards[index]);
        if (is_taken) {
            return gbi_ring_explain(ring, ids[i], GB_ERROR_ALREADY_EXISTS, 0);
        }
        added[index]++;
    }
    bool has_room = true;
    for (uint32_t i = 0; i < shard_count && has_room; i++) {
        if (added[i] != 0) {
            gbi_directory *directory = &ring->shards[i].berth.directory;
            gbi_shard_lock(&ring->shards[i]);
            has_room = gbi_directory_reserve(directory, (size_t)directory->count + added[i]);
            gbi_shard_unlock(&ring->shards[i]);
        }
    }
    return has_room ? GB_OK : GBI_NO_MEMORY();
}

static gb_status check_room(gb_ring *ring, const uint64_t *ids, size_t count)
{
    GBI_TRY(check_new(ring, ids, count));
    const uint64_t present = gbi_ring_actor_count(ring);
    if (present + count > ring->settings.max_actors) {
        return GBI_FAIL(GB_ERROR_LIMIT,
                        "the '%s' ring has %" PRIu64 " actors, and %zu more would pass its %" PRIu64
                        "; release some, or raise rings.max_actors",
                        ring->settings.type->id, present, count, ring->settings.max_actors);
    }
    return GB_OK;
}

static gb_status prepare_spawn(gb_ring *ring, const uint64_t *ids, size_t count)
{
    /* Once it has begun, a batch cannot be interrupted. So it waits for earlier messages here. */
    if (ring->has_loose_parcels ||
        (count > 1 && (ring->settings.spawns_on_message || gbi_thread_is_interruptible()))) {
        GBI_TRY(catch_up(ring, true));
    }
    const gb_status status = check_room(ring, ids, count);
    if (status != GB_OK && !messages_change_actors(ring)) {
        return status;
    }
    /* An earlier message may be about to release what is in the way. */
    if (status != GB_OK) {
        GBI_TRY(catch_up(ring, true));
        GBI_TRY(check_room(ring, ids, count));
    }
    return ring->engine->hooks->reserve(ring->engine, gbi_ring_actor_count(ring) + count);
}

/* Releases the first `born`, and those of the next `count` that the docket says were spawned. It
 * takes no memory, since the lack of that may be why. */
static void undo_spawn(gb_ring *ring, const uint64_t *ids, size_t born, gbi_docket *docket,
                       size_t count)
{
    gbi_wait wait = CONTROLLED_WAIT(false);
    for (size_t i = 0; i < born + count; i++) {
        const gbi_post release = {.request = GBI_DO_RELEASE, .token = GBI_NO_TOKEN, .id = ids[i]};
        gb_status status = i < born || went_well(docket, i - born) ? GB_ERROR_TRANSIENT : GB_OK;
        while (status == GB_ERROR_TRANSIENT && gbi_ring_failure(ring) == NULL) {
            status = gbi_ring_post_one(ring, &release, &wait);
        }
        if (status != GB_OK) {
            return;
        }
    }
    (void)catch_up(ring, false);
}

/* Spawns the next few, and moves `*born` past them. */
static gb_status spawn_run(gb_ring *ring, const uint64_t *ids, size_t count, const uint8_t *states,
                           size_t *born)
{
    const size_t state_bytes = ring->settings.type->state_bytes;
    uint32_t parcels[LONGEST_RUN];
    gbi_posting posting = {
        .each = {.request = GBI_DO_SPAWN, .payload = parcels, .size_bytes = sizeof *parcels},
        .count =
            gbi_min(count - *born, states != NULL ? gbi_min(LONGEST_RUN, ring->engine->parcel_count)
                                                  : LONGEST_RUN),
        .ids = ids + *born};
    for (uint32_t i = 0; i < posting.count; i++) {
        parcels[i] = states != NULL ? i : GBI_NO_PARCEL;
        if (states != NULL) {
            gbi_copy_small(parcel(ring, i), states + (*born + i) * state_bytes, state_bytes);
        }
    }
    gbi_docket *docket = NULL;
    gb_status status = exchange(ring, &posting, count == 1, &docket);
    status = status == GB_ERROR_TRANSIENT && gbi_ring_failure(ring) == NULL ? GB_OK : status;
    for (size_t i = 0; i < posting.count && status == GB_OK; i++) {
        if (!went_well(docket, i)) {
            status = gbi_ring_explain(ring, posting.ids[i], gbi_docket_cell(docket, i)->status, 0);
        }
    }
    if (status != GB_OK && status != GB_ERROR_TIMEOUT && gbi_ring_failure(ring) == NULL) {
        gbi_failure *failure = gbi_failure_capture(status);
        undo_spawn(ring, ids, *born, docket, docket != NULL ? posting.count : 0);
        status = gbi_failure_raise(failure);
        gbi_failure_release(failure);
    }
    gbi_docket_release(ring, docket);
    *born += posting.count;
    return status;
}

gb_status gbi_ring_spawn(gb_ring *ring, const uint64_t *ids, size_t count, const void *states)
{
    if (count > 1 && count <= ring->settings.max_actors) {
        GBI_TRY(check_distinct(ids, count));
    }
    GBI_TRY(gbi_ring_take_control(ring));
    gb_status status = prepare_spawn(ring, ids, count);
    while (status != GB_OK && gbi_ring_is_troubled(ring) && gbi_ring_failure(ring) == NULL) {
        status = gbi_ring_outlast(ring, status);
        status = gbi_ring_failure(ring) == NULL ? prepare_spawn(ring, ids, count) : status;
    }
    size_t born = 0;
    while (born < count && status == GB_OK) {
        status = spawn_run(ring, ids, count, states, &born);
    }
    if (born != 0) {
        gbi_rosters_advance(ring);
    }
    gbi_ring_give_control(ring);
    return status;
}

gb_status gbi_ring_list(gb_ring *ring, uint64_t *ids, size_t capacity, size_t *count)
{
    GBI_TRY(gbi_ring_take_control(ring));
    gb_status status = messages_change_actors(ring) ? catch_up(ring, true) : GB_OK;
    if (status == GB_OK) {
        status = gbi_rosters_list(ring, ids, capacity, count);
    }
    gbi_ring_give_control(ring);
    return status;
}
