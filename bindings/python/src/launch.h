/* The parts of a launch from Python, for all that takes a kernel's arguments or a launch's options.
 */
#ifndef GPUBRIDGE_PYTHON_LAUNCH_H
#define GPUBRIDGE_PYTHON_LAUNCH_H

#include "buffer.h"

/* ---- Kernels (kernel.c) ---- */

typedef struct gbpy_param {
    gb_param_info info;
    PyObject *name;
    char *label; /* "argument `v` of 'scale'" */
} gbpy_param;

typedef struct gbpy_kernel {
    gbpy_object base; /* the handle is a gb_kernel */
    gb_kernel_info info;
    gbpy_param *params;
    double brief_weight; /* see launch.c */
} gbpy_kernel;

extern PyTypeObject *gbpy_kernel_type;

/* A call of the kernel, or its launch() (launch.c). */
PyObject *gbpy_launch(gbpy_kernel *kernel, PyObject *args, PyObject *kwargs, bool waits);

/* ---- Options (options.c) ---- */

/* It points into itself and into the keywords that it was read from. */
typedef struct gbpy_options {
    gb_launch_desc desc;
    gb_retry_rule retry;
    gb_trace_context trace;
    gb_split_desc split; /* its `struct_size` is 0 if there is none */
    PyObject *device;    /* these three: what the descriptors point into, or NULL */
    PyObject *tenant;
    PyObject *packed_split;
} gbpy_options;

/* Reads the keywords of `kwargs`, which may be NULL, that are options: size, local, device,
 * fallback, timeout, retry, priority, tenant, transactional, trace and split. It gives how many of
 * them there were, or -1. gbpy_options_finish follows either way. */
Py_ssize_t gbpy_options_read(gbpy_options *options, PyObject *kwargs);
void gbpy_options_finish(gbpy_options *options);

bool gbpy_is_option(PyObject *keyword);

/* For "O&": a Priority, its name, or None. */
int gbpy_to_priority(PyObject *value, void *priority);

/* ---- Arguments (arguments.c) ---- */

typedef struct gbpy_arguments {
    gb_arg args[GB_MAX_ARGS];
    size_t count;
    /* For each argument: the Buffer, which is entered, or the array, which has no handle until it
     * is lent to a work; or neither. */
    gbpy_buffer *buffers[GB_MAX_ARGS];
    struct gbpy_pin *arrays[GB_MAX_ARGS];
    size_t array_count;
    _Alignas(16) unsigned char bytes[GB_MAX_ARG_BYTES]; /* of vectors and structs */
    size_t used_bytes;
} gbpy_arguments;

/* Gets the first look at each value. It gives 1 if it has set `arg`, 0 if not, or -1. */
typedef int (*gbpy_special_argument)(PyObject *value, const gbpy_param *param, gb_arg *arg);

/* Checks positional and keyword arguments against an entered kernel. `kwargs` and `special` may be
 * NULL, and keywords that are options are passed over. gbpy_arguments_finish follows either way. */
int gbpy_arguments_bind(gbpy_arguments *arguments, gbpy_kernel *kernel, PyObject *args,
                        PyObject *kwargs, gbpy_special_argument special);
void gbpy_arguments_finish(gbpy_arguments *arguments);

/* Whether they are plainly the parameter's numbers. If not, Kernel._check_elements decides. */
bool gbpy_element_suits(gbpy_element element, const gbpy_param *param);

/* ---- Submitting (work.c) ---- */

/* Called without the GIL, and again while GB_LAUNCH_NO_BLOCK in `desc` makes it give
 * GB_ERROR_BUSY. One that leaves `event` NULL has done its work. */
typedef gb_status (*gbpy_submit_function)(void *context, const gb_launch_desc *desc,
                                          gb_event **event);

/* Submits work to an entered runtime, with the arrays among `arguments`, which may be NULL. If it
 * `waits` it gives None, and Ctrl-C cancels the work. Otherwise it gives an Event. */
PyObject *gbpy_submit(gbpy_runtime *runtime, gbpy_arguments *arguments, const gb_launch_desc *desc,
                      gbpy_submit_function submit, void *context, bool waits);

#endif
