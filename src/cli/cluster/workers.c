/* `gpubridge cluster`: the live workers, for people or as JSON. */
#include "cluster/connect.h"

#include "top/name.h"

#include <inttypes.h>

#define GIB ((double)(1 << 30))

/* Other machines chose all of these words. */
static void print_clean(const char *before, const char *words)
{
    char text[256];
    name_clean(words, text, sizeof text);
    printf("%s%s", before, text);
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_worker(void *user, const gb_worker_info *worker)
{
    size_t *count = user;
    print_clean((*count)++ > 0 ? "\n" : "", worker->name);
    printf("  %s", worker->is_draining ? "draining" : "serving");
    print_clean(", version ", worker->version);
    printf(", lease %g s\n  work     %" PRIu32 " kernel%s, %" PRIu32 " client%s, %" PRIu64
           " queued\n",
           (double)worker->lease_ns / 1e9, worker->kernel_count, plural(worker->kernel_count),
           worker->client_count, plural(worker->client_count), worker->backlog);
    for (size_t i = 0; i < worker->device_count; i++) {
        const gb_worker_device *device = worker->devices[i];
        print_clean("  device   ", device->selector);
        print_clean("  ", device->name);
        printf(", speed %.1f, %.1f of %.1f GiB free, %" PRIu64 " queued\n", device->speed,
               (double)device->free_memory_bytes / GIB, (double)device->memory_bytes / GIB,
               device->backlog);
    }
    for (size_t i = 0; i < worker->type_count; i++) {
        print_clean("  actors   ", worker->types[i]->id);
        printf(", %" PRIu32 " shard%s\n", worker->types[i]->shards,
               plural(worker->types[i]->shards));
    }
}

static void print_text(const char *before, const char *text)
{
    fputs(before, stdout);
    name_print_json(stdout, text);
}

static void print_json(void *user, const gb_worker_info *worker)
{
    size_t *count = user;
    fputs((*count)++ > 0 ? ",\n" : "{\"workers\": [\n", stdout);
    print_text("  {\"name\": ", worker->name);
    print_text(", \"version\": ", worker->version);
    printf(", \"draining\": %s, \"lease_ns\": %" PRIu64 ", \"backlog\": %" PRIu64
           ", \"kernel_count\": %" PRIu32 ", \"client_count\": %" PRIu32 ", \"devices\": [",
           worker->is_draining ? "true" : "false", worker->lease_ns, worker->backlog,
           worker->kernel_count, worker->client_count);
    for (size_t i = 0; i < worker->device_count; i++) {
        const gb_worker_device *device = worker->devices[i];
        print_text(i > 0 ? ", {\"selector\": " : "{\"selector\": ", device->selector);
        print_text(", \"name\": ", device->name);
        printf(", \"kind\": \"%s\", \"speed\": %g, \"memory_bytes\": %" PRIu64
               ", \"free_memory_bytes\": %" PRIu64 ", \"backlog\": %" PRIu64 "}",
               device_kind_name(device->kind), device->speed, device->memory_bytes,
               device->free_memory_bytes, device->backlog);
    }
    fputs("], \"types\": [", stdout);
    for (size_t i = 0; i < worker->type_count; i++) {
        print_text(i > 0 ? ", {\"id\": " : "{\"id\": ", worker->types[i]->id);
        printf(", \"shards\": %" PRIu32 "}", worker->types[i]->shards);
    }
    fputs("]}", stdout);
}

gb_status command_cluster(const request *given)
{
    name_follow_locale();
    connection link;
    TRY(connection_open(given, &link));
    size_t count = 0;
    outcome result = {GB_OK, ""};
    outcome_add(&result, link.cluster_list_workers(
                             link.cluster, given->json ? print_json : print_worker, &count));
    link.cluster_release(link.cluster);
    TRY(outcome_end(&result));
    if (given->json) {
        puts(count > 0 ? "\n]}" : "{\"workers\": []}");
    } else if (count == 0) {
        printf("The cluster %s has no workers; `gpubridge serve` starts one.\n", link.name);
    }
    return GB_OK;
}
