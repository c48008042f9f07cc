/* This process's place in a parallel job, from what its launcher put in the environment. */
#ifndef GBI_BASE_JOB_H
#define GBI_BASE_JOB_H

#include "base/status.h"

typedef struct gbi_job_place {
    const char *launcher; /* "openmpi", "pmi", "pmix" or "slurm"; NULL if there is no rank */
    uint64_t rank;
    uint64_t ranks; /* 0 if the launcher does not say */
    char job[64];   /* empty if there is no ID */
    char host[256];
    uint32_t process;
} gbi_job_place;

void gbi_job_place_find(gbi_job_place *place);

/* Expands %r (the rank, or 0), %h (the host), %p (the process), %j (the job, or 0) and %%. Where
 * there is a rank and no %r, ".rankN" goes before the extension. A `turn` from 2 up goes there too.
 * False if it does not fit. */
bool gbi_job_file_name(const gbi_job_place *place, const char *pattern, uint64_t turn, char *name,
                       size_t capacity);

#endif
