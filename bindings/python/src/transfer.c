/* Copies between a buffer and an array. */
#include "launch.h"
#include "loan.h"

typedef struct transferring {
    gb_buffer *buffer;
    gb_region region;
    void *memory;
    bool is_read;
    bool is_prompt;
} transferring;

static gb_status submit(void *context, const gb_launch_desc *Py_UNUSED(desc), gb_event **event)
{
    const transferring *copy = context;
    event = copy->is_prompt ? NULL : event;
    return copy->is_read ? gb_buffer_read_region(copy->buffer, &copy->region, copy->memory, event)
                         : gb_buffer_write_region(copy->buffer, &copy->region, copy->memory, event);
}

static PyObject *transfer_entered(gbpy_buffer *buffer, gbpy_arguments *arguments, bool is_read,
                                  bool waits)
{
    gbpy_runtime *runtime = buffer->base.runtime;
    const Py_buffer *view = &arguments->arrays[0]->view;
    /* With nothing to wait for, this thread does the copy, and saves two changes of thread. */
    transferring copy = {
        .buffer = buffer->base.handle,
        .region = {.struct_size = sizeof(gb_region), .row_bytes = (uint64_t)view->len, .rows = 1},
        .memory = view->buf,
        .is_read = is_read,
        .is_prompt = waits && gbpy_is_prompt(buffer)};
    const gb_launch_desc desc = {.flags = copy.is_prompt ? 0 : GB_LAUNCH_NO_BLOCK};
    return gbpy_submit(runtime, arguments, &desc, submit, &copy, waits);
}

PyObject *gbpy_transfer(gbpy_buffer *self, PyObject *args)
{
    PyObject *array = NULL;
    int is_read = false;
    int waits = false;
    if (!PyArg_ParseTuple(args, "Opp", &array, &is_read, &waits) || gbpy_enter(&self->base) < 0) {
        return NULL;
    }
    gbpy_arguments arguments;
    arguments.count = 1;
    arguments.buffers[0] = NULL;
    arguments.arrays[0] = gbpy_pin_create(array, is_read, is_read ? "`out`" : "the array");
    PyObject *result = NULL;
    if (arguments.arrays[0] != NULL) {
        arguments.arrays[0]->is_direct = true;
        result = transfer_entered(self, &arguments, is_read, waits);
    }
    gbpy_arguments_finish(&arguments);
    gbpy_leave(&self->base);
    return result;
}
