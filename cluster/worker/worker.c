/* Starts, drains and stops a worker's services. */
#include "actor/shard/service.h"
#include "launch/server/service.h"
#include "worker/crash.h"
#include "worker/lease.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_LEASE_NS (5 * GBC_SECOND)

static const gbc_service *const services[GBC_MOST_SERVICES] = {
    &gbc_launch_service,
    &gbc_actor_service,
};

static gb_status check_desc(gb_worker_desc *desc)
{
    desc->lease_ns = desc->lease_ns ? desc->lease_ns : DEFAULT_LEASE_NS;
    if (desc->lease_ns < GBC_SHORTEST_LEASE_NS || desc->lease_ns > GBC_LONGEST_LEASE_NS) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a worker's lease is from 200 ms to 60 s");
    }
    const uint32_t known = GB_WORKER_NO_KERNELS | GB_WORKER_NO_ACTORS | GB_WORKER_REPORT_CRASHES;
    if (desc->flags & ~known || desc->reserved) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "gb_worker_desc has an unknown flag, or `reserved` is not 0");
    }
    return GB_OK;
}

static gb_status start(gb_worker *worker, const gb_worker_desc *given)
{
    GBC_TRY(gbc_read_desc(given, &worker->desc, sizeof worker->desc, "gb_worker_desc"));
    GBC_TRY(check_desc(&worker->desc));
    const char *name = worker->desc.name;
    worker->desc.name = NULL;
    GBC_TRY(worker->desc.flags & GB_WORKER_REPORT_CRASHES ? gbc_crash_watch(worker) : GB_OK);
    worker->desc.flags &= ~(uint32_t)GB_WORKER_REPORT_CRASHES; /* the others are announced */
    GBC_TRY(gbc_lease_take(worker, name));
    for (size_t index = 0; index < GBC_MOST_SERVICES; index++) {
        if (services[index] && !(worker->desc.flags & services[index]->off_flag)) {
            GBC_TRY(services[index]->start(worker, &worker->states[index]));
            gbc_lock(&worker->services_monitor);
            worker->services[index] = services[index];
            gbc_unlock(&worker->services_monitor);
        }
    }
    gbc_lock(&worker->monitor);
    worker->has_started = true;
    gbc_unlock(&worker->monitor);
    const gbc_retries retries = gbc_retries_begin(worker->cluster);
    gb_status status;
    do {
        status = gbc_lease_announce_and_wait(worker, GB_WAIT_FOREVER);
    } while (gbc_should_retry(&retries, &status));
    GBC_TRY(status);
    gbc_log(worker->cluster, GB_LOG_INFO, "%s is serving", worker->name.text);
    return GB_OK;
}

static void stop(gb_worker *worker)
{
    for (size_t index = 0; index < GBC_MOST_SERVICES; index++) {
        gbc_lock(&worker->services_monitor);
        const gbc_service *service = worker->services[index];
        worker->services[index] = NULL;
        gbc_unlock(&worker->services_monitor);
        if (service) {
            service->stop(worker->states[index]);
        }
    }
    gbc_crash_unwatch(worker);
    gbc_lease_give_up(worker);
    gb_cluster_release(worker->cluster);
    gbc_monitor_finish(&worker->services_monitor);
    gbc_monitor_finish(&worker->monitor);
    free(worker);
}

/* Stopping makes calls that set the sentence too. */
static gb_status stop_and_return(gb_worker *worker, gb_status status)
{
    char sentence[1024];
    snprintf(sentence, sizeof sentence, "%s", gb_last_error());
    stop(worker);
    return status ? gb_fail(status, "%s", sentence) : GB_OK;
}

gb_status gb_worker_start(gb_cluster *cluster, gb_runtime *runtime, const gb_worker_desc *desc,
                          gb_worker **worker)
{
    if (worker) {
        *worker = NULL;
    }
    GBC_TRY(gbc_check_process());
    if (!cluster || !runtime || !worker) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "a worker needs a cluster, a runtime and a place for its handle");
    }
    gb_worker *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->cluster = gbc_cluster_retain(cluster);
    made->runtime = runtime;
    made->run = gbc_random();
    made->standing = GBC_SERVING;
    gbc_monitor_init(&made->services_monitor);
    gbc_monitor_init(&made->monitor);
    const gb_status status = start(made, desc);
    if (status) {
        return stop_and_return(made, status);
    }
    *worker = made;
    return GB_OK;
}

const char *gb_worker_name(const gb_worker *worker)
{
    return worker ? worker->name.text : "";
}

static gb_status drain(gb_worker *worker, uint64_t deadline_ns)
{
    gbc_log(worker->cluster, GB_LOG_INFO, "%s is draining", worker->name.text);
    gbc_lock(&worker->monitor);
    worker->standing = GBC_DRAINING;
    gbc_unlock(&worker->monitor);
    gbc_lease_announce_and_wait(worker, deadline_ns);
    for (size_t index = 0; index < GBC_MOST_SERVICES; index++) {
        if (worker->services[index]) {
            worker->services[index]->begin_drain(worker->states[index]);
        }
    }
    for (size_t index = 0; index < GBC_MOST_SERVICES; index++) {
        if (worker->services[index]) {
            GBC_TRY(worker->services[index]->finish_drain(worker->states[index], deadline_ns));
        }
    }
    return GB_OK;
}

gb_status gb_worker_stop(gb_worker *worker, uint64_t timeout_ns)
{
    if (!worker) {
        return GB_OK;
    }
    GBC_TRY(gbc_check_process());
    return stop_and_return(worker, drain(worker, gbc_deadline_after(timeout_ns)));
}
