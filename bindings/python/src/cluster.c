/* The connection to a cluster: making it, listing its workers, and using them as devices. */
#include "cluster.h"
#include "service.h"

PyTypeObject *gbpy_cluster_type;

static gb_status release(void *cluster)
{
    gbpy_library.cluster_release(cluster);
    return GB_OK;
}

/* It takes no messages, but its wait for an actor type is interrupted as a sender's is. */
static const gbpy_sender_kind cluster_kind = {
    .object = {.name = "cluster",
               .after_fork = "start a process that needs one with 'spawn' or 'forkserver'",
               .release = release,
               .release_may_block = true},
    .set_interrupt = gbpy_set_cluster_interrupt};

typedef struct connecting {
    gbpy_opening opening;
    gb_cluster_desc desc;
} connecting;

static gb_status run_connect(gbpy_errand *errand)
{
    connecting *task = (connecting *)errand;
    gb_cluster *cluster = NULL;
    const gb_status status = gbpy_library.cluster_connect(&task->desc, &cluster);
    task->opening.handle = cluster;
    return status;
}

/* Python's own exceptions would hold the value. */
static int to_secrets(PyObject *secrets, void *place)
{
    gb_cluster_desc *desc = place;
    if (PyArg_ParseTuple(secrets, "szz", &desc->url, &desc->password, &desc->token)) {
        return 1;
    }
    PyErr_Clear();
    PyErr_SetString(PyExc_TypeError,
                    "`url`, `password` and `token` are each a str, with no NUL or lone surrogate");
    return 0;
}

static int to_path(PyObject *bytes, void *path)
{
    return bytes == Py_None || PyArg_Parse(bytes, "y", path);
}

static PyObject *connect_cluster(gbpy_object *self, PyObject *args)
{
    gb_cluster_desc desc = {.struct_size = sizeof desc, .log = gbpy_log};
    if (gbpy_load_cluster_library() < 0 ||
        !PyArg_ParseTuple(args, "O&szzO&O&O&O&O&O&i:Cluster", to_secrets, &desc, &desc.name,
                          &desc.client, &desc.user, to_path, &desc.credentials_file, to_path,
                          &desc.ca_file, to_path, &desc.certificate_file, to_path, &desc.key_file,
                          gbpy_to_u32, &desc.replicas, gbpy_to_timeout, &desc.timeout_ns,
                          &desc.log_level)) {
        return NULL;
    }
    connecting *task = malloc(sizeof *task);
    if (task == NULL) {
        return PyErr_NoMemory();
    }
    *task = (connecting){{.errand.run = run_connect, .kind = &cluster_kind.object}, desc};
    return gbpy_opening_run(&task->opening, self, args);
}

static PyObject *check(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(self) < 0) {
        return NULL;
    }
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gbpy_library.cluster_check(self->handle));
    gbpy_leave(self);
    return gbpy_none(gbpy_check(status));
}

static gb_status run_add_devices(gbpy_errand *errand)
{
    const gbpy_opening *task = (gbpy_opening *)errand;
    return gbpy_library.cluster_add_devices(task->cluster->handle, task->runtime->handle);
}

static PyObject *add_devices(gbpy_object *self, PyObject *args)
{
    gbpy_object *runtime = NULL;
    if (!PyArg_ParseTuple(args, "O!:add_devices", gbpy_runtime_type, &runtime)) {
        return NULL;
    }
    gbpy_opening *task = malloc(sizeof *task);
    if (task == NULL) {
        return PyErr_NoMemory();
    }
    *task = (gbpy_opening){.errand.run = run_add_devices, .cluster = self, .runtime = runtime};
    return gbpy_opening_run(task, self, args);
}

/* The worker's fields, and lists of those of its devices and of its types. */
static PyObject *describe_worker(const gb_worker_info *info)
{
    static const gbpy_field worker_fields[] = {
        GBPY_FIELD(gb_worker_info, name),         GBPY_FIELD(gb_worker_info, version),
        GBPY_FIELD(gb_worker_info, is_draining),  GBPY_FIELD(gb_worker_info, lease_ns),
        GBPY_FIELD(gb_worker_info, backlog),      GBPY_FIELD(gb_worker_info, kernel_count),
        GBPY_FIELD(gb_worker_info, client_count), {0}};
    static const gbpy_field device_fields[] = {GBPY_FIELD(gb_worker_device, selector),
                                               GBPY_FIELD(gb_worker_device, name),
                                               GBPY_FIELD(gb_worker_device, kind),
                                               GBPY_FIELD(gb_worker_device, memory_bytes),
                                               GBPY_FIELD(gb_worker_device, free_memory_bytes),
                                               GBPY_FIELD(gb_worker_device, backlog),
                                               GBPY_FIELD(gb_worker_device, speed),
                                               {0}};
    PyObject *devices = PyList_New(0);
    for (size_t i = 0; devices != NULL && i < info->device_count; i++) {
        gbpy_append(&devices, gbpy_record(info->devices[i], device_fields));
    }
    PyObject *types = devices != NULL ? PyList_New(0) : NULL;
    for (size_t i = 0; types != NULL && i < info->type_count; i++) {
        gbpy_append(&types,
                    Py_BuildValue("(NI)", gbpy_text(info->types[i]->id), info->types[i]->shards));
    }
    return Py_BuildValue("(NNN)", types != NULL ? gbpy_record(info, worker_fields) : NULL, devices,
                         types);
}

typedef struct listing {
    PyObject *workers;
    PyThreadState *saved;
} listing;

static void add_worker(void *user, const gb_worker_info *info)
{
    listing *list = user;
    PyEval_RestoreThread(list->saved);
    if (list->workers != NULL) {
        gbpy_append(&list->workers, describe_worker(info));
    }
    list->saved = PyEval_SaveThread();
}

static PyObject *list_workers(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(self) < 0) {
        return NULL;
    }
    listing list = {.workers = PyList_New(0)};
    list.saved = PyEval_SaveThread();
    const gb_status status = gbpy_library.cluster_list_workers(self->handle, add_worker, &list);
    PyEval_RestoreThread(list.saved);
    gbpy_leave(self);
    if (list.workers != NULL && gbpy_check(status) < 0) {
        Py_CLEAR(list.workers);
    }
    return list.workers;
}

int gbpy_add_cluster(PyObject *module)
{
    static PyMethodDef methods[] = {{"_connect", GBPY_METHOD(connect_cluster), METH_VARARGS, NULL},
                                    {"_check", GBPY_METHOD(check), METH_NOARGS, NULL},
                                    {"_add_devices", GBPY_METHOD(add_devices), METH_VARARGS, NULL},
                                    {"_list_workers", GBPY_METHOD(list_workers), METH_NOARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Cluster", sizeof(gbpy_runtime), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    gbpy_cluster_type = gbpy_add_type(module, &spec, gbpy_object_type);
    return gbpy_cluster_type != NULL ? 0 : -1;
}
