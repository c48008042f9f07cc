/* Gets batches into a type's log. Its thread does all sending, and ends all batches. */
#include "actor/send/publisher.h"

#include "actor/send/answer.h"
#include "link/subscription.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define WATCH_NS (25 * GBC_MILLISECOND) /* how often batches that are out are looked at */
#define FIRST_SILENCE_NS GBC_SECOND     /* these two double with each attempt */
#define FIRST_REFUSAL_NS (50 * GBC_MILLISECOND)
#define WARNING_GAP_NS (10 * GBC_SECOND)

enum { BUCKETS = 256, MOST_SILENCE_DOUBLINGS = 3, MOST_REFUSAL_DOUBLINGS = 4 };
enum { MOST_WAITING_ANSWER_BYTES = 8 << 20, PATIENT_ASKS = 8 };

typedef struct parcel {
    STAILQ_ENTRY(parcel) link;
    uint64_t ticket; /* names it in the subject of its answers */
    gbc_writer batch;
    gbc_logged_function on_logged;
    void *user;
    gb_status outcome; /* GB_NOT_READY until it is known */
    uint32_t attempts;
    uint32_t copies;       /* that may be in the log */
    uint64_t sent_at_ns;   /* before the first of those */
    uint64_t after_at_ns;  /* when its `after` was the log's end */
    uint64_t resend_at_ns; /* 0 unless it is out */
} parcel;

/* One sender's batches for one shard. It exists while there are some. */
typedef struct route {
    LIST_ENTRY(route) in_bucket;
    STAILQ_ENTRY(route) in_due;
    bool is_due;
    uint64_t sender;
    uint32_t shard;
    STAILQ_HEAD(, parcel) parcels;
} route;

struct gbc_publisher {
    gb_cluster *cluster;
    gbc_token type;
    gbc_subject inbox;
    gbc_subscription *answers;
    pthread_t thread;

    gbc_monitor monitor; /* guards the rest */
    LIST_HEAD(, route) buckets[BUCKETS];
    STAILQ_HEAD(, route) due; /* those whose first batch is to be sent or ended */
    size_t route_count;
    uint64_t tickets;
    uint64_t retries;
    uint64_t kept_ns;
    uint64_t position;       /* the log was at least this long... */
    uint64_t position_at_ns; /* ...and no longer before this. 0: it is not known */
    uint64_t asked_at_ns;    /* for the position */
    uint64_t quiet_until_ns; /* of warnings */
    unsigned unanswered_asks;
    unsigned reconnections;
    unsigned droppers;
    bool is_stopping;
    gbc_trouble trouble;
};

static size_t bucket_of(uint64_t sender, uint32_t shard)
{
    return (sender * 67 + shard) % BUCKETS;
}

static route *find_route(gbc_publisher *publisher, uint64_t sender, uint32_t shard)
{
    route *found = LIST_FIRST(&publisher->buckets[bucket_of(sender, shard)]);
    while (found && (found->sender != sender || found->shard != shard)) {
        found = LIST_NEXT(found, in_bucket);
    }
    return found;
}

static void make_due(gbc_publisher *publisher, route *way)
{
    if (!way->is_due) {
        way->is_due = true;
        STAILQ_INSERT_TAIL(&publisher->due, way, in_due);
        gbc_wake_all(&publisher->monitor);
    }
}

static void note_trouble(gbc_publisher *publisher, const char *words)
{
    if (gbc_now_ns() >= publisher->quiet_until_ns) {
        publisher->quiet_until_ns = gbc_deadline_after(WARNING_GAP_NS);
        gbc_log(publisher->cluster, GB_LOG_WARN, "messages to actors of %s are held up: %s",
                publisher->type.text, words);
    }
    snprintf(publisher->trouble.text, sizeof publisher->trouble.text, "%s", words);
}

static void note_silence(gbc_publisher *publisher)
{
    if (!*publisher->trouble.text) {
        note_trouble(publisher,
                     "NATS does not answer; it may be overloaded, or deny this user the log");
    }
}

static void learn_position(gbc_publisher *publisher, uint64_t position, uint64_t asked_at_ns)
{
    if (asked_at_ns > publisher->position_at_ns) {
        publisher->position = position;
        publisher->position_at_ns = asked_at_ns;
    }
}

/* Makes due what has waited long enough, or with `is_all` whatever is out. */
static void look_over(gbc_publisher *publisher, uint64_t now_ns, bool is_all)
{
    for (size_t index = 0; index < BUCKETS; index++) {
        route *way = NULL;
        LIST_FOREACH (way, &publisher->buckets[index], in_bucket) {
            parcel *first = STAILQ_FIRST(&way->parcels);
            if (is_all || first->resend_at_ns <= now_ns) {
                first->resend_at_ns = 0;
                make_due(publisher, way);
            }
        }
    }
}

static uint64_t doubled(uint64_t first_ns, uint32_t attempts, uint32_t most_doublings)
{
    return first_ns << (attempts - 1 < most_doublings ? attempts - 1 : most_doublings);
}

static void take_answer(gbc_publisher *publisher, route *way, const gbc_answer *answer)
{
    parcel *first = STAILQ_FIRST(&way->parcels);
    const uint64_t now_ns = gbc_now_ns();
    if (!answer->is_good) {
        first->copies -= answer->is_unstored && first->copies > 0;
        first->resend_at_ns =
            now_ns + doubled(FIRST_REFUSAL_NS, first->attempts, MOST_REFUSAL_DOUBLINGS);
        note_trouble(publisher, answer->refusal);
        return;
    }
    learn_position(publisher, answer->position, first->sent_at_ns);
    *publisher->trouble.text = 0;
    const bool is_too_late =
        way->sender >= GBC_FIRST_CLIENT && now_ns - first->after_at_ns > publisher->kept_ns / 2;
    first->outcome = is_too_late ? GB_ERROR_DATA_LOST : GB_OK;
    make_due(publisher, way);
}

/* The subject ends in SENDER.SHARD.TICKET, or for a position in 0.TIME.0. */
static void on_answer(void *user, natsMsg *message)
{
    gbc_publisher *publisher = user;
    const char *at = natsMsg_GetSubject(message) + strlen(publisher->inbox.text);
    uint64_t parts[3] = {0};
    for (size_t index = 0; index < 3 && *at == '.'; index++) {
        char *end = NULL;
        parts[index] = strtoull(at + 1, &end, 16);
        at = end;
    }
    const gbc_answer answer =
        gbc_answer_read(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    natsMsg_Destroy(message);

    gbc_lock(&publisher->monitor);
    if (parts[2] != 0) {
        route *way = find_route(publisher, parts[0], (uint32_t)parts[1]);
        const parcel *first = way ? STAILQ_FIRST(&way->parcels) : NULL;
        if (first && first->ticket == parts[2] && first->attempts > 0 &&
            first->outcome == GB_NOT_READY) {
            take_answer(publisher, way, &answer);
        }
    } else if (answer.is_good) {
        learn_position(publisher, answer.position, parts[1]);
        publisher->unanswered_asks = 0;
        look_over(publisher, gbc_now_ns(), false);
    } else {
        note_trouble(publisher, answer.refusal);
    }
    gbc_unlock(&publisher->monitor);
}

/* The lock is let go meanwhile. */
static void publish(gbc_publisher *publisher, const char *subject, const uint64_t parts[3],
                    const gbc_writer *body)
{
    gbc_unlock(&publisher->monitor);
    gbc_subject reply;
    snprintf(reply.text, sizeof reply.text, "%.500s.%" PRIx64 ".%" PRIx64 ".%" PRIx64,
             publisher->inbox.text, parts[0], parts[1], parts[2]);
    const gb_status status =
        gbc_publish(publisher->cluster, subject, reply.text, body->bytes, body->size_bytes);
    gbc_lock(&publisher->monitor);
    if (status) {
        note_trouble(publisher, gb_last_error());
    }
}

static void ask_for_position(gbc_publisher *publisher, uint64_t now_ns)
{
    if (publisher->asked_at_ns != 0 && now_ns - publisher->asked_at_ns < FIRST_SILENCE_NS / 4) {
        return;
    }
    if (++publisher->unanswered_asks > PATIENT_ASKS) {
        note_silence(publisher);
    }
    publisher->asked_at_ns = now_ns;
    gbc_subject subject;
    snprintf(subject.text, sizeof subject.text, "$JS.API.STREAM.INFO.%.128s",
             gbc_stream_name(publisher->cluster, GBC_LOG_STREAM).text);
    publish(publisher, subject.text, (uint64_t[]){0, now_ns, 0}, &(gbc_writer){0});
}

/* Another thread's write can hold the answer up, so the lock is let go meanwhile. */
static gb_status check_connection(gbc_publisher *publisher)
{
    gbc_unlock(&publisher->monitor);
    const gb_status status = gb_cluster_check(publisher->cluster);
    gbc_lock(&publisher->monitor);
    return status;
}

/* A batch that cannot go now is left for look_over. */
static void send_first(gbc_publisher *publisher, route *way)
{
    parcel *first = STAILQ_FIRST(&way->parcels);
    const gb_status link = check_connection(publisher);
    if (link == GBC_CUT_OFF && way->sender >= GBC_FIRST_CLIENT && first->outcome == GB_NOT_READY) {
        first->outcome = GBC_CUT_OFF;
        make_due(publisher, way);
    }
    if (link || first->outcome != GB_NOT_READY) {
        return;
    }
    if (first->attempts > 1) {
        note_silence(publisher);
    }
    const uint64_t now_ns = gbc_now_ns();
    if (way->sender >= GBC_FIRST_CLIENT && first->copies == 0) {
        if (publisher->position_at_ns == 0 ||
            now_ns - publisher->position_at_ns > publisher->kept_ns / 8) {
            ask_for_position(publisher, now_ns);
            return;
        }
        gbc_batch_set_after(&first->batch, publisher->position);
        first->after_at_ns = publisher->position_at_ns;
    }
    first->sent_at_ns = first->copies == 0 ? now_ns : first->sent_at_ns;
    first->copies++;
    publisher->retries += first->attempts++ > 0;
    first->resend_at_ns =
        now_ns + doubled(FIRST_SILENCE_NS, first->attempts, MOST_SILENCE_DOUBLINGS);
    publish(publisher, gbc_log_subject(publisher->cluster, &publisher->type, way->shard).text,
            (uint64_t[]){way->sender, way->shard, first->ticket}, &first->batch);
}

static void end_first(gbc_publisher *publisher, route *way)
{
    parcel *first = STAILQ_FIRST(&way->parcels);
    way->is_due = true; /* so that nobody lists it meanwhile */
    gbc_unlock(&publisher->monitor);
    if (first->outcome == GB_ERROR_DATA_LOST) {
        gb_fail(first->outcome, "a batch of messages went unacknowledged for so many hours that "
                                "its shard may have taken it for a repeat; it has taken effect "
                                "once or not at all");
    } else if (first->outcome == GBC_CUT_OFF) {
        gb_fail(first->outcome, "NATS has ended the connection for good; each message that was not "
                                "acknowledged takes effect once or not at all");
    }
    first->on_logged(first->user, first->outcome);
    gbc_writer_free(&first->batch);
    gbc_lock(&publisher->monitor);
    STAILQ_REMOVE_HEAD(&way->parcels, link);
    free(first);
    way->is_due = false;
    if (STAILQ_EMPTY(&way->parcels)) {
        LIST_REMOVE(way, in_bucket);
        publisher->route_count--;
        free(way);
    } else {
        make_due(publisher, way);
    }
    if (publisher->droppers > 0) {
        gbc_wake_all(&publisher->monitor);
    }
}

static void watch(gbc_publisher *publisher, uint64_t now_ns)
{
    const unsigned reconnections = publisher->cluster->reconnections;
    look_over(publisher, now_ns, reconnections != publisher->reconnections);
    publisher->reconnections = reconnections;
}

static void *run(void *user)
{
    gbc_publisher *publisher = user;
    uint64_t watch_at_ns = 0;
    gbc_lock(&publisher->monitor);
    while (!publisher->is_stopping || publisher->route_count > 0) {
        const uint64_t now_ns = gbc_now_ns();
        if (now_ns >= watch_at_ns) {
            watch(publisher, now_ns);
            watch_at_ns = now_ns + WATCH_NS;
        }
        route *way = STAILQ_FIRST(&publisher->due);
        if (!way) {
            gbc_wait_until(&publisher->monitor,
                           publisher->route_count > 0 ? watch_at_ns : GB_WAIT_FOREVER);
            continue;
        }
        STAILQ_REMOVE_HEAD(&publisher->due, in_due);
        way->is_due = false;
        const parcel *first = STAILQ_FIRST(&way->parcels);
        if (first->outcome != GB_NOT_READY) {
            end_first(publisher, way);
        } else if (first->resend_at_ns == 0) {
            send_first(publisher, way);
        }
    }
    gbc_unlock(&publisher->monitor);
    return NULL;
}

static void destroy(gbc_publisher *publisher)
{
    gbc_unsubscribe(publisher->answers);
    gbc_monitor_finish(&publisher->monitor);
    free(publisher);
}

gb_status gbc_publisher_start(gb_cluster *cluster, const char *type, gbc_publisher **publisher)
{
    *publisher = NULL;
    gbc_publisher *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->cluster = cluster;
    made->inbox = gbc_new_inbox(cluster);
    made->kept_ns = GBC_SENDERS_KEPT_NS;
    STAILQ_INIT(&made->due);
    gbc_monitor_init(&made->monitor);
    gbc_subject answers;
    snprintf(answers.text, sizeof answers.text, "%.500s.>", made->inbox.text);
    gb_status status = gbc_token_from(type, &made->type);
    status = status ? status
                    : gbc_subscribe(cluster, answers.text, MOST_WAITING_ANSWER_BYTES, on_answer,
                                    made, &made->answers);
    status = status ? status : gbc_thread_start("gb-publisher", run, made, &made->thread);
    if (status) {
        destroy(made);
        return status;
    }
    *publisher = made;
    return GB_OK;
}

/* Of one sender, or with NULL of all. False if there were none. */
static bool cancel(gbc_publisher *publisher, const uint64_t *sender)
{
    bool has_any = false;
    for (size_t index = 0; index < BUCKETS; index++) {
        route *way = NULL;
        LIST_FOREACH (way, &publisher->buckets[index], in_bucket) {
            if (sender && way->sender != *sender) {
                continue;
            }
            parcel *each = NULL;
            STAILQ_FOREACH (each, &way->parcels, link) {
                if (each->outcome == GB_NOT_READY) {
                    each->outcome = GB_ERROR_CANCELLED;
                }
            }
            make_due(publisher, way);
            has_any = true;
        }
    }
    return has_any;
}

void gbc_publisher_stop(gbc_publisher *publisher)
{
    if (!publisher) {
        return;
    }
    gbc_lock(&publisher->monitor);
    publisher->is_stopping = true;
    cancel(publisher, NULL);
    gbc_wake_all(&publisher->monitor);
    gbc_unlock(&publisher->monitor);
    pthread_join(publisher->thread, NULL);
    destroy(publisher);
}

void gbc_publisher_drop(gbc_publisher *publisher, uint64_t sender)
{
    gbc_lock(&publisher->monitor);
    publisher->droppers++;
    while (cancel(publisher, &sender)) {
        gbc_wait_until(&publisher->monitor, GB_WAIT_FOREVER);
    }
    publisher->droppers--;
    gbc_unlock(&publisher->monitor);
}

static route *add_route(gbc_publisher *publisher, uint64_t sender, uint32_t shard)
{
    route *way = gbc_allocate(sizeof *way);
    if (way) {
        *way = (route){.sender = sender, .shard = shard};
        STAILQ_INIT(&way->parcels);
        LIST_INSERT_HEAD(&publisher->buckets[bucket_of(sender, shard)], way, in_bucket);
        publisher->route_count++;
        make_due(publisher, way);
    }
    return way;
}

gb_status gbc_publisher_post(gbc_publisher *publisher, uint64_t sender, uint32_t shard,
                             gbc_writer *batch, gbc_logged_function on_logged, void *user)
{
    GBC_TRY(gbc_writer_check(batch));
    parcel *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    gbc_lock(&publisher->monitor);
    *made = (parcel){.ticket = ++publisher->tickets,
                     .batch = *batch,
                     .on_logged = on_logged,
                     .user = user,
                     .outcome = publisher->is_stopping ? GB_ERROR_CANCELLED : GB_NOT_READY};
    route *way = find_route(publisher, sender, shard);
    way = way ? way : add_route(publisher, sender, shard);
    if (way) {
        STAILQ_INSERT_TAIL(&way->parcels, made, link);
        *batch = (gbc_writer){0};
    } else {
        free(made);
    }
    gbc_unlock(&publisher->monitor);
    return way ? GB_OK : GB_ERROR_OUT_OF_MEMORY;
}

gbc_trouble gbc_publisher_trouble(gbc_publisher *publisher)
{
    if (!gbc_is_connected(publisher->cluster)) {
        return (gbc_trouble){"there is no connection to NATS"};
    }
    gbc_lock(&publisher->monitor);
    const gbc_trouble trouble = publisher->trouble;
    gbc_unlock(&publisher->monitor);
    return trouble;
}

uint64_t gbc_publisher_retries(gbc_publisher *publisher)
{
    gbc_lock(&publisher->monitor);
    const uint64_t retries = publisher->retries;
    gbc_unlock(&publisher->monitor);
    return retries;
}

void gbc_publisher_assume_kept(gbc_publisher *publisher, uint64_t kept_ns)
{
    gbc_lock(&publisher->monitor);
    publisher->kept_ns = kept_ns;
    gbc_unlock(&publisher->monitor);
}
