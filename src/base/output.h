/* A file that the user asked for by a name pattern, and that is added to as a run goes. */
#ifndef GBI_BASE_OUTPUT_H
#define GBI_BASE_OUTPUT_H

#include "base/status.h"

/* One thread at a time uses it. */
typedef struct gbi_output {
    char *path; /* NULL unless it is open */
    int file;
    bool is_regular; /* and not a device, a pipe, or the process's standard output or error */
    uint64_t size_bytes;
} gbi_output;

/* Opens an empty file, named by gbi_job_file_name. One from an earlier run is replaced. If this
 * process, or the one that it was forked from, has used the name, or another is writing there, the
 * next turn's name is taken. What is not regular keeps its name and contents, and is never waited
 * for. */
gb_status gbi_output_open(gbi_output *output, const char *pattern);

/* The same with that very name, for a file that goes with one opened above. */
gb_status gbi_output_open_beside(gbi_output *output, const char *path);

/* Adds all of the bytes or, to a regular file, none. It raises no signal. */
gb_status gbi_output_append(gbi_output *output, const void *bytes, size_t size_bytes);

/* From now on, adding to a full pipe waits for its reader rather than fail. */
void gbi_output_wait_for_reader(gbi_output *output);

/* Removes the last bytes of a regular file. */
void gbi_output_take_back(gbi_output *output, size_t size_bytes);

/* Empties a regular file. */
void gbi_output_rewind(gbi_output *output);

/* Takes one that is not open. */
void gbi_output_close(gbi_output *output);

#endif
