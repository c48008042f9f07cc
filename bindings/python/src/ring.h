/* What the files of the ring's type share. A ring is a plain gbpy_object with a gb_ring. */
#ifndef GPUBRIDGE_PYTHON_RING_H
#define GPUBRIDGE_PYTHON_RING_H

#include "binding.h"

extern PyTypeObject *gbpy_ring_type;

/* A call that may wait for a ring. It runs without the GIL, but runs signals' handlers now and
 * then, and it ends if one of those raises or the ring is being closed. */
typedef struct gbpy_ring_call {
    gbpy_object *ring;
    PyThreadState *saved;
    bool has_raised;
} gbpy_ring_call;

/* After 0 the ring is entered, and the GIL is released until the end. */
int gbpy_ring_call_begin(gbpy_ring_call *call, gbpy_object *ring);
int gbpy_ring_call_end(gbpy_ring_call *call, gb_status status);

/* Sets an attribute of the exception that is being raised. */
void gbpy_annotate(const char *name, long long value);

/* Methods, in ring_create.c. */
PyObject *gbpy_ring_create(gbpy_object *self, PyObject *args);

/* In actor.c: the base of the ring's type, with the methods of actor.h. */
PyTypeObject *gbpy_actors_type_create(PyObject *module);

#endif
