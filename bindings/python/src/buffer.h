/* The buffer's object, for the files that pass its handle on. */
#ifndef GPUBRIDGE_PYTHON_BUFFER_H
#define GPUBRIDGE_PYTHON_BUFFER_H

#include "binding.h"

/* What an array's or a buffer's elements are, as far as a parameter cares. */
typedef struct gbpy_element {
    gb_type type; /* GB_TYPE_BYTES for all but the plain numbers */
    uint64_t size_bytes;
} gbpy_element;

gbpy_element gbpy_element_of(const Py_buffer *view);

/* The handle is a gb_buffer. `kept` is a view's root, or what keeps a wrap's memory in place. */
typedef struct gbpy_buffer {
    gbpy_object base;
    gbpy_element element;
    bool is_wrap;
    bool is_view;
} gbpy_buffer;

extern PyTypeObject *gbpy_buffer_type;

/* Gives a new Buffer a handle that was made elsewhere, as gbpy_open does. Releasing a wrap blocks.
 * Python then calls the Buffer's _describe. */
int gbpy_buffer_open(gbpy_buffer *buffer, gbpy_runtime *runtime, gb_buffer *handle, bool is_wrap);

/* What an open buffer is a view of, or else itself. */
static inline gbpy_buffer *gbpy_buffer_root(gbpy_buffer *buffer)
{
    return buffer->is_view ? (gbpy_buffer *)buffer->base.kept : buffer;
}

/* Buffer._transfer (transfer.c). */
PyObject *gbpy_transfer(gbpy_buffer *self, PyObject *args);

/* ---- Mappings (mapping.c) ---- */

/* The handle is the gb_buffer that is mapped. */
extern PyTypeObject *gbpy_mapping_type;

/* Whether this thread has mapped a part of the buffer's root; or, for NULL, of any. */
bool gbpy_thread_has_mapped(const gbpy_runtime *runtime, gbpy_buffer *buffer);

/* Whether to make a call that waits for the buffer on this thread, as it is: there is no work to
 * wait for, or there may be some that only this thread can be told it would wait for in vain. */
bool gbpy_is_prompt(gbpy_buffer *buffer);

int gbpy_end_mappings(gbpy_buffer *root);

/* How many of this thread's mappings are exports, which another library ends. */
size_t gbpy_count_exports(const gbpy_runtime *runtime);

/* JAX frees an array on a thread of its own, a moment after the result that needed it is ready. So
 * after GB_ERROR_BUSY this waits briefly for fewer exports than the `count` from before the call,
 * which it updates. It gives 1 if the call is worth making again, and otherwise 0 or -1. */
int gbpy_outwait_export(const gbpy_runtime *runtime, gb_status status, size_t *count);

/* Raises the failure of gb_runtime_check_mappings for any work, after that wait. */
int gbpy_check_mappings(const gbpy_runtime *runtime);

#endif
