/* Calling a kernel, and launching one for an Event.
 *
 * The library runs tiny work, and all work under `cpu.threads: 1`, on the calling thread, where
 * Ctrl-C cannot end it. So a call allows that only if one about as heavy has been brief before. */
#include "launch.h"
#include "loan.h"

#include <math.h>

#define BRIEF_NS UINT64_C(1000000)
/* How much heavier than a brief launch another may be, and still be taken for brief. */
#define LEEWAY 16

typedef struct launching {
    gb_kernel *kernel;
    gbpy_options options;
    gbpy_arguments arguments;
} launching;

static gb_status submit(void *context, const gb_launch_desc *desc, gb_event **event)
{
    const launching *launch = context;
    const gbpy_arguments *arguments = &launch->arguments;
    return launch->options.split.struct_size != 0
               ? gb_launch_split(launch->kernel, desc, &launch->options.split, arguments->args,
                                 arguments->count, event)
               : gb_launch(launch->kernel, desc, arguments->args, arguments->count, event);
}

/* Its work items, bytes and numbers all make a launch heavier: any number may be a loop's count. */
static double weigh(const launching *launch)
{
    const gb_range *range = &launch->options.desc.range;
    double bytes = 1;
    double numbers = 1;
    for (size_t i = 0; i < launch->arguments.count; i++) {
        const gb_arg *arg = &launch->arguments.args[i];
        if (arg->kind == GB_ARG_BUFFER) {
            const gbpy_pin *array = launch->arguments.arrays[i];
            bytes +=
                array != NULL ? (double)array->view.len : (double)gb_buffer_size(arg->as.buffer);
        } else if (arg->type >= GB_TYPE_F32) {
            const double number = arg->type == GB_TYPE_F32 ? arg->as.f32 : arg->as.f64;
            numbers += isfinite(number) ? fabs(number) : 0;
        } else if (arg->type != GB_TYPE_BYTES) {
            numbers += arg->type == GB_TYPE_I32   ? fabs((double)arg->as.i32)
                       : arg->type == GB_TYPE_I64 ? fabs((double)arg->as.i64)
                                                  : (double)arg->as.u64;
        }
    }
    return bytes * numbers *
           (1 + (double)range->global[0] * (double)range->global[1] * (double)range->global[2]);
}

static PyObject *run(gbpy_kernel *kernel, launching *launch, bool waits)
{
    gbpy_runtime *runtime = kernel->base.runtime;
    gb_launch_desc *desc = &launch->options.desc;
    if (desc->range.dimensions == 0 && !kernel->info.has_own_range) {
        return PyErr_Format(PyExc_TypeError, "'%s' needs `size`, its number of work items",
                            kernel->info.id);
    }
    const double weight = waits ? weigh(launch) : INFINITY;
    const bool is_known = weight < kernel->brief_weight;
    if (!is_known || !TAILQ_EMPTY(&runtime->works)) {
        desc->flags |= GB_LAUNCH_NO_BLOCK;
    }
    /* The exact clock would add a tenth to a tiny call, and the coarse one shows a surprise. */
    const clockid_t clock = is_known ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
    const uint64_t start_ns = gbpy_clock_ns(clock);
    PyObject *result = gbpy_submit(runtime, &launch->arguments, desc, submit, launch, waits);
    const uint64_t elapsed_ns = gbpy_clock_ns(clock) - start_ns;
    if (is_known && elapsed_ns > LEEWAY * BRIEF_NS) {
        kernel->brief_weight = 0;
    } else if (!is_known && waits && result != NULL && elapsed_ns < BRIEF_NS) {
        kernel->brief_weight = weight * LEEWAY;
    }
    return result;
}

/* For arguments that have been refused: some may be other libraries' CUDA tensors. */
static PyObject *launch_with_wraps(gbpy_kernel *kernel, PyObject *args, PyObject *kwargs,
                                   bool waits)
{
    const gbpy_saved_error refusal = gbpy_error_save();
    PyObject *result = PyObject_CallMethod((PyObject *)kernel, "_launch_with_wraps", "OOi", args,
                                           kwargs != NULL ? kwargs : Py_None, waits);
    if (result == Py_NotImplemented) {
        Py_CLEAR(result);
        gbpy_error_restore(refusal);
    } else {
        Py_XDECREF(refusal.type);
        Py_XDECREF(refusal.value);
        Py_XDECREF(refusal.traceback);
    }
    return result;
}

PyObject *gbpy_launch(gbpy_kernel *kernel, PyObject *args, PyObject *kwargs, bool waits)
{
    if (gbpy_enter(&kernel->base) < 0) {
        return NULL;
    }
    launching launch;
    launch.kernel = kernel->base.handle;
    PyObject *result = NULL;
    bool is_refused = false;
    const Py_ssize_t option_count = gbpy_options_read(&launch.options, kwargs);
    if (option_count >= 0) {
        PyObject *rest = kwargs != NULL && PyDict_Size(kwargs) != option_count ? kwargs : NULL;
        if (gbpy_arguments_bind(&launch.arguments, kernel, args, rest, NULL) == 0) {
            result = run(kernel, &launch, waits);
        } else {
            is_refused = PyErr_ExceptionMatches(PyExc_Exception);
        }
        gbpy_arguments_finish(&launch.arguments);
    }
    gbpy_options_finish(&launch.options);
    gbpy_leave(&kernel->base);
    return is_refused ? launch_with_wraps(kernel, args, kwargs, waits) : result;
}
