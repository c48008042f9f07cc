/* What the files of the ring's type share. A ring is a plain gbpy_object with a gb_ring. */
#ifndef GPUBRIDGE_PYTHON_RING_H
#define GPUBRIDGE_PYTHON_RING_H

#include "sender.h"

extern PyTypeObject *gbpy_ring_type;

/* Methods, in ring_create.c. */
PyObject *gbpy_ring_create(gbpy_object *self, PyObject *args);

/* In ring_kind.c. */
extern const gbpy_sender_kind gbpy_ring_kind;

/* In actor.c: the base of the ring's type, with the methods of actor.h. */
PyTypeObject *gbpy_actors_type_create(PyObject *module);

#endif
