/* The buffer's object, for the files that pass its handle on. */
#ifndef GPUBRIDGE_PYTHON_BUFFER_H
#define GPUBRIDGE_PYTHON_BUFFER_H

#include "binding.h"

/* What an array's or a buffer's elements are, as far as a parameter cares. */
typedef struct gbpy_element {
    gb_type type; /* GB_TYPE_BYTES for all but the plain numbers */
    bool is_struct;
    bool is_bool;
    uint64_t size_bytes;
} gbpy_element;

gbpy_element gbpy_element_of(const Py_buffer *view);

typedef struct gbpy_buffer {
    gbpy_object base; /* the handle is a gb_buffer */
    gbpy_element element;
    bool is_read_only;
    Py_buffer memory; /* of a wrap, until it is released */
} gbpy_buffer;

extern PyTypeObject *gbpy_buffer_type;

/* Gives a new Buffer a handle that was made elsewhere, as gbpy_open does. Releasing a wrap blocks.
 * Python then calls the Buffer's _describe. */
int gbpy_buffer_open(gbpy_buffer *buffer, gbpy_runtime *runtime, gb_buffer *handle, bool is_wrap);

#endif
