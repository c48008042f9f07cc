/* Follows the roster, and tells the runtime of each worker that comes, changes or goes. */
#include "launch/client/fleet.h"

#include "launch/client/catalog.h"
#include "launch/client/profile.h"
#include "roster/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct member {
    struct member *next;
    gbc_name name;
    gbc_seat *seat; /* only the fleet's thread changes it */
    gbc_profile latest;
    bool is_due;     /* there is news of it */
    bool has_broken; /* it has gone or started again since the runtime was told */

    /* The fleet's thread has these to itself. */
    gbc_profile told;
    bool has_catalog;
    uint64_t offered_hash;
    uint64_t warned_run;
} member;

struct gbc_seat {
    gbc_fleet *fleet;
    member *worker;
    gbc_session *session; /* the runtime's hooks read it unlocked, since only they change it */
    bool is_loss_told;
};

struct gbc_fleet {
    gb_cluster *cluster;
    const gb_host *host;
    pthread_t thread;
    bool has_thread;
    bool is_full; /* the thread's: the runtime takes no more devices */
    /* It is taken after the roster's lock and before a session's. It guards the rest, and seats and
     * members, which only the thread frees. */
    gbc_monitor monitor;
    member *members;
    bool has_news;
    bool has_reviewed; /* all who were there at the start */
    bool is_stopping;
};

/* Hooks that wait must not also wait for the fleet's thread, which may be calling another worker.
 */
static void inform_session(gbc_session *session, gbc_profile *latest)
{
    gbc_lock(&session->monitor);
    if (latest->presence == GB_PRESENCE_GONE) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "has left, or its lease has run out");
    } else if (latest->run != session->run) {
        gbc_session_lose(session, GB_ERROR_DEVICE_LOST, "has started again");
    }
    const uint64_t own = session->figures.launches;
    latest->backlog -= own < latest->backlog ? own : latest->backlog;
    gbc_unlock(&session->monitor);
}

static void on_worker(void *user, const char *name, const gbc_announcement *announcement)
{
    gbc_fleet *fleet = user;
    gbc_profile latest = gbc_profile_of(announcement);
    gbc_lock(&fleet->monitor);
    member **place = &fleet->members;
    while (*place && strcmp((*place)->name.text, name) != 0) {
        place = &(*place)->next;
    }
    if (!*place && latest.presence == GB_PRESENCE_SERVING &&
        (*place = gbc_allocate(sizeof **place))) {
        gbc_name_from(name, "worker", &(*place)->name);
        (*place)->told.presence = GB_PRESENCE_GONE;
    }
    member *worker = *place;
    if (worker) {
        if (worker->seat && worker->seat->session) {
            inform_session(worker->seat->session, &latest);
        }
        worker->has_broken |= latest.run != worker->latest.run;
        worker->latest = latest;
        worker->is_due = fleet->has_news = true;
        gbc_wake_all(&fleet->monitor);
    }
    gbc_unlock(&fleet->monitor);
}

/* ---- The fleet's thread, unlocked ---- */

static gb_status tell(const gbc_fleet *fleet, const member *worker, gb_device_news news)
{
    news.struct_size = sizeof news;
    return fleet->host->update_device(fleet->host, worker->seat, &news);
}

static void tell_gone(const gbc_fleet *fleet, member *worker, const char *reason)
{
    if (worker->told.presence != GB_PRESENCE_GONE) {
        tell(fleet, worker, (gb_device_news){.presence = GB_PRESENCE_GONE, .reason = reason});
        worker->told.presence = GB_PRESENCE_GONE;
    }
}

static uint64_t timeout_for(const gbc_fleet *fleet, const gbc_profile *now)
{
    return now->lease_ns < fleet->cluster->timeout_ns ? now->lease_ns : fleet->cluster->timeout_ns;
}

static gb_status offer_kernels(gbc_fleet *fleet, member *worker, const gbc_profile *now)
{
    bool is_known = false;
    gbc_lock(&fleet->monitor);
    for (const member *each = fleet->members; each; each = each->next) {
        is_known |= each->has_catalog && each->told.presence == GB_PRESENCE_SERVING &&
                    each->offered_hash == now->catalog_hash;
    }
    gbc_unlock(&fleet->monitor);
    if (!is_known) {
        GBC_TRY(gbc_catalog_fetch(fleet->cluster, fleet->host, worker->name.text,
                                  timeout_for(fleet, now)));
    }
    worker->has_catalog = true;
    worker->offered_hash = now->catalog_hash;
    return GB_OK;
}

static void set_seat(gbc_fleet *fleet, member *worker, gbc_seat *seat)
{
    gbc_lock(&fleet->monitor);
    worker->seat = seat;
    if (seat) {
        seat->worker = worker;
    }
    gbc_unlock(&fleet->monitor);
}

static gb_status add_seat(gbc_fleet *fleet, member *worker, gb_backend_device_desc *desc)
{
    gbc_seat *seat = desc->device = gbc_allocate(sizeof *seat);
    if (!seat) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    seat->fleet = fleet;
    set_seat(fleet, worker, seat);
    const gb_status status = fleet->host->add_device(fleet->host, desc);
    if (status != GB_OK) {
        set_seat(fleet, worker, NULL);
        free(seat);
    }
    fleet->is_full = status == GB_ERROR_LIMIT;
    return status;
}

static gb_status inherit_seat(gbc_fleet *fleet, member *worker)
{
    gbc_lock(&fleet->monitor);
    for (member *each = fleet->members; each && !worker->seat; each = each->next) {
        if (each->seat && each->told.presence == GB_PRESENCE_GONE &&
            each->latest.presence == GB_PRESENCE_GONE) {
            worker->seat = each->seat;
            worker->seat->worker = worker;
            each->seat = NULL;
        }
    }
    gbc_unlock(&fleet->monitor);
    return worker->seat ? GB_OK
                        : gb_fail(GB_ERROR_LIMIT, "the runtime has all the devices that it can; "
                                                  "this one stands by until another leaves");
}

static gb_status welcome(gbc_fleet *fleet, member *worker, const gbc_profile *now,
                         gb_device_news news)
{
    if (!worker->seat && fleet->is_full) {
        GBC_TRY(inherit_seat(fleet, worker));
    }
    GBC_TRY(gbc_catalog_ping(fleet->cluster, worker->name.text, timeout_for(fleet, now),
                             &news.latency_ns));
    GBC_TRY(offer_kernels(fleet, worker, now));
    gb_backend_device_desc desc = gbc_profile_describe(now, worker->name.text);
    if (!worker->seat) {
        const gb_status status = add_seat(fleet, worker, &desc);
        if (status != GB_ERROR_LIMIT) {
            return status ? status : tell(fleet, worker, news);
        }
        GBC_TRY(inherit_seat(fleet, worker));
    }
    desc.device = worker->seat;
    news.presence = GB_PRESENCE_SERVING;
    news.successor = &desc;
    return tell(fleet, worker, news);
}

static gb_status update(gbc_fleet *fleet, member *worker, const gbc_profile *now,
                        const gbc_session_figures *figures)
{
    gb_device_news news = {.speed = now->speed, .backlog = now->backlog};
    if (worker->told.presence == GB_PRESENCE_GONE) {
        return now->presence == GB_PRESENCE_SERVING ? welcome(fleet, worker, now, news)
                                                    : GB_NOT_READY;
    }
    const bool has_new_kernels =
        now->presence == GB_PRESENCE_SERVING && now->catalog_hash != worker->offered_hash;
    if (has_new_kernels) {
        GBC_TRY(offer_kernels(fleet, worker, now));
    }
    if (has_new_kernels || now->presence != worker->told.presence) {
        news.presence = now->presence;
    }
    news.latency_ns = figures->latency_ns;
    news.link_bytes_per_second = figures->bytes_per_second;
    return tell(fleet, worker, news);
}

/* With the lock. A loss is given once, with its sentence. */
static gbc_session_figures take_figures(gbc_seat *seat)
{
    if (!seat || !seat->session || seat->is_loss_told) {
        return (gbc_session_figures){0};
    }
    gbc_lock(&seat->session->monitor);
    const gbc_session_figures figures = seat->session->figures;
    seat->is_loss_told = gbc_session_check(seat->session) != GB_OK;
    gbc_unlock(&seat->session->monitor);
    return figures;
}

/* With the lock. */
static void call_those_who_stand_by(gbc_fleet *fleet)
{
    for (member *each = fleet->members; each && fleet->is_full; each = each->next) {
        if (!each->seat) {
            each->is_due = fleet->has_news = true;
        }
    }
}

/* It is called with the lock, and unlocks. What fails is tried again at the worker's next renewal.
 */
static void review(gbc_fleet *fleet, member *worker)
{
    const gbc_profile now = worker->latest;
    const bool has_broken = worker->has_broken;
    const gbc_session_figures figures = take_figures(worker->seat);
    worker->is_due = worker->has_broken = false;
    gbc_unlock(&fleet->monitor);
    if (has_broken || figures.is_lost) {
        char reason[1200];
        if (figures.is_lost) {
            snprintf(reason, sizeof reason, "%s", gb_last_error());
        } else {
            snprintf(reason, sizeof reason, "the worker %s has left, or its lease has run out",
                     worker->name.text);
        }
        tell_gone(fleet, worker, reason);
    }
    const gb_status status = update(fleet, worker, &now, &figures);
    if (status == GB_OK) {
        worker->told = now;
    } else if (status != GB_NOT_READY && status != GB_ERROR_CANCELLED &&
               worker->warned_run != now.run) {
        worker->warned_run = now.run;
        gbc_log(fleet->cluster, GB_LOG_WARN, "the worker %s cannot be used yet: %s",
                worker->name.text, gb_last_error());
    }
    gbc_lock(&fleet->monitor);
    if (worker->seat && now.presence == GB_PRESENCE_GONE) {
        call_those_who_stand_by(fleet);
    }
}

static void review_all(gbc_fleet *fleet)
{
    for (member **place = &fleet->members; *place && !fleet->is_stopping;) {
        member *worker = *place;
        if (worker->is_due) {
            review(fleet, worker);
        }
        if (!worker->seat && worker->latest.presence == GB_PRESENCE_GONE) {
            *place = worker->next;
            free(worker);
        } else {
            place = &worker->next;
        }
    }
}

static void *keep(void *user)
{
    gbc_fleet *fleet = user;
    gbc_lock(&fleet->monitor);
    while (!fleet->is_stopping) {
        if (!fleet->has_news) {
            gbc_wait_until(&fleet->monitor, GB_WAIT_FOREVER);
            continue;
        }
        fleet->has_news = false;
        review_all(fleet);
        fleet->has_reviewed = true;
        gbc_wake_all(&fleet->monitor);
    }
    gbc_unlock(&fleet->monitor);
    return NULL;
}

/* ---- Starting and stopping ---- */

static gb_status start(gbc_fleet *fleet)
{
    GBC_TRY(gbc_roster_listen(fleet->cluster->roster));
    GBC_TRY(gbc_roster_follow(fleet->cluster->roster, on_worker, fleet));
    fleet->has_thread = gbc_thread_start("gb-fleet", keep, fleet, &fleet->thread) == GB_OK;
    if (!fleet->has_thread) {
        return GB_ERROR_SYSTEM;
    }
    gbc_lock(&fleet->monitor);
    while (!fleet->has_reviewed) {
        gbc_wait_until(&fleet->monitor, GB_WAIT_FOREVER);
    }
    gbc_unlock(&fleet->monitor);
    return GB_OK;
}

gb_status gbc_fleet_start(gb_cluster *cluster, const gb_host *host, gbc_fleet **fleet)
{
    gbc_fleet *made = *fleet = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->cluster = gbc_cluster_retain(cluster);
    made->host = host;
    made->has_news = true;
    gbc_monitor_init(&made->monitor);
    const gb_status status = start(made);
    if (status != GB_OK) {
        gbc_fleet_stop(made);
        *fleet = NULL;
    }
    return status;
}

void gbc_fleet_stop(gbc_fleet *fleet)
{
    gbc_roster_unfollow(fleet->cluster->roster, on_worker, fleet);
    gbc_lock(&fleet->monitor);
    fleet->is_stopping = true;
    gbc_wake_all(&fleet->monitor);
    gbc_unlock(&fleet->monitor);
    if (fleet->has_thread) {
        pthread_join(fleet->thread, NULL);
    }
    while (fleet->members) {
        member *worker = fleet->members;
        fleet->members = worker->next;
        free(worker->seat);
        free(worker);
    }
    gbc_monitor_finish(&fleet->monitor);
    gb_cluster_release(fleet->cluster);
    free(fleet);
}

/* ---- Seats ---- */

gb_status gbc_seat_open(gbc_seat *seat)
{
    gbc_fleet *fleet = seat->fleet;
    gbc_lock(&fleet->monitor);
    const member *worker = seat->worker;
    gb_status status =
        worker->latest.presence == GB_PRESENCE_SERVING
            ? gbc_session_create(fleet->cluster, &worker->name, worker->latest.run,
                                 fleet->host->hang_time_ns, &seat->session)
            : gb_fail(GB_ERROR_DEVICE_LOST, "the worker %s is not serving", worker->name.text);
    seat->is_loss_told = false;
    gbc_unlock(&fleet->monitor);
    if (status == GB_OK && (status = gbc_session_open(seat->session)) != GB_OK) {
        char sentence[1200];
        snprintf(sentence, sizeof sentence, "%s", gb_last_error());
        gbc_seat_close(seat);
        return gb_fail(status, "%s", sentence);
    }
    return status;
}

void gbc_seat_close(gbc_seat *seat)
{
    gbc_lock(&seat->fleet->monitor);
    gbc_session *session = seat->session;
    seat->session = NULL;
    gbc_unlock(&seat->fleet->monitor);
    gbc_session_destroy(session);
}

gbc_session *gbc_seat_session(const gbc_seat *seat)
{
    return seat->session;
}

uint64_t gbc_seat_free_bytes(gbc_seat *seat)
{
    gbc_lock(&seat->fleet->monitor);
    const uint64_t free_bytes = seat->worker->latest.free_bytes;
    gbc_unlock(&seat->fleet->monitor);
    return free_bytes;
}
