/* A launch that is checked now and kept for later, as by a sequence or a pipeline's stage. */
#ifndef GPUBRIDGE_PYTHON_CAPTURE_H
#define GPUBRIDGE_PYTHON_CAPTURE_H

#include "launch.h"

/* Called without the GIL, with the handle of what keeps the launch. */
typedef gb_status (*gbpy_keep_function)(void *keeper, gb_kernel *kernel, gb_range range,
                                        const gb_arg *args, size_t arg_count);

/* For a method whose arguments are a Kernel, and a tuple and a dict of that kernel's. Of the
 * options it takes only the range, and it refuses arrays. `special` may be NULL. */
PyObject *gbpy_capture(gbpy_object *keeper, PyObject *args, gbpy_special_argument special,
                       gbpy_keep_function keep);

#endif
