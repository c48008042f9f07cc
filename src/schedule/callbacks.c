/* Delivers event callbacks and held log messages, one at a time. */
#include "schedule/callbacks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A host that seldom polls must not lose its memory to the log. */
enum { MAX_HELD_MESSAGES = 1024 };

struct gbi_callback {
    gbi_link link;
    gb_event_function function; /* NULL for a log message */
    void *user;
    gbi_failure *failure;
    gb_log_level level;
    const char *component;
    char message[];
};

static void discard(gbi_callback *callback)
{
    gbi_failure_release(callback->failure);
    free(callback);
}

static void deliver(const gbi_callbacks *callbacks, const gbi_callback *callback)
{
    const gbi_failure *failure = callback->failure;
    if (callback->function == NULL) {
        callbacks->log(callbacks->log_user, callback->level, callback->component,
                       callback->message);
    } else {
        callback->function(callback->user, failure != NULL ? failure->status : GB_OK,
                           failure != NULL ? failure->sentence : "");
    }
}

/* With the lock held, which it lets go meanwhile. */
static void run_due(gbi_callbacks *callbacks)
{
    gbi_list due = callbacks->due;
    const size_t dropped = callbacks->dropped_messages;
    callbacks->due = (gbi_list){0};
    callbacks->held_messages = callbacks->dropped_messages = 0;
    if (callbacks->fd >= 0) {
        gbi_flag_fd_clear(callbacks->fd);
    }
    callbacks->is_running = true;
    callbacks->runner = gbi_thread_serial();
    gbi_unlock(&callbacks->lock);

    for (gbi_link *link; (link = gbi_list_pop(&due)) != NULL;) {
        gbi_callback *callback = GBI_CONTAINER(link, gbi_callback, link);
        deliver(callbacks, callback);
        atomic_fetch_add_explicit(&callbacks->ended_count, callback->function != NULL,
                                  memory_order_relaxed);
        discard(callback);
    }
    if (dropped != 0) {
        char message[96];
        snprintf(message, sizeof message, "%zu log messages were dropped; poll more often",
                 dropped);
        callbacks->log(callbacks->log_user, GB_LOG_WARN, gbi_component_names[GBI_LOG_RUNTIME],
                       message);
    }
    gbi_lock(&callbacks->lock);
    callbacks->is_running = false;
}

static void run_on_own_thread(gbi_job *job)
{
    gbi_callbacks *callbacks = GBI_CONTAINER(job, gbi_callbacks, job);
    gbi_lock(&callbacks->lock);
    while (!gbi_list_is_empty(&callbacks->due)) {
        run_due(callbacks);
    }
    callbacks->is_posted = false;
    gbi_condition_wake_all(&callbacks->fell_idle);
    gbi_unlock(&callbacks->lock);
}

void gbi_callbacks_init(gbi_callbacks *callbacks, const gbi_thread_model *model, bool is_held,
                        gb_log_function log, void *log_user)
{
    *callbacks = (gbi_callbacks){.is_held = is_held,
                                 .log = log,
                                 .log_user = log_user,
                                 .job.run = run_on_own_thread,
                                 .fd = -1};
    gbi_workers_init(&callbacks->thread, "gb-callbacks", model, 1, 0);
    gbi_mutex_init(&callbacks->lock);
    gbi_condition_init(&callbacks->fell_idle);
}

void gbi_callbacks_finish(gbi_callbacks *callbacks)
{
    gbi_workers_finish(&callbacks->thread);
    for (gbi_link *link; (link = gbi_list_pop(&callbacks->due)) != NULL;) {
        discard(GBI_CONTAINER(link, gbi_callback, link));
    }
    if (callbacks->fd >= 0) {
        gbi_flag_fd_close(callbacks->fd);
    }
    gbi_condition_finish(&callbacks->fell_idle);
    gbi_mutex_finish(&callbacks->lock);
}

gb_status gbi_callbacks_prepare(gbi_callbacks *callbacks, gb_event_function function, void *user,
                                gbi_list *list)
{
    if (!callbacks->is_held) {
        GBI_TRY(gbi_workers_ensure_thread(&callbacks->thread));
    }
    gbi_callback *callback = calloc(1, sizeof *callback);
    if (callback == NULL) {
        return GBI_NO_MEMORY();
    }
    callback->function = function;
    callback->user = user;
    gbi_list_append(list, &callback->link);
    return GB_OK;
}

static void make_due(gbi_callbacks *callbacks, gbi_callback *callback)
{
    if (callbacks->fd >= 0 && gbi_list_is_empty(&callbacks->due)) {
        gbi_flag_fd_raise(callbacks->fd);
    }
    gbi_list_append(&callbacks->due, &callback->link);
    if (!callbacks->is_held && !callbacks->is_posted) {
        callbacks->is_posted = gbi_workers_post(&callbacks->thread, &callbacks->job) == GB_OK;
    }
}

void gbi_callbacks_post(gbi_callbacks *callbacks, gbi_list *list, gbi_failure *failure)
{
    gbi_lock(&callbacks->lock);
    for (gbi_link *link; (link = gbi_list_pop(list)) != NULL;) {
        gbi_callback *callback = GBI_CONTAINER(link, gbi_callback, link);
        callback->failure = gbi_failure_retain(failure);
        callbacks->posted_count++;
        make_due(callbacks, callback);
    }
    gbi_unlock(&callbacks->lock);
    if (callbacks->bell != NULL) {
        gbi_bell_ring(callbacks->bell);
    }
}

void gbi_callbacks_hold_message(void *user, gb_log_level level, const char *component,
                                const char *message)
{
    gbi_callbacks *callbacks = user;
    const size_t message_bytes = strlen(message) + 1;
    gbi_lock(&callbacks->lock);
    gbi_callback *held = callbacks->held_messages < MAX_HELD_MESSAGES
                             ? calloc(1, sizeof *held + message_bytes)
                             : NULL;
    if (held != NULL) {
        held->level = level;
        held->component = component;
        memcpy(held->message, message, message_bytes);
        callbacks->held_messages++;
        make_due(callbacks, held);
    } else {
        callbacks->dropped_messages++;
    }
    gbi_unlock(&callbacks->lock);
}

gb_status gbi_callbacks_fd(gbi_callbacks *callbacks, int *fd)
{
    gb_status status = GB_OK;
    gbi_lock(&callbacks->lock);
    if (callbacks->fd < 0) {
        status = gbi_flag_fd_create(&callbacks->fd);
        if (status == GB_OK && !gbi_list_is_empty(&callbacks->due)) {
            gbi_flag_fd_raise(callbacks->fd);
        }
    }
    *fd = callbacks->fd;
    gbi_unlock(&callbacks->lock);
    return status;
}

bool gbi_callbacks_are_idle(gbi_callbacks *callbacks)
{
    gbi_lock(&callbacks->lock);
    const bool is_idle = gbi_list_is_empty(&callbacks->due) && !callbacks->is_running;
    gbi_unlock(&callbacks->lock);
    return is_idle;
}

bool gbi_callbacks_own_this_thread(gbi_callbacks *callbacks)
{
    gbi_lock(&callbacks->lock);
    const bool is_runner = callbacks->is_running && callbacks->runner == gbi_thread_serial();
    gbi_unlock(&callbacks->lock);
    return is_runner;
}

void gbi_callbacks_run(gbi_callbacks *callbacks)
{
    gbi_lock(&callbacks->lock);
    if (callbacks->is_held && !callbacks->is_running && !gbi_list_is_empty(&callbacks->due)) {
        run_due(callbacks);
    }
    gbi_unlock(&callbacks->lock);
}

void gbi_callbacks_drain(gbi_callbacks *callbacks)
{
    gbi_callbacks_run(callbacks);
    gbi_lock(&callbacks->lock);
    while (callbacks->is_posted) {
        gbi_condition_wait(&callbacks->fell_idle, &callbacks->lock, GB_WAIT_FOREVER);
    }
    gbi_unlock(&callbacks->lock);
}
