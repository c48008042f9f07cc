/* Holds the replies and records that the library's thread brings, until Python takes them. */
#include "cluster.h"

#include <errno.h>
#include <pthread.h>
#include <sys/timerfd.h>

enum { MOST_HELD_RECORDS = 1 << 20 };

/* When the descriptor is to become readable. */
typedef enum delay_ns { AT_ONCE = 1, IN_A_MOMENT = 2000000, NEVER = 0 } delay_ns;

typedef struct entry {
    STAILQ_ENTRY(entry) link;
    gb_result result;
    uint64_t bytes[];
} entry;

struct gbpy_results {
    int timer;
    pthread_mutex_t lock; /* guards the rest */
    STAILQ_HEAD(, entry) entries;
    size_t record_count;
    uint64_t lost_records;
    bool has_lost_a_reply;
    delay_ns delay;
};

gb_status gbpy_results_create(gbpy_results **made)
{
    const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0) {
        return gb_fail(GB_ERROR_SYSTEM, "cannot make a descriptor: %s", strerror(errno));
    }
    gbpy_results *results = malloc(sizeof *results);
    if (results == NULL) {
        close(timer);
        return gb_fail(GB_ERROR_OUT_OF_MEMORY, "there is no memory for actors' replies");
    }
    *results = (gbpy_results){.timer = timer, .lock = PTHREAD_MUTEX_INITIALIZER};
    STAILQ_INIT(&results->entries);
    *made = results;
    return GB_OK;
}

void gbpy_results_destroy(gbpy_results *results)
{
    if (results == NULL) {
        return;
    }
    for (entry *each = STAILQ_FIRST(&results->entries), *next; each != NULL; each = next) {
        next = STAILQ_NEXT(each, link);
        free(each);
    }
    close(results->timer);
    free(results);
}

int gbpy_results_fd(const gbpy_results *results)
{
    return results->timer;
}

/* Setting a timer also makes it unreadable until then. */
static void set_delay(gbpy_results *results, delay_ns delay)
{
    if (results->delay != delay) {
        results->delay = delay;
        timerfd_settime(results->timer, 0, &(struct itimerspec){.it_value.tv_nsec = delay}, NULL);
    }
}

void gbpy_results_add(void *user, const gb_result *result)
{
    gbpy_results *results = user;
    const bool is_record = result->kind == GB_RESULT_RECORD;
    pthread_mutex_lock(&results->lock);
    const bool has_room = !is_record || results->record_count < MOST_HELD_RECORDS;
    entry *made = has_room ? malloc(sizeof *made + result->size_bytes) : NULL;
    if (made != NULL) {
        made->result = *result;
        made->result.bytes =
            result->size_bytes != 0 ? memcpy(made->bytes, result->bytes, result->size_bytes) : NULL;
        STAILQ_INSERT_TAIL(&results->entries, made, link);
        results->record_count += is_record;
    } else {
        results->lost_records += is_record;
        results->has_lost_a_reply |= !is_record;
    }
    set_delay(results, AT_ONCE);
    pthread_mutex_unlock(&results->lock);
}

void gbpy_results_remind(gbpy_results *results)
{
    pthread_mutex_lock(&results->lock);
    if (results->delay == NEVER) {
        set_delay(results, IN_A_MOMENT);
    }
    pthread_mutex_unlock(&results->lock);
}

static entry *take_one(gbpy_results *results)
{
    pthread_mutex_lock(&results->lock);
    entry *first = STAILQ_FIRST(&results->entries);
    if (first != NULL) {
        STAILQ_REMOVE_HEAD(&results->entries, link);
        results->record_count -= first->result.kind == GB_RESULT_RECORD;
    }
    pthread_mutex_unlock(&results->lock);
    return first;
}

gb_status gbpy_results_take(gbpy_results *results, gb_result_function visit, void *user,
                            size_t most)
{
    for (entry *each; most != 0 && (each = take_one(results)) != NULL; most--) {
        visit(user, &each->result);
        free(each);
    }
    pthread_mutex_lock(&results->lock);
    set_delay(results, STAILQ_EMPTY(&results->entries) ? NEVER : AT_ONCE);
    const bool has_lost_a_reply = results->has_lost_a_reply;
    results->has_lost_a_reply = false;
    pthread_mutex_unlock(&results->lock);
    return has_lost_a_reply ? gb_fail(GB_ERROR_OUT_OF_MEMORY, "there was no memory for a reply")
                            : GB_OK;
}

uint64_t gbpy_results_lost_records(gbpy_results *results)
{
    pthread_mutex_lock(&results->lock);
    const uint64_t count = results->lost_records;
    pthread_mutex_unlock(&results->lock);
    return count;
}
