/* Takes, renews and gives up a worker's lease. */
#include "worker/lease.h"

#include "link/store.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RENEWALS_PER_LEASE = 4, MOST_NUMBERED_NAMES = 1000 };
#define SHORTEST_REQUEST_NS (500 * GBC_MILLISECOND)
#define RETRY_NS (50 * GBC_MILLISECOND)

static gb_status describe_devices(gb_runtime *runtime, gbc_announcement *announcement)
{
    const size_t count = gb_device_count(runtime);
    announcement->devices = gbc_allocate(count * sizeof *announcement->devices);
    if (!announcement->devices) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    for (size_t index = 0; index < count; index++) {
        gb_device_info info = {.struct_size = sizeof info};
        GBC_TRY(gb_device_get_info(gb_device_get(runtime, index), &info));
        if (info.unused_reason || strcmp(info.backend, "cluster") == 0) {
            continue;
        }
        announcement->capabilities |= info.capabilities;
        announcement->devices[announcement->device_count++] =
            (gb_worker_device){.kind = info.kind,
                               .selector = info.selector,
                               .name = info.name,
                               .memory_bytes = info.memory_bytes,
                               .free_memory_bytes = info.free_memory_bytes,
                               .backlog = info.queue_depth,
                               .speed = info.score.speed};
    }
    return GB_OK;
}

static gb_status describe(gb_worker *worker, uint64_t term, gbc_writer *writer)
{
    gbc_lock(&worker->monitor);
    gbc_announcement announcement = {.standing = worker->standing,
                                     .flags = worker->has_started
                                                  ? worker->desc.flags
                                                  : GB_WORKER_NO_KERNELS | GB_WORKER_NO_ACTORS,
                                     .term = term,
                                     .run = worker->run,
                                     .lease_ns = worker->desc.lease_ns,
                                     .version = gb_version()};
    gbc_unlock(&worker->monitor);
    const gb_status status = describe_devices(worker->runtime, &announcement);
    gbc_lock(&worker->services_monitor);
    for (size_t index = 0; index < GBC_MOST_SERVICES; index++) {
        if (worker->services[index]) {
            worker->services[index]->describe(worker->states[index], &announcement);
        }
    }
    gbc_announcement_write(&announcement, writer);
    gbc_unlock(&worker->services_monitor);
    free(announcement.devices);
    return status;
}

static uint64_t request_time_ns(const gb_worker *worker)
{
    const uint64_t half_ns = worker->desc.lease_ns / 2 > SHORTEST_REQUEST_NS
                                 ? worker->desc.lease_ns / 2
                                 : SHORTEST_REQUEST_NS;
    return half_ns < worker->cluster->timeout_ns ? half_ns : worker->cluster->timeout_ns;
}

static gb_status write_lease(gb_worker *worker, uint64_t term)
{
    gbc_writer writer = {0};
    gb_status status = describe(worker, term, &writer);
    /* Others count from when they hear of it, which is later. The margin is for clocks' rates. */
    const uint64_t holds_until_ns = gbc_deadline_after(worker->desc.lease_ns / 64 * 63);
    if (status == GB_OK) {
        status = gbc_bucket_swap(worker->cluster, GBC_WORKERS_BUCKET, worker->name.text, &writer,
                                 request_time_ns(worker), &worker->revision);
    }
    gbc_writer_free(&writer);
    if (status == GB_OK) {
        gbc_lock(&worker->monitor);
        worker->term = term;
        worker->holds_until_ns = holds_until_ns;
        gbc_unlock(&worker->monitor);
    }
    return status;
}

/* Sets `holder`, for the caller to free, unless the name is free. */
static gb_status read_lease(gb_worker *worker, uint64_t *revision, gbc_announcement **holder)
{
    gbc_entry entry;
    *holder = NULL;
    gb_status status = gbc_bucket_get(worker->cluster, GBC_WORKERS_BUCKET, worker->name.text,
                                      request_time_ns(worker), &entry);
    *revision = entry.revision;
    if (entry.size_bytes > 0) { /* an empty value is a key that an operator has deleted */
        status = gbc_announcement_read(entry.bytes, entry.size_bytes, holder);
    }
    gbc_entry_free(&entry);
    if (*holder && (*holder)->standing == GBC_GONE) {
        free(*holder);
        *holder = NULL;
    }
    return status == GB_ERROR_NOT_FOUND ? GB_OK : status;
}

/* GB_NOT_READY while another's lease on the name holds, and `revision` is that one's. */
static gb_status claim(gb_worker *worker, uint64_t *revision)
{
    gbc_announcement *holder = NULL;
    GBC_TRY(read_lease(worker, revision, &holder));
    const bool is_another = holder && holder->run != worker->run;
    const uint64_t term = holder ? holder->term : gbc_random();
    free(holder);
    if (is_another) {
        GBC_TRY(gbc_roster_fence(worker->cluster->roster, worker->name.text, term));
        return GB_ERROR_ALREADY_EXISTS; /* as after any lost race: try again */
    }
    /* A holder of this run is a write of ours whose answer was lost. */
    worker->revision = *revision;
    return write_lease(worker, term);
}

/* False if another thread waits for the renewer to end a try. */
static bool pause_unless_awaited(gb_worker *worker)
{
    gbc_lock(&worker->monitor);
    gbc_wait_until(&worker->monitor, gbc_deadline_after(RETRY_NS));
    const bool is_awaited = worker->waiter_count > 0 || worker->standing == GBC_GONE;
    gbc_unlock(&worker->monitor);
    return !is_awaited;
}

/* A write got no answer. Then others' cannot have either, and the bucket may be gone. A request
 * that finds no leader is dropped, so short ones are the way to learn soon that there is one. */
static void look_into_silence(gb_worker *worker)
{
    gb_cluster *cluster = worker->cluster;
    gb_status status;
    do {
        cluster->troubled_at_ns = gbc_now_ns();
        gbc_entry entry;
        status = gbc_bucket_get(cluster, GBC_WORKERS_BUCKET, worker->name.text, SHORTEST_REQUEST_NS,
                                &entry);
        if (entry.has_no_bucket) {
            gbc_bucket_ensure(cluster, GBC_WORKERS_BUCKET, GBC_WORKERS_KEPT_NS);
        }
        gbc_entry_free(&entry);
    } while (status == GB_ERROR_TRANSIENT && gbc_is_connected(cluster) &&
             pause_unless_awaited(worker));
}

/* GB_NOT_READY while another worker has the name. */
static gb_status renew(gb_worker *worker)
{
    const uint64_t term = worker->term;
    gb_status status = write_lease(worker, term);
    if (status == GB_ERROR_TRANSIENT && gbc_is_connected(worker->cluster)) {
        look_into_silence(worker);
    } else if (status == GB_ERROR_ALREADY_EXISTS) {
        uint64_t revision = 0;
        status = claim(worker, &revision);
    }
    if (worker->term != term) {
        gbc_log(worker->cluster, GB_LOG_WARN, "%s was taken for dead, and has joined again",
                worker->name.text);
    }
    return status;
}

/* Says why a lease has run out, once, and gives when to try next. */
static uint64_t after_failure(gb_worker *worker, gb_status status, gb_status *told)
{
    const bool is_passing = status == GB_ERROR_TRANSIENT || status == GB_ERROR_ALREADY_EXISTS;
    if (status != *told && status != GB_ERROR_ALREADY_EXISTS && gbc_worker_term(worker) == 0) {
        *told = status;
        gbc_log(worker->cluster, GB_LOG_WARN, "%s has no lease: %s", worker->name.text,
                status == GB_NOT_READY ? "another worker has taken its name" : gb_last_error());
    }
    return gbc_deadline_after(is_passing ? RETRY_NS : worker->desc.lease_ns / RENEWALS_PER_LEASE);
}

static void *keep_renewing(void *user)
{
    gb_worker *worker = user;
    const uint64_t period_ns = worker->desc.lease_ns / RENEWALS_PER_LEASE;
    uint64_t due_ns = gbc_deadline_after(period_ns);
    gb_status told = GB_OK;
    gbc_lock(&worker->monitor);
    while (worker->standing != GBC_GONE) {
        if (!worker->has_news && gbc_wait_until(&worker->monitor, due_ns)) {
            continue;
        }
        worker->has_news = false;
        worker->renewals_begun++;
        gbc_unlock(&worker->monitor);
        due_ns = gbc_deadline_after(period_ns);
        gb_status status = gb_cluster_check(worker->cluster);
        status = status == GB_OK ? renew(worker) : status;
        if (status == GB_OK) {
            told = GB_OK;
        } else {
            due_ns = after_failure(worker, status, &told);
        }
        gbc_lock(&worker->monitor);
        worker->last_renewal = status;
        worker->renewals_ended++;
        gbc_wake_all(&worker->monitor);
    }
    gbc_unlock(&worker->monitor);
    return NULL;
}

/* Waits to see whether the name's holder renews. */
static gb_status claim_given_name(gb_worker *worker)
{
    uint64_t first_revision = 0;
    for (;;) {
        uint64_t revision = 0;
        const gb_status status = claim(worker, &revision);
        if (status == GB_NOT_READY) {
            if (first_revision && revision != first_revision) {
                return gb_fail(GB_ERROR_ALREADY_EXISTS, "a worker named %s is running already",
                               worker->name.text);
            }
            first_revision = revision;
            gbc_lock(&worker->monitor);
            gbc_wait_until(&worker->monitor, gbc_deadline_after(RETRY_NS));
            gbc_unlock(&worker->monitor);
        } else if (status != GB_ERROR_ALREADY_EXISTS) {
            return status;
        }
    }
}

static gb_status claim_host_name(gb_worker *worker)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = 0;
    host[GB_MAX_CLUSTER_NAME_LENGTH - sizeof "-1000"] = 0;
    const char *stem = gbc_is_name(host) ? host : "worker";
    for (int number = 1; number <= MOST_NUMBERED_NAMES;) {
        snprintf(worker->name.text, sizeof worker->name.text, number == 1 ? "%.42s" : "%.42s-%d",
                 stem, number);
        uint64_t revision = 0;
        const gb_status status = claim(worker, &revision);
        if (status == GB_NOT_READY || status == GB_ERROR_MISMATCH) { /* a later release's */
            number++;
        } else if (status != GB_ERROR_ALREADY_EXISTS) {
            return status;
        }
    }
    return gb_fail(GB_ERROR_LIMIT, "too many workers are named after %s; give a name", stem);
}

gb_status gbc_lease_take(gb_worker *worker, const char *name)
{
    if (name) {
        GBC_TRY(gbc_name_from(name, "worker", &worker->name));
    }
    const gbc_retries retries = gbc_retries_begin(worker->cluster);
    gb_status status;
    do {
        status = gbc_bucket_ensure(worker->cluster, GBC_WORKERS_BUCKET, GBC_WORKERS_KEPT_NS);
        if (status == GB_OK) {
            status = name ? claim_given_name(worker) : claim_host_name(worker);
        }
    } while (gbc_should_retry(&retries, &status));
    GBC_TRY(status);
    GBC_TRY(gbc_thread_start("gb-lease", keep_renewing, worker, &worker->renewer));
    worker->has_renewer = true;
    return GB_OK;
}

uint64_t gbc_worker_term(gb_worker *worker)
{
    gbc_lock(&worker->monitor);
    const uint64_t term = gbc_now_ns() < worker->holds_until_ns ? worker->term : 0;
    gbc_unlock(&worker->monitor);
    return term;
}

void gbc_worker_announce(gb_worker *worker)
{
    gbc_lock(&worker->monitor);
    worker->has_news = true;
    gbc_wake_all(&worker->monitor);
    gbc_unlock(&worker->monitor);
}

gb_status gbc_lease_announce_and_wait(gb_worker *worker, uint64_t deadline_ns)
{
    gbc_lock(&worker->monitor);
    const uint64_t wanted = worker->renewals_begun + 1;
    worker->has_news = true;
    gbc_wake_all(&worker->monitor);
    worker->waiter_count++;
    while (worker->renewals_ended < wanted && gbc_wait_until(&worker->monitor, deadline_ns)) {
    }
    worker->waiter_count--;
    const bool is_told = worker->renewals_ended >= wanted && worker->last_renewal == GB_OK;
    gbc_unlock(&worker->monitor);
    return is_told ? GB_OK
                   : gb_fail(GB_ERROR_TRANSIENT, "%s cannot renew its lease", worker->name.text);
}

void gbc_lease_give_up(gb_worker *worker)
{
    gbc_lock(&worker->monitor);
    worker->standing = GBC_GONE;
    gbc_wake_all(&worker->monitor);
    gbc_unlock(&worker->monitor);
    if (worker->has_renewer) {
        pthread_join(worker->renewer, NULL);
    }
    if (!worker->term || !gbc_is_connected(worker->cluster) ||
        write_lease(worker, worker->term) != GB_ERROR_ALREADY_EXISTS) {
        return; /* if that failed, the lease runs out */
    }
    gbc_announcement *holder = NULL; /* it may be a renewal whose answer was lost */
    if (read_lease(worker, &worker->revision, &holder) == GB_OK && holder &&
        holder->run == worker->run) {
        write_lease(worker, holder->term);
    }
    free(holder);
}
