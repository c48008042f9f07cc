/* Two MPI ranks that swap a number: in turn, or with "deadlock" both receiving first. */
#include <gpubridge/gpubridge.h>
#include <gpubridge/stall.h>

#include <mpi.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 100 };

static int rank;
static gb_activity *_Atomic exchange;
static atomic_bool is_freed;

static void check(bool is_true, const char *why)
{
    if (!is_true) {
        fprintf(stderr, "rank %d: %s\n", rank, why);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void send(void)
{
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
}

__attribute__((noinline)) static void receive_then_send(bool must_send)
{
    int peer = -1;
    MPI_Recv(&peer, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (must_send) {
        send();
    }
    check(peer == 1 - rank, "the wrong number came");
}

/* Frees the other rank once both have a report that shows the receive. On a loaded machine the
 * first may come before this rank has reached it, and a beat then makes way for another. */
static void on_stall(void *user, const gb_stall_report *report)
{
    (void)user;
    if (atomic_load(&is_freed)) {
        return;
    }
    if (strstr(report->text, "MPI_Recv") == NULL) {
        gb_activity_beat(atomic_load(&exchange));
        return;
    }
    atomic_store(&is_freed, true);
    MPI_Barrier(MPI_COMM_WORLD);
    send();
}

int main(int argc, char **argv)
{
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    check(provided == MPI_THREAD_MULTIPLE, "this MPI takes no calls from two threads");
    const bool deadlocks = argc > 1 && strcmp(argv[1], "deadlock") == 0;

    gb_runtime *runtime = NULL;
    gb_activity *begun = NULL;
    check(gb_runtime_create(GB_DESC(gb_runtime_desc, .on_stall = on_stall), &runtime) == GB_OK &&
              gb_activity_begin(runtime, "halo exchange", &begun) == GB_OK,
          gb_last_error());
    atomic_store(&exchange, begun);
    if (rank == 0 && !deadlocks) {
        send();
    }
    for (int left = deadlocks ? 1 : ROUNDS; left > 0; left--) {
        gb_activity_beat(begun);
        receive_then_send(!deadlocks && (left > 1 || rank == 1));
    }
    gb_activity_end(begun);
    check(gb_runtime_destroy(runtime) == GB_OK, gb_last_error());
    return MPI_Finalize();
}
