/* The CPU backend, which is linked into the library. */
#ifndef GBI_BACKENDS_CPU_H
#define GBI_BACKENDS_CPU_H

#include <gpubridge/backend.h>

extern const gb_backend gbi_cpu_backend;

/* The C compiler's flags for the widest of the GB_CAP_AVX* in `capabilities`, between spaces. */
const char *gbi_cpu_vector_flags(uint64_t capabilities);

/* Runs the launch's work items from `begin` up to `end`, on this thread alone. `fail` is for
 * gb_call. */
gb_status gbi_cpu_execute_box(const gb_launch_command *launch, const uint64_t begin[3],
                              const uint64_t end[3],
                              gb_status (*fail)(gb_status, const char *, ...));

#endif
