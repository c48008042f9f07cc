/* A worker. It is an object of its runtime, which therefore stops it before it ends. */
#include "cluster.h"

typedef struct worker_handle {
    gbpy_patient patient;
    gb_worker *worker;
} worker_handle;

static gb_status stop(void *handle)
{
    const worker_handle own = *(worker_handle *)handle;
    free(handle);
    return gbpy_library.worker_stop(own.worker, own.patient.patience_ns);
}

static const gbpy_kind worker_kind = {.name = "worker",
                                      .release = stop,
                                      .release_may_block = true,
                                      .begin_close = gbpy_announce_close};

typedef struct starting {
    gbpy_opening opening;
    gb_worker_desc desc;
    uint64_t patience_ns;
    const char *names[]; /* of the types, and then of the kernels */
} starting;

static gb_status run_start(gbpy_errand *errand)
{
    starting *task = (starting *)errand;
    worker_handle *handle = malloc(sizeof *handle);
    if (handle == NULL) {
        return gb_fail(GB_ERROR_OUT_OF_MEMORY, "there is no memory for a worker");
    }
    handle->patient.patience_ns = task->patience_ns;
    const gb_status status = gbpy_library.worker_start(
        task->opening.cluster->handle, task->opening.runtime->handle, &task->desc, &handle->worker);
    if (status != GB_OK) {
        free(handle);
        return status;
    }
    task->opening.handle = handle;
    return GB_OK;
}

static int read_names(PyObject *tuple, const char *what, const char **names)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuple); i++) {
        names[i] = gbpy_utf8(PyTuple_GetItem(tuple, i), what);
        if (names[i] == NULL) {
            return -1;
        }
    }
    return 0;
}

/* An empty tuple of types or of kernels stands for all. */
static PyObject *start(gbpy_object *self, PyObject *args)
{
    starting head = {{.errand.run = run_start, .kind = &worker_kind},
                     .desc.struct_size = sizeof head.desc};
    gb_worker_desc *desc = &head.desc;
    PyObject *types = NULL;
    PyObject *kernels = NULL;
    if (!PyArg_ParseTuple(
            args, "O!O!zIO&O!O&O&O&O!O&O&O&O&:serve", gbpy_cluster_type, &head.opening.cluster,
            gbpy_runtime_type, &head.opening.runtime, &desc->name, &desc->flags, gbpy_to_timeout,
            &desc->lease_ns, &PyTuple_Type, &types, gbpy_to_u32, &desc->shards, gbpy_to_u32,
            &desc->schema, gbpy_to_timeout, &desc->checkpoint_interval_ns, &PyTuple_Type, &kernels,
            gbpy_to_u64, &desc->memory_bytes, gbpy_to_u64, &desc->client_memory_bytes, gbpy_to_u32,
            &desc->max_clients, gbpy_to_timeout, &head.patience_ns)) {
        return NULL;
    }
    const size_t type_count = desc->type_count = (size_t)PyTuple_Size(types);
    const size_t kernel_count = desc->kernel_count = (size_t)PyTuple_Size(kernels);
    starting *task = malloc(sizeof *task + (type_count + kernel_count) * sizeof *task->names);
    if (task == NULL) {
        return PyErr_NoMemory();
    }
    *task = head;
    task->desc.types = type_count != 0 ? task->names : NULL;
    task->desc.kernels = kernel_count != 0 ? task->names + type_count : NULL;
    if (read_names(types, "an actor type's ID", task->names) < 0 ||
        read_names(kernels, "a pattern of kernels", task->names + type_count) < 0) {
        free(task);
        return NULL;
    }
    return gbpy_opening_run(&task->opening, self, args);
}

static PyObject *get_name(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    return gbpy_check_open(self) == 0
               ? gbpy_text(gbpy_library.worker_name(((worker_handle *)self->handle)->worker))
               : NULL;
}

int gbpy_add_cluster_worker(PyObject *module)
{
    static PyMethodDef methods[] = {{"_start", GBPY_METHOD(start), METH_VARARGS, NULL},
                                    {"_get_name", GBPY_METHOD(get_name), METH_NOARGS, NULL},
                                    {"_set_patience", GBPY_METHOD(gbpy_set_patience), METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Worker", sizeof(gbpy_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    return gbpy_add_type(module, &spec, gbpy_object_type) != NULL ? 0 : -1;
}
