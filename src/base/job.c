/* This process's place in a parallel job, from what its launcher put in the environment. */
#include "base/job.h"

#include "base/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The innermost launcher comes first: mpirun's ranks inherit one SLURM_PROCID from their script.
 * PMIx puts no size in the environment, but Slurm does when it is the one that speaks PMIx. */
static const struct {
    const char *name;
    const char *rank;
    const char *ranks;
} launchers[] = {{"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"pmi", "PMI_RANK", "PMI_SIZE"},
                 {"pmix", "PMIX_RANK", "SLURM_NTASKS"},
                 {"slurm", "SLURM_PROCID", "SLURM_NTASKS"}};

static bool read_count(const char *variable, uint64_t *count)
{
    const char *text = gbi_environment(variable);
    uint64_t value = 0;
    if (text == NULL || !gbi_scan_number(&text, &value) || *text != '\0' || value > INT32_MAX) {
        return false;
    }
    *count = value;
    return true;
}

void gbi_job_place_find(gbi_job_place *place)
{
    *place = (gbi_job_place){.process = gbi_process_id()};
    for (size_t i = 0; i < GBI_COUNT(launchers) && place->launcher == NULL; i++) {
        if (read_count(launchers[i].rank, &place->rank)) {
            place->launcher = launchers[i].name;
            (void)read_count(launchers[i].ranks, &place->ranks);
        }
    }
    place->ranks = place->ranks > place->rank ? place->ranks : 0;
    const char *job = gbi_environment("SLURM_JOB_ID");
    job = job != NULL ? job : gbi_environment("PMIX_NAMESPACE");
    snprintf(place->job, sizeof place->job, "%s", job != NULL ? job : "");
    (void)gethostname(place->host, sizeof place->host - 1);
}

/* What comes from outside the pattern never leads to another folder. */
static void put_part(FILE *out, const char *part)
{
    for (const char *at = part[0] != '\0' ? part : "0"; *at != '\0'; at++) {
        fputc(*at == '/' || (*at == '.' && at == part) ? '_' : *at, out);
    }
}

/* Gives whether the rank was among it. */
static bool expand(FILE *out, const gbi_job_place *place, const char *at, const char *end)
{
    bool has_rank = false;
    for (; at < end; at++) {
        if (*at != '%' || at + 1 == end || strchr("rhpj%", at[1]) == NULL) {
            fputc(*at, out);
        } else if (*++at == 'r') {
            fprintf(out, "%" PRIu64, place->rank);
            has_rank = true;
        } else if (*at == 'p') {
            fprintf(out, "%" PRIu32, place->process);
        } else {
            put_part(out, *at == 'h' ? place->host : *at == 'j' ? place->job : "%");
        }
    }
    return has_rank;
}

bool gbi_job_file_name(const gbi_job_place *place, const char *pattern, uint64_t turn, char *name,
                       size_t capacity)
{
    const char *end = pattern + strlen(pattern);
    const char *slash = strrchr(pattern, '/');
    const char *dot = strrchr(pattern, '.');
    const bool has_extension =
        dot != NULL && dot > (slash != NULL ? slash + 1 : pattern) && strchr(dot, '%') == NULL;
    const char *extension = has_extension ? dot : end;
    FILE *out = fmemopen(name, capacity, "w");
    if (out == NULL) {
        return false;
    }
    if (!expand(out, place, pattern, extension) && place->launcher != NULL) {
        fprintf(out, ".rank%" PRIu64, place->rank);
    }
    if (turn > 1) {
        fprintf(out, ".%" PRIu64, turn);
    }
    fputs(extension, out);
    const bool fits = fflush(out) == 0 && (size_t)ftell(out) + 1 < capacity;
    return fclose(out) == 0 && fits;
}
