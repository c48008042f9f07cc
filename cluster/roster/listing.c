/* Shows the roster to the application. */
#include "roster/roster.h"

#include <stdlib.h>

/* Names and announcements in turn, so that the visits need no lock. */
typedef struct copy {
    gbc_writer all;
    gbc_writer one;
} copy;

static void copy_worker(void *user, const char *name, const gbc_announcement *announcement)
{
    copy *to = user;
    gbc_announcement_write(announcement, &to->one);
    to->all.has_failed |= to->one.has_failed;
    gbc_put_text(&to->all, name);
    gbc_put_u64(&to->all, to->one.size_bytes);
    gbc_put_bytes(&to->all, to->one.bytes, to->one.size_bytes);
}

static gb_status show(const char *name, const gbc_announcement *worker,
                      void (*visit)(void *user, const gb_worker_info *info), void *user)
{
    const gb_worker_device **devices = gbc_allocate(worker->device_count * sizeof *devices);
    const gb_worker_type **types = gbc_allocate(worker->type_count * sizeof *types);
    const gb_status status = devices && types ? GB_OK : GB_ERROR_OUT_OF_MEMORY;
    if (status == GB_OK) {
        gb_worker_info info = {.struct_size = sizeof info,
                               .is_draining = worker->standing == GBC_DRAINING,
                               .name = name,
                               .version = worker->version,
                               .lease_ns = worker->lease_ns,
                               .kernel_count = worker->kernel_count,
                               .client_count = worker->client_count,
                               .devices = devices,
                               .device_count = worker->device_count,
                               .types = types,
                               .type_count = worker->type_count};
        for (size_t index = 0; index < info.device_count; index++) {
            devices[index] = &worker->devices[index];
            info.backlog += worker->devices[index].backlog;
        }
        for (size_t index = 0; index < info.type_count; index++) {
            types[index] = &worker->types[index];
        }
        visit(user, &info);
    }
    free(devices);
    free(types);
    return status;
}

gb_status gb_cluster_list_workers(gb_cluster *cluster,
                                  void (*visit)(void *user, const gb_worker_info *info), void *user)
{
    GBC_TRY(gbc_check_process());
    if (!cluster || !visit) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "listing workers needs a cluster and a function");
    }
    GBC_TRY(gbc_roster_refresh(cluster->roster));
    copy workers = {0};
    gbc_roster_each(cluster->roster, copy_worker, &workers);
    gb_status status = gbc_writer_check(&workers.all);
    gbc_reader reader = {.next = workers.all.bytes, .left_bytes = workers.all.size_bytes};
    while (status == GB_OK && reader.left_bytes > 0) {
        const char *name = gbc_get_text(&reader, GB_MAX_CLUSTER_NAME_LENGTH);
        const uint64_t size_bytes = gbc_get_u64(&reader);
        gbc_announcement *worker = NULL;
        status = gbc_announcement_read(gbc_get_bytes(&reader, size_bytes), size_bytes, &worker);
        if (worker) {
            status = show(name, worker, visit, user);
        }
        free(worker);
    }
    gbc_writer_free(&workers.all);
    gbc_writer_free(&workers.one);
    return status;
}
