/* Rebuilds bytes that no replica holds, by running the journal's launches again.
 *
 * They run in their old order, as ordinary tasks, on a shadow of each buffer. So a replay disturbs
 * no other work, and is itself retried, checkpointed and rebuilt like any. What it yields becomes
 * the origin of the lost bytes, as pinned bytes of the shadow. */
#include "schedule/rebuild.h"

#include "memory/coherence.h"
#include "memory/pinned.h"
#include "schedule/dependencies.h"
#include "schedule/recipe.h"
#include "schedule/submit.h"
#include "schedule/tracing.h"

typedef struct target {
    gbi_storage *storage;
    gbi_storage *shadow;
    gbi_range range;
    gbi_version *origin;
} target;

typedef struct gbi_rebuild {
    gbi_owner owner;
    size_t count;
    target targets[]; /* each with a reference to all three */
} gbi_rebuild;

/* Finds the first run of `range` that only a replay can bring back, and gives its origin. */
static gbi_version *find_lost(const gbi_storage *storage, gbi_range *range)
{
    for (gbi_range run = *range; run.begin < range->end; run = (gbi_range){run.end, range->end}) {
        gbi_version *origin = gbi_origin_probe(storage, &run);
        if (origin != NULL && origin->kind == GBI_VERSION_ENTRY && gbi_entry_of(origin)->is_done &&
            gbi_entry_of(origin)->is_replayable && !gbi_storage_is_held(storage, &run) &&
            !gbi_range_set_probe(&storage->poisoned, &run)) {
            *range = run;
            return origin;
        }
    }
    return NULL;
}

/* Buffers mostly share their past, so one replay serves all. With NULL it only counts. */
static size_t list_targets(gbi_journal *journal, target *targets)
{
    size_t count = 0;
    GBI_LIST_EACH (link, &journal->unsaved) {
        const gbi_history *history = gbi_history_of_link(link);
        gbi_range run = {0, history->is_rebuilding ? 0 : history->size_bytes};
        for (gbi_version *origin; (origin = find_lost(history->storage, &run)) != NULL;
             run = (gbi_range){run.end, history->size_bytes}, count++) {
            if (targets != NULL) {
                targets[count] = (target){history->storage, NULL, run, origin};
            }
        }
    }
    return count;
}

/* The entries that a rebuild needs, chained by `next`. */
typedef struct gathering {
    gbi_version *first;
    gbi_version **end;
    size_t count;
} gathering;

static void gather(gathering *entries, gbi_version *version)
{
    if (version != NULL && version->kind == GBI_VERSION_PINNED) {
        gbi_pinned_of(version)->replayed_into = NULL;
    }
    if (version != NULL && version->kind == GBI_VERSION_ENTRY &&
        !gbi_entry_of(version)->is_gathered) {
        gbi_entry_of(version)->is_gathered = true;
        version->next = NULL;
        *entries->end = version;
        entries->end = &version->next;
        entries->count++;
    }
}

static void gather_all(gathering *entries, const gbi_rebuild *rebuild)
{
    *entries = (gathering){.end = &entries->first};
    for (size_t i = 0; i < rebuild->count; i++) {
        gather(entries, rebuild->targets[i].origin);
    }
    for (gbi_version *version = entries->first; version != NULL; version = version->next) {
        const gbi_entry *entry = gbi_entry_of(version);
        for (uint32_t i = 0; i < entry->piece_count; i++) {
            gather(entries, entry->pieces[i].version);
        }
    }
}

/* The tasks and the targets keep the shadows. */
static void disperse(const gathering *entries)
{
    for (gbi_version *version = entries->first; version != NULL; version = version->next) {
        gbi_entry *entry = gbi_entry_of(version);
        entry->is_gathered = false;
        for (uint32_t i = 0; i < entry->use_count; i++) {
            gbi_history *history = entry->uses[i].history;
            if (history->shadow != NULL) {
                gbi_storage_release(history->shadow);
                history->shadow = NULL;
            }
        }
    }
}

static gb_status add_copy(gbi_scheduler *scheduler, gbi_storage *shadow, gbi_range range,
                          gbi_pinned *source, gbi_list *tasks)
{
    gbi_task *task = NULL;
    GBI_TRY(gbi_task_create_host(scheduler, source != NULL ? GBI_TASK_WRITE : GBI_TASK_READ,
                                 &shadow->whole, range, source != NULL ? GB_OVERWRITE : GB_READ,
                                 &task));
    task->as.host.source = source != NULL ? gbi_version_retain(&source->version) : NULL;
    gbi_list_append(tasks, &task->link);
    return GB_OK;
}

/* A shadow starts as zeros and gets what the entries write, so only pinned bytes need putting in.
 * No launch can have changed those between two entries that read them. */
static gb_status add_entry(gbi_scheduler *scheduler, const gbi_entry *entry, gbi_list *tasks)
{
    for (uint32_t i = 0; i < entry->use_count; i++) {
        gbi_history *history = entry->uses[i].history;
        if (history->shadow == NULL) {
            GBI_TRY(gbi_storage_create(scheduler->memory, history->size_bytes, &history->shadow));
        }
    }
    for (const gbi_piece *piece = entry->pieces; piece != entry->pieces + entry->piece_count;
         piece++) {
        if (piece->version == NULL || piece->version->kind != GBI_VERSION_PINNED) {
            continue;
        }
        gbi_pinned *pinned = gbi_pinned_of(piece->version);
        gbi_storage *shadow = entry->uses[piece->use].history->shadow;
        if (pinned->replayed_into != shadow || !gbi_range_covers(pinned->replayed, piece->range)) {
            pinned->replayed = piece->range;
            pinned->replayed_into = shadow;
            GBI_TRY(add_copy(scheduler, shadow, piece->range, pinned, tasks));
        }
    }
    gbi_task *task = NULL;
    GBI_TRY(gbi_task_create_replay(scheduler, entry, &task));
    gbi_list_append(tasks, &task->link);
    return GB_OK;
}

static int compare_sequences(const void *one, const void *other)
{
    const uint64_t left = (*(gbi_entry *const *)one)->sequence;
    const uint64_t right = (*(gbi_entry *const *)other)->sequence;
    return (left > right) - (left < right);
}

static gb_status add_entries(gbi_scheduler *scheduler, const gathering *entries, gbi_list *tasks)
{
    gbi_entry **sorted = calloc(entries->count + 1, sizeof *sorted);
    if (sorted == NULL) {
        return GBI_NO_MEMORY();
    }
    size_t count = 0;
    for (gbi_version *version = entries->first; version != NULL; version = version->next) {
        sorted[count++] = gbi_entry_of(version);
    }
    qsort(sorted, count, sizeof *sorted, compare_sequences);
    gb_status status = GB_OK;
    for (size_t i = 0; i < count && status == GB_OK; i++) {
        status = add_entry(scheduler, sorted[i], tasks);
    }
    free(sorted);
    return status;
}

static gb_status submit(gbi_scheduler *scheduler, gbi_rebuild *rebuild, const gathering *entries,
                        gbi_list *tasks)
{
    GBI_TRY(add_entries(scheduler, entries, tasks));
    for (target *lost = rebuild->targets; lost != rebuild->targets + rebuild->count; lost++) {
        lost->shadow = lost->storage->history->shadow;
        GBI_TRY(add_copy(scheduler, lost->shadow, lost->range, NULL, tasks));
    }
    gbi_task *group = NULL;
    GBI_TRY(gbi_task_create_group(scheduler, &group));
    group->as.group.rebuild = rebuild;
    gbi_list_append(tasks, &group->link);
    GBI_LIST_EACH (link, tasks) {
        gbi_task_set_owner(gbi_task_of_link(link), rebuild->owner);
    }
    gbi_trace_call(scheduler, tasks, NULL);
    GBI_TRY(gbi_enter_graph(scheduler, tasks, GBI_HANDS_OFF));
    scheduler->context->counters.rebuilds++;
    /* Or buffers that once came and went in turn would all have their memory at once. */
    gbi_put_in_series(group);

    for (target *lost = rebuild->targets; lost != rebuild->targets + rebuild->count; lost++) {
        lost->storage->references++;
        lost->shadow->references++;
        gbi_version_retain(lost->origin);
        lost->storage->history->is_rebuilding = true;
    }
    scheduler->rebuilds++;
    gbi_log(&scheduler->context->logger, GBI_LOG_SCHEDULE, GB_LOG_WARN,
            "replaying %zu %s to rebuild what a device lost", entries->count,
            entries->count == 1 ? "launch" : "launches");
    return GB_OK;
}

gb_status gbi_rebuild_lost(gbi_scheduler *scheduler, gb_priority priority)
{
    gbi_journal *journal = &scheduler->memory->journal;
    const size_t count = list_targets(journal, NULL);
    if (count == 0) {
        return scheduler->rebuilds != 0
                   ? GB_OK
                   : GBI_FAIL(GB_ERROR_DATA_LOST, "the only copy of some bytes is gone");
    }
    gbi_rebuild *rebuild = calloc(1, sizeof *rebuild + count * sizeof(target));
    if (rebuild == NULL) {
        return GBI_NO_MEMORY();
    }
    /* It serves every tenant at once, and more urgent work than the first may come to wait for it.
     */
    rebuild->owner = (gbi_owner){&scheduler->sharing->default_tenant,
                                 priority > GB_PRIORITY_NORMAL ? priority : GB_PRIORITY_NORMAL};
    rebuild->count = list_targets(journal, rebuild->targets);
    gathering entries;
    gather_all(&entries, rebuild);
    gbi_list tasks = {0};
    const gb_status status = submit(scheduler, rebuild, &entries, &tasks);
    gbi_discard(&tasks);
    disperse(&entries);
    if (status != GB_OK) {
        free(rebuild);
    }
    return status;
}

/* Bytes that have been overwritten meanwhile have another origin, and are left alone. */
static void deliver(const target *lost, const gbi_failure *failure)
{
    gbi_storage *shadow = lost->shadow;
    const gbi_replica *host = gbi_replica_on(shadow, shadow->memory->host);
    for (gbi_range run = lost->range; run.begin < lost->range.end;
         run = (gbi_range){run.end, lost->range.end}) {
        if (gbi_origin_probe(lost->storage, &run) != lost->origin) {
            continue;
        }
        const bool is_good = host != NULL && gbi_range_set_probe(&host->valid, &run) &&
                             !gbi_range_set_probe(&shadow->poisoned, &run);
        gbi_version *version = is_good ? gbi_pin_bytes(shadow, run) : NULL;
        gbi_origin_set(lost->storage, run, version);
        if (version != NULL) {
            gbi_version_release(shadow->memory, version);
        } else {
            gbi_storage_declare_lost(lost->storage, run,
                                     failure != NULL ? failure->sentence : NULL);
        }
    }
}

void gbi_rebuild_end(gbi_task *group)
{
    gbi_scheduler *scheduler = group->scheduler;
    gbi_rebuild *rebuild = group->as.group.rebuild;
    for (const target *lost = rebuild->targets; lost != rebuild->targets + rebuild->count; lost++) {
        deliver(lost, group->failure);
        lost->storage->history->is_rebuilding = false;
        gbi_version_release(scheduler->memory, lost->origin);
        gbi_storage_release(lost->shadow);
        gbi_storage_release(lost->storage);
    }
    free(rebuild);
    scheduler->rebuilds--;
    for (gbi_link *link; (link = gbi_list_pop(&scheduler->awaiting_rebuild)) != NULL;) {
        gbi_make_ready(gbi_task_of_job(link));
    }
    gbi_condition_wake_all(&scheduler->changed);
}
