/* Layouts, for the files that hand them to Python. */
#ifndef GPUBRIDGE_PYTHON_LAYOUT_H
#define GPUBRIDGE_PYTHON_LAYOUT_H

#include "binding.h"

/* The nested tuples that _parts.py calls a Description. None for NULL. */
PyObject *gbpy_layout_describe(const gb_layout *layout);

#endif
