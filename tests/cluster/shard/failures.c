/* Actors keep exact totals and order while workers, in processes of their own, and the server come
 * and go. SOAK_STEPS and SOAK_SEED in the environment set the length and the course of the soak. */
#include "cluster/shard/ledger.h"
#include "roster/announcement.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Of these names, any that run together each have a shard. */
enum { WORKERS = 3 };
static const char *const names[WORKERS] = {"a", "b", "c"};

typedef struct scene {
    const char *cluster;
    uint64_t lease_ns;
    pid_t workers[WORKERS];
    ledger_load load;
} scene;

/* It is not on the stack, which a failed test's load would go on using. */
static scene *begin(const char *cluster, unsigned workers, uint64_t lease_ns)
{
    scene *made = checked_calloc(sizeof *made);
    made->cluster = cluster;
    made->lease_ns = lease_ns;
    for (unsigned index = 0; index < workers; index++) {
        made->workers[index] = ledger_start_worker(cluster, names[index], lease_ns);
    }
    load_open(&made->load, connect_to(server.url, cluster));
    load_start(&made->load);
    assert_eventually(shards_are_spread(made->load.cluster, workers));
    assert_progress(&made->load);
    return made;
}

static void join(scene *now, unsigned index)
{
    load_spur(&now->load);
    now->workers[index] = ledger_start_worker(now->cluster, names[index], now->lease_ns);
}

static void leave(scene *now, unsigned index, int signal_number)
{
    load_spur(&now->load);
    assert_int_equal(process_end(now->workers[index], signal_number),
                     signal_number == SIGTERM ? 0 : 128 + signal_number);
    now->workers[index] = 0;
}

/* Until each shard has had its log trimmed, so that only a checkpoint has its start. */
static void await_checkpoints(scene *now)
{
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        char subjects[32];
        snprintf(subjects, sizeof subjects, "state.ledger.%u.>", shard);
        assert_eventually(stored_count(now->load.cluster, "state", subjects) > 0);
    }
}

static void end(scene *now)
{
    if (now->load.should_run) {
        load_stop(&now->load);
    }
    assert_exact(&now->load);
    load_close(&now->load);
    for (unsigned index = 0; index < WORKERS; index++) {
        if (now->workers[index]) {
            leave(now, index, SIGTERM);
        }
    }
    free(now);
}

static void a_killed_workers_shards_go_on_elsewhere(void **state)
{
    (void)state;
    scene *now = begin("killed", 3, SHORT_LEASE_NS);
    await_checkpoints(now);
    leave(now, 0, SIGKILL);
    assert_progress(&now->load);
    assert_eventually(shards_are_spread(now->load.cluster, 2));
    end(now);
}

static void a_worker_stopped_past_its_lease_does_no_harm_when_it_resumes(void **state)
{
    (void)state;
    scene *now = begin("stopped", 2, SHORT_LEASE_NS);
    load_spur(&now->load);
    assert_int_equal(kill(now->workers[0], SIGSTOP), 0);
    assert_progress(&now->load);
    assert_eventually(shards_are_spread(now->load.cluster, 1));
    /* Its successor purges all that it had yet to read. */
    load_stop(&now->load);
    assert_exact(&now->load);
    assert_eventually(stored_count(now->load.cluster, "log", "log.>") == SHARDS);
    load_start(&now->load);
    load_spur(&now->load);
    assert_int_equal(kill(now->workers[0], SIGCONT), 0);
    assert_eventually(shards_are_spread(now->load.cluster, 2));
    assert_progress(&now->load);
    end(now);
}

static void a_server_restart_loses_nothing(void **state)
{
    (void)state;
    scene *now = begin("restart", 2, SHORT_LEASE_NS);
    await_checkpoints(now);
    static const int signals[] = {SIGINT, SIGKILL};
    for (size_t index = 0; index < COUNT_OF(signals); index++) {
        load_spur(&now->load);
        server_halt(&server, signals[index]);
        server_resume(&server);
        assert_progress(&now->load);
    }
    end(now);
}

/* The lease is as long as the test's patience, so nothing here can have waited for one. */
static void shards_follow_joins_and_drains(void **state)
{
    (void)state;
    scene *now = begin("moves", 1, GBC_LONGEST_LEASE_NS);
    join(now, 1);
    join(now, 2);
    assert_eventually(shards_are_spread(now->load.cluster, 3));
    assert_progress(&now->load);
    leave(now, 0, SIGTERM);
    assert_progress(&now->load);
    leave(now, 1, SIGTERM);
    assert_eventually(shards_are_spread(now->load.cluster, 1));
    end(now);
}

static void actors_outlive_all_their_workers(void **state)
{
    (void)state;
    scene *now = begin("empty", 2, SHORT_LEASE_NS);
    await_checkpoints(now);
    leave(now, 0, SIGTERM);
    leave(now, 1, SIGKILL);
    load_stop(&now->load);
    load_send(&now->load, 20);
    assert_ok(gb_cluster_flush(now->load.sender, PATIENCE_NS));
    join(now, 2);
    assert_exact(&now->load);
    /* All that is left of each shard is one checkpoint, and the last entry that it covers. */
    assert_eventually(stored_count(now->load.cluster, "log", "log.>") == SHARDS &&
                      stored_count(now->load.cluster, "state", "state.>") == SHARDS);
    end(now);
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static unsigned pick(uint64_t *chance, unsigned count)
{
    *chance = *chance * UINT64_C(6364136223846793005) + 1;
    return (unsigned)((*chance >> 33) % count);
}

/* Mishaps overlap, since most steps do not wait for the cluster to get over the last. */
static void soak_step(scene *now, uint64_t *chance, bool *is_stopped)
{
    const unsigned index = pick(chance, WORKERS);
    const unsigned mishap = pick(chance, 10);
    load_spur(&now->load);
    if (mishap == 0) {
        server_halt(&server, pick(chance, 2) ? SIGINT : SIGKILL);
        server_resume(&server);
    } else if (!now->workers[index]) {
        join(now, index);
    } else if (mishap < 3) {
        leave(now, index, SIGKILL);
        is_stopped[index] = false;
    } else if (is_stopped[index] || mishap < 6) {
        is_stopped[index] = !is_stopped[index];
        assert_int_equal(kill(now->workers[index], is_stopped[index] ? SIGSTOP : SIGCONT), 0);
    } else if (mishap < 8) {
        leave(now, index, SIGTERM);
    } else {
        assert_progress(&now->load);
    }
    usleep(1000 * pick(chance, 1U << pick(chance, 10)));
}

static void totals_stay_exact_through_random_mishaps(void **state)
{
    (void)state;
    uint64_t chance = setting("SOAK_SEED", gbc_random());
    printf("SOAK_SEED=%" PRIu64 "\n", chance);
    scene *now = begin("soak", WORKERS, SHORT_LEASE_NS);
    bool is_stopped[WORKERS] = {0};
    for (uint64_t steps = setting("SOAK_STEPS", 12); steps > 0; steps--) {
        soak_step(now, &chance, is_stopped);
    }
    for (unsigned index = 0; index < WORKERS; index++) {
        if (now->workers[index]) {
            assert_int_equal(kill(now->workers[index], SIGCONT), 0);
        } else {
            join(now, index);
        }
    }
    assert_progress(&now->load);
    end(now);
}

int main(int count, char **arguments)
{
    if (count == 5) {
        return ledger_serve(arguments[1], arguments[2], arguments[3],
                            strtoull(arguments[4], NULL, 10));
    }
    if (count == 2) {
        cmocka_set_test_filter(arguments[1]);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_workers_shards_go_on_elsewhere),
        cmocka_unit_test(a_worker_stopped_past_its_lease_does_no_harm_when_it_resumes),
        cmocka_unit_test(a_server_restart_loses_nothing),
        cmocka_unit_test(shards_follow_joins_and_drains),
        cmocka_unit_test(actors_outlive_all_their_workers),
        cmocka_unit_test(totals_stay_exact_through_random_mishaps),
    };
    server_start(&server, "");
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    server_remove(&server);
    return failures;
}
