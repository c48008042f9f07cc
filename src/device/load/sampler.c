/* Reads sensors on a thread of its own, which is left behind if a driver never answers. */
#include "device/load/sampler.h"

#include <stdlib.h>

struct gbi_sampler {
    gbi_system system;
    gbi_mutex *lock;
    void (*deliver)(void *user, uint64_t cards);
    void *user;
    gbi_workers thread;
    gbi_job job;
    uint64_t cards;
    /* Set for a round. If its thread clears it, the round is delivered; if gbi_sampler_destroy
     * does, the thread never touches the runtime again. */
    atomic_bool is_reading;
    gbi_sample samples[GBI_MAX_DEVICES];
    gbi_sensor *sensors[GBI_MAX_DEVICES];
    uint64_t read_at_ns[GBI_MAX_DEVICES];
};

static void read_card(gbi_sampler *sampler, uint64_t card)
{
    gbi_sample *sample = &sampler->samples[card];
    gbi_sensor **sensor = &sampler->sensors[card];
    if (*sensor == NULL && sample->is_first) {
        *sensor = gbi_sensor_open(&sampler->system, &sample->subject);
    }
    const uint64_t now_ns = gbi_now_ns();
    const uint64_t elapsed_ns = sample->is_first ? 0 : now_ns - sampler->read_at_ns[card];
    sampler->read_at_ns[card] = now_ns;
    sample->kind = *sensor != NULL ? (*sensor)->kind : NULL;
    sample->reading =
        gbi_sensor_read(*sensor, (gbi_moment){elapsed_ns, sample->own_guess,
                                              sample->wants_roll ? &sample->roll : NULL});
}

static void run_round(gbi_job *job)
{
    gbi_sampler *sampler = GBI_CONTAINER(job, gbi_sampler, job);
    GBI_EACH_DEVICE (card, sampler->cards) {
        read_card(sampler, card);
    }
    if (atomic_exchange(&sampler->is_reading, false)) {
        gbi_lock(sampler->lock);
        sampler->deliver(sampler->user, sampler->cards);
        gbi_unlock(sampler->lock);
    }
}

gbi_sampler *gbi_sampler_create(const gbi_system *system, gbi_mutex *lock,
                                void (*deliver)(void *user, uint64_t cards), void *user)
{
    gbi_sampler *sampler = calloc(1, sizeof *sampler);
    if (sampler != NULL) {
        sampler->system = *system;
        sampler->lock = lock;
        sampler->deliver = deliver;
        sampler->user = user;
        sampler->job.run = run_round;
        gbi_workers_init(&sampler->thread, "gb-load", &sampler->system.model, 1, 0);
    }
    return sampler;
}

gbi_sample *gbi_sampler_slot(gbi_sampler *sampler, uint32_t card)
{
    return &sampler->samples[card];
}

gb_status gbi_sampler_begin(gbi_sampler *sampler, uint64_t cards)
{
    GBI_TRY(gbi_workers_ensure_thread(&sampler->thread));
    sampler->cards = cards;
    atomic_store(&sampler->is_reading, true);
    return gbi_workers_post(&sampler->thread, &sampler->job);
}

void gbi_sampler_destroy(gbi_sampler *sampler, bool is_stuck)
{
    if (is_stuck && atomic_exchange(&sampler->is_reading, false)) {
        gbi_process_keep(sampler);
        return;
    }
    gbi_workers_finish(&sampler->thread);
    for (size_t i = 0; i < GBI_MAX_DEVICES; i++) {
        gbi_sensor_close(sampler->sensors[i]);
    }
    free(sampler);
}
