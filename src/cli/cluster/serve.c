/* `gpubridge serve`: a worker, until a signal has it drain. */
#include "cluster/connect.h"

#include "number.h"
#include "unit.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_DRAIN_NS UINT64_C(30000000000)
enum { LOOK_MS = 200 };

static atomic_bool is_told_to_end;

/* A handler and not a mask, since a driver's threads may be there already, and since the first
 * process of a container is not ended by a signal that it does not handle. SIGTERM often comes
 * twice: to the process group, and from a wrapper that passes it on. */
static void on_signal(int number)
{
    if (atomic_exchange(&is_told_to_end, true) && number == SIGINT) {
        _exit(128 + number);
    }
}

static void handle_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN); /* a worker outlasts the reader of its log */
}

static gb_status register_one(const request *given, const unit_kernel *kernel, gb_runtime *runtime)
{
    const char *id = kernel->info.id;
    if (kernel->is_type) {
        return gb_actor_type_register(runtime,
                                      GB_DESC(gb_actor_type_desc, .id = id, .file = kernel->path,
                                              .options = given->compiler_options));
    }
    const gb_variant_desc *variant =
        GB_DESC(gb_variant_desc, .kind = GB_VARIANT_PORTABLE, .file = kernel->path, .entry = id,
                .options = given->compiler_options);
    return gb_kernel_register(runtime, GB_DESC(gb_kernel_desc, .id = id, GB_VARIANTS(variant)),
                              NULL);
}

/* As in `run`, a file's kernel takes the place of a built-in. */
static gb_status register_files(const request *given, gb_runtime *runtime)
{
    if (given->operands.count == 0) {
        return given->compiler_options == NULL
                   ? GB_OK
                   : REFUSE("%s is for the compiler, and needs a FILE", given->compiler_options);
    }
    unit files = {.policy = NULL};
    gb_status status = unit_read(&files, given);
    for (size_t i = 0; status == GB_OK && i < files.kernel_count; i++) {
        if (!files.kernels[i].is_type) {
            (void)gb_kernel_remove(runtime, files.kernels[i].info.id);
        }
    }
    for (size_t i = 0; status == GB_OK && i < files.kernel_count; i++) {
        status = as_input(register_one(given, &files.kernels[i], runtime));
        if (status == GB_ERROR_ALREADY_EXISTS) {
            status = REFUSE("%s: an earlier file has '%s' too", files.kernels[i].path,
                            files.kernels[i].info.id);
        }
    }
    unit_finish(&files);
    return status;
}

static gb_status read_amount(const char *option, const char *text,
                             gb_status (*read)(const char *text, uint64_t *amount),
                             uint64_t *amount)
{
    return text == NULL || read(text, amount) == GB_OK
               ? GB_OK
               : REFUSE("--%s: %s", option, gb_last_error());
}

static gb_status read_count(const char *option, const char *text, uint32_t least, uint32_t *count)
{
    return text == NULL ||
                   (numbers_read(text, GB_TYPE_U32, 1, 1, count, NULL) == GB_OK && *count >= least)
               ? GB_OK
               : REFUSE("--%s takes a whole number from %u up, not '%s'", option, least, text);
}

static gb_status read_options(const request *given, gb_worker_desc *desc, uint64_t *drain_ns)
{
    TRY(read_amount("lease", given->lease, time_read, &desc->lease_ns));
    TRY(read_amount("drain", given->drain, time_read, drain_ns));
    TRY(read_amount("checkpoint", given->checkpoint, time_read, &desc->checkpoint_interval_ns));
    TRY(read_amount("memory", given->memory, size_read, &desc->memory_bytes));
    TRY(read_amount("client-memory", given->client_memory, size_read, &desc->client_memory_bytes));
    TRY(read_count("max-clients", given->max_clients, 1, &desc->max_clients));
    TRY(read_count("shards", given->shards, 1, &desc->shards));
    TRY(read_count("schema", given->schema, 0, &desc->schema));
    if (given->kernels != NULL && given->kernels[strspn(given->kernels, ", ")] == '\0') {
        return REFUSE("--kernels needs a glob; `--only actors` offers none");
    }
    if (given->only != NULL) {
        desc->flags = strcmp(given->only, "kernels") == 0  ? GB_WORKER_NO_ACTORS
                      : strcmp(given->only, "actors") == 0 ? GB_WORKER_NO_KERNELS
                                                           : 0;
        if (desc->flags == 0) {
            return REFUSE("--only takes kernels or actors, not '%s'", given->only);
        }
    }
    return GB_OK;
}

/* One block, for the caller to free, with the globs that have commas between them in `text`. */
static const char **split_globs(const char *text, size_t *count)
{
    const size_t most = strlen(text) + 1;
    const char **globs = reallocate(NULL, most * sizeof *globs + most);
    char *rest = memcpy(globs + most, text, most);
    for (const char *glob; (glob = strtok_r(rest, ", ", &rest)) != NULL;) {
        globs[(*count)++] = glob;
    }
    return globs;
}

static gb_status wait_for_the_end(const connection *link, const char *name)
{
    printf("%s is serving the cluster %s\n", name, link->name);
    if (fflush(stdout) != 0) {
        return FAIL("cannot write to standard output: %s", strerror(errno));
    }
    while (!is_told_to_end) {
        const gb_status status = link->cluster_check(link->cluster);
        if (status != GB_OK && status != GB_ERROR_TRANSIENT) {
            return FAIL("%s", gb_last_error());
        }
        poll(NULL, 0, LOOK_MS); /* a signal cuts it short */
    }
    /* Not to standard output, whose reader may have wanted only the first line. */
    fprintf(stderr, "gpubridge: %s is draining; Ctrl-C ends it at once\n", name);
    return GB_OK;
}

gb_status command_serve(const request *given, gb_runtime *runtime)
{
    gb_worker_desc desc = {.struct_size = sizeof desc, .name = given->name};
    uint64_t drain_ns = DEFAULT_DRAIN_NS;
    TRY(read_options(given, &desc, &drain_ns));
    desc.flags |= GB_WORKER_REPORT_CRASHES;
    TRY(register_files(given, runtime));
    connection link;
    TRY(connection_open(given, &link));
    handle_signals();
    gb_worker *worker = NULL;
    outcome result = {GB_OK, ""};
    const char **globs =
        given->kernels != NULL ? split_globs(given->kernels, &desc.kernel_count) : NULL;
    desc.kernels = globs;
    outcome_add(&result, link.worker_start(link.cluster, runtime, &desc, &worker));
    free(globs);
    if (worker != NULL) {
        outcome_add(&result, wait_for_the_end(&link, link.worker_name(worker)));
        const bool is_cut_off = link.cluster_check(link.cluster) == GB_ERROR_INVALID_ARGUMENT;
        outcome_add(&result, link.worker_stop(worker, is_cut_off ? 0 : drain_ns));
    }
    link.cluster_release(link.cluster);
    return outcome_end(&result);
}
