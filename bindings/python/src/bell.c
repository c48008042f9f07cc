/* One descriptor for all the events that an event loop awaits. */
#include "bell.h"

#include <sys/eventfd.h>
#include <unistd.h>

/* It outlives its object while events are unfinished. */
typedef struct clapper {
    atomic_size_t references;
    _Atomic(struct note *) rung; /* a stack, which callbacks push on and take() empties */
    int fd;
} clapper;

typedef struct note {
    struct note *next;
    clapper *clapper;
    uint64_t token;
} note;

typedef struct bell_object {
    PyObject ob_base;
    clapper *clapper;
} bell_object;

PyTypeObject *gbpy_bell_type;

static void free_notes(note *notes)
{
    for (note *next; notes != NULL; notes = next) {
        next = notes->next;
        free(notes);
    }
}

static void destroy(clapper *shared)
{
    free_notes(shared->rung);
    if (shared->fd >= 0) {
        close(shared->fd);
    }
    free(shared);
}

static void release(clapper *shared)
{
    if (--shared->references == 0) {
        destroy(shared);
    }
}

static void ring(void *user, gb_status Py_UNUSED(status), const char *Py_UNUSED(message))
{
    note *own = user;
    clapper *shared = own->clapper;
    note *top = shared->rung;
    do {
        own->next = top;
    } while (!atomic_compare_exchange_weak(&shared->rung, &top, own));
    if (top == NULL) {
        eventfd_write(shared->fd, 1);
    }
    release(shared);
}

int gbpy_bell_follow(PyObject *bell, gb_event *event, uint64_t token)
{
    clapper *shared = ((bell_object *)bell)->clapper;
    note *own = malloc(sizeof *own);
    if (own == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    *own = (note){.clapper = shared, .token = token};
    shared->references++;
    const gb_status status = gb_event_on_finish(event, ring, own);
    if (status != GB_OK) {
        shared->references--;
        free(own);
    }
    return gbpy_check(status);
}

static PyObject *create(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(kwargs))
{
    clapper *shared = malloc(sizeof *shared);
    if (shared == NULL) {
        return PyErr_NoMemory();
    }
    *shared = (clapper){.references = 1, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    PyObject *self =
        shared->fd >= 0 ? PyType_GenericAlloc(type, 0) : PyErr_SetFromErrno(PyExc_OSError);
    if (self == NULL) {
        destroy(shared);
        return NULL;
    }
    ((bell_object *)self)->clapper = shared;
    return self;
}

static void dealloc(bell_object *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    release(self->clapper);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *get_fileno(bell_object *self, PyObject *Py_UNUSED(none))
{
    return PyLong_FromLong(self->clapper->fd);
}

/* The tokens, the latest first. */
static PyObject *take(bell_object *self, PyObject *Py_UNUSED(none))
{
    eventfd_t count = 0;
    eventfd_read(self->clapper->fd, &count);
    note *notes = atomic_exchange(&self->clapper->rung, NULL);
    PyObject *tokens = PyList_New(0);
    for (const note *each = notes; tokens != NULL && each != NULL; each = each->next) {
        PyObject *token = PyLong_FromUnsignedLongLong(each->token);
        if (token == NULL || PyList_Append(tokens, token) < 0) {
            Py_CLEAR(tokens);
        }
        Py_XDECREF(token);
    }
    free_notes(notes);
    return tokens;
}

int gbpy_add_bell(PyObject *module)
{
    static PyMethodDef methods[] = {{"fileno", GBPY_METHOD(get_fileno), METH_NOARGS, NULL},
                                    {"take", GBPY_METHOD(take), METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, create}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Bell", sizeof(bell_object), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    gbpy_bell_type = gbpy_add_type(module, &spec, NULL);
    return gbpy_bell_type != NULL ? 0 : -1;
}
