/* Runs a C function over a range, on as many threads as the work repays. */
#include "execute.h"

#include "cpu.h"

#include <stdio.h>
#include <string.h>

/* Calling other threads in costs a few microseconds, so less work than this stays on one. */
#define WORTH_SHARING_NS 20000.0
#define SHORTEST_PIECE_NS 4000.0
/* More pieces than threads even out uneven work and threads that start late. */
#define PIECES_PER_THREAD 16

typedef struct sharing {
    const gb_host *host;
    gb_kernel_function function;
    gb_call call; /* the part of the range that is still to run */
    uint32_t dimension;
    uint64_t grain; /* cuts fall on multiples of it */
    uint64_t piece_items;
    atomic_uint_fast64_t busy_ns; /* relaxed, like `status`: parallel_for's return orders them */
    atomic_int status;
    char *sentence; /* written by the thread that set `status` */
} sharing;

enum { SENTENCE_BYTES = 4096 };

static uint64_t divide_up(uint64_t value, uint64_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static uint64_t grains_left(const sharing *work)
{
    return divide_up(work->call.end[work->dimension] - work->call.begin[work->dimension],
                     work->grain);
}

/* Cuts the outermost dimension that gives enough pieces, which keeps rows whole; failing that, the
 * one that gives most. */
static void choose_dimension(sharing *work, const gb_launch_command *launch, uint64_t wanted)
{
    const gbi_cpu_kernel *kernel = launch->kernel;
    const uint32_t items_per_thread = kernel->source->variant->items_per_thread;
    uint64_t most = 0;
    for (uint32_t d = 3; d-- > 0 && most < wanted;) {
        const uint64_t grain =
            (uint64_t)launch->local[d] * (d == 0 && items_per_thread != 0 ? items_per_thread : 1);
        const uint64_t grains = divide_up(work->call.end[d] - work->call.begin[d], grain);
        if (grains > most) {
            most = grains;
            work->dimension = d;
            work->grain = grain;
        }
    }
}

static void run_piece(void *user, uint64_t index)
{
    sharing *work = user;
    if (atomic_load_explicit(&work->status, memory_order_relaxed) != GB_OK) {
        return;
    }
    gb_call call = work->call;
    const uint32_t d = work->dimension;
    call.begin[d] += index * work->piece_items;
    if (call.end[d] - call.begin[d] > work->piece_items) {
        call.end[d] = call.begin[d] + work->piece_items;
    }
    const uint64_t start_ns = work->host->now_ns();
    const gb_status status = work->function(&call);
    atomic_fetch_add_explicit(&work->busy_ns, work->host->now_ns() - start_ns,
                              memory_order_relaxed);
    int unset = GB_OK;
    if (status != GB_OK && atomic_compare_exchange_strong(&work->status, &unset, (int)status)) {
        snprintf(work->sentence, SENTENCE_BYTES, "%s", work->host->last_error());
    }
}

/* Runs what is left in `count` pieces, or as near to that as the grain allows. */
static void run_rest(sharing *work, uint64_t count)
{
    const uint64_t grains = grains_left(work);
    const uint64_t grains_per_piece = divide_up(grains, count);
    work->piece_items = grains_per_piece < grains ? grains_per_piece * work->grain : UINT64_MAX;
    work->host->parallel_for(work->host, divide_up(grains, grains_per_piece), run_piece, work);
}

/* Runs the first eighth, and gives the time that the rest should take. An argument can make the
 * same range far longer than it was last time, and that launch must not stay on one thread. */
static double run_sample(sharing *work)
{
    const uint64_t grains = grains_left(work);
    const uint64_t sampled = divide_up(grains, 8);
    work->piece_items = sampled * work->grain;
    run_piece(work, 0);
    work->call.begin[work->dimension] += work->piece_items;
    return (double)atomic_load_explicit(&work->busy_ns, memory_order_relaxed) *
           (double)(grains - sampled) / (double)sampled;
}

static gb_status share(sharing *work, gbi_cpu_kernel *kernel, uint64_t most_pieces)
{
    char sentence[SENTENCE_BYTES];
    work->sentence = sentence;
    double items = 1;
    for (size_t d = 0; d < 3; d++) {
        items *= (double)(work->call.end[d] - work->call.begin[d]);
    }
    double expected_ns = atomic_load_explicit(&kernel->ns_per_item, memory_order_relaxed) * items;
    uint64_t pieces = most_pieces;
    if (expected_ns != 0) {
        if (expected_ns < WORTH_SHARING_NS) {
            expected_ns = run_sample(work);
        }
        if (expected_ns < WORTH_SHARING_NS) {
            pieces = 1;
        } else if (expected_ns < SHORTEST_PIECE_NS * (double)most_pieces) {
            pieces = (uint64_t)(expected_ns / SHORTEST_PIECE_NS);
        }
    }
    run_rest(work, pieces);
    work->sentence = NULL;

    const gb_status status = (gb_status)atomic_load_explicit(&work->status, memory_order_relaxed);
    if (status != GB_OK) {
        return work->host->fail(status, "%s", sentence);
    }
    const uint64_t busy_ns = atomic_load_explicit(&work->busy_ns, memory_order_relaxed);
    atomic_store_explicit(&kernel->ns_per_item, (double)(busy_ns + 1) / items,
                          memory_order_relaxed);
    return GB_OK;
}

static inline gb_call whole_call(const gb_launch_command *launch,
                                 gb_status (*fail)(gb_status, const char *, ...))
{
    const gb_backend_source *source = ((const gbi_cpu_kernel *)launch->kernel)->source;
    const uint64_t *size = launch->grid.size;
    return (gb_call){.struct_size = sizeof(gb_call),
                     .arg_count = source->param_count,
                     .args = launch->args,
                     .end = {size[0], size[1], size[2]},
                     .size = {size[0], size[1], size[2]},
                     .user = source->user,
                     .local = {launch->local[0], launch->local[1], launch->local[2]},
                     .dimensions = launch->grid.dimensions,
                     .fail = fail};
}

gb_status gbi_cpu_execute_box(const gb_launch_command *launch, const uint64_t begin[3],
                              const uint64_t end[3],
                              gb_status (*fail)(gb_status, const char *, ...))
{
    gb_call call = whole_call(launch, fail);
    memcpy(call.begin, begin, sizeof call.begin);
    memcpy(call.end, end, sizeof call.end);
    return ((const gbi_cpu_kernel *)launch->kernel)->function(&call);
}

gb_status gbi_cpu_execute(const gb_host *host, const gb_launch_command *launch)
{
    gbi_cpu_kernel *kernel = launch->kernel;
    const gb_backend_source *source = kernel->source;
    const uint64_t *size = launch->grid.size;
    gb_call call = whole_call(launch, host->fail);
    if (launch->part_end != 0) {
        call.begin[launch->part_dimension] = launch->part_begin;
        call.end[launch->part_dimension] = launch->part_end;
    }
    if (source->variant->kind != GB_VARIANT_HOST_FUNCTION && host->cpu_threads > 1 &&
        (size[0] | size[1] | size[2]) != 1) {
        sharing work = {.host = host, .function = kernel->function, .call = call, .grain = 1};
        const uint64_t most_pieces = (uint64_t)host->cpu_threads * PIECES_PER_THREAD;
        choose_dimension(&work, launch, most_pieces);
        if (grains_left(&work) > 1) {
            return share(&work, kernel, most_pieces);
        }
    }
    return kernel->function(&call);
}
