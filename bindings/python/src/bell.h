/* Wakes an event loop from the library's threads, which need no GIL for it. */
#ifndef GPUBRIDGE_PYTHON_BELL_H
#define GPUBRIDGE_PYTHON_BELL_H

#include "binding.h"

/* Has a Bell's descriptor become readable, and its take() give `token`, when `event` finishes. */
int gbpy_bell_follow(PyObject *bell, gb_event *event, uint64_t token);

extern PyTypeObject *gbpy_bell_type;

#endif
