/* What one process's report says, gathered record by record: docs/monitor.md#the-file.
 *
 * Every string is printable and never NULL, a figure that is not known is NAN, and times are in
 * seconds since the process's start. */
#ifndef CLI_REPORT_RANK_H
#define CLI_REPORT_RANK_H

#include "fields.h"
#include "series.h"

/* The figures of a process, and then those of a GPU. */
typedef enum figure_id {
    FIGURE_CPU,
    FIGURE_CORES_BUSY,
    FIGURE_WAITING,
    FIGURE_THREADS,
    FIGURE_THROTTLED,
    FIGURE_MEMORY,
    FIGURE_RESIDENT,
    FIGURE_GPU_UTILIZATION,
    FIGURE_GPU_KERNELS,
    FIGURE_GPU_COPIES,
    FIGURE_GPU_MEMORY,
    FIGURE_GPU_TEMPERATURE,
    FIGURE_GPU_POWER,
    FIGURE_GPU_THROTTLED,
    FIGURE_COUNT,
    FIRST_GPU_FIGURE = FIGURE_GPU_UTILIZATION
} figure_id;

extern const struct figure_facts {
    const char *field; /* NULL for one that is worked out from a sample's cores or threads */
    const char *title;
    measure kind;
} figure_facts[FIGURE_COUNT];

/* The process itself, or one of its GPUs. */
typedef struct consumer {
    const char *key; /* the selector as the file has it */
    const char *selector;
    const char *name;
    series figures[FIGURE_COUNT];
    double limits[FIGURE_COUNT]; /* 0 where there is none */
} consumer;

enum { THREAD_COUNTER_COUNT = 4 };

/* A core, or a thread. */
typedef struct lane {
    double id;
    series busy;
    const char *name;
    const char *state;
    const char *affinity;
    double cpu_seconds;
    double waiting_seconds;
    double counters[THREAD_COUNTER_COUNT]; /* switches of both kinds, then faults of both kinds */
    double seen_at;
} lane;

typedef struct finding {
    const char *kind;
    const char *subject;
    const char *text;
    const char *advice;
    bool is_withdrawn;
} finding;

typedef struct stall {
    double number;
    double began;
    double ended;      /* NAN if it never did */
    const char *kind;  /* of its first cause */
    const char *name;  /* likewise */
    const char *lines; /* what waits on what, each ending in a newline */
    bool is_exchange;  /* it is in a wait that another rank could end */
} stall;

typedef struct rank {
    const char *path;
    const char *program;
    const char *host;
    const char *job;
    const char *launcher;
    double pid;
    double start; /* in seconds since 1970 */
    double interval;
    long given_rank; /* -1 if none */
    long job_size;   /* likewise */
    long number;     /* by which the page knows it */
    double shift;    /* from its own times to the page's */

    consumer process;
    consumer *gpus;
    size_t gpu_count;
    lane *cores;
    size_t core_count;
    lane *threads;
    size_t thread_count;
    finding *findings;
    size_t finding_count;
    stall *stalls;
    size_t stall_count;
    cJSON *stacks; /* of the latest stall that has any, or NULL */

    size_t most_points; /* in each series of a consumer; a lane has a quarter */
    size_t sample_count;
    size_t damaged_count; /* records that could not be read */
    double sampled_until;
    double duration;
    bool has_end;
} rank;

/* `process` starts as zeros, but for `path` and `most_points`. */
void rank_begin(rank *process, const cJSON *header);

/* It may take parts out of the record. */
void rank_add(rank *process, cJSON *record);

/* For rank_add, which gives the record's time. */
void rank_add_finding(rank *process, const cJSON *record);
void rank_add_stall(rank *process, cJSON *record, double seconds);
void rank_end_stall(rank *process, const cJSON *record, double seconds);

/* After the last record. Cores are then in order, and the busiest threads come first. */
void rank_settle(rank *process);
void rank_finish(rank *process);

/* The process alone, or its GPUs: whichever have the figure. */
const consumer *rank_consumers(const rank *process, figure_id figure, size_t *count);

/* Over all of those. */
tally rank_tally(const rank *process, figure_id figure);

/* The mean share from the sensors, or with none, that of its own kernels. */
double rank_gpu_use(const rank *process);

bool is_mpi_call(const char *function);

/* One that never ended lasts as long as the file. */
double stall_end(const rank *process, const stall *wait);

#endif
