/* The sending side of cluster actors, against a real server and an owner that the test plays. */
#include "cluster/send/fixture.h"

#include <string.h>

test_server server;
test_owner owner;
gb_cluster_actors *actors;

void begin(uint32_t shard_count)
{
    owner = owner_start(server.url, shard_count);
    assert_ok(gb_cluster_actors_open(owner.cluster, OWNED_TYPE, PATIENCE_NS, &actors));
}

void begin_with_log(uint32_t shard_count)
{
    begin(shard_count);
    owner_make_log(&owner, NO_LIMIT, true);
}

void finish(void)
{
    assert_ok(gb_cluster_actors_close(actors, PATIENCE_NS));
    owner_stop(&owner);
}

gb_cluster_actors_stats stats(void)
{
    gb_cluster_actors_stats counts = {.struct_size = sizeof counts};
    assert_ok(gb_cluster_actors_get_stats(actors, &counts));
    return counts;
}

gb_status tell(uint64_t id, int32_t amount)
{
    return gb_cluster_tell(actors, id, ADD, GB_BYTES(amount), PATIENCE_NS);
}

int32_t amount_at(const gbc_run *run, size_t index)
{
    int32_t amount = 0;
    memcpy(&amount, run->messages + index * sizeof amount, sizeof amount);
    return amount;
}

int main(void)
{
    server_start(&server, "max_payload: 32768");
    int failures = run_tell_cases();
    failures += run_ask_cases();
    server_remove(&server);
    return failures;
}
