/* Keeps one type's shards. */
#include "actor/shard/keeper.h"

#include "actor/shard/engine.h"
#include "actor/shard/peers.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_CAPTURES = 4, QUIET_FAILURES = 5 };
#define TICK_NS (50 * GBC_MILLISECOND)
#define COMPLAINT_GAP_NS (5 * GBC_SECOND)
#define DEFAULT_INTERVAL_NS (10 * GBC_SECOND)

/* Waits between tries double, from the first to the longest. */
#define FIRST_WAIT_NS (4 * GBC_MILLISECOND)
#define LONGEST_WAIT_NS (200 * GBC_MILLISECOND)
#define FIRST_FAULT_WAIT_NS (250 * GBC_MILLISECOND)
#define LONGEST_FAULT_WAIT_NS (30 * GBC_SECOND)

/* All of a worker's shards of a type should replay within the first, unless checkpoints would then
 * take more than one part in WORK_PER_SAVE of the time. The last two are a save's cost elsewhere.
 */
#define REPLAY_NS (500 * GBC_MILLISECOND)
#define WORK_PER_SAVE 10
#define SAVE_NS GBC_MILLISECOND
#define SAVE_BYTE_NS 4

typedef struct backoff {
    unsigned failures;
    uint64_t due_ns;
} backoff;

typedef struct shard {
    uint32_t number;
    bool is_wanted;
    gbc_claim claim;
    gbc_errand *errand; /* that is out: nothing else is sent meanwhile */
    backoff urgent;     /* of taking, mending and releasing */
    backoff routine;    /* of saving and trimming */
    bool is_trimmed;

    uint64_t captured_at_ns; /* or loaded */
    uint64_t captured_replay_ns;
    uint64_t capture_cost_ns;
} shard;

struct gbc_keeper {
    gbc_site site;
    gbc_clerks *clerks;
    gbc_peers *peers;
    gbc_feeds *feeds;
    gbc_engine *engine;
    pthread_t thread;
    bool has_thread;
    atomic_bool should_drain;
    atomic_uint loaded_count;

    gbc_monitor monitor; /* guards `is_drained` */
    bool is_drained;

    /* The rest is the thread's. */
    uint64_t interval_ns;
    uint64_t term; /* the last that the lease has had */
    bool is_draining;
    unsigned errand_count;
    unsigned capture_count; /* of those errands, how many carry a checkpoint */
    unsigned announced_count;
    uint64_t serial;
    uint64_t complained_at_ns;
    shard shards[];
};

static bool is_loaded(const gbc_keeper *keeper, const shard *each)
{
    return gbc_engine_progress(keeper->engine, each->number)->is_loaded;
}

static void unload(gbc_keeper *keeper, const shard *each)
{
    gbc_engine_unload(keeper->engine, each->number);
    gbc_feed_end(keeper->feeds, each->number);
}

static void back_off(backoff *wait, uint64_t first_ns, uint64_t longest_ns)
{
    const uint64_t wait_ns = first_ns << (wait->failures < 16 ? wait->failures : 16);
    wait->failures++;
    wait->due_ns = gbc_deadline_after(wait_ns < longest_ns ? wait_ns : longest_ns);
}

/* What may pass is tried again soon, and reported only if it goes on. */
static void note_failure(gbc_keeper *keeper, const shard *each, backoff *wait, gb_status status,
                         const char *sentence)
{
    gb_cluster *cluster = keeper->site.cluster;
    /* A server that is shutting down says that it has no JetStream. */
    const bool may_pass =
        status == GB_ERROR_TRANSIENT || status == GB_ERROR_UNSUPPORTED || status == GB_NOT_READY;
    const char *outcome = is_loaded(keeper, each) ? "is in trouble"
                          : may_pass              ? "waits"
                                                  : "is stopped";
    if (may_pass && wait == &each->urgent) {
        back_off(wait, FIRST_WAIT_NS, LONGEST_WAIT_NS);
    } else {
        back_off(wait, FIRST_FAULT_WAIT_NS, may_pass ? keeper->interval_ns : LONGEST_FAULT_WAIT_NS);
    }
    if (!may_pass) {
        gbc_log(cluster, GB_LOG_ERROR, "shard %u of '%s' %s: %s", each->number, keeper->site.id,
                outcome, sentence);
    } else if (status != GB_NOT_READY && gbc_is_connected(cluster) &&
               (wait != &each->urgent || wait->failures > QUIET_FAILURES) &&
               gbc_now_ns() >= keeper->complained_at_ns + COMPLAINT_GAP_NS) {
        keeper->complained_at_ns = gbc_now_ns();
        gbc_log(cluster, GB_LOG_WARN, "shard %u of '%s' %s: %s", each->number, keeper->site.id,
                outcome, sentence);
    }
}

/* ---- Errands that are back ---- */

static void after_take(gbc_keeper *keeper, shard *each, const gbc_errand *errand)
{
    gb_status status = errand->status;
    if (status == GB_OK && each->is_wanted) {
        status = gbc_engine_load(keeper->engine, each->number, &each->claim.record, &errand->bytes);
    }
    if (!is_loaded(keeper, each)) {
        unload(keeper, each);
    }
    if (status) {
        note_failure(keeper, each, &each->urgent, status,
                     errand->status ? errand->sentence : gb_last_error());
        return;
    }
    *each = (shard){.number = each->number,
                    .is_wanted = each->is_wanted,
                    .claim = each->claim,
                    .is_trimmed = each->claim.record.checkpoint.size_bytes == 0,
                    .captured_at_ns = gbc_now_ns(),
                    .capture_cost_ns = SAVE_BYTE_NS * errand->bytes.size_bytes};
    gbc_log(keeper->site.cluster, GB_LOG_DEBUG, "%s has shard %u of '%s'",
            keeper->site.worker->name.text, each->number, keeper->site.id);
}

static void collect(gbc_keeper *keeper, shard *each, const gbc_errand *errand)
{
    const bool is_routine = errand->kind == GBC_SAVE || errand->kind == GBC_TRIM;
    backoff *wait = is_routine ? &each->routine : &each->urgent;
    each->claim = errand->claim;
    if (errand->kind == GBC_TAKE) {
        after_take(keeper, each, errand);
        return;
    }
    each->is_trimmed = is_routine ? errand->is_trimmed : each->is_trimmed;
    if (!each->claim.may_hold || errand->status == GB_ERROR_DATA_LOST) {
        unload(keeper, each);
    }
    if (errand->status) {
        note_failure(keeper, each, wait, errand->status, errand->sentence);
    } else {
        *wait = (backoff){0};
    }
}

static void forget_errand(gbc_keeper *keeper, gbc_errand *errand)
{
    keeper->errand_count--;
    keeper->capture_count -= errand->checkpoint.size_bytes > 0;
    gbc_writer_free(&errand->bytes);
    gbc_writer_free(&errand->positions);
    free(errand);
}

static void look_for_errand(gbc_keeper *keeper, shard *each)
{
    gbc_errand *errand = each->errand;
    if (!errand || !errand->is_done) {
        return;
    }
    each->errand = NULL;
    if (errand->term == keeper->term) {
        collect(keeper, each, errand);
    } else {
        unload(keeper, each);
    }
    forget_errand(keeper, errand);
}

/* ---- Errands to send ---- */

static bool has_news(const gbc_keeper *keeper, const shard *each)
{
    const gbc_progress *progress = gbc_engine_progress(keeper->engine, each->number);
    return progress->is_loaded &&
           progress->mark.position > each->claim.record.checkpoint.covers.position;
}

static bool is_save_due(const gbc_keeper *keeper, const shard *each, uint64_t now)
{
    const uint64_t shares = keeper->loaded_count ? keeper->loaded_count : 1;
    const gbc_progress *progress = gbc_engine_progress(keeper->engine, each->number);
    const uint64_t replay_ns = progress->replay_ns - each->captured_replay_ns;
    const uint64_t age_ns = now > each->captured_at_ns ? now - each->captured_at_ns : 0;
    return progress->must_save_position > each->claim.record.checkpoint.covers.position ||
           (replay_ns >= REPLAY_NS / shares &&
            replay_ns >= WORK_PER_SAVE * (SAVE_NS + each->capture_cost_ns)) ||
           (age_ns >= keeper->interval_ns &&
            age_ns >= WORK_PER_SAVE * shares * each->capture_cost_ns);
}

static gb_status capture(gbc_keeper *keeper, shard *each, gbc_errand *errand)
{
    const uint64_t began_at_ns = gbc_now_ns();
    errand->checkpoint.epoch = each->claim.record.epoch;
    errand->checkpoint.serial = ++keeper->serial;
    const gb_status status =
        gbc_engine_capture(keeper->engine, each->number, &errand->bytes, &errand->checkpoint);
    if (status) {
        gbc_writer_free(&errand->bytes);
        errand->checkpoint = (gbc_checkpoint){0};
        note_failure(keeper, each, &each->routine, status, gb_last_error());
        return status;
    }
    errand->positions = gbc_engine_take_positions(keeper->engine, each->number);
    keeper->capture_count++;
    each->captured_at_ns = gbc_now_ns();
    each->captured_replay_ns = gbc_engine_progress(keeper->engine, each->number)->replay_ns;
    each->capture_cost_ns =
        each->captured_at_ns - began_at_ns + SAVE_BYTE_NS * errand->bytes.size_bytes;
    return GB_OK;
}

/* If it cannot be sent now, a later tick finds the same to do. */
static void send_errand(gbc_keeper *keeper, shard *each, gbc_errand_kind kind)
{
    const bool captures = (kind == GBC_SAVE || kind == GBC_RELEASE) && has_news(keeper, each);
    if (captures && keeper->capture_count >= MOST_CAPTURES) {
        return;
    }
    gbc_errand *errand = gbc_allocate(sizeof *errand);
    if (!errand) {
        return;
    }
    *errand = (gbc_errand){.kind = kind,
                           .site = &keeper->site,
                           .feeds = keeper->feeds,
                           .shard = each->number,
                           .term = keeper->term,
                           .claim = each->claim};
    if (captures && capture(keeper, each, errand) != GB_OK && kind == GBC_SAVE) {
        free(errand);
        return;
    }
    if (kind == GBC_RELEASE) {
        unload(keeper, each);
    }
    each->errand = errand;
    keeper->errand_count++;
    gbc_clerks_send(keeper->clerks, errand);
}

/* For a shard with no errand out. */
static void tend(gbc_keeper *keeper, shard *each, uint64_t now)
{
    if (each->urgent.due_ns > now) {
        return;
    }
    if (!each->is_wanted) {
        if (each->claim.may_hold) {
            send_errand(keeper, each, GBC_RELEASE);
        }
    } else if (!is_loaded(keeper, each)) {
        send_errand(keeper, each, GBC_TAKE);
    } else if (gbc_feed_is_broken(keeper->feeds, each->number)) {
        send_errand(keeper, each, GBC_MEND);
    } else if (each->routine.due_ns <= now) {
        if (has_news(keeper, each) && is_save_due(keeper, each, now)) {
            send_errand(keeper, each, GBC_SAVE);
        } else if (!each->is_trimmed && now >= each->captured_at_ns + keeper->interval_ns) {
            send_errand(keeper, each, GBC_TRIM); /* the last owner may not have lived to */
        }
    }
}

/* ---- The thread ---- */

/* Says whether the shards need tending at once. */
static bool notice_changes(gbc_keeper *keeper)
{
    const uint64_t term = gbc_worker_term(keeper->site.worker);
    const bool has_new_term = term != 0 && term != keeper->term;
    const bool has_failed = gbc_engine_check(keeper->engine) != GB_OK;
    const bool has_new_wants =
        gbc_peers_have_changed(keeper->peers) || keeper->is_draining != keeper->should_drain;
    if (!has_new_term && !has_failed && !has_new_wants) {
        return false;
    }
    keeper->term = has_new_term ? term : keeper->term;
    keeper->is_draining = keeper->should_drain;
    for (uint32_t number = 0; number < keeper->site.shard_count; number++) {
        shard *each = &keeper->shards[number];
        each->is_wanted = !keeper->is_draining && gbc_peers_want_here(keeper->peers, number);
        each->urgent = (backoff){.due_ns = has_failed ? gbc_deadline_after(GBC_SECOND) : 0};
        each->claim.may_hold &= !has_new_term;
        /* A shard that is being taken is not loaded, and will need its feed. */
        if ((has_new_term || has_failed) && !(each->errand && each->errand->kind == GBC_TAKE)) {
            unload(keeper, each);
        }
    }
    return true;
}

/* Others hear once the shards have stopped moving, and not for each. */
static void report(gbc_keeper *keeper, unsigned loaded, unsigned wanted, bool holds_any)
{
    keeper->loaded_count = loaded;
    if (loaded == wanted && loaded != keeper->announced_count && !keeper->is_draining) {
        keeper->announced_count = loaded;
        gbc_worker_announce(keeper->site.worker);
    }
    if (keeper->is_draining && !holds_any) {
        gbc_lock(&keeper->monitor);
        keeper->is_drained = true;
        gbc_wake_all(&keeper->monitor);
        gbc_unlock(&keeper->monitor);
    }
}

/* Says when to do it again. */
static uint64_t tend_all(gbc_keeper *keeper)
{
    const bool has_lease = keeper->term && gbc_worker_term(keeper->site.worker) == keeper->term;
    for (uint32_t number = 0; number < keeper->site.shard_count; number++) {
        look_for_errand(keeper, &keeper->shards[number]);
    }
    const uint64_t now = gbc_now_ns();
    uint64_t next_ns = now + TICK_NS;
    unsigned loaded = 0;
    unsigned wanted = 0;
    bool holds_any = false;
    /* Each shard is first in its turn, since only a few can be captured at once. */
    const uint64_t first = keeper->serial;
    for (uint32_t step = 0; step < keeper->site.shard_count; step++) {
        shard *each = &keeper->shards[(first + step) % keeper->site.shard_count];
        if (has_lease && !each->errand) {
            tend(keeper, each, now);
        } else if (has_lease) {
            gbc_feed_is_broken(keeper->feeds, each->number); /* lest it stall during a long save */
        }
        if (each->urgent.due_ns > now && each->urgent.due_ns < next_ns) {
            next_ns = each->urgent.due_ns;
        }
        loaded += is_loaded(keeper, each);
        wanted += each->is_wanted;
        holds_any |= each->claim.may_hold || each->errand;
    }
    report(keeper, loaded, wanted, holds_any);
    return next_ns;
}

static void *keep(void *user)
{
    gbc_keeper *keeper = user;
    uint64_t tend_at_ns = 0;
    while (!keeper->site.is_stopping) {
        if (notice_changes(keeper) || keeper->errand_count > 0 || gbc_now_ns() >= tend_at_ns) {
            tend_at_ns = tend_all(keeper);
        }
        if (gbc_engine_run(keeper->engine, keeper->term) == GB_NOT_READY) {
            gbc_site_wait(&keeper->site, tend_at_ns);
        }
    }
    return NULL;
}

static gb_status equip(gbc_keeper *keeper, gbc_type *type)
{
    gb_status status = gbc_token_from(keeper->site.id, &keeper->site.token);
    status = status ? status : gbc_peers_start(&keeper->site, &keeper->peers);
    status = status ? status : gbc_feeds_start(&keeper->site, &keeper->feeds);
    if (status) {
        free(type);
        return status;
    }
    return gbc_engine_start(&keeper->site, type, keeper->feeds, &keeper->engine);
}

gb_status gbc_keeper_create(gb_worker *worker, gbc_type *type, gbc_clerks *clerks,
                            gbc_keeper **keeper)
{
    gbc_keeper *made = gbc_allocate(sizeof *made + type->shard_count * sizeof *made->shards);
    *keeper = made;
    if (!made) {
        free(type);
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->site.worker = worker;
    made->site.cluster = worker->cluster;
    made->site.shard_count = type->shard_count;
    snprintf(made->site.id, sizeof made->site.id, "%s", type->id);
    gbc_monitor_init(&made->site.bell);
    gbc_monitor_init(&made->monitor);
    made->clerks = clerks;
    const uint64_t interval_ns = worker->desc.checkpoint_interval_ns;
    made->interval_ns = interval_ns == 0          ? DEFAULT_INTERVAL_NS
                        : interval_ns > INT64_MAX ? INT64_MAX
                                                  : interval_ns;
    for (uint32_t number = 0; number < type->shard_count; number++) {
        made->shards[number].number = number;
    }
    const gb_status status = equip(made, type);
    if (status) {
        gbc_keeper_destroy(made);
        *keeper = NULL;
    }
    return status;
}

gb_status gbc_keeper_start(gbc_keeper *keeper)
{
    GBC_TRY(gbc_thread_start("gb-shards", keep, keeper, &keeper->thread));
    keeper->has_thread = true;
    return GB_OK;
}

gb_worker_type gbc_keeper_describe(gbc_keeper *keeper)
{
    return (gb_worker_type){.struct_size = sizeof(gb_worker_type),
                            .shards = keeper->loaded_count,
                            .id = keeper->site.id};
}

void gbc_keeper_begin_drain(gbc_keeper *keeper)
{
    keeper->should_drain = true;
    gbc_site_ring(&keeper->site);
}

gb_status gbc_keeper_finish_drain(gbc_keeper *keeper, uint64_t deadline_ns)
{
    gbc_lock(&keeper->monitor);
    while (!keeper->is_drained && gbc_wait_until(&keeper->monitor, deadline_ns)) {
    }
    const bool is_drained = keeper->is_drained;
    gbc_unlock(&keeper->monitor);
    return is_drained ? GB_OK
                      : gb_fail(GB_ERROR_TIMEOUT,
                                "the shards of '%s' were not all handed over in time; their next "
                                "owners will replay them",
                                keeper->site.id);
}

void gbc_keeper_halt(gbc_keeper *keeper)
{
    keeper->site.is_stopping = true;
    gbc_site_ring(&keeper->site);
    if (keeper->has_thread) {
        gbc_engine_cancel(keeper->engine);
        pthread_join(keeper->thread, NULL);
    }
}

void gbc_keeper_destroy(gbc_keeper *keeper)
{
    for (uint32_t number = 0; number < keeper->site.shard_count; number++) {
        if (keeper->shards[number].errand) {
            forget_errand(keeper, keeper->shards[number].errand);
        }
    }
    gbc_engine_stop(keeper->engine);
    gbc_feeds_stop(keeper->feeds);
    gbc_peers_stop(keeper->peers);
    gbc_monitor_finish(&keeper->monitor);
    gbc_monitor_finish(&keeper->site.bell);
    free(keeper);
}
