/* The operating system, for Linux. */
#include "base/os.h"

#include "base/cgroup.h"
#include "base/file.h"

#include <gpubridge/device.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define HUGE_PAGE_BYTES (2 * GBI_MIB)

gb_status gbi_system_failure(gb_status status, const char *action, const char *object, int error)
{
    char text[128];
    return gb_fail(status, "cannot %s %s: %s", action, object,
                   strerror_r(error, text, sizeof text));
}

static struct timespec to_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_SECOND), (long)(ns % NS_PER_SECOND)};
}

void gbi_mutex_init(gbi_mutex *mutex)
{
    /* Our critical sections are far shorter than a sleep and a wake, so a waiter spins first. */
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

void gbi_mutex_finish(gbi_mutex *mutex)
{
    pthread_mutex_destroy(mutex);
}

void gbi_condition_init(gbi_condition *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

void gbi_condition_finish(gbi_condition *condition)
{
    pthread_cond_destroy(condition);
}

void gbi_condition_wake_one(gbi_condition *condition)
{
    pthread_cond_signal(condition);
}

void gbi_condition_wake_all(gbi_condition *condition)
{
    pthread_cond_broadcast(condition);
}

bool gbi_condition_wait(gbi_condition *condition, gbi_mutex *mutex, uint64_t deadline_ns)
{
    if (deadline_ns == GB_WAIT_FOREVER) {
        pthread_cond_wait(condition, mutex);
        return true;
    }
    const struct timespec deadline = to_timespec(deadline_ns);
    return pthread_cond_timedwait(condition, mutex, &deadline) != ETIMEDOUT;
}

void gbi_word_sleep(atomic_uint *word, unsigned expected, uint64_t duration_ns)
{
    const struct timespec duration = to_timespec(duration_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, &duration, NULL, 0);
}

void gbi_word_wake_all(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

void gbi_thread_model_capture(gbi_thread_model *model)
{
    model->has_processors = sched_getaffinity(0, sizeof model->processors, model->processors) == 0;
    model->policy = sched_getscheduler(0);
    sched_getparam(0, &model->priority);
}

void gbi_thread_model_fold(const gbi_thread_model *model, uint64_t *words, size_t word_count)
{
    for (size_t i = 0; i < sizeof model->processors * CHAR_BIT; i++) {
        if (!model->has_processors || CPU_ISSET_S(i, sizeof model->processors, model->processors)) {
            words[i / 64 % word_count] |= (uint64_t)1 << i % 64;
        }
    }
}

typedef struct thread_start {
    const gbi_thread_model *model;
    void (*run)(void *user);
    void *user;
    char name[16];
} thread_start;

static _Thread_local bool is_own_thread;

static void *thread_main(void *argument)
{
    is_own_thread = true;
    const thread_start start = *(thread_start *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), start.name);
    fesetenv(FE_DFL_ENV);
    /* Where the system refuses either, the thread still works as it is. */
    if (start.model != NULL) {
        if (start.model->has_processors) {
            sched_setaffinity(0, sizeof start.model->processors, start.model->processors);
        }
        sched_setscheduler(0, start.model->policy, &start.model->priority);
    }
    start.run(start.user);
    return NULL;
}

gb_status gbi_thread_start(const char *name, const gbi_thread_model *model, void (*run)(void *user),
                           void *user, gbi_thread *thread)
{
    thread_start *start = malloc(sizeof *start);
    if (start == NULL) {
        return GBI_NO_MEMORY();
    }
    *start = (thread_start){.model = model, .run = run, .user = user};
    snprintf(start->name, sizeof start->name, "%s", name);

    /* A blocked fault kills the process without running the application's crash handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < GBI_COUNT(faults); i++) {
        sigdelset(&blocked, faults[i]);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    const int error = pthread_create(thread, NULL, thread_main, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0) {
        free(start);
        return gbi_system_failure(GB_ERROR_SYSTEM, "start the thread", name, error);
    }
    return GB_OK;
}

void gbi_thread_join(gbi_thread thread)
{
    pthread_join(thread, NULL);
}

void gbi_thread_detach(gbi_thread thread)
{
    pthread_detach(thread);
}

uint64_t gbi_thread_serial(void)
{
    static atomic_uint_fast64_t last; /* relaxed: it only has to give each number once */
    static _Thread_local uint64_t serial;
    if (serial == 0) {
        serial = atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
    }
    return serial;
}

bool gbi_thread_is_self(gbi_thread thread)
{
    return pthread_equal(thread, pthread_self()) != 0;
}

void gbi_thread_yield(void)
{
    sched_yield();
}

static long times_displaced(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

bool gbi_thread_yield_if_cheap(uint64_t now_ns)
{
    enum { SLICE_NS = 500000, RESPITE_IN_SLICES = 64 };
    static _Atomic uint64_t crowded_until_ns; /* relaxed: a hint */
    if (now_ns < atomic_load_explicit(&crowded_until_ns, memory_order_relaxed)) {
        return false;
    }
    const long displaced = times_displaced();
    sched_yield();
    const uint64_t lost_ns = gbi_now_ns() - now_ns;
    /* Time that a hypervisor took is no reason to sleep: waking would then be slower still. */
    if (lost_ns > SLICE_NS && times_displaced() != displaced) {
        const uint64_t respite_ns = gbi_min(lost_ns * RESPITE_IN_SLICES, NS_PER_SECOND);
        atomic_store_explicit(&crowded_until_ns, now_ns + respite_ns, memory_order_relaxed);
    }
    return true;
}

int gbi_thread_processor(void)
{
    return sched_getcpu();
}

void gbi_thread_avoid(int processor)
{
    if (!is_own_thread || processor < 0 || sched_getcpu() != processor) {
        return;
    }
    gbi_thread_model self;
    gbi_thread_model_capture(&self);
    const size_t size = sizeof self.processors;
    if (self.has_processors && CPU_COUNT_S(size, self.processors) > 1) {
        CPU_CLR_S((size_t)processor, size, self.processors);
        sched_setaffinity(0, size, self.processors);
        CPU_SET_S((size_t)processor, size, self.processors);
        sched_setaffinity(0, size, self.processors);
    }
}

uint64_t gbi_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t gbi_deadline_ns(uint64_t timeout_ns)
{
    /* Centuries are as good as forever, and would overflow the sum. */
    return timeout_ns > INT64_MAX / 2 ? GB_WAIT_FOREVER : gbi_now_ns() + timeout_ns;
}

void gbi_sleep_ns(uint64_t duration_ns)
{
    struct timespec left = to_timespec(duration_ns);
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

/* Large mappings come side by side, and their sizes are often powers of two. The first-level cache
 * of AMD's Zen cannot tell apart addresses a multiple of 256 MiB from each other, which costs a
 * kernel on two such arrays a third of its speed. A spare huge page, never touched, staggers them.
 */
static size_t with_stagger(size_t size_bytes)
{
    return size_bytes + (size_bytes > HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0);
}

void *gbi_pages_allocate(size_t size_bytes)
{
    void *memory = mmap(NULL, with_stagger(size_bytes), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        gb_fail(GB_ERROR_OUT_OF_MEMORY, "the host cannot spare %zu bytes", size_bytes);
        return NULL;
    }
    if (size_bytes > HUGE_PAGE_BYTES) {
        madvise(memory, size_bytes, MADV_HUGEPAGE);
    }
    return memory;
}

void gbi_pages_free(void *memory, size_t size_bytes)
{
    if (memory != NULL) {
        munmap(memory, with_stagger(size_bytes));
    }
}

uint32_t gbi_cpu_count(void)
{
    gbi_thread_model self;
    gbi_thread_model_capture(&self);
    const long count = self.has_processors ? CPU_COUNT_S(sizeof self.processors, self.processors)
                                           : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)gbi_min(count > 0 ? (uint64_t)count : 1, gbi_cgroup_cpu_limit(""));
}

void gbi_system_memory(uint64_t *total_bytes, uint64_t *free_bytes)
{
    const uint64_t machine_bytes =
        (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    *total_bytes = gbi_min(machine_bytes, gbi_cgroup_memory_limit(""));
    *free_bytes = *total_bytes;

    static const char key[] = "MemAvailable:";
    char line[128];
    FILE *file = fopen("/proc/meminfo", "re");
    if (file == NULL) {
        return;
    }
    while (fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0) {
            *free_bytes = gbi_min(*total_bytes, strtoull(line + strlen(key), NULL, 10) * GBI_KIB);
            break;
        }
    }
    fclose(file);
}

uint64_t gbi_cpu_capabilities(void)
{
    uint64_t capabilities = 0;
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        capabilities |= GB_CAP_AVX2;
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
            __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
            capabilities |= GB_CAP_AVX512;
        }
    }
#endif
    return capabilities;
}

gb_status gbi_library_open(const char *name, void **library)
{
    *library = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    return *library != NULL ? GB_OK : GBI_FAIL(GB_ERROR_NOT_FOUND, "%s", dlerror());
}

void (*gbi_library_symbol(void *library, const char *name))(void)
{
    void (*function)(void) = NULL;
    void *address = dlsym(library, name);
    memcpy(&function, &address, sizeof function);
    return function;
}

bool gbi_own_folder(char *folder, size_t capacity)
{
    static const char here = 0;
    Dl_info info;
    struct link_map *object = NULL;
    const bool is_library =
        dladdr1(&here, &info, (void **)&object, RTLD_DL_LINKMAP) != 0 && object->l_name[0] != '\0';
    char path[PATH_MAX];
    if (realpath(is_library ? object->l_name : "/proc/self/exe", path) == NULL) {
        return false;
    }
    *strrchr(path, '/') = '\0';
    return (size_t)snprintf(folder, capacity, "%s", path) < capacity;
}

const char *gbi_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

bool gbi_file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool gbi_file_identify(const char *path, uint64_t identity[2])
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) {
        return false;
    }
    identity[0] = facts.st_dev;
    identity[1] = facts.st_ino;
    return true;
}

gb_status gbi_file_read(const char *path, size_t max_bytes, char **contents, size_t *size_bytes)
{
    *contents = NULL;
    FILE *file = NULL;
    GBI_TRY(gbi_file_open(path, &file));
    /* Pipes have no size to ask for, and pages that the read does not reach cost nothing. */
    char *bytes = malloc(max_bytes + 1);
    gb_status status = bytes != NULL ? gbi_file_take(file, path, bytes, max_bytes + 1, size_bytes)
                                     : GBI_NO_MEMORY();
    if (status == GB_OK && *size_bytes > max_bytes) {
        status = GBI_FAIL(GB_ERROR_LIMIT, "%s is over the limit of %zu bytes", path, max_bytes);
    }
    if (status == GB_OK) {
        bytes[*size_bytes] = '\0';
        *contents = bytes;
        bytes = NULL;
    }
    free(bytes);
    fclose(file);
    return status;
}

bool gbi_glob_matches(const char *glob, const char *text)
{
    return fnmatch(glob, text, 0) == 0;
}

gb_status gbi_flag_fd_create(int *fd)
{
    *fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return *fd >= 0 ? GB_OK : gbi_system_failure(GB_ERROR_SYSTEM, "create", "a descriptor", errno);
}

void gbi_flag_fd_raise(int fd)
{
    eventfd_write(fd, 1);
}

void gbi_flag_fd_clear(int fd)
{
    eventfd_t count = 0;
    eventfd_read(fd, &count);
}

void gbi_flag_fd_close(int fd)
{
    close(fd);
}
