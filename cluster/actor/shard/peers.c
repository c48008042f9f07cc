/* Which of a type's shards this worker should have. */
#include "actor/shard/peers.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <stdlib.h>
#include <string.h>

typedef struct peer {
    struct peer *next;
    gbc_name name;
    uint64_t term;
    uint64_t seed;
    bool is_serving;
} peer;

struct gbc_peers {
    gbc_site *site;
    uint64_t own_seed;
    atomic_bool have_changed;
    gbc_monitor monitor; /* guards `others`; it is taken under the roster's lock */
    peer *others;
};

static uint64_t seed_of(const char *worker, const char *type)
{
    return XXH64(worker, strlen(worker), XXH64(type, strlen(type), 0));
}

static uint64_t weight_of(uint64_t seed, uint32_t shard)
{
    return XXH64(&shard, sizeof shard, seed);
}

uint64_t gbc_shard_weight(const char *worker, const char *type, uint32_t shard)
{
    return weight_of(seed_of(worker, type), shard);
}

static bool offers(const gbc_announcement *announcement, const char *type)
{
    if (!announcement || announcement->flags & GB_WORKER_NO_ACTORS) {
        return false;
    }
    for (uint32_t index = 0; index < announcement->type_count; index++) {
        if (strcmp(announcement->types[index].id, type) == 0) {
            return true;
        }
    }
    return false;
}

/* Says whether that is news. A worker that there is no memory for comes again as it renews. */
static bool note(gbc_peers *peers, const char *name, const gbc_announcement *announcement)
{
    peer **place = &peers->others;
    while (*place && strcmp((*place)->name.text, name) != 0) {
        place = &(*place)->next;
    }
    peer *known = *place;
    if (!offers(announcement, peers->site->id)) {
        const bool was_known = known != NULL;
        *place = known ? known->next : NULL;
        free(known);
        return was_known;
    }
    if (!known) {
        known = *place = gbc_allocate(sizeof *known);
        if (!known) {
            return false;
        }
        gbc_name_from(name, "worker", &known->name);
        known->seed = seed_of(name, peers->site->id);
    }
    const bool is_serving = announcement->standing == GBC_SERVING;
    const bool is_news = known->term != announcement->term || known->is_serving != is_serving;
    known->term = announcement->term;
    known->is_serving = is_serving;
    return is_news;
}

static void hear(void *user, const char *name, const gbc_announcement *announcement)
{
    gbc_peers *peers = user;
    if (strcmp(name, peers->site->worker->name.text) == 0) {
        return;
    }
    gbc_lock(&peers->monitor);
    const bool is_news = note(peers, name, announcement);
    gbc_unlock(&peers->monitor);
    if (is_news) {
        peers->have_changed = true;
        gbc_site_ring(peers->site);
    }
}

gb_status gbc_peers_start(gbc_site *site, gbc_peers **peers)
{
    gbc_peers *made = gbc_allocate(sizeof *made);
    *peers = made;
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->site = site;
    made->own_seed = seed_of(site->worker->name.text, site->id);
    made->have_changed = true;
    gbc_monitor_init(&made->monitor);
    const gb_status status = gbc_roster_follow(site->cluster->roster, hear, made);
    if (status) {
        gbc_peers_stop(made);
        *peers = NULL;
    }
    return status;
}

void gbc_peers_stop(gbc_peers *peers)
{
    if (!peers) {
        return;
    }
    gbc_roster_unfollow(peers->site->cluster->roster, hear, peers);
    while (peers->others) {
        peer *first = peers->others;
        peers->others = first->next;
        free(first);
    }
    gbc_monitor_finish(&peers->monitor);
    free(peers);
}

bool gbc_peers_have_changed(gbc_peers *peers)
{
    return atomic_exchange(&peers->have_changed, false);
}

bool gbc_peers_want_here(gbc_peers *peers, uint32_t shard)
{
    const uint64_t own_weight = weight_of(peers->own_seed, shard);
    bool is_wanted = true;
    gbc_lock(&peers->monitor);
    for (const peer *other = peers->others; other && is_wanted; other = other->next) {
        is_wanted = !other->is_serving || weight_of(other->seed, shard) <= own_weight;
    }
    gbc_unlock(&peers->monitor);
    return is_wanted;
}
