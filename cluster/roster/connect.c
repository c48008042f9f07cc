/* The life of a gb_cluster: a connection and its roster. */
#include "roster/roster.h"

#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_TIMEOUT_NS (5 * GBC_SECOND)
enum { MOST_REPLICAS = 5 };

static gb_status take_settings(gb_cluster *cluster, const gb_cluster_desc *desc)
{
    if (desc->reserved) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "gb_cluster_desc's `reserved` must be 0");
    }
    if (desc->replicas > MOST_REPLICAS) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "JetStream keeps %d replicas at most, not %u",
                       MOST_REPLICAS, desc->replicas);
    }
    GBC_TRY(gbc_name_from(desc->name ? desc->name : "default", "cluster", &cluster->name));
    cluster->replicas = desc->replicas ? desc->replicas : 1;
    cluster->timeout_ns = desc->timeout_ns ? desc->timeout_ns : DEFAULT_TIMEOUT_NS;
    cluster->log = desc->log;
    cluster->log_user = desc->log_user;
    cluster->log_level = desc->log_level ? desc->log_level : GB_LOG_WARN;
    return GB_OK;
}

static gb_status open_cluster(gb_cluster *cluster, const gb_cluster_desc *given)
{
    gb_cluster_desc desc;
    GBC_TRY(gbc_read_desc(given, &desc, sizeof desc, "gb_cluster_desc"));
    GBC_TRY(take_settings(cluster, &desc));
    GBC_TRY(gbc_connection_open(cluster, &desc));
    return gbc_roster_start(cluster, &cluster->roster);
}

typedef struct opening {
    gb_cluster *cluster;
    const gb_cluster_desc *desc;
    gb_status status;
    char sentence[1024];
} opening;

static void *run_opening(void *user)
{
    opening *job = user;
    job->status = open_cluster(job->cluster, job->desc);
    snprintf(job->sentence, sizeof job->sentence, "%s", gb_last_error());
    return NULL;
}

/* libnats's threads then inherit one that takes no signals, while the caller's still takes them. */
static gb_status open_on_a_thread(gb_cluster *cluster, const gb_cluster_desc *desc)
{
    opening job = {.cluster = cluster, .desc = desc};
    pthread_t thread;
    GBC_TRY(gbc_thread_start("gb-nats", run_opening, &job, &thread));
    pthread_join(thread, NULL);
    return job.status ? gb_fail(job.status, "%s", job.sentence) : GB_OK;
}

gb_status gb_cluster_connect(const gb_cluster_desc *desc, gb_cluster **cluster)
{
    if (!cluster) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "there is nowhere to put the cluster's handle");
    }
    *cluster = NULL;
    GBC_TRY(gbc_check_process());
    gb_cluster *made = gbc_allocate(sizeof *made);
    if (!made) {
        return GB_ERROR_OUT_OF_MEMORY;
    }
    made->references = 1;
    gbc_monitor_init(&made->monitor);
    const gb_status status = open_on_a_thread(made, desc);
    if (status) {
        gb_cluster_release(made);
        return status;
    }
    *cluster = made;
    return GB_OK;
}

void gb_cluster_release(gb_cluster *cluster)
{
    if (!cluster || gbc_check_process() || --cluster->references > 0) {
        return;
    }
    gbc_roster_stop(cluster->roster);
    gbc_connection_close(cluster);
    gbc_monitor_finish(&cluster->monitor);
    free(cluster->credentials_path);
    free(cluster);
}
