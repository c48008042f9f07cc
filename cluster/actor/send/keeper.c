/* The thread that does for a handle what is due at some time. */
#include "actor/send/handle.h"

void gbc_keeper_wake_by(gb_cluster_actors *actors, uint64_t when_ns)
{
    if (when_ns < actors->wake_at_ns) {
        actors->wake_at_ns = when_ns;
        gbc_lock(&actors->alarm);
        actors->is_alarmed = true;
        gbc_wake_all(&actors->alarm);
        gbc_unlock(&actors->alarm);
    }
}

static void sleep_until(gb_cluster_actors *actors, uint64_t when_ns)
{
    gbc_lock(&actors->alarm);
    while (!actors->is_alarmed && gbc_wait_until(&actors->alarm, when_ns)) {
    }
    actors->is_alarmed = false;
    gbc_unlock(&actors->alarm);
}

void *gbc_keeper_run(void *user)
{
    gb_cluster_actors *actors = user;
    unsigned seen = actors->cluster->reconnections;
    gbc_lock(&actors->monitor);
    while (!actors->is_closed) {
        const uint64_t now_ns = gbc_now_ns();
        if (now_ns >= actors->wake_at_ns) {
            const unsigned reconnections = actors->cluster->reconnections;
            const uint64_t for_asks_ns = gbc_asks_keep(actors, now_ns, reconnections != seen);
            const uint64_t for_drafts_ns = gbc_outbox_keep(actors, now_ns);
            actors->wake_at_ns = for_asks_ns < for_drafts_ns ? for_asks_ns : for_drafts_ns;
            seen = reconnections;
        }
        const uint64_t wake_at_ns = actors->wake_at_ns;
        gbc_unlock(&actors->monitor);
        sleep_until(actors, wake_at_ns);
        gbc_lock(&actors->monitor);
    }
    gbc_unlock(&actors->monitor);
    return NULL;
}
