/* What the kernel publishes in /proc and /sys. Anything there may be missing, so none of this sets
 * a failure's sentence. A path is written as for printf. */
#ifndef GBI_BASE_FACTS_H
#define GBI_BASE_FACTS_H

#include "base/os.h"

/* As much of the file as fits, followed by a 0. */
GB_PRINTF(3) bool gbi_fact_text(char *text, size_t capacity, const char *path, ...);

/* A file that holds one decimal number. */
GB_PRINTF(2) bool gbi_fact_number(uint64_t *number, const char *path, ...);

/* Where a symbolic link leads, cut short to fit. */
GB_PRINTF(3) bool gbi_fact_link(char *target, size_t capacity, const char *path, ...);

typedef enum gbi_listing { GBI_LISTED, GBI_NOT_THERE, GBI_NOT_ALLOWED } gbi_listing;

/* Visits each name in a folder that does not start with a dot. */
GB_PRINTF(3)
gbi_listing gbi_fact_list(void (*visit)(void *user, const char *name), void *user, const char *path,
                          ...);

/* Reads digits that follow any blanks, and moves `text` past them. */
bool gbi_scan_number(const char **text, uint64_t *number);

/* What follows `key` on the first line that starts with it, or NULL. */
const char *gbi_scan_to_field(const char *text, const char *key);
bool gbi_scan_field(const char *text, const char *key, uint64_t *number);

/* The CPU time of the process, with threads that have ended, and of the calling thread. */
uint64_t gbi_process_cpu_ns(void);
uint64_t gbi_thread_cpu_ns(void);

/* That of this process's thread with that ID, far more cheaply than from /proc. 0 if it has ended.
 */
uint64_t gbi_task_cpu_ns(uint32_t id);

/* The unit of the times in /proc's `stat` files. */
uint64_t gbi_tick_ns(void);

/* Whether this process has the IDs that the whole machine knows it by. `root` is put before /proc.
 */
bool gbi_sees_all_processes(const char *root);
uint32_t gbi_process_id(void);

/* The unit in which /proc counts memory. */
uint64_t gbi_page_bytes(void);

/* Microseconds since 1970. */
uint64_t gbi_calendar_us(void);

bool gbi_thread_model_allows(const gbi_thread_model *model, uint64_t processor);

#endif
