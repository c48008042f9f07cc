/* What a runtime says unasked: its log, and changes in a device's health.
 *
 * The log function may be called under the runtime's lock, and so cannot take the GIL. It queues
 * each message, and a thread that lasts until the queue is empty has _log.py take them. */
#include "service.h"

#include <pthread.h>
#include <signal.h>

/* Past this many, as when a handler is stuck, messages are counted and dropped. */
enum { MAX_QUEUED = 16384 };

typedef struct message {
    STAILQ_ENTRY(message) link;
    gb_log_level level;
    const char *text;
    char component[]; /* and then the text */
} message;

static struct {
    pthread_mutex_t lock; /* guards the rest */
    STAILQ_HEAD(, message) messages;
    size_t count;
    size_t dropped;
    bool has_courier;
} queue;

/* Also in the child of a fork: what was queued is the parent's to deliver. */
static void reset_queue(void)
{
    memset(&queue, 0, sizeof queue);
    pthread_mutex_init(&queue.lock, NULL);
    STAILQ_INIT(&queue.messages);
}

static void *run_courier(void *Py_UNUSED(argument))
{
    pthread_setname_np(pthread_self(), "gb-python-log");
    PyGILState_STATE gil;
    for (bool is_needed = true; is_needed && gbpy_callback_begin(&gil);) {
        PyObject *result = gbpy_call_package("_log", "flush", "()");
        if (result == NULL) {
            PyErr_WriteUnraisable(NULL);
        }
        Py_XDECREF(result);
        gbpy_callback_end(gil);
        pthread_mutex_lock(&queue.lock);
        is_needed = queue.has_courier = queue.count != 0 && result != NULL;
        pthread_mutex_unlock(&queue.lock);
    }
    return NULL;
}

static bool start_courier(void)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool has_started = pthread_create(&thread, NULL, run_courier, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started) {
        pthread_detach(thread);
    }
    return has_started;
}

void gbpy_log(void *Py_UNUSED(user), gb_log_level level, const char *component, const char *text)
{
    const size_t component_bytes = strlen(component) + 1;
    const size_t text_bytes = strlen(text) + 1;
    pthread_mutex_lock(&queue.lock);
    message *entry =
        queue.count < MAX_QUEUED ? malloc(sizeof *entry + component_bytes + text_bytes) : NULL;
    if (entry != NULL) {
        entry->level = level;
        memcpy(entry->component, component, component_bytes);
        entry->text = memcpy(entry->component + component_bytes, text, text_bytes);
        STAILQ_INSERT_TAIL(&queue.messages, entry, link);
        queue.count++;
    } else {
        queue.dropped++;
    }
    queue.has_courier = queue.has_courier || start_courier();
    pthread_mutex_unlock(&queue.lock);
}

/* The oldest message as (level, component, text), or None. */
static PyObject *take_message(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    size_t dropped = 0;
    pthread_mutex_lock(&queue.lock);
    message *entry = STAILQ_FIRST(&queue.messages);
    if (entry != NULL) {
        STAILQ_REMOVE_HEAD(&queue.messages, link);
        queue.count--;
    } else {
        dropped = queue.dropped;
        queue.dropped = 0;
    }
    pthread_mutex_unlock(&queue.lock);
    if (dropped != 0) {
        return Py_BuildValue(
            "(isN)", GB_LOG_WARN, "runtime",
            PyUnicode_FromFormat("%zu messages were dropped, since logging fell behind", dropped));
    }
    PyObject *taken = entry != NULL ? Py_BuildValue("(isN)", (int)entry->level, entry->component,
                                                    gbpy_text(entry->text))
                                    : Py_NewRef(Py_None);
    free(entry);
    return taken;
}

static PyObject *set_level(const gbpy_target *target, PyObject *args)
{
    const char *component = NULL;
    int level = 0;
    return PyArg_ParseTuple(args, "zi", &component, &level)
               ? gbpy_none(
                     gbpy_check(gb_log_set_level(target->runtime, component, (gb_log_level)level)))
               : NULL;
}

static void deliver_health(void *owner, gb_device *device, gb_health health, const char *reason)
{
    PyGILState_STATE gil;
    if (!gbpy_callback_begin(&gil)) {
        return;
    }
    PyObject *result = PyObject_CallMethod(owner, "_deliver_health", "NiN", gbpy_selector(device),
                                           (int)health, gbpy_text(reason));
    if (result == NULL) {
        PyErr_WriteUnraisable(owner);
    }
    Py_XDECREF(result);
    gbpy_callback_end(gil);
}

typedef struct listener {
    gbpy_setup setup;
    PyObject *owner; /* borrowed: the Runtime, which keeps this. NULL if it wants no health */
} listener;

static void amend(gbpy_setup *setup, gb_runtime_desc *desc)
{
    desc->log = gbpy_log;
    desc->health_user = ((listener *)setup)->owner;
    desc->on_health = desc->health_user != NULL ? deliver_health : NULL;
}

static void free_listener(PyObject *capsule)
{
    free(PyCapsule_GetPointer(capsule, GBPY_SETUP_CAPSULE));
}

static PyObject *make_listener(PyObject *Py_UNUSED(module), PyObject *owner)
{
    listener *made = malloc(sizeof *made);
    if (made == NULL) {
        return PyErr_NoMemory();
    }
    *made = (listener){{amend}, owner != Py_None ? owner : NULL};
    PyObject *capsule = PyCapsule_New(made, GBPY_SETUP_CAPSULE, free_listener);
    if (capsule == NULL) {
        free(made);
    }
    return capsule;
}

int gbpy_add_notices(PyObject *module)
{
    static PyMethodDef functions[] = {{"listener", make_listener, METH_O, NULL},
                                      {"take_log_message", take_message, METH_NOARGS, NULL},
                                      {0}};
    static gbpy_service services[] = {{"set_log_level", .call = set_level}, {0}};
    reset_queue();
    if (pthread_atfork(NULL, NULL, reset_queue) != 0) {
        PyErr_NoMemory();
        return -1;
    }
    return PyModule_AddFunctions(module, functions) < 0 ? -1 : gbpy_add_services(module, services);
}
