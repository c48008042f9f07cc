/* Which workers are alive, as this node sees it. */
#include "roster/roster.h"

#include "link/store.h"
#include "link/subscription.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LONGEST_SLEEP_NS (100 * GBC_MILLISECOND) /* bounds how late a reconnection is noticed */
#define CHECK_NS (500 * GBC_MILLISECOND)
#define LONGEST_GRACE_NS (15 * GBC_SECOND) /* an election takes 4 to 9 s */
#define WARNING_INTERVAL_NS (60 * GBC_SECOND)
#define MOST_NEWS_BYTES ((size_t)16 << 20)

typedef struct member {
    struct member *next; /* in order of name */
    gbc_name name;
    uint64_t revision;
    uint64_t heard_at_ns; /* when this node first saw that revision */
    bool is_alive;
    gbc_announcement *announcement;
} member;

typedef struct follower {
    struct follower *next;
    gbc_worker_function visit;
    void *user;
} follower;

struct gbc_roster {
    gb_cluster *cluster;
    gbc_monitor news_monitor; /* guards `news` */
    gbc_subscription *news;
    atomic_bool is_listening; /* it has subscribed, and then read the bucket */
    pthread_t thread;
    bool has_thread;
    unsigned reconnections_seen; /* these two are the thread's */
    uint64_t ask_after_ns;       /* a server that does not answer is not asked about each worker */
    gbc_monitor monitor;         /* guards the rest */
    member *members;
    follower *followers;
    bool is_stale; /* revisions have gone back */
    uint64_t warn_after_ns;
    uint64_t doubt_until_ns; /* a lease that looked old may only have been held up by an election */
    bool is_stopping;
};

static void tell_followers(const gbc_roster *roster, const member *worker)
{
    for (const follower *each = roster->followers; each; each = each->next) {
        each->visit(each->user, worker->name.text, worker->is_alive ? worker->announcement : NULL);
    }
}

static member **place_of(gbc_roster *roster, const char *name)
{
    member **place = &roster->members;
    while (*place && strcmp((*place)->name.text, name) < 0) {
        place = &(*place)->next;
    }
    return place;
}

static member *find(gbc_roster *roster, const char *name)
{
    member *worker = *place_of(roster, name);
    return worker && strcmp(worker->name.text, name) == 0 ? worker : NULL;
}

static member *find_or_add(gbc_roster *roster, const char *name)
{
    member *worker = find(roster, name);
    if (!worker && (worker = gbc_allocate(sizeof *worker))) {
        member **place = place_of(roster, name);
        gbc_name_from(name, "worker", &worker->name);
        worker->next = *place;
        *place = worker;
    }
    return worker;
}

/* A lease that was found, and not heard of as it was written, may be long dead. The calendar says
 * which. If this node's is ahead, a live worker is only left out until its next renewal. */
static bool looks_old(const gbc_roster *roster, const gbc_entry *entry, uint64_t lease_ns)
{
    const uint64_t troubled_at_ns = roster->cluster->troubled_at_ns;
    if (troubled_at_ns && gbc_now_ns() < troubled_at_ns + lease_ns) {
        lease_ns += LONGEST_GRACE_NS;
    }
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t now_ns = now.tv_sec * (int64_t)GBC_SECOND + now.tv_nsec;
    return entry->written_at_ns != 0 && now_ns - entry->written_at_ns > (int64_t)lease_ns;
}

/* Nobody could renew without a connection, or while JetStream had no leader, so the lease starts
 * again after those. The second is only waited out for so long. */
static uint64_t expiry_of(const gbc_roster *roster, const member *worker)
{
    const uint64_t connected_at_ns = roster->cluster->connected_at_ns;
    const uint64_t troubled_at_ns = roster->cluster->troubled_at_ns;
    uint64_t from_ns =
        worker->heard_at_ns > connected_at_ns ? worker->heard_at_ns : connected_at_ns;
    if (troubled_at_ns > from_ns) {
        from_ns += troubled_at_ns - from_ns < LONGEST_GRACE_NS ? troubled_at_ns - from_ns
                                                               : LONGEST_GRACE_NS;
    }
    return from_ns + worker->announcement->lease_ns;
}

/* Revisions start again if the bucket was lost. But news can also be older than a read, so only a
 * read takes them back, and only once the known one has gone silent. */
static bool is_later(gbc_roster *roster, const member *worker, const gbc_entry *entry)
{
    if (entry->revision >= worker->revision) {
        return entry->revision > worker->revision;
    }
    const bool is_silent = expiry_of(roster, worker) <= gbc_now_ns();
    roster->is_stale |= is_silent && entry->written_at_ns == 0;
    return is_silent && entry->written_at_ns != 0;
}

/* Such a worker renews several times a second. */
static void warn_of_unreadable(gbc_roster *roster, const char *name)
{
    gbc_lock(&roster->monitor);
    const bool is_due = roster->warn_after_ns <= gbc_now_ns();
    if (is_due) {
        roster->warn_after_ns = gbc_deadline_after(WARNING_INTERVAL_NS);
    }
    gbc_unlock(&roster->monitor);
    if (is_due) {
        gbc_log(roster->cluster, GB_LOG_WARN, "the worker %s is left out: %s", name,
                gb_last_error());
    }
}

/* For a lease that looks old. A node that has just connected cannot have seen an election. */
static void note_doubt(gbc_roster *roster, const gbc_entry *entry, const gbc_announcement *last)
{
    if (roster->cluster->has_elections && last->standing == GBC_SERVING &&
        !looks_old(roster, entry, last->lease_ns + LONGEST_GRACE_NS)) {
        roster->doubt_until_ns = gbc_deadline_after(roster->cluster->timeout_ns);
    }
}

static void hear(void *user, const gbc_entry *entry)
{
    gbc_roster *roster = user;
    gbc_announcement *announcement = NULL;
    if (!gbc_is_name(entry->key) || entry->size_bytes == 0) {
        return;
    }
    if (gbc_announcement_read(entry->bytes, entry->size_bytes, &announcement)) {
        warn_of_unreadable(roster, entry->key);
        return;
    }
    gbc_lock(&roster->monitor);
    member *worker = find_or_add(roster, entry->key);
    if (worker && (!worker->announcement || is_later(roster, worker, entry))) {
        const bool was_alive = worker->is_alive;
        free(worker->announcement);
        worker->announcement = announcement;
        worker->revision = entry->revision;
        worker->heard_at_ns = gbc_now_ns();
        worker->is_alive =
            announcement->standing != GBC_GONE && !looks_old(roster, entry, announcement->lease_ns);
        if (!worker->is_alive) {
            note_doubt(roster, entry, announcement);
        }
        announcement = NULL;
        if (worker->is_alive || was_alive) {
            tell_followers(roster, worker);
        }
    }
    gbc_unlock(&roster->monitor);
    free(announcement);
}

static void on_news(void *user, natsMsg *message)
{
    gbc_roster *roster = user;
    gbc_entry entry;
    if (gbc_news_read(roster->cluster, GBC_WORKERS_BUCKET, message, &entry)) {
        hear(roster, &entry);
    }
    gbc_entry_free(&entry);
}

/* Silence may only mean that news was lost, or that the bucket has no leader. */
static void check_on(gbc_roster *roster, const char *name)
{
    gb_cluster *cluster = roster->cluster;
    gbc_entry entry;
    const gb_status status = gbc_bucket_get(cluster, GBC_WORKERS_BUCKET, name, CHECK_NS, &entry);
    if (status == GB_OK) {
        hear(roster, &entry);
    } else if (status == GB_ERROR_TRANSIENT && gbc_is_connected(cluster) &&
               natsConnection_FlushTimeout(cluster->connection, gbc_milliseconds(CHECK_NS)) ==
                   NATS_OK) {
        cluster->troubled_at_ns = gbc_now_ns();
    } else if (status != GB_ERROR_NOT_FOUND) {
        roster->ask_after_ns = gbc_deadline_after(CHECK_NS);
    }
    gbc_entry_free(&entry);
}

/* Only this thread frees a member, so `worker` outlasts the time without the lock. */
static void judge(gbc_roster *roster, member *worker)
{
    if (!worker->is_alive || expiry_of(roster, worker) > gbc_now_ns()) {
        return;
    }
    if (roster->is_listening && gbc_is_connected(roster->cluster) &&
        roster->ask_after_ns <= gbc_now_ns() && !roster->is_stopping) {
        gbc_unlock(&roster->monitor);
        check_on(roster, worker->name.text);
        gbc_lock(&roster->monitor);
    }
    if (worker->is_alive && expiry_of(roster, worker) <= gbc_now_ns()) {
        worker->is_alive = false;
        tell_followers(roster, worker);
    }
}

/* Notes deaths, forgets those of long ago, and says when to look again. */
static uint64_t sweep(gbc_roster *roster)
{
    for (member *worker = roster->members; worker; worker = worker->next) {
        judge(roster, worker);
    }
    const uint64_t now = gbc_now_ns();
    uint64_t next = now + (roster->is_listening ? LONGEST_SLEEP_NS : GBC_LONGEST_LEASE_NS);
    for (member **place = &roster->members; *place;) {
        member *worker = *place;
        const uint64_t expiry = expiry_of(roster, worker);
        next = worker->is_alive && expiry < next ? expiry : next;
        if (!worker->is_alive && expiry + GBC_WORKERS_KEPT_NS <= now) {
            *place = worker->next;
            free(worker->announcement);
            free(worker);
        } else {
            place = &worker->next;
        }
    }
    return next;
}

static void *keep(void *user)
{
    gbc_roster *roster = user;
    gbc_lock(&roster->monitor);
    while (!roster->is_stopping) {
        const unsigned reconnections = roster->cluster->reconnections;
        if (roster->is_listening &&
            (reconnections != roster->reconnections_seen || roster->is_stale) &&
            gbc_is_connected(roster->cluster)) {
            roster->is_stale = false;
            gbc_unlock(&roster->monitor);
            if (gbc_bucket_list(roster->cluster, GBC_WORKERS_BUCKET, "*", hear, roster) == GB_OK) {
                roster->reconnections_seen = reconnections;
            }
            gbc_lock(&roster->monitor);
        }
        const uint64_t next = sweep(roster);
        if (!roster->is_stopping) {
            gbc_wait_until(&roster->monitor, next);
        }
    }
    gbc_unlock(&roster->monitor);
    return NULL;
}

static gb_status read_bucket(gbc_roster *roster, const char *pattern)
{
    const gbc_retries retries = gbc_retries_begin(roster->cluster);
    gb_status status;
    do {
        status = gbc_bucket_list(roster->cluster, GBC_WORKERS_BUCKET, pattern, hear, roster);
        if (status == GB_ERROR_TRANSIENT && gbc_is_connected(roster->cluster)) {
            roster->cluster->troubled_at_ns = gbc_now_ns();
        }
    } while (gbc_should_retry(&retries, &status) && gbc_is_connected(roster->cluster));
    return status;
}

static bool is_empty_but_in_doubt(gbc_roster *roster)
{
    gbc_lock(&roster->monitor);
    const member *worker = roster->members;
    while (worker && !worker->is_alive) {
        worker = worker->next;
    }
    const bool is_in_doubt = !worker && gbc_now_ns() < roster->doubt_until_ns;
    gbc_unlock(&roster->monitor);
    return is_in_doubt;
}

gb_status gbc_roster_refresh(gbc_roster *roster)
{
    GBC_TRY(read_bucket(roster, "*"));
    if (is_empty_but_in_doubt(roster)) {
        gbc_log(roster->cluster, GB_LOG_INFO, "waiting for workers whose leases have just run out");
    }
    while (is_empty_but_in_doubt(roster)) {
        nats_Sleep(gbc_milliseconds(LONGEST_SLEEP_NS));
        GBC_TRY(read_bucket(roster, "*"));
    }
    return GB_OK;
}

gb_status gbc_roster_listen(gbc_roster *roster)
{
    gb_cluster *cluster = roster->cluster;
    gbc_lock(&roster->news_monitor);
    const gb_status status =
        roster->news
            ? GB_OK
            : gbc_subscribe(cluster, gbc_news_subject(cluster, GBC_WORKERS_BUCKET, "*").text,
                            MOST_NEWS_BYTES, on_news, roster, &roster->news);
    gbc_unlock(&roster->news_monitor);
    GBC_TRY(status);
    GBC_TRY(gbc_roster_refresh(roster));
    gbc_lock(&roster->monitor);
    roster->is_listening = true;
    gbc_wake_all(&roster->monitor);
    gbc_unlock(&roster->monitor);
    return GB_OK;
}

static gb_status start(gbc_roster *roster)
{
    /* No key matches, so this costs one request, and shows whether JetStream can be used. */
    GBC_TRY(read_bucket(roster, "no.worker"));
    GBC_TRY(gbc_thread_start("gb-roster", keep, roster, &roster->thread));
    roster->has_thread = true;
    return GB_OK;
}

gb_status gbc_roster_start(gb_cluster *cluster, gbc_roster **roster)
{
    *roster = gbc_allocate(sizeof **roster);
    if (!*roster) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    (*roster)->cluster = cluster;
    gbc_monitor_init(&(*roster)->news_monitor);
    gbc_monitor_init(&(*roster)->monitor);
    const gb_status status = start(*roster);
    if (status) {
        gbc_roster_stop(*roster);
        *roster = NULL;
    }
    return status;
}

void gbc_roster_stop(gbc_roster *roster)
{
    if (!roster) {
        return;
    }
    gbc_unsubscribe(roster->news);
    gbc_lock(&roster->monitor);
    roster->is_stopping = true;
    gbc_wake_all(&roster->monitor);
    gbc_unlock(&roster->monitor);
    if (roster->has_thread) {
        pthread_join(roster->thread, NULL);
    }
    while (roster->members) {
        member *worker = roster->members;
        roster->members = worker->next;
        free(worker->announcement);
        free(worker);
    }
    gbc_monitor_finish(&roster->monitor);
    gbc_monitor_finish(&roster->news_monitor);
    free(roster);
}

static void visit_living(const gbc_roster *roster, gbc_worker_function visit, void *user)
{
    for (const member *worker = roster->members; worker; worker = worker->next) {
        if (worker->is_alive &&
            (roster->is_listening || expiry_of(roster, worker) > gbc_now_ns())) {
            visit(user, worker->name.text, worker->announcement);
        }
    }
}

void gbc_roster_each(gbc_roster *roster, gbc_worker_function visit, void *user)
{
    gbc_lock(&roster->monitor);
    visit_living(roster, visit, user);
    gbc_unlock(&roster->monitor);
}

gb_status gbc_roster_follow(gbc_roster *roster, gbc_worker_function visit, void *user)
{
    GBC_TRY(roster->is_listening ? GB_OK : gbc_roster_listen(roster));
    follower *added = gbc_allocate(sizeof *added);
    if (!added) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbc_lock(&roster->monitor);
    *added = (follower){.next = roster->followers, .visit = visit, .user = user};
    roster->followers = added;
    visit_living(roster, visit, user);
    gbc_unlock(&roster->monitor);
    return GB_OK;
}

void gbc_roster_unfollow(gbc_roster *roster, gbc_worker_function visit, void *user)
{
    gbc_lock(&roster->monitor);
    for (follower **place = &roster->followers; *place; place = &(*place)->next) {
        follower *each = *place;
        if (each->visit == visit && each->user == user) {
            *place = each->next;
            free(each);
            break;
        }
    }
    gbc_unlock(&roster->monitor);
}

static bool has_expired(gbc_roster *roster, const gbc_entry *entry)
{
    gbc_lock(&roster->monitor);
    const member *worker = find(roster, entry->key);
    const bool expired =
        worker && worker->revision == entry->revision && expiry_of(roster, worker) <= gbc_now_ns();
    gbc_unlock(&roster->monitor);
    return expired;
}

/* The write fails if the worker has renewed after all, and makes its next renewal fail if not. */
static gb_status end_lease(gbc_roster *roster, const gbc_entry *entry, gbc_announcement *last)
{
    gbc_writer writer = {0};
    uint64_t revision = entry->revision;
    last->standing = GBC_GONE;
    gbc_announcement_write(last, &writer);
    const gb_status status = gbc_bucket_swap(roster->cluster, GBC_WORKERS_BUCKET, entry->key,
                                             &writer, last->lease_ns, &revision);
    gbc_writer_free(&writer);
    if (status == GB_OK) {
        gbc_log(roster->cluster, GB_LOG_WARN, "the worker %s has not renewed its lease",
                entry->key);
    }
    return status == GB_ERROR_ALREADY_EXISTS ? GB_NOT_READY : status;
}

gb_status gbc_roster_fence(gbc_roster *roster, const char *name, uint64_t term)
{
    gbc_entry entry;
    gb_status status = gbc_bucket_get(roster->cluster, GBC_WORKERS_BUCKET, name,
                                      roster->cluster->timeout_ns, &entry);
    if (entry.has_no_bucket) { /* as a server may say while it shuts down */
        return gb_fail(GB_ERROR_TRANSIENT, "the cluster's bucket of workers cannot be found");
    }
    if (status) {
        return status == GB_ERROR_NOT_FOUND ? GB_OK : status;
    }
    hear(roster, &entry);
    gbc_announcement *last = NULL;
    if (entry.size_bytes > 0) { /* an empty value is a key that an operator has deleted */
        status = gbc_announcement_read(entry.bytes, entry.size_bytes, &last);
    }
    if (last && last->term == term && last->standing != GBC_GONE) {
        status = has_expired(roster, &entry) ? end_lease(roster, &entry, last) : GB_NOT_READY;
    }
    free(last);
    gbc_entry_free(&entry);
    return status;
}
