/* Finds a card's DRM clients, and compares their counters from one reading to the next. */
#include "device/load/clients.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A search looks at every descriptor of every process, so most readings do without. */
#define SEARCH_PERIOD_NS 1000000000

#define INFO_BYTES 8192
#define MOST_MEMORY (UINT64_C(1) << 60)

/* The engines that run kernels, by the names of i915, xe and amdgpu. Video and copies do not hold a
 * kernel up. */
static const char *const engines[] = {"render", "compute", "rcs", "ccs", "gfx"};
#define ENGINE_COUNT GBI_COUNT(engines)

typedef struct engine_time {
    bool is_known;
    uint64_t busy;  /* in nanoseconds, or else cycles */
    uint64_t clock; /* all cycles, busy or not; 0 for nanoseconds */
    uint64_t capacity;
} engine_time;

typedef struct gbi_client {
    uint64_t id;
    char process[24]; /* these two: where it was last found */
    char descriptor[24];
    bool is_own;
    bool is_found; /* by the search that is under way */
    engine_time last[ENGINE_COUNT];
    bool is_open; /* these three: at the latest reading */
    double shares[ENGINE_COUNT];
    int64_t memory_bytes;
} gbi_client;

/* What follows the colon on the line of that key, or NULL. No driver's key is on the first line. */
static const char *value_of(const char *info, const char *key, const char *engine)
{
    char start[48];
    const int length = snprintf(start, sizeof start, "\ndrm-%s%s:", key, engine);
    const char *line = strstr(info, start);
    return line != NULL ? line + length + strspn(line + length, " \t") : NULL;
}

static bool number_of(const char *info, const char *key, const char *engine, uint64_t *number)
{
    const char *value = value_of(info, key, engine);
    return value != NULL && gbi_scan_number(&value, number) && (*value == ' ' || *value == '\n');
}

static engine_time time_of(const char *info, const char *engine)
{
    engine_time time = {0};
    time.is_known = number_of(info, "engine-", engine, &time.busy) ||
                    (number_of(info, "cycles-", engine, &time.busy) &&
                     number_of(info, "total-cycles-", engine, &time.clock) && time.clock != 0);
    if (!number_of(info, "engine-capacity-", engine, &time.capacity) || time.capacity == 0) {
        time.capacity = 1;
    }
    return time;
}

/* In bytes, KiB or MiB. */
static bool size_of(const char *info, const char *key, const char *region, int64_t *size_bytes)
{
    const char *value = value_of(info, key, region);
    uint64_t number = 0;
    if (value == NULL || !gbi_scan_number(&value, &number)) {
        return false;
    }
    const int shift = strncmp(value, " KiB", 4) == 0 ? 10 : strncmp(value, " MiB", 4) == 0 ? 20 : 0;
    *size_bytes = (int64_t)(number << shift);
    return number <= MOST_MEMORY >> shift && (shift != 0 || *value == '\n');
}

/* Either may be GB_LOAD_UNKNOWN. */
static int64_t add_memory(int64_t a, int64_t b)
{
    return a < 0 ? b : b < 0 ? a : (int64_t)gbi_min((uint64_t)(a + b), MOST_MEMORY);
}

/* What it has in the card's own memory, or else in the host's for a card that has none. */
static int64_t memory_of(const char *info)
{
    static const char *const regions[][4] = {{"vram", "vram0", "vram1", "local0"},
                                             {"gtt", "system", "system0"}};
    int64_t total_bytes = GB_LOAD_UNKNOWN;
    for (size_t i = 0; i < GBI_COUNT(regions) && total_bytes < 0; i++) {
        for (size_t k = 0; k < GBI_COUNT(regions[i]) && regions[i][k] != NULL; k++) {
            int64_t size_bytes = 0;
            /* The second is amdgpu's older name for the first. */
            if (size_of(info, "resident-", regions[i][k], &size_bytes) ||
                size_of(info, "memory-", regions[i][k], &size_bytes)) {
                total_bytes = add_memory(total_bytes, size_bytes);
            }
        }
    }
    return total_bytes;
}

/* False unless the descriptor is a client of the sensor's card. */
static bool read_info(const gbi_sensor *sensor, const char *process, const char *descriptor,
                      char info[INFO_BYTES], uint64_t *id)
{
    if (!gbi_fact_text(info, INFO_BYTES, "%s/proc/%s/fdinfo/%s", sensor->system->root, process,
                       descriptor)) {
        return false;
    }
    const char *card = value_of(info, "pdev", "");
    return card != NULL && strncmp(card, sensor->subject.pci, strlen(sensor->subject.pci)) == 0 &&
           number_of(info, "client-id", "", id);
}

/* Adds one if there is none. NULL for want of memory. */
static gbi_client *client_with(gbi_clients *clients, uint64_t id)
{
    for (size_t i = 0; i < clients->count; i++) {
        if (clients->items[i].id == id) {
            return &clients->items[i];
        }
    }
    if (clients->count == clients->capacity) {
        const size_t capacity = 2 * clients->capacity + 8;
        gbi_client *items = realloc(clients->items, capacity * sizeof *items);
        if (items == NULL) {
            clients->is_partial = true;
            return NULL;
        }
        clients->items = items;
        clients->capacity = capacity;
    }
    clients->items[clients->count] = (gbi_client){.id = id};
    return &clients->items[clients->count++];
}

typedef struct search {
    gbi_clients *clients;
    const gbi_sensor *sensor;
    const char *process;
} search;

/* Many descriptors, even of several processes, can be one client. The first found stands for it. */
static void search_descriptor(void *user, const char *descriptor)
{
    static const char folder[] = "/dev/dri/";
    const search *work = user;
    char target[sizeof folder];
    char info[INFO_BYTES];
    uint64_t id = 0;
    if (!gbi_fact_link(target, sizeof target, "%s/proc/%s/fd/%s", work->sensor->system->root,
                       work->process, descriptor) ||
        strcmp(target, folder) != 0 ||
        !read_info(work->sensor, work->process, descriptor, info, &id)) {
        return;
    }
    gbi_client *client = client_with(work->clients, id);
    if (client != NULL && !client->is_found) {
        client->is_found = true;
        client->is_own = strcmp(work->process, "self") == 0;
        snprintf(client->process, sizeof client->process, "%s", work->process);
        snprintf(client->descriptor, sizeof client->descriptor, "%s", descriptor);
    }
}

static void search_process(search work, const char *process)
{
    work.process = process;
    const gbi_listing listing = gbi_fact_list(search_descriptor, &work, "%s/proc/%s/fd",
                                              work.sensor->system->root, process);
    work.clients->is_partial |= listing == GBI_NOT_ALLOWED;
}

static void search_if_process(void *user, const char *name)
{
    if (name[strspn(name, "0123456789")] == '\0') {
        search_process(*(const search *)user, name);
    }
}

static void find_clients(gbi_clients *clients, const gbi_sensor *sensor, bool only_own)
{
    search work = {.clients = clients, .sensor = sensor};
    clients->since_search_ns = 0;
    clients->is_partial = !gbi_sees_all_processes(sensor->system->root);
    search_process(work, "self");
    if (!only_own) {
        gbi_fact_list(search_if_process, &work, "%s/proc", sensor->system->root);
    }
    size_t kept = 0;
    for (size_t i = 0; i < clients->count; i++) {
        if (clients->items[i].is_found) {
            clients->items[i].is_found = false;
            clients->items[kept++] = clients->items[i];
        }
    }
    clients->count = kept;
}

/* The engine's share since `last`, which it brings up to date; GB_LOAD_UNKNOWN for none. */
static double advance(engine_time *last, engine_time now, uint64_t elapsed_ns)
{
    const engine_time before = *last;
    /* The format lets a counter go back for a while, and has readers keep the larger value. */
    now.busy = gbi_max(now.busy, before.busy);
    *last = now;
    const uint64_t span =
        now.clock != 0 ? now.clock - gbi_min(now.clock, before.clock) : elapsed_ns;
    return now.is_known && before.is_known && span != 0
               ? (double)(now.busy - before.busy) / (double)span / (double)now.capacity
               : GB_LOAD_UNKNOWN;
}

void gbi_clients_forget(gbi_clients *clients)
{
    clients->count = 0;
    clients->since_search_ns = SEARCH_PERIOD_NS;
}

gbi_client_shares gbi_clients_read(gbi_clients *clients, const gbi_sensor *sensor,
                                   uint64_t elapsed_ns, bool only_own)
{
    if (elapsed_ns == 0) {
        gbi_clients_forget(clients);
    }
    clients->since_search_ns += elapsed_ns;
    if (clients->since_search_ns >= SEARCH_PERIOD_NS) {
        find_clients(clients, sensor, only_own);
    }
    double shares[ENGINE_COUNT][2] = {{0}}; /* others', then our own */
    bool is_known = false;
    for (size_t i = 0; i < clients->count; i++) {
        gbi_client *client = &clients->items[i];
        char info[INFO_BYTES];
        uint64_t id = 0;
        client->is_open =
            read_info(sensor, client->process, client->descriptor, info, &id) && id == client->id;
        if (!client->is_open) {
            info[0] = '\0';
            clients->since_search_ns = SEARCH_PERIOD_NS; /* it may live on elsewhere */
        }
        client->memory_bytes = memory_of(info);
        for (size_t k = 0; k < ENGINE_COUNT; k++) {
            const double share = advance(&client->last[k], time_of(info, engines[k]), elapsed_ns);
            client->shares[k] = share;
            is_known |= share >= 0;
            shares[k][client->is_own] += fmax(share, 0);
        }
    }
    /* Engines run side by side on the same execution units, so the busiest stands for the card. */
    double total = 0;
    double others = 0;
    for (size_t k = 0; k < ENGINE_COUNT; k++) {
        total = fmax(total, fmin(shares[k][0] + shares[k][1], 1));
        others = fmax(others, fmin(shares[k][0], 1));
    }
    return is_known ? (gbi_client_shares){total, total - others}
                    : (gbi_client_shares){GB_LOAD_UNKNOWN, GB_LOAD_UNKNOWN};
}

/* Of the engine that the process uses most, through all of its clients. */
static double share_of(const gbi_clients *clients, const char *process)
{
    double most = GB_LOAD_UNKNOWN;
    for (size_t k = 0; k < ENGINE_COUNT; k++) {
        double sum = 0;
        for (size_t i = 0; i < clients->count; i++) {
            const gbi_client *client = &clients->items[i];
            if (client->shares[k] >= 0 && strcmp(client->process, process) == 0) {
                sum += client->shares[k];
                most = fmax(most, fmin(sum, 1));
            }
        }
    }
    return most;
}

void gbi_clients_list(const gbi_clients *clients, const gbi_sensor *sensor, gbi_roll *roll)
{
    roll->is_known = true;
    for (size_t i = 0; i < clients->count; i++) {
        const gbi_client *client = &clients->items[i];
        const uint64_t id = client->is_own ? gbi_process_id() : strtoull(client->process, NULL, 10);
        gb_device_process *process = client->is_open ? gbi_roll_entry(roll, id) : NULL;
        if (process != NULL) {
            gbi_roll_identify(process, sensor->system->root);
            process->share = share_of(clients, client->process);
            process->memory_bytes = add_memory(process->memory_bytes, client->memory_bytes);
        }
    }
}

void gbi_clients_finish(gbi_clients *clients)
{
    free(clients->items);
}
