/* Claims, checkpoints and feeds, step by step, for workers that do nothing on their own. */
#include "actor/shard/checkpoint.h"
#include "actor/shard/claim.h"
#include "actor/shard/errand.h"
#include "actor/shard/offer.h"
#include "actor/shard/purge.h"
#include "cluster/shard/cases.h"
#include "cluster/shard/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct owner {
    gbc_site site;
    uint64_t term;
    gbc_claim claim;
} owner;

static void arrive(owner *self, const char *cluster, const char *name)
{
    *self = (owner){.site = {.id = "t", .token = {"t"}, .shard_count = 1}};
    self->site.cluster = connect_to(server.url, cluster);
    gbc_monitor_init(&self->site.bell);
    assert_ok(gbc_offer_streams(self->site.cluster));
    assert_ok(gb_worker_start(self->site.cluster, cpu_runtime(),
                              GB_DESC(gb_worker_desc, .name = name,
                                      .flags = GB_WORKER_NO_KERNELS | GB_WORKER_NO_ACTORS,
                                      .lease_ns = GBC_LONGEST_LEASE_NS),
                              &self->site.worker));
    self->term = gbc_worker_term(self->site.worker);
}

/* Its term ends, though it does not know. */
static void lose_lease(owner *self)
{
    if (self->site.worker) {
        gb_runtime *runtime = self->site.worker->runtime;
        assert_ok(gb_worker_stop(self->site.worker, PATIENCE_NS));
        gb_runtime_destroy(runtime);
        self->site.worker = NULL;
    }
}

static void depart(owner *self)
{
    lose_lease(self);
    gb_cluster_release(self->site.cluster);
    gbc_monitor_finish(&self->site.bell);
}

static gb_status take(owner *self)
{
    return gbc_claim_take(&self->site, 0, self->term, &self->claim);
}

static gb_status commit(owner *self, const gbc_checkpoint *checkpoint)
{
    return gbc_claim_update(&self->site, 0, checkpoint, true, &self->claim);
}

static uint64_t log_entry(owner *self, const void *bytes, size_t size_bytes)
{
    jsPubAck *answer = NULL;
    assert_int_equal(js_Publish(&answer, self->site.cluster->streams,
                                gbc_log_subject(self->site.cluster, &self->site.token, 0).text,
                                bytes, (int)size_bytes, NULL, NULL),
                     NATS_OK);
    const uint64_t position = answer->Sequence;
    jsPubAck_Destroy(answer);
    return position;
}

/* It covers a new entry of the log, and is not committed. */
static gbc_checkpoint store(owner *self, uint64_t serial, const void *bytes, size_t size_bytes)
{
    gbc_checkpoint checkpoint = {.covers = {.position = log_entry(self, "e", 1)},
                                 .epoch = self->claim.record.epoch,
                                 .serial = serial,
                                 .size_bytes = size_bytes,
                                 .host_bytes = 1};
    assert_ok(gbc_checkpoint_store(&self->site, 0, bytes, &checkpoint));
    return checkpoint;
}

static void assert_has_checkpoint(owner *self, const void *bytes, size_t size_bytes)
{
    gbc_writer fetched = {0};
    assert_ok(gbc_checkpoint_fetch(&self->site, 0, &self->claim.record.checkpoint, &fetched));
    assert_int_equal(fetched.size_bytes, size_bytes);
    assert_same_bytes(fetched.bytes, bytes, size_bytes);
    gbc_writer_free(&fetched);
}

static void a_stale_owner_can_neither_commit_nor_purge_what_its_successor_needs(void **state)
{
    (void)state;
    owner old;
    owner next;
    arrive(&old, "stale", "old");
    arrive(&next, "stale", "next");
    assert_ok(take(&old));
    store(&old, 1, GB_BYTES("orphan"));
    const gbc_checkpoint first = store(&old, 2, GB_BYTES("first"));
    assert_ok(commit(&old, &first));
    assert_status(take(&next), GB_NOT_READY);

    lose_lease(&old);
    assert_ok(take(&next));
    assert_int_equal(next.claim.record.epoch, 2);
    const gbc_checkpoint second = store(&next, 1, GB_BYTES("second"));
    const gbc_checkpoint late = store(&old, 3, GB_BYTES("late"));
    assert_status(commit(&old, &late), GB_NOT_READY);
    assert_false(old.claim.may_hold);
    assert_ok(gbc_checkpoint_trim(&old.site, 0, &old.claim.record.checkpoint, NULL));
    assert_ok(gbc_checkpoint_sweep(&old.site, 0, &old.claim.record));
    assert_int_equal(stored_count(next.site.cluster, "state", "state.>"), 2);
    assert_int_equal(stored_count(next.site.cluster, "log", "log.>"), 3);
    assert_has_checkpoint(&next, GB_BYTES("first"));

    assert_ok(commit(&next, &second));
    assert_ok(gbc_checkpoint_trim(&next.site, 0, &second, NULL));
    assert_int_equal(stored_count(next.site.cluster, "state", "state.>"), 1);
    assert_has_checkpoint(&next, GB_BYTES("second"));
    depart(&old);
    depart(&next);
}

static gb_status mend_from_a_missing_entry(owner *self, uint64_t term)
{
    gbc_errand errand = {.kind = GBC_MEND, .site = &self->site, .term = term};
    gbc_clerks *clerks = NULL;
    assert_ok(gbc_feeds_start(&self->site, &errand.feeds));
    assert_ok(gbc_clerks_start(&clerks));
    gbc_feed_begin(errand.feeds, 0, (gbc_mark){.position = 1000});
    gbc_clerks_send(clerks, &errand);
    assert_eventually(errand.is_done);
    gbc_clerks_stop(clerks);
    gbc_feeds_stop(errand.feeds);
    return errand.status;
}

static void what_a_successor_may_have_trimmed_is_not_called_lost(void **state)
{
    (void)state;
    owner self;
    arrive(&self, "alarm", "self");
    assert_int_equal(mend_from_a_missing_entry(&self, self.term), GB_ERROR_DATA_LOST);
    assert_int_equal(mend_from_a_missing_entry(&self, self.term + 1), GB_NOT_READY);
    depart(&self);
}

static void deleting_one_by_one_takes_just_what_a_purge_would(void **state)
{
    (void)state;
    owner self;
    arrive(&self, "each", "self");
    gb_cluster *cluster = self.site.cluster;
    const gbc_subject own = gbc_subject_of(cluster, "log.t.0");
    const gbc_subject other = gbc_subject_of(cluster, "log.t.00");
    gbc_writer known = {0};
    uint64_t position = 0;
    for (unsigned index = 0; index < 100; index++) {
        assert_ok(gbc_publish(cluster, other.text, NULL, "o", 1));
        position = log_entry(&self, "e", 1);
        if (index % 10 != 0) {
            gbc_put_bytes(&known, GB_BYTES(position));
        }
    }
    for (unsigned times = 0; times < 2; times++) {
        assert_ok(gbc_purge_one_by_one(&self.site, "log", own.text, position, &known));
        assert_int_equal(stored_count(cluster, "log", "log.t.0"), 1);
        assert_int_equal(stored_count(cluster, "log", "log.t.00"), 100);
    }
    gbc_writer_free(&known);

    store(&self, 1, GB_BYTES("first"));
    store(&self, 2, GB_BYTES("second"));
    self.claim.record.checkpoint = store(&self, 3, GB_BYTES("third"));
    const gbc_subject attempts = gbc_subject_of(cluster, "state.t.0.>");
    assert_ok(gbc_purge_one_by_one(&self.site, "state", attempts.text,
                                   self.claim.record.checkpoint.first_chunk, NULL));
    assert_int_equal(stored_count(cluster, "state", "state.>"), 1);
    assert_has_checkpoint(&self, GB_BYTES("third"));
    assert_ok(gbc_purge_one_by_one(&self.site, "state", attempts.text, GBC_PURGE_ALL, NULL));
    assert_int_equal(stored_count(cluster, "state", "state.>"), 0);
    depart(&self);
}

/* A lost answer leaves the writer with the revision from before. */
static void a_write_whose_answer_was_lost_is_found_by_the_next(void **state)
{
    (void)state;
    owner self;
    owner next;
    arrive(&self, "doubt", "self");
    arrive(&next, "doubt", "next");
    assert_ok(take(&self));
    const gbc_claim before = self.claim;
    const gbc_checkpoint first = store(&self, 1, GB_BYTES("first"));
    assert_ok(commit(&self, &first));
    self.claim = before;
    assert_ok(commit(&self, NULL));
    assert_has_checkpoint(&self, GB_BYTES("first"));

    const uint64_t revision = self.claim.revision;
    assert_ok(take(&self));
    self.claim.revision = revision;
    const gbc_claim held = self.claim;
    assert_ok(gbc_claim_update(&self.site, 0, NULL, false, &self.claim));
    assert_ok(take(&next));
    assert_has_checkpoint(&next, GB_BYTES("first"));

    self.claim = held;
    assert_status(gbc_claim_update(&self.site, 0, NULL, false, &self.claim), GB_NOT_READY);
    assert_status(take(&self), GB_NOT_READY);
    depart(&self);
    depart(&next);
}

static void a_checkpoint_of_many_chunks_comes_back_whole_or_not_at_all(void **state)
{
    (void)state;
    enum { SIZE_BYTES = 1200001 };
    uint8_t *bytes = checked_calloc(SIZE_BYTES);
    for (size_t index = 0; index < SIZE_BYTES; index++) {
        bytes[index] = (uint8_t)(index % 251);
    }
    owner self;
    arrive(&self, "chunks", "self");
    assert_ok(take(&self));
    gbc_checkpoint checkpoint = store(&self, 1, bytes, SIZE_BYTES);
    assert_int_equal(checkpoint.last_chunk - checkpoint.first_chunk, 2);
    assert_ok(commit(&self, &checkpoint));
    assert_ok(gbc_checkpoint_trim(&self.site, 0, &checkpoint, NULL));
    assert_int_equal(stored_count(self.site.cluster, "log", "log.>"), 1);
    assert_has_checkpoint(&self, bytes, SIZE_BYTES);

    gbc_writer fetched = {0};
    checkpoint.checksum++;
    assert_fails(gbc_checkpoint_fetch(&self.site, 0, &checkpoint, &fetched), GB_ERROR_DAMAGED,
                 "wrong checksum");
    gbc_writer_free(&fetched);
    checkpoint.size_bytes = UINT64_C(1) << 60;
    assert_fails(gbc_checkpoint_fetch(&self.site, 0, &checkpoint, &fetched), GB_ERROR_DAMAGED,
                 "out of place");
    free(bytes);
    depart(&self);
}

/* Pops the next entry, and mends the feed as a keeper would. */
static bool next_is(gbc_feeds *feeds, uint64_t position, size_t size_bytes)
{
    const gbc_delivery *entry = NULL;
    if (gbc_feed_peek(feeds, 0, 0, &entry, 1) == 0) {
        if (gbc_feed_is_broken(feeds, 0)) {
            assert_ok(gbc_feed_mend(feeds, 0));
        }
        return false;
    }
    assert_int_equal(entry->mark.position, position);
    assert_int_equal(natsMsg_GetDataLength(entry->message), size_bytes);
    gbc_feed_pop(feeds, 0, 1);
    return true;
}

static gbc_subject call_of_consumer(gb_cluster *cluster, const char *call)
{
    const gbc_subject stream = gbc_stream_name(cluster, "log");
    jsConsumerNamesList *names = NULL;
    assert_int_equal(js_ConsumerNames(&names, cluster->streams, stream.text, NULL, NULL), NATS_OK);
    gbc_subject subject;
    snprintf(subject.text, sizeof subject.text, "$JS.API.CONSUMER.%s.%.100s.%s", call, stream.text,
             names->List[names->Count - 1]);
    jsConsumerNamesList_Destroy(names);
    return subject;
}

static void request(gb_cluster *cluster, const char *subject, const char *text)
{
    natsSubscription *answers = NULL;
    natsMsg *answer = NULL;
    const gbc_subject inbox = gbc_new_inbox(cluster);
    assert_int_equal(natsConnection_SubscribeSync(&answers, cluster->connection, inbox.text),
                     NATS_OK);
    assert_ok(gbc_publish(cluster, subject, inbox.text, text, strlen(text)));
    assert_int_equal(natsSubscription_NextMsg(&answer, answers, gbc_milliseconds(PATIENCE_NS)),
                     NATS_OK);
    natsMsg_Destroy(answer);
    assert_int_equal(natsSubscription_Unsubscribe(answers), NATS_OK);
    assert_int_equal(natsConnection_Flush(cluster->connection), NATS_OK);
    natsSubscription_Destroy(answers);
}

static void a_feed_has_no_gap_after_a_lost_delivery_or_a_lost_consumer(void **state)
{
    (void)state;
    enum { ENTRIES = 600, MOST_QUEUED = 512 };
    owner self;
    arrive(&self, "feed", "self");
    gb_cluster *cluster = self.site.cluster;
    for (unsigned count = 0; count < ENTRIES; count++) {
        log_entry(&self, "e", 1);
    }
    gbc_feeds *feeds = NULL;
    assert_ok(gbc_feeds_start(&self.site, &feeds));
    gbc_feed_begin(feeds, 0, (gbc_mark){0});
    assert_ok(gbc_feed_mend(feeds, 0));

    /* It stops with a full queue, and the next delivery goes astray. */
    const gbc_delivery *queued[ENTRIES];
    assert_eventually(gbc_feed_peek(feeds, 0, SIZE_MAX, queued, ENTRIES) >= MOST_QUEUED / 2);
    request(cluster, call_of_consumer(cluster, "MSG.NEXT").text, "1");
    assert_in_range(gbc_feed_peek(feeds, 0, SIZE_MAX, queued, ENTRIES), 1, MOST_QUEUED);
    for (uint64_t position = 1; position <= ENTRIES; position++) {
        assert_eventually(next_is(feeds, position, 1));
    }

    request(cluster, call_of_consumer(cluster, "DELETE").text, "");
    const uint64_t position = log_entry(&self, "ee", 2);
    assert_eventually(next_is(feeds, position, 2));
    gbc_feeds_stop(feeds);
    depart(&self);
}

static void a_feed_takes_entries_that_are_larger_than_its_share_of_memory(void **state)
{
    (void)state;
    static const size_t sizes[] = {10, 900000, 3000, 3000, 70000, 1};
    owner self;
    arrive(&self, "wide", "self");
    self.site.shard_count = GBC_MOST_SHARDS;
    gbc_feeds *feeds = NULL;
    assert_ok(gbc_feeds_start(&self.site, &feeds));
    for (uint32_t shard = 0; shard < GBC_MOST_SHARDS; shard++) {
        gbc_feed_begin(feeds, shard, (gbc_mark){0});
    }
    void *bytes = checked_calloc(MIB);
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        log_entry(&self, bytes, sizes[index]);
    }
    for (size_t index = 0; index < COUNT_OF(sizes); index++) {
        assert_eventually(next_is(feeds, index + 1, sizes[index]));
    }
    /* An entry of that number, but of another time, means that the server has lost data. */
    gbc_feed_begin(feeds, 0, (gbc_mark){.position = 1, .time_ns = 1});
    assert_fails(gbc_feed_mend(feeds, 0), GB_ERROR_DATA_LOST, "has lost message 1");
    free(bytes);
    gbc_feeds_stop(feeds);
    depart(&self);
}

int run_storage_cases(void)
{
    const struct CMUnitTest storage[] = {
        cmocka_unit_test(a_stale_owner_can_neither_commit_nor_purge_what_its_successor_needs),
        cmocka_unit_test(deleting_one_by_one_takes_just_what_a_purge_would),
        cmocka_unit_test(what_a_successor_may_have_trimmed_is_not_called_lost),
        cmocka_unit_test(a_write_whose_answer_was_lost_is_found_by_the_next),
        cmocka_unit_test(a_checkpoint_of_many_chunks_comes_back_whole_or_not_at_all),
        cmocka_unit_test(a_feed_has_no_gap_after_a_lost_delivery_or_a_lost_consumer),
        cmocka_unit_test(a_feed_takes_entries_that_are_larger_than_its_share_of_memory),
    };
    return cmocka_run_group_tests(storage, NULL, NULL);
}
