/* Reads the logs of one type's shards, each in order and with no gap. */
#include "actor/shard/feed.h"

#include "link/subscription.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PULL_ENTRIES = 256, MOST_WIDE_PULLS = 8 };
#define PULL_NS (2 * GBC_SECOND)
/* A request that runs out just as an entry comes may be dropped without a word. */
#define OVERDUE_NS (PULL_NS + 20 * GBC_MILLISECOND)
#define SILENCE_NS (PULL_NS + GBC_SECOND)
#define CONSUMER_KEPT_NS (10 * GBC_SECOND) /* after its last request */
/* The servers may place a consumer on one of them that is down, and then none answers. So the
 * tries of a round start short, and double in case the servers are only slow or far away. */
#define SHORT_TRY_NS (250 * GBC_MILLISECOND)
enum { TRIES_PER_ROUND = 5 };
/* The server drops a connection that it has too much waiting for, so the feeds share this. */
#define ALL_WINDOWS_BYTES ((size_t)16 << 20)
#define LEAST_WINDOW_BYTES ((size_t)4 << 10)
#define MOST_WINDOW_BYTES ((size_t)2 << 20)

typedef struct consumer_name {
    char text[64];
} consumer_name;

/* A request for entries. A wide one is for the next entry alone, which has not fitted a window. */
typedef struct pull {
    uint64_t serial; /* 0: none is waiting */
    bool is_wide;
    bool has_brought;
    uint64_t entries_left;
    size_t bytes_left;
    uint64_t overdue_at_ns;
} pull;

typedef struct feed {
    bool has_begun;
    gbc_mark last; /* that has come */
    bool needs_wide_pull;
    pull pull;
    uint64_t silent_at_ns; /* 0 unless nothing has come since a request */

    uint64_t consumer; /* a serial, or 0 while the feed is broken */
    uint64_t awaited;  /* the consumer that is being made */
    uint64_t delivered;
    unsigned reconnections; /* before it was made */
    unsigned tries;         /* to make one, since the last that was made */

    gbc_delivery *first;
    gbc_delivery *newest;
    atomic_size_t queued; /* also read with no lock, as a hint that the bell backs up */
    size_t queued_bytes;
} feed;

struct gbc_feeds {
    gbc_site *site;
    uint64_t id; /* starts the names of its consumers */
    gbc_subject stream;
    gbc_subject inbox;
    gbc_subscription *subscription;

    gbc_monitor monitor; /* guards the rest */
    uint64_t serial;
    uint32_t begun_count;
    uint32_t wide_pulls;
    bool has_wide_pulls_waiting;
    feed each[];
};

static consumer_name name_of(const gbc_feeds *feeds, uint32_t shard, uint64_t consumer)
{
    consumer_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 "-%u-%" PRIu64, feeds->id, shard, consumer);
    return name;
}

/* The answer comes to "INBOX.SHARD.SERIAL". A request that is lost shows as a silence. */
static void ask_server(gbc_feeds *feeds, const char *call, uint32_t shard, uint64_t consumer,
                       uint64_t serial, const char *request)
{
    gbc_subject subject;
    gbc_subject reply;
    snprintf(subject.text, sizeof subject.text, "$JS.API.CONSUMER.%s.%.128s.%s", call,
             feeds->stream.text, name_of(feeds, shard, consumer).text);
    snprintf(reply.text, sizeof reply.text, "%.256s.%u.%" PRIu64, feeds->inbox.text, shard, serial);
    gbc_publish(feeds->site->cluster, subject.text, reply.text, request, strlen(request));
}

static size_t window_bytes(const gbc_feeds *feeds)
{
    const size_t share = ALL_WINDOWS_BYTES / feeds->begun_count;
    return share < LEAST_WINDOW_BYTES  ? LEAST_WINDOW_BYTES
           : share > MOST_WINDOW_BYTES ? MOST_WINDOW_BYTES
                                       : share;
}

static void pull_if_room(gbc_feeds *feeds, uint32_t shard)
{
    feed *self = &feeds->each[shard];
    if (!self->consumer || self->pull.serial || self->queued >= PULL_ENTRIES ||
        self->queued_bytes >= window_bytes(feeds)) {
        return;
    }
    const bool is_wide = self->needs_wide_pull;
    if (is_wide && feeds->wide_pulls == MOST_WIDE_PULLS) {
        feeds->has_wide_pulls_waiting = true;
        return;
    }
    feeds->wide_pulls += is_wide;
    self->needs_wide_pull = false;
    self->pull = (pull){.serial = ++feeds->serial,
                        .is_wide = is_wide,
                        .entries_left = is_wide ? 1 : PULL_ENTRIES,
                        .bytes_left = is_wide ? 0 : window_bytes(feeds),
                        .overdue_at_ns = gbc_deadline_after(OVERDUE_NS)};
    self->silent_at_ns = self->silent_at_ns ? self->silent_at_ns : gbc_deadline_after(SILENCE_NS);
    char request[128];
    snprintf(request, sizeof request,
             "{\"batch\":%" PRIu64 ",\"max_bytes\":%zu,\"expires\":%" PRIu64 "}",
             self->pull.entries_left, self->pull.bytes_left, PULL_NS);
    ask_server(feeds, "MSG.NEXT", shard, self->consumer, self->pull.serial, request);
}

static void end_pull(gbc_feeds *feeds, uint32_t shard)
{
    const bool was_wide = feeds->each[shard].pull.is_wide;
    const uint32_t count = feeds->site->shard_count;
    feeds->each[shard].pull = (pull){0};
    feeds->wide_pulls -= was_wide;
    if (was_wide && feeds->has_wide_pulls_waiting) {
        feeds->has_wide_pulls_waiting = false;
        for (uint32_t step = 1; step < count; step++) {
            pull_if_room(feeds, (shard + step) % count);
        }
    }
}

static void drop_consumer(gbc_feeds *feeds, uint32_t shard)
{
    feed *self = &feeds->each[shard];
    if (self->consumer) {
        ask_server(feeds, "DELETE", shard, self->consumer, 0, "");
    }
    self->consumer = 0;
    self->silent_at_ns = 0;
    end_pull(feeds, shard);
}

static void break_feed(gbc_feeds *feeds, uint32_t shard, const char *why)
{
    gbc_log(feeds->site->cluster, GB_LOG_DEBUG, "shard %u of '%s' needs a new consumer: %s", shard,
            feeds->site->id, why);
    drop_consumer(feeds, shard);
}

/* Reads "SHARD", one character, and "SERIAL". */
static bool read_address(const gbc_feeds *feeds, const char *text, uint32_t *shard,
                         uint64_t *serial)
{
    char *rest = NULL;
    const uint64_t number = strtoull(text, &rest, 10);
    *shard = (uint32_t)number;
    *serial = *rest ? strtoull(rest + 1, NULL, 10) : 0;
    return number < feeds->site->shard_count && *serial != 0;
}

static uint64_t header_number(natsMsg *message, const char *name, uint64_t otherwise)
{
    const char *text = NULL;
    return natsMsgHeader_Get(message, name, &text) == NATS_OK ? strtoull(text, NULL, 10)
                                                              : otherwise;
}

/* A request has ended short: out of time (408), or of bytes (409), or for some trouble. */
static void hear_status(gbc_feeds *feeds, uint32_t shard, uint64_t serial, natsMsg *message)
{
    feed *self = &feeds->each[shard];
    self->silent_at_ns = 0;
    if (serial != self->pull.serial) {
        return;
    }
    const char *words = "";
    natsMsgHeader_Get(message, "Description", &words);
    const uint64_t code = header_number(message, "Status", 0);
    const bool is_full = code == 409 && words && strstr(words, "Exceeds MaxBytes");
    const uint64_t unsent = header_number(message, "Nats-Pending-Messages", PULL_ENTRIES);
    if ((code != 408 && !is_full) || unsent < self->pull.entries_left) {
        break_feed(feeds, shard, code == 408 || is_full || !words ? "entries were lost" : words);
        return;
    }
    self->needs_wide_pull = is_full && !self->pull.has_brought;
    end_pull(feeds, shard);
    pull_if_room(feeds, shard);
}

/* The server ends a request that is used up, and need not say so. */
static void count_against_pull(gbc_feeds *feeds, uint32_t shard, const natsMsg *message)
{
    pull *waiting = &feeds->each[shard].pull;
    if (!waiting->serial) {
        return;
    }
    const size_t size_bytes = strlen(natsMsg_GetSubject(message)) +
                              strlen(natsMsg_GetReply(message)) +
                              (size_t)natsMsg_GetDataLength(message);
    waiting->has_brought = true;
    if (--waiting->entries_left == 0 || size_bytes >= waiting->bytes_left) {
        end_pull(feeds, shard);
    } else {
        waiting->bytes_left -= size_bytes;
    }
}

/* Says whether it has taken the message. */
static bool hear_entry(gbc_feeds *feeds, uint32_t shard, natsMsg *message,
                       const jsMsgMetaData *facts)
{
    feed *self = &feeds->each[shard];
    const bool is_next = facts->Sequence.Consumer == self->delivered + 1 &&
                         facts->Sequence.Stream > self->last.position;
    gbc_delivery *entry = is_next ? gbc_allocate(sizeof *entry) : NULL;
    if (!entry) {
        break_feed(feeds, shard, "entries were lost");
        return false;
    }
    self->delivered++;
    self->silent_at_ns = 0;
    self->last = (gbc_mark){facts->Sequence.Stream, (uint64_t)facts->Timestamp};
    *entry = (gbc_delivery){.mark = self->last, .received_at_ns = gbc_now_ns(), .message = message};
    *(self->first ? &self->newest->next : &self->first) = entry;
    self->newest = entry;
    self->queued++;
    self->queued_bytes += (size_t)natsMsg_GetDataLength(message);
    count_against_pull(feeds, shard, message);
    pull_if_room(feeds, shard);
    return true;
}

/* An entry keeps its subject in the log, and its consumer's name says whose it is. */
static void on_message(void *user, natsMsg *message)
{
    gbc_feeds *feeds = user;
    const char *subject = natsMsg_GetSubject(message);
    const size_t inbox_length = strlen(feeds->inbox.text);
    jsMsgMetaData *facts = NULL;
    uint32_t shard = 0;
    uint64_t serial = 0;
    bool is_taken = false;
    gbc_lock(&feeds->monitor);
    if (strncmp(subject, feeds->inbox.text, inbox_length) == 0) {
        if (read_address(feeds, subject + inbox_length + 1, &shard, &serial) &&
            serial > feeds->each[shard].consumer) {
            hear_status(feeds, shard, serial, message);
        }
    } else if (natsMsg_GetMetaData(&facts, message) == NATS_OK) {
        const char *dash = strchr(facts->Consumer, '-');
        if (dash && read_address(feeds, dash + 1, &shard, &serial) &&
            serial == feeds->each[shard].consumer) {
            is_taken = hear_entry(feeds, shard, message, facts);
        }
    }
    gbc_unlock(&feeds->monitor);
    jsMsgMetaData_Destroy(facts);
    if (is_taken) {
        gbc_site_ring(feeds->site);
    } else {
        natsMsg_Destroy(message);
    }
}

gb_status gbc_feeds_start(gbc_site *site, gbc_feeds **feeds)
{
    gbc_feeds *made = gbc_allocate(sizeof *made + site->shard_count * sizeof *made->each);
    *feeds = made;
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->site = site;
    made->id = gbc_random();
    made->stream = gbc_stream_name(site->cluster, GBC_LOG_STREAM);
    made->inbox = gbc_new_inbox(site->cluster);
    gbc_monitor_init(&made->monitor);
    gbc_subject answers;
    snprintf(answers.text, sizeof answers.text, "%.256s.>", made->inbox.text);
    const gb_status status =
        gbc_subscribe(site->cluster, answers.text, SIZE_MAX, on_message, made, &made->subscription);
    if (status) {
        gbc_feeds_stop(made);
        *feeds = NULL;
    }
    return status;
}

void gbc_feeds_stop(gbc_feeds *feeds)
{
    if (!feeds) {
        return;
    }
    gbc_unsubscribe(feeds->subscription);
    for (uint32_t shard = 0; shard < feeds->site->shard_count; shard++) {
        gbc_feed_end(feeds, shard);
    }
    gbc_monitor_finish(&feeds->monitor);
    free(feeds);
}

static void drop_first(feed *self)
{
    gbc_delivery *entry = self->first;
    self->first = entry->next;
    self->queued--;
    self->queued_bytes -= (size_t)natsMsg_GetDataLength(entry->message);
    natsMsg_Destroy(entry->message);
    free(entry);
}

void gbc_feed_begin(gbc_feeds *feeds, uint32_t shard, gbc_mark mark)
{
    gbc_feed_end(feeds, shard);
    gbc_lock(&feeds->monitor);
    feeds->each[shard].has_begun = true;
    feeds->each[shard].last = mark;
    feeds->begun_count++;
    gbc_unlock(&feeds->monitor);
}

void gbc_feed_end(gbc_feeds *feeds, uint32_t shard)
{
    feed *self = &feeds->each[shard];
    gbc_lock(&feeds->monitor);
    drop_consumer(feeds, shard);
    while (self->first) {
        drop_first(self);
    }
    feeds->begun_count -= self->has_begun;
    self->has_begun = false;
    self->awaited = 0;
    gbc_unlock(&feeds->monitor);
}

bool gbc_feed_is_broken(gbc_feeds *feeds, uint32_t shard)
{
    const uint64_t now = gbc_now_ns();
    feed *self = &feeds->each[shard];
    gbc_lock(&feeds->monitor);
    if (self->consumer && self->reconnections != feeds->site->cluster->reconnections) {
        break_feed(feeds, shard, "the connection was lost");
    } else if (self->silent_at_ns && self->silent_at_ns <= now) {
        break_feed(feeds, shard, "the server is silent");
    } else if (self->pull.serial && self->pull.overdue_at_ns <= now) {
        end_pull(feeds, shard);
        pull_if_room(feeds, shard);
    }
    const bool is_broken = !self->consumer;
    gbc_unlock(&feeds->monitor);
    return is_broken;
}

static gb_status check_mark(gbc_feeds *feeds, const char *subject, gbc_mark mark)
{
    natsMsg *entry = NULL;
    jsErrCode code = 0;
    const natsStatus status = js_GetMsg(&entry, feeds->site->cluster->streams, feeds->stream.text,
                                        mark.position, NULL, &code);
    if (status && code != JSNoMessageFoundErr) {
        return gbc_stream_fail(status, code, "read the actors' log");
    }
    const bool is_same = entry && (uint64_t)natsMsg_GetTime(entry) == mark.time_ns &&
                         strcmp(natsMsg_GetSubject(entry), subject) == 0;
    natsMsg_Destroy(entry);
    return is_same ? GB_OK
                   : gb_fail(GB_ERROR_DATA_LOST,
                             "%s has lost message %" PRIu64 ", and perhaps others after it",
                             feeds->stream.text, mark.position);
}

static gb_status make_consumer(gbc_feeds *feeds, uint32_t shard, uint64_t consumer, gbc_mark after,
                               uint64_t wait_ns)
{
    gb_cluster *cluster = feeds->site->cluster;
    const gbc_subject subject = gbc_log_subject(cluster, &feeds->site->token, shard);
    if (after.position > 0) {
        GBC_TRY(check_mark(feeds, subject.text, after));
    }
    const consumer_name name = name_of(feeds, shard, consumer);
    jsConsumerConfig config;
    jsConsumerConfig_Init(&config);
    config.Name = name.text;
    config.FilterSubject = subject.text;
    config.DeliverPolicy = js_DeliverByStartSequence;
    config.OptStartSeq = after.position + 1;
    config.AckPolicy = js_AckNone;
    config.InactiveThreshold = (int64_t)CONSUMER_KEPT_NS;
    config.MemoryStorage = true;
    config.Replicas = 1;
    jsOptions options;
    jsOptions_Init(&options);
    options.Wait = gbc_milliseconds(wait_ns);
    jsErrCode code = 0;
    const natsStatus status =
        js_AddConsumer(NULL, cluster->streams, feeds->stream.text, &config, &options, &code);
    return status ? gbc_stream_fail(status, code, "follow the actors' log") : GB_OK;
}

gb_status gbc_feed_mend(gbc_feeds *feeds, uint32_t shard)
{
    feed *self = &feeds->each[shard];
    const unsigned reconnections = feeds->site->cluster->reconnections;
    gbc_lock(&feeds->monitor);
    drop_consumer(feeds, shard);
    const uint64_t consumer = self->awaited = self->has_begun ? ++feeds->serial : 0;
    const gbc_mark after = self->last;
    const gb_cluster *cluster = feeds->site->cluster;
    const unsigned step = self->tries++ % TRIES_PER_ROUND;
    const bool is_short = cluster->has_elections && step < TRIES_PER_ROUND - 1 &&
                          SHORT_TRY_NS << step < cluster->timeout_ns;
    gbc_unlock(&feeds->monitor);
    if (!consumer) {
        return GB_OK;
    }
    GBC_TRY(make_consumer(feeds, shard, consumer, after,
                          is_short ? SHORT_TRY_NS << step : cluster->timeout_ns));
    gbc_lock(&feeds->monitor);
    self->tries = 0;
    if (self->awaited == consumer) {
        self->consumer = consumer;
        self->delivered = 0;
        self->reconnections = reconnections;
        pull_if_room(feeds, shard);
    }
    gbc_unlock(&feeds->monitor);
    return GB_OK;
}

size_t gbc_feed_peek(gbc_feeds *feeds, uint32_t shard, size_t most_bytes,
                     const gbc_delivery **entries, size_t most)
{
    if (feeds->each[shard].queued == 0) {
        return 0;
    }
    size_t count = 0;
    size_t size_bytes = 0;
    gbc_lock(&feeds->monitor);
    for (const gbc_delivery *entry = feeds->each[shard].first;
         entry && count < most && size_bytes <= most_bytes; entry = entry->next) {
        entries[count++] = entry;
        size_bytes += (size_t)natsMsg_GetDataLength(entry->message);
    }
    gbc_unlock(&feeds->monitor);
    return count;
}

void gbc_feed_pop(gbc_feeds *feeds, uint32_t shard, size_t count)
{
    gbc_lock(&feeds->monitor);
    while (count-- > 0) {
        drop_first(&feeds->each[shard]);
    }
    pull_if_room(feeds, shard);
    gbc_unlock(&feeds->monitor);
}
