/* Finds busy threads that have fewer cores between them than they want.
 *
 * Other programs make a thread wait too, so waiting proves nothing. What does is that more of this
 * process's own threads want a set of cores than there are cores in it. */
#include "telemetry/resources/crowding.h"

#include <stdlib.h>
#include <string.h>

#define BUSY_DEMAND 0.5

/* Demand for each core, where threads are confined to some of the cores or there is only one. */
#define CONFINED_CROWDING 1.5

/* With all cores open to them, a few threads too many cost little. They are a crowd past twice the
 * cores, and only if it is they who fill those. */
#define FREE_CROWDING 2
#define FILLED 0.75

/* Busy threads with one affinity. */
typedef struct party {
    gbi_core_set cores;
    const gbi_followed **threads;
    uint32_t count;
    double demand;
    double cpu;
} party;

static bool is_busy(const gbi_followed *thread)
{
    return thread->demand >= BUSY_DEMAND && thread->affinity != NULL &&
           strcmp(thread->name, GBI_MONITOR_THREAD) != 0;
}

static int by_affinity(const void *a, const void *b)
{
    const gbi_followed *first = *(const gbi_followed *const *)a;
    const gbi_followed *second = *(const gbi_followed *const *)b;
    const int order = strcmp(first->affinity, second->affinity);
    return order != 0 ? order : (first->id > second->id) - (first->id < second->id);
}

static bool begins_party(const gbi_followed **busy, size_t i)
{
    return i == 0 || strcmp(busy[i]->affinity, busy[i - 1]->affinity) != 0;
}

static void form_parties(const gbi_followed **busy, size_t count, const gbi_core_set *allowed,
                         party *parties)
{
    for (size_t i = 0, formed = 0; i < count; i++) {
        if (begins_party(busy, i)) {
            parties[formed].threads = &busy[i];
            gbi_core_set_add_list(&parties[formed].cores, busy[i]->affinity);
            gbi_core_set_intersect(&parties[formed++].cores, allowed);
        }
        party *own = &parties[formed - 1];
        own->count++;
        own->demand += busy[i]->demand;
        own->cpu += busy[i]->cpu.latest;
    }
}

/* Weighs all who cannot leave `cores`, and makes them the crowd if they are the worst so far. */
static void weigh(const gbi_core_set *cores, const party *parties, size_t count, gbi_crowd *crowd)
{
    double demand = 0;
    double cpu = 0;
    for (size_t i = 0; i < count; i++) {
        if (gbi_core_set_is_within(&parties[i].cores, cores)) {
            demand += parties[i].demand;
            cpu += parties[i].cpu;
        }
    }
    const double room = gbi_core_set_count(cores);
    const bool is_crowded =
        room == 1 || room < crowd->allowed_count
            ? demand >= CONFINED_CROWDING * room
            : demand > FREE_CROWDING * room + BUSY_DEMAND && cpu >= FILLED * room;
    if (room == 0 || !is_crowded || demand - room <= crowd->excess) {
        return;
    }
    *crowd = (gbi_crowd){
        .cores = *cores, .allowed_count = crowd->allowed_count, .excess = demand - room};
    for (size_t i = 0; i < count; i++) {
        for (uint32_t k = 0;
             k < parties[i].count && gbi_core_set_is_within(&parties[i].cores, cores); k++) {
            if (crowd->thread_count < GBI_NAMED_IN_CROWD) {
                memcpy(crowd->names[crowd->thread_count], parties[i].threads[k]->name,
                       sizeof crowd->names[0]);
            }
            crowd->thread_count++;
        }
    }
}

bool gbi_crowd_find(const gbi_threads *threads, const gbi_core_set *allowed, gbi_crowd *crowd)
{
    *crowd = (gbi_crowd){.allowed_count = gbi_core_set_count(allowed)};
    const gbi_followed **busy = calloc(threads->live_count + 1, sizeof *busy);
    if (busy == NULL) {
        return false;
    }
    size_t count = 0;
    for (size_t i = 0; i < threads->live_count; i++) {
        busy[count] = threads->live[i];
        count += is_busy(busy[count]);
    }
    qsort(busy, count, sizeof *busy, by_affinity);
    size_t party_count = 0;
    for (size_t i = 0; i < count; i++) {
        party_count += begins_party(busy, i);
    }
    party *parties = calloc(party_count + 1, sizeof *parties);
    if (parties != NULL) {
        form_parties(busy, count, allowed, parties);
        for (size_t i = 0; i < party_count; i++) {
            weigh(&parties[i].cores, parties, party_count, crowd);
        }
    }
    free(parties);
    free(busy);
    return crowd->thread_count != 0;
}
