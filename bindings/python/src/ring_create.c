/* Makes a ring, and passes its dead letters to Python. */
#include "buffer.h"
#include "ring.h"

static void deliver_dead_letter(void *function, const gb_dead_letter *letter)
{
    PyGILState_STATE gil;
    if (!gbpy_callback_begin(&gil)) {
        return;
    }
    PyObject *result = PyObject_CallFunction(
        function, "iNiiiIKKy#", (int)letter->reason, gbpy_text(letter->explanation),
        letter->has_sender, letter->is_record, letter->port, letter->kind,
        (unsigned long long)letter->sender, (unsigned long long)letter->target,
        letter->size_bytes != 0 ? (const char *)letter->bytes : "", (Py_ssize_t)letter->size_bytes);
    if (result == NULL) {
        PyErr_WriteUnraisable(function);
    }
    Py_XDECREF(result);
    gbpy_callback_end(gil);
}

/* It compiles, so it is an errand. The runtime and the buffers are held. */
typedef struct creation {
    gbpy_errand errand;
    PyObject *args; /* which `desc` points into */
    gbpy_runtime *runtime;
    gb_ring_desc desc;
    gbpy_object *buffers[GB_MAX_BOUND_BUFFERS];
    gb_buffer *buffer_handles[GB_MAX_BOUND_BUFFERS];
    gb_ring *ring;
} creation;

static gb_status run_creation(gbpy_errand *errand)
{
    creation *task = (creation *)errand;
    return gb_ring_create(task->runtime->base.handle, &task->desc, &task->ring);
}

static void finish_creation(creation *task)
{
    for (size_t i = 0; i < task->desc.buffer_count; i++) {
        gbpy_drop(task->buffers[i]);
    }
    if (task->runtime != NULL) {
        gbpy_drop(&task->runtime->base);
    }
    Py_DECREF(task->args);
    free(task);
}

static void abandon_creation(gbpy_errand *errand)
{
    creation *task = (creation *)errand;
    GBPY_UNLOCKED(errand->status, gb_ring_destroy(task->ring));
    finish_creation(task);
}

static int hold(gbpy_object *object)
{
    if (gbpy_check_open(object) < 0) {
        return -1;
    }
    gbpy_hold(object);
    return 0;
}

static int hold_buffers(creation *task, PyObject *buffers)
{
    const Py_ssize_t count = PyTuple_Size(buffers);
    if (count > GB_MAX_BOUND_BUFFERS) {
        return gbpy_check(gb_fail(GB_ERROR_LIMIT, "a ring binds at most %d buffers, not %zd",
                                  GB_MAX_BOUND_BUFFERS, count));
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        if (!PyArg_Parse(PyTuple_GetItem(buffers, i), "O!", gbpy_buffer_type, &task->buffers[i]) ||
            hold(task->buffers[i]) < 0) {
            return -1;
        }
        task->buffer_handles[task->desc.buffer_count++] = task->buffers[i]->handle;
    }
    task->desc.buffers = task->buffer_handles;
    return 0;
}

static int read_arguments(creation *task)
{
    gb_ring_desc *desc = &task->desc;
    gbpy_runtime *runtime = NULL;
    PyObject *buffers = NULL;
    PyObject *on_dead_letter = NULL;
    Py_ssize_t state_bytes = 0;
    int spawns = 0;
    if (!PyArg_ParseTuple(
            task->args, "O!szz#pO!O&zOiO&O&O&O&O&O&O&O&iz:Ring", gbpy_runtime_type, &runtime,
            &desc->type, &desc->device, &desc->default_state, &state_bytes, &spawns, &PyTuple_Type,
            &buffers, gbpy_to_timeout, &desc->expire_after_ns, &desc->on_expire, &on_dead_letter,
            &desc->mode, gbpy_to_u32, &desc->queue_capacity, gbpy_to_u32, &desc->grid_size,
            gbpy_to_u32, &desc->block_size, gbpy_to_u32, &desc->batch_size, gbpy_to_timeout,
            &desc->batch_delay_ns, gbpy_to_timeout, &desc->idle_time_ns, gbpy_to_timeout,
            &desc->lease_ns, gbpy_to_u64, &desc->max_actors, &desc->priority, &desc->tenant) ||
        hold(&runtime->base) < 0) {
        return -1;
    }
    task->runtime = runtime;
    desc->struct_size = sizeof *desc;
    desc->flags = spawns ? GB_RING_SPAWN_ON_MESSAGE : 0;
    desc->default_state_bytes = (size_t)state_bytes;
    desc->dead_letter = on_dead_letter != Py_None ? deliver_dead_letter : NULL;
    desc->dead_letter_user = on_dead_letter;
    return hold_buffers(task, buffers);
}

PyObject *gbpy_ring_create(gbpy_object *self, PyObject *args)
{
    creation *task = malloc(sizeof *task);
    if (task == NULL) {
        return PyErr_NoMemory();
    }
    *task =
        (creation){{.run = run_creation, .abandoned = abandon_creation}, .args = Py_NewRef(args)};
    int result = read_arguments(task);
    if (result == 0) {
        gbpy_this_thread.depth++; /* so that a signal's handler that closes does not wait for it */
        result = gbpy_errand_run(&task->errand);
        gbpy_this_thread.depth--;
        if (result < 0) {
            return NULL;
        }
        result = gbpy_check(task->errand.status);
    }
    result =
        result == 0 ? gbpy_open(self, &gbpy_ring_kind.object, task->runtime, task->ring) : result;
    if (result == 0) {
        self->kept = Py_NewRef(args); /* for the buffers, and the function */
    }
    finish_creation(task);
    return gbpy_none(result);
}
