/* The operating system: locks, threads, time, pages, libraries, files and descriptors. */
#ifndef GBI_BASE_OS_H
#define GBI_BASE_OS_H

#include "base/status.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

typedef pthread_mutex_t gbi_mutex;
typedef pthread_cond_t gbi_condition;
typedef pthread_t gbi_thread;

#define GBI_MUTEX_INITIALIZER PTHREAD_MUTEX_INITIALIZER

/* Fails with "cannot ACTION OBJECT: " and the words for an errno. */
gb_status gbi_system_failure(gb_status status, const char *action, const char *object, int error);

void gbi_mutex_init(gbi_mutex *mutex);
void gbi_mutex_finish(gbi_mutex *mutex);

static inline void gbi_lock(gbi_mutex *mutex)
{
    pthread_mutex_lock(mutex);
}

static inline bool gbi_try_lock(gbi_mutex *mutex)
{
    return pthread_mutex_trylock(mutex) == 0;
}

static inline void gbi_unlock(gbi_mutex *mutex)
{
    pthread_mutex_unlock(mutex);
}

void gbi_condition_init(gbi_condition *condition);
void gbi_condition_finish(gbi_condition *condition);
void gbi_condition_wake_one(gbi_condition *condition);
void gbi_condition_wake_all(gbi_condition *condition);
/* False once `deadline_ns`, on gbi_now_ns's clock or GB_WAIT_FOREVER, has passed. */
bool gbi_condition_wait(gbi_condition *condition, gbi_mutex *mutex, uint64_t deadline_ns);

/* Sleeps while the word is `expected`, for `duration_ns` at most, and may return early. */
void gbi_word_sleep(atomic_uint *word, unsigned expected, uint64_t duration_ns);
void gbi_word_wake_all(atomic_uint *word);

/* The processors and scheduling class of one thread, for others to be started with. A runtime's
 * threads start on demand, and must not take after a pinned or real-time thread that made the
 * demand. */
typedef struct gbi_thread_model {
    cpu_set_t processors[8]; /* room for the kernel's most, 8,192 */
    bool has_processors;
    int policy;
    struct sched_param priority;
} gbi_thread_model;

void gbi_thread_model_capture(gbi_thread_model *model);

/* Sets a bit in `words` for each of its processors, wrapping around past the last word. */
void gbi_thread_model_fold(const gbi_thread_model *model, uint64_t *words, size_t word_count);

/* The thread is named, blocks every signal that can be blocked safely, and has the default
 * floating-point modes. `model` outlives it, or is NULL for the caller. */
gb_status gbi_thread_start(const char *name, const gbi_thread_model *model, void (*run)(void *user),
                           void *user, gbi_thread *thread);
void gbi_thread_join(gbi_thread thread);
/* In place of a join, for a thread that may never end. */
void gbi_thread_detach(gbi_thread thread);
/* Unlike a gbi_thread, it is never given to a later thread. */
uint64_t gbi_thread_serial(void);
bool gbi_thread_is_self(gbi_thread thread);
void gbi_thread_yield(void);
/* For a spinning thread. Beside a busy process a yield gives away a whole time slice, where a
 * sleeper would be let back in when woken. So for a while after one has, this only gives false. */
bool gbi_thread_yield_if_cheap(uint64_t now_ns);
/* The processor that the calling thread is on, or -1. */
int gbi_thread_processor(void);
/* Moves the calling thread off that processor, if it is there and may use another. A thread of the
 * application's is left alone. */
void gbi_thread_avoid(int processor);

/* One turn of a spinning loop. */
static inline void gbi_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Starts to take a cache line from other cores. gcc's built-in only reads, unless told the model.
 */
static inline void gbi_prefetch_for_writing(const void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

uint64_t gbi_now_ns(void);
uint64_t gbi_deadline_ns(uint64_t timeout_ns);
void gbi_sleep_ns(uint64_t duration_ns);

/* Zeroed pages; NULL, with the sentence set, when there are none. */
void *gbi_pages_allocate(size_t size_bytes);
void gbi_pages_free(void *memory, size_t size_bytes);

/* The processors and memory that affinity and the cgroup leave to this process. */
uint32_t gbi_cpu_count(void);
void gbi_system_memory(uint64_t *total_bytes, uint64_t *free_bytes);

/* The GB_CAP_AVX* that the processor and the kernel support. */
uint64_t gbi_cpu_capabilities(void);

/* A library is never unloaded. */
gb_status gbi_library_open(const char *name, void **library);
void (*gbi_library_symbol(void *library, const char *name))(void);

/* The folder of the file that holds this code: the shared library, or what linked the static one.
 */
bool gbi_own_folder(char *folder, size_t capacity);

/* An environment variable; NULL if it is unset or empty, or the process has raised privileges. */
const char *gbi_environment(const char *name);

bool gbi_file_exists(const char *path);

/* What tells a file from all others, by whichever path. False unless it is a regular file. */
bool gbi_file_identify(const char *path, uint64_t identity[2]);

/* A whole file, followed by a 0, in memory for the caller to free. GB_ERROR_LIMIT past `max_bytes`,
 * GB_ERROR_NOT_FOUND if there is no such file, else GB_ERROR_SYSTEM. The sentence names the path.
 */
gb_status gbi_file_read(const char *path, size_t max_bytes, char **contents, size_t *size_bytes);

/* Shell-style matching, in which `*` also matches '/'. */
bool gbi_glob_matches(const char *glob, const char *text);

/* A descriptor that is readable from a raise until the next clear. */
gb_status gbi_flag_fd_create(int *fd);
void gbi_flag_fd_raise(int fd);
void gbi_flag_fd_clear(int fd);
void gbi_flag_fd_close(int fd);

#endif
