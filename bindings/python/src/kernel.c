/* Kernels: registering, finding, describing and preparing them. */
#include "launch.h"
#include "layout.h"

#include <stdio.h>

PyTypeObject *gbpy_kernel_type;

static gb_status release(void *handle)
{
    gb_kernel_release(handle);
    return GB_OK;
}

static void free_params(gbpy_object *object)
{
    gbpy_kernel *kernel = (gbpy_kernel *)object;
    for (size_t i = 0; kernel->params != NULL && i < kernel->info.param_count; i++) {
        Py_XDECREF(kernel->params[i].name);
        free(kernel->params[i].label);
    }
    free(kernel->params);
    kernel->params = NULL;
}

static const gbpy_kind kernel_kind = {
    .name = "kernel", .release = release, .released = free_params};

static int read_param(gbpy_kernel *kernel, size_t index)
{
    gbpy_param *param = &kernel->params[index];
    param->info.struct_size = sizeof param->info;
    if (gbpy_check(gb_kernel_get_param(kernel->base.handle, index, &param->info)) < 0) {
        return -1;
    }
    if (asprintf(&param->label, "argument '%s' of '%s'", param->info.name, kernel->info.id) < 0) {
        param->label = NULL;
        PyErr_NoMemory();
        return -1;
    }
    param->name = PyUnicode_InternFromString(param->info.name);
    return param->name != NULL ? 0 : -1;
}

static int adopt(gbpy_kernel *kernel, gbpy_runtime *runtime, gb_kernel *handle)
{
    if (gbpy_open(&kernel->base, &kernel_kind, runtime, handle) < 0) {
        return -1;
    }
    kernel->info.struct_size = sizeof kernel->info;
    int result = gbpy_check(gb_kernel_get_info(handle, &kernel->info));
    kernel->params = calloc(kernel->info.param_count + 1, sizeof *kernel->params);
    if (kernel->params == NULL) {
        PyErr_NoMemory();
        result = -1;
    }
    for (size_t i = 0; result == 0 && i < kernel->info.param_count; i++) {
        result = read_param(kernel, i);
    }
    kernel->base.is_closed = result < 0;
    return result;
}

static PyObject *find(gbpy_kernel *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    const char *id = NULL;
    if (!PyArg_ParseTuple(args, "O!s", gbpy_runtime_type, &runtime, &id) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    gb_kernel *handle = NULL;
    int result = gbpy_check(gb_kernel_find(runtime->base.handle, id, &handle));
    result = result == 0 ? adopt(self, runtime, handle) : result;
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

/* The descriptor points into the tuple, which _kernel.py makes. */
static int read_variant(PyObject *packed, gb_variant_desc *variant)
{
    unsigned kind = 0;
    Py_ssize_t code_bytes = 0;
    Py_ssize_t file_bytes = 0;
    variant->struct_size = sizeof *variant;
    const int is_read = PyArg_ParseTuple(
        packed, "II(O&O&O&)O&zz#zzz#O&", &kind, &variant->flags, gbpy_to_u32, &variant->local[0],
        gbpy_to_u32, &variant->local[1], gbpy_to_u32, &variant->local[2], gbpy_to_u32,
        &variant->items_per_thread, &variant->backend, &variant->code, &code_bytes, &variant->entry,
        &variant->options, &variant->file, &file_bytes, gbpy_to_u64, &variant->capabilities);
    variant->kind = (gb_variant_kind)kind;
    variant->code_bytes = (size_t)code_bytes;
    return is_read ? 0 : -1;
}

static PyObject *register_kernel(gbpy_kernel *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    PyObject *packed = NULL;
    gb_kernel_desc desc = {.struct_size = sizeof desc};
    if (!PyArg_ParseTuple(args, "O!szzIO!", gbpy_runtime_type, &runtime, &desc.id, &desc.signature,
                          &desc.summary, &desc.flags, &PyTuple_Type, &packed) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    desc.variant_count = (size_t)PyTuple_Size(packed);
    gb_variant_desc *variants = PyMem_Calloc(desc.variant_count, sizeof *variants);
    const gb_variant_desc **pointers = PyMem_Calloc(desc.variant_count, sizeof *pointers);
    int result = 0;
    if (variants == NULL || pointers == NULL) {
        PyErr_NoMemory();
        result = -1;
    }
    for (size_t i = 0; result == 0 && i < desc.variant_count; i++) {
        pointers[i] = &variants[i];
        result = read_variant(PyTuple_GetItem(packed, (Py_ssize_t)i), &variants[i]);
    }
    if (result == 0) {
        gb_kernel *handle = NULL;
        gb_status status = GB_OK;
        desc.variants = pointers;
        GBPY_UNLOCKED(status, gb_kernel_register(runtime->base.handle, &desc, &handle));
        result = gbpy_check(status) == 0 ? adopt(self, runtime, handle) : -1;
    }
    PyMem_Free(variants);
    PyMem_Free(pointers);
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

static PyObject *describe_param(const gbpy_kernel *kernel, size_t index)
{
    const gb_param_info *info = &kernel->params[index].info;
    const gb_layout *layout = NULL;
    if (gbpy_check(gb_kernel_get_param_layout(kernel->base.handle, index, &layout)) < 0) {
        return NULL;
    }
    return Py_BuildValue("(siiIIiNN)", info->name, (int)info->kind, (int)info->type, info->lanes,
                         info->size_bytes, (int)info->access, PyBool_FromLong(info->is_optional),
                         layout != NULL ? gbpy_layout_describe(layout) : Py_NewRef(Py_None));
}

static PyObject *describe(gbpy_kernel *self, PyObject *Py_UNUSED(none))
{
    if (gbpy_enter(&self->base) < 0) {
        return NULL;
    }
    const gb_kernel_info *info = &self->info;
    PyObject *params = PyTuple_New(info->param_count);
    for (uint32_t i = 0; params != NULL && i < info->param_count; i++) {
        PyObject *param = describe_param(self, i);
        if (param == NULL || PyTuple_SetItem(params, i, param) < 0) {
            Py_CLEAR(params);
        }
    }
    PyObject *result = params != NULL ? Py_BuildValue("(ssNNN)", info->id, info->signature,
                                                      gbpy_text(info->summary),
                                                      PyBool_FromLong(info->has_own_range), params)
                                      : NULL;
    gbpy_leave(&self->base);
    return result;
}

typedef struct preparing {
    gbpy_errand errand;
    gbpy_object *kernel;
    char selector[];
} preparing;

static gb_status run_prepare(gbpy_errand *errand)
{
    const preparing *task = (preparing *)errand;
    return gb_kernel_prepare(task->kernel->handle, task->selector);
}

static void end_prepare(gbpy_errand *errand)
{
    gbpy_drop(((preparing *)errand)->kernel);
    free(errand);
}

static int prepare_on(gbpy_kernel *kernel, const char *selector)
{
    const size_t selector_bytes = strlen(selector) + 1;
    preparing *task = malloc(sizeof *task + selector_bytes);
    if (task == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    *task = (preparing){{.run = run_prepare, .abandoned = end_prepare}, &kernel->base};
    memcpy(task->selector, selector, selector_bytes);
    gbpy_hold(&kernel->base);
    if (gbpy_errand_run(&task->errand) < 0) {
        return -1;
    }
    const int result = gbpy_check(task->errand.status);
    end_prepare(&task->errand);
    return result;
}

static PyObject *prepare(gbpy_kernel *self, PyObject *device)
{
    const char *selector = gbpy_utf8(device, "`device`");
    if (selector == NULL || gbpy_enter(&self->base) < 0) {
        return NULL;
    }
    const int result = prepare_on(self, selector);
    gbpy_leave(&self->base);
    return gbpy_none(result);
}

static PyObject *call(gbpy_kernel *self, PyObject *args, PyObject *kwargs)
{
    return gbpy_launch(self, args, kwargs, true);
}

static PyObject *launch(gbpy_kernel *self, PyObject *args, PyObject *kwargs)
{
    return gbpy_launch(self, args, kwargs, false);
}

int gbpy_add_kernel(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"_open_found", GBPY_METHOD(find), METH_VARARGS, NULL},
        {"_open_new", GBPY_METHOD(register_kernel), METH_VARARGS, NULL},
        {"_describe", GBPY_METHOD(describe), METH_NOARGS, NULL},
        {"_prepare", GBPY_METHOD(prepare), METH_O, NULL},
        {"launch", GBPY_METHOD(launch), METH_VARARGS | METH_KEYWORDS,
         "launch($self, /, *args, **kwargs)\n--\n\nSubmit the kernel as a call would, and give an "
         "Event instead of waiting.\n\nLeave its arrays alone until that has finished."},
        {0}};
    static PyType_Slot slots[] = {{Py_tp_call, call}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Kernel", sizeof(gbpy_kernel), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    gbpy_kernel_type = gbpy_add_type(module, &spec, gbpy_object_type);
    return gbpy_kernel_type != NULL ? 0 : -1;
}
