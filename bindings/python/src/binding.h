/* What every file of the extension builds on.
 *
 * A function that gives an int gives 0, or -1 with an exception set; one that gives a pointer gives
 * NULL then. The GIL guards every field, and each function needs it unless its comment says not.
 * Calls that only take the runtime's lock are made with the GIL held, so nothing that the library
 * calls under that lock, such as a log function, may take the GIL. */
#ifndef GPUBRIDGE_PYTHON_BINDING_H
#define GPUBRIDGE_PYTHON_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <gpubridge/gpubridge.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

/* The headers of 3.12 and 3.13 leave the reference out, which 3.11 needs from the same binary. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED
#define Py_RETURN_NONE return Py_NewRef(Py_None)
#define Py_RETURN_TRUE return Py_NewRef(Py_True)
#define Py_RETURN_FALSE return Py_NewRef(Py_False)
#define Py_RETURN_NOTIMPLEMENTED return Py_NewRef(Py_NotImplemented)

/* ---- The module (module.c) ---- */

/* Each file's entry, which adds its types and functions to the module. They run in this order. */
#define GBPY_PARTS(X)                                                                              \
    X(threads)                                                                                     \
    X(object)                                                                                      \
    X(runtime)                                                                                     \
    X(bell)                                                                                        \
    X(event)                                                                                       \
    X(options)                                                                                     \
    X(kernel)                                                                                      \
    X(mapping)                                                                                     \
    X(dlpack)                                                                                      \
    X(buffer)                                                                                      \
    X(actor_type)                                                                                  \
    X(catalog)                                                                                     \
    X(device)                                                                                      \
    X(explain)                                                                                     \
    X(metrics)                                                                                     \
    X(notices)                                                                                     \
    X(pipeline)                                                                                    \
    X(policy)                                                                                      \
    X(sequence)                                                                                    \
    X(tenant)                                                                                      \
    X(trace)                                                                                       \
    X(sender)                                                                                      \
    X(ring)                                                                                        \
    X(cluster_library)                                                                             \
    X(cluster)                                                                                     \
    X(cluster_worker)                                                                              \
    X(cluster_actors)                                                                              \
    /* the end of the list */

#define GBPY_DECLARE_PART(name) int gbpy_add_##name(PyObject *module);
GBPY_PARTS(GBPY_DECLARE_PART)

/* Adds a type to the module, which keeps it. `base` may be NULL. */
PyTypeObject *gbpy_add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base);

/* Calls a function or class of the package: ("_errors", "from_status", "(is)", 2, "why"). The
 * format is Py_BuildValue's, for a tuple. */
PyObject *gbpy_call_package(const char *module, const char *name, const char *format, ...);

/* For a PyMethodDef whose function takes keywords, or a subtype's pointer as `self`. */
#define GBPY_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* ---- Errors (errors.c) ---- */

/* Raises the status's exception with gb_last_error(), and gives NULL. For a sentence of one's own:
 * gbpy_raise(gb_fail(GB_ERROR_BUSY, "...")). */
PyObject *gbpy_raise(gb_status status);

/* That exception as an object, not raised. */
PyObject *gbpy_exception(gb_status status, const char *message);

static inline int gbpy_check(gb_status status)
{
    if (status != GB_OK) {
        gbpy_raise(status);
        return -1;
    }
    return 0;
}

/* None after a result of 0, and NULL after -1. */
static inline PyObject *gbpy_none(int result)
{
    return result == 0 ? Py_NewRef(Py_None) : NULL;
}

/* Clears the exception if it is that status's, and says whether it was. */
bool gbpy_error_forgive(gb_status status);

/* Sets aside the exception, if there is one, for work that may raise another. Restoring it replaces
 * any such, and says whether there was one to restore. */
typedef struct gbpy_saved_error {
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
} gbpy_saved_error;
gbpy_saved_error gbpy_error_save(void);
bool gbpy_error_restore(gbpy_saved_error saved);

/* Clears the exception of a closing that nobody waits for, and prints it. That a wrap holds no
 * result is not printed: the launch that failed has said so, to whoever asked. */
void gbpy_report_closing(PyObject *object);

/* ---- Values (convert.c) ---- */

/* Converters for "O&", so they give 1 or 0. */
int gbpy_to_timeout(PyObject *seconds, void *timeout_ns); /* None: GB_WAIT_FOREVER */
int gbpy_to_u64(PyObject *integer, void *u64);
int gbpy_to_u32(PyObject *integer, void *u32);

/* A str of the library's text, which need not be whole UTF-8. None for NULL. */
PyObject *gbpy_text(const char *text);

/* The UTF-8 of a str with no NUL in it, which lasts as long as the str. */
const char *gbpy_utf8(PyObject *text, const char *what);

/* Borrows a C-contiguous array that holds no Python objects, with its format. `what` names it in a
 * refusal. The caller ends with PyBuffer_Release. */
int gbpy_borrow(PyObject *array, bool writes, const char *what, Py_buffer *view);

/* ---- Objects that own a handle (object.c) ---- */

typedef struct gbpy_object gbpy_object;
typedef struct gbpy_runtime gbpy_runtime;

typedef struct gbpy_kind {
    const char *name; /* "buffer", as in "the buffer is closed" */
    /* Optional, for what stands as a runtime. What a forked child should do instead. */
    const char *after_fork;
    /* Gives the handle up, once no call is using it. GB_ERROR_BUSY leaves the object open. */
    gb_status (*release)(void *handle);
    /* If so, `release` runs without the GIL, on any thread, and Ctrl-C ends the wait for it. */
    bool release_may_block;
    /* Optional. Whether a release that may block is better made on this thread, this time. */
    bool (*releases_here)(gbpy_object *object);
    /* Work may be waiting for it, so a runtime closes it before it waits for that work. */
    bool is_mapping;
    /* Optional. Called each time that closing begins, while calls may still be using the handle.
     * It may also give 1, with an exception to raise once closing has ended. */
    int (*begin_close)(gbpy_object *object);
    /* Optional. Called once, when the handle is gone, to drop what it was using. */
    void (*released)(gbpy_object *object);
} gbpy_kind;

/* The head of every such object. Its type derives from gbpy_object_type, and so has close(),
 * `closed`, `runtime`, `with` and a finalizer. It defines no tp_new, tp_dealloc or tp_traverse. A
 * runtime closes its objects, the latest first, before it ends. */
struct gbpy_object {
    PyObject ob_base;
    const gbpy_kind *kind; /* NULL until it is opened */
    gbpy_runtime *runtime; /* a reference, except in a runtime's own head */
    void *handle;          /* valid between gbpy_enter and gbpy_leave */
    PyObject *kept;        /* optional: a reference that is dropped when the handle is gone */
    size_t users;          /* calls that are using the handle; a runtime counts its objects' too */
    unsigned generation;   /* gbpy_generation when it was opened */
    bool is_closed;        /* no new call may begin */
    bool needs_kept;       /* `kept` is an object, and this one is of no use once that is closed */
    bool is_stranded;      /* it has a reference to itself, since its finalizer left the handle */
    LIST_ENTRY(gbpy_object) link;
};

enum { GBPY_NEAR_LOANS = 4 };

struct gbpy_runtime {
    gbpy_object base; /* the handle is a gb_runtime */
    gb_device *cpu;   /* or NULL */
    LIST_HEAD(, gbpy_object) objects;
    TAILQ_HEAD(gbpy_works, gbpy_work) works; /* not yet settled, the oldest first (work.h) */
    uint64_t works_begun;
    /* The arrays that those use (loan.h): a few here, and any more in a tsearch tree. */
    struct gbpy_loan *near_loans[GBPY_NEAR_LOANS];
    void *far_loans;
    size_t loan_count;
    size_t late_loans; /* of those, how many are being returned in the background */
    size_t keepers;    /* see gbpy_runtime_keep */
};

extern PyTypeObject *gbpy_object_type;
extern PyTypeObject *gbpy_runtime_type;

/* Gives a new object its handle, in a method that __init__ calls, with the runtime entered. If it
 * fails, because the object has had one before, it releases `handle`. */
int gbpy_open(gbpy_object *object, const gbpy_kind *kind, gbpy_runtime *runtime, void *handle);

/* Around every use of a handle, on one thread. Between them neither the object nor its runtime is
 * released, even without the GIL. Entering raises ClosedError or ForkedError. */
int gbpy_enter(gbpy_object *object);
void gbpy_leave(gbpy_object *object);

/* What gbpy_enter would raise, for a call that is under way. */
int gbpy_check_open(const gbpy_object *object);

/* For an object that is entered: the same protection, with a reference, for any thread to end. */
void gbpy_hold(gbpy_object *object);
void gbpy_drop(gbpy_object *object);

/* close(). After Ctrl-C the object stays closed to new calls, and closing again goes on waiting. */
int gbpy_close(gbpy_object *object);

/* A `begin_close` that calls the object's method _begin_close. */
int gbpy_announce_close(gbpy_object *object);

/* close()'s two ways. A thread that is inside a call or a callback takes the second, which does not
 * wait.
 */
int gbpy_close_here(gbpy_object *object);
int gbpy_close_elsewhere(gbpy_object *object);

/* ---- The runtime (runtime.c) ---- */

/* Runtime._open takes a policy as a capsule of this name, which holds a gb_policy. */
#define GBPY_POLICY_CAPSULE "gb_policy"

/* It also takes capsules of this name, each with a gbpy_setup that amends the descriptor: with a
 * log function, say, or backends. They are kept until the runtime has been destroyed. */
#define GBPY_SETUP_CAPSULE "gbpy_setup"
typedef struct gbpy_setup {
    void (*amend)(struct gbpy_setup *setup, gb_runtime_desc *desc);
} gbpy_setup;

/* Around the life of something that points into the runtime's memory and cannot be taken back, as
 * an array can. close() then does all but free the runtime, which the last to let go does. */
void gbpy_runtime_keep(gbpy_runtime *runtime);
void gbpy_runtime_let_go(gbpy_runtime *runtime);

/* ---- The log (notices.c) ---- */

/* A gb_log_function that leads to Python's `logging`. It needs no GIL. */
void gbpy_log(void *user, gb_log_level level, const char *component, const char *text);

/* ---- Waiting (wait.c) ---- */

/* Evaluates a call without the GIL: for one that is brief, or that has been given a short timeout.
 */
#define GBPY_UNLOCKED(status, call)                                                                \
    do {                                                                                           \
        PyThreadState *saved_ = PyEval_SaveThread();                                               \
        (status) = (call);                                                                         \
        PyEval_RestoreThread(saved_);                                                              \
    } while (0)

uint64_t gbpy_clock_ns(clockid_t clock);

static inline uint64_t gbpy_now_ns(void)
{
    return gbpy_clock_ns(CLOCK_MONOTONIC);
}

/* Calls `attempt` without the GIL, with short timeouts, until it gives anything but GB_NOT_READY or
 * the time is up. `status` gets the last result. It raises only what a signal's handler does, or
 * ClosedError once `object`, which may be NULL, is being closed. */
typedef gb_status (*gbpy_attempt)(void *context, uint64_t timeout_ns);
int gbpy_wait(const gbpy_object *object, gbpy_attempt attempt, void *context, uint64_t timeout_ns,
              gb_status *status);

/* One pause in a loop that waits for another thread. `naps` starts at 0; the pauses lengthen. */
int gbpy_nap(unsigned *naps);

/* A call that has no timeout and may take long. It is the head of a struct from malloc, which owns
 * all that `run` uses, since the caller may be gone before it returns. */
typedef struct gbpy_errand {
    gb_status (*run)(struct gbpy_errand *errand); /* without the GIL */
    /* Called with the GIL if nobody waits any more when `run` returns. It cleans up, and frees. */
    void (*abandoned)(struct gbpy_errand *errand);
    gb_status status;
    struct gbpy_errand_state *state;
} gbpy_errand;

/* Runs it on another thread and waits. After 0 the caller has it back, with `status` set and the
 * sentence in gb_last_error(). After -1, which is Ctrl-C, it has been abandoned. */
int gbpy_errand_run(gbpy_errand *errand);

/* Runs it abandoned from the start. */
void gbpy_errand_start(gbpy_errand *errand);

/* ---- Threads, fork and exit (threads.c) ---- */

/* Goes up in the child of each fork. */
extern unsigned gbpy_generation;

/* The interpreter has begun to exit. Finalizers then free nothing that work may still be using. */
extern atomic_bool gbpy_is_exiting;

typedef struct gbpy_thread {
    unsigned depth; /* of calls and callbacks that it is inside, which it cannot wait for */
} gbpy_thread;
extern _Thread_local gbpy_thread gbpy_this_thread;

/* Around Python code on a thread that lacks the GIL, such as the library's callback thread. False,
 * with nothing to end, once the interpreter is exiting. */
bool gbpy_callback_begin(PyGILState_STATE *state);
void gbpy_callback_end(PyGILState_STATE state);

#endif
