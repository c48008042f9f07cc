/* Reads /proc and /sys, for Linux. */
#include "base/facts.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Declares `whole`, from the calling function's format and the arguments after it. */
#define FORMAT_PATH(whole, format)                                                                 \
    char whole[PATH_MAX];                                                                          \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    vsnprintf(whole, sizeof(whole), format, arguments);                                            \
    va_end(arguments)

static bool read_text(const char *path, char *text, size_t capacity)
{
    text[0] = '\0';
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    size_t length = 0;
    ssize_t count = 0;
    while (length + 1 < capacity &&
           (count = read(file, text + length, capacity - 1 - length)) > 0) {
        length += (size_t)count;
    }
    close(file);
    text[length] = '\0';
    return count >= 0;
}

bool gbi_fact_text(char *text, size_t capacity, const char *path, ...)
{
    FORMAT_PATH(whole, path);
    return read_text(whole, text, capacity);
}

bool gbi_fact_number(uint64_t *number, const char *path, ...)
{
    FORMAT_PATH(whole, path);
    char text[32];
    const char *rest = text;
    return read_text(whole, text, sizeof text) && gbi_scan_number(&rest, number) &&
           (*rest == '\n' || *rest == '\0');
}

bool gbi_fact_link(char *target, size_t capacity, const char *path, ...)
{
    FORMAT_PATH(whole, path);
    const ssize_t length = readlink(whole, target, capacity - 1);
    target[length > 0 ? length : 0] = '\0';
    return length > 0;
}

gbi_listing gbi_fact_list(void (*visit)(void *user, const char *name), void *user, const char *path,
                          ...)
{
    FORMAT_PATH(whole, path);
    DIR *folder = opendir(whole);
    if (folder == NULL) {
        return errno == EACCES || errno == EPERM ? GBI_NOT_ALLOWED : GBI_NOT_THERE;
    }
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (entry->d_name[0] != '.') {
            visit(user, entry->d_name);
        }
    }
    closedir(folder);
    return GBI_LISTED;
}

bool gbi_scan_number(const char **text, uint64_t *number)
{
    const char *first = *text + strspn(*text, " \t");
    const char *next = first;
    uint64_t value = 0;
    for (; *next >= '0' && *next <= '9'; next++) {
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, (uint64_t)(*next - '0'), &value)) {
            return false;
        }
    }
    if (next == first) {
        return false;
    }
    *text = next;
    *number = value;
    return true;
}

const char *gbi_scan_to_field(const char *text, const char *key)
{
    for (const char *at = text; (at = strstr(at, key)) != NULL; at++) {
        if (at == text || at[-1] == '\n') {
            return at + strlen(key);
        }
    }
    return NULL;
}

bool gbi_scan_field(const char *text, const char *key, uint64_t *number)
{
    const char *value = gbi_scan_to_field(text, key);
    return value != NULL && gbi_scan_number(&value, number);
}

static uint64_t read_clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t gbi_process_cpu_ns(void)
{
    return read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

uint64_t gbi_thread_cpu_ns(void)
{
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t gbi_task_cpu_ns(uint32_t id)
{
    /* The kernel's MAKE_THREAD_CPUCLOCK(id, CPUCLOCK_SCHED), as pthread_getcpuclockid gives it. */
    return read_clock_ns((clockid_t)(~id << 3 | 6));
}

uint64_t gbi_tick_ns(void)
{
    return 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

bool gbi_sees_all_processes(const char *root)
{
    /* The kernel gives the first PID namespace a fixed number, PROC_PID_INIT_INO. */
    char name[32];
    return gbi_fact_link(name, sizeof name, "%s/proc/self/ns/pid", root) &&
           strcmp(name, "pid:[4026531836]") == 0;
}

uint32_t gbi_process_id(void)
{
    return (uint32_t)getpid();
}

uint64_t gbi_page_bytes(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

uint64_t gbi_calendar_us(void)
{
    return read_clock_ns(CLOCK_REALTIME) / 1000;
}

bool gbi_thread_model_allows(const gbi_thread_model *model, uint64_t processor)
{
    return !model->has_processors ||
           CPU_ISSET_S(processor, sizeof model->processors, model->processors);
}
