/* DLPack's capsules, made and taken. _dlpack.py and _export.py know what they mean.
 *
 * The structs are DLPack 1.0's ABI, spelt out because Debian's header predates that version. */
#include "binding.h"

enum { MAJOR_VERSION = 1, MAX_DIMENSIONS = 64 };

static const char legacy_name[] = "dltensor";
static const char versioned_name[] = "dltensor_versioned";

typedef struct dl_tensor {
    void *data;
    int32_t device_type;
    int32_t device_id;
    int32_t dimensions;
    uint8_t type_code;
    uint8_t bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; /* in elements. NULL: C order */
    uint64_t offset_bytes;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *owner;
    void (*deleter)(struct dl_legacy *self);
} dl_legacy;

/* No later version moves what comes before `flags`. */
typedef struct dl_versioned {
    uint32_t major;
    uint32_t minor;
    void *owner;
    void (*deleter)(struct dl_versioned *self);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

static void call_deleter(void *managed, bool is_versioned)
{
    dl_versioned *versioned = managed;
    dl_legacy *legacy = managed;
    const gbpy_saved_error earlier = gbpy_error_save();
    if (is_versioned && versioned->deleter != NULL) {
        versioned->deleter(versioned);
    } else if (!is_versioned && legacy->deleter != NULL) {
        legacy->deleter(legacy);
    }
    gbpy_error_restore(earlier);
}

/* ---- Exporting ---- */

typedef struct exported {
    union {
        dl_legacy legacy;
        dl_versioned versioned;
    } as;
    int64_t shape[MAX_DIMENSIONS];
    int64_t strides[MAX_DIMENSIONS];
} exported;

/* A consumer may call this on any thread, with or without the GIL, even after the interpreter. */
static void end_export(void *made, PyObject *owner)
{
    free(made);
    PyGILState_STATE state;
    if (gbpy_callback_begin(&state)) {
        /* This is no callback of the library's, so the bytes can be back before it returns. */
        gbpy_this_thread.depth--;
        Py_DECREF(owner);
        gbpy_this_thread.depth++;
        gbpy_callback_end(state);
    }
}

static void delete_legacy(dl_legacy *self)
{
    end_export(self, self->owner);
}

static void delete_versioned(dl_versioned *self)
{
    end_export(self, self->owner);
}

/* A consumer renames the capsule that it takes. */
static void delete_if_untaken(PyObject *capsule)
{
    const bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    if (is_versioned || PyCapsule_IsValid(capsule, legacy_name)) {
        call_deleter(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)), is_versioned);
    }
}

static int lay_out(exported *made, dl_tensor *tensor, PyObject *shape)
{
    if (PyTuple_Size(shape) > MAX_DIMENSIONS) {
        PyErr_Format(PyExc_BufferError, "a tensor has at most %d dimensions", MAX_DIMENSIONS);
        return -1;
    }
    tensor->dimensions = (int32_t)PyTuple_Size(shape);
    tensor->shape = made->shape;
    tensor->strides = made->strides;
    uint64_t stride = 1;
    for (int32_t d = tensor->dimensions; d-- > 0;) {
        uint64_t length = 0;
        if (!gbpy_to_u64(PyTuple_GetItem(shape, d), &length)) {
            return -1;
        }
        made->shape[d] = (int64_t)length;
        made->strides[d] = (int64_t)stride;
        stride *= length != 0 ? length : 1;
    }
    return 0;
}

/* The capsule keeps `owner`, which keeps the memory. It is a legacy one if `flags` is None. */
static PyObject *make_capsule(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *owner = NULL;
    PyObject *shape = NULL;
    PyObject *given_flags = NULL;
    uint64_t address = 0;
    uint64_t flags = 0;
    dl_tensor tensor = {.lanes = 1};
    if (!PyArg_ParseTuple(args, "OO&(ii)(bb)O!O", &owner, gbpy_to_u64, &address,
                          &tensor.device_type, &tensor.device_id, &tensor.type_code, &tensor.bits,
                          &PyTuple_Type, &shape, &given_flags) ||
        (given_flags != Py_None && !gbpy_to_u64(given_flags, &flags))) {
        return NULL;
    }
    tensor.data = (void *)(uintptr_t)address;
    exported *made = malloc(sizeof *made);
    if (made == NULL) {
        return PyErr_NoMemory();
    }
    const bool is_versioned = given_flags != Py_None;
    PyObject *capsule =
        lay_out(made, &tensor, shape) == 0
            ? PyCapsule_New(made, is_versioned ? versioned_name : legacy_name, delete_if_untaken)
            : NULL;
    if (capsule == NULL) {
        free(made);
    } else if (is_versioned) {
        made->as.versioned =
            (dl_versioned){MAJOR_VERSION, 0, Py_NewRef(owner), delete_versioned, flags, tensor};
    } else {
        made->as.legacy = (dl_legacy){tensor, Py_NewRef(owner), delete_legacy};
    }
    return capsule;
}

/* ---- Importing ---- */

static const char taken_legacy_name[] = "gpubridge.dltensor";
static const char taken_versioned_name[] = "gpubridge.dltensor_versioned";

/* In a forked child the deleter could call a driver that is the parent's. */
static void delete_taken(PyObject *keeper)
{
    const char *name = PyCapsule_GetName(keeper);
    if (!gbpy_is_exiting && (uintptr_t)PyCapsule_GetContext(keeper) == gbpy_generation) {
        call_deleter(PyCapsule_GetPointer(keeper, name), name == taken_versioned_name);
    }
}

static PyObject *tuple_of(const int64_t *values, int32_t count)
{
    PyObject *tuple = PyTuple_New(count);
    for (int32_t i = 0; tuple != NULL && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (item == NULL || PyTuple_SetItem(tuple, i, item) < 0) {
            Py_CLEAR(tuple);
        }
    }
    return tuple;
}

/* `flags` is NULL for a legacy tensor, which has none. */
static PyObject *describe(PyObject *keeper, const dl_tensor *tensor, const uint64_t *flags)
{
    const int32_t count = tensor->dimensions;
    if (count < 0 || count > MAX_DIMENSIONS || (count != 0 && tensor->shape == NULL)) {
        return PyErr_Format(PyExc_BufferError, "the tensor has no shape for its %d dimensions",
                            count);
    }
    const unsigned long long address =
        tensor->data != NULL ? (uintptr_t)tensor->data + tensor->offset_bytes : 0;
    PyObject *shape = tuple_of(tensor->shape, count);
    PyObject *strides =
        tensor->strides != NULL ? tuple_of(tensor->strides, count) : Py_NewRef(Py_None);
    return Py_BuildValue("OK(ii)(iii)NNN", keeper, address, tensor->device_type, tensor->device_id,
                         tensor->type_code, tensor->bits, tensor->lanes, shape, strides,
                         flags != NULL ? PyLong_FromUnsignedLongLong(*flags) : Py_NewRef(Py_None));
}

/* Gives an object that keeps the tensor, and then the tensor's fields. */
static PyObject *take_capsule(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const bool is_versioned = PyCapsule_IsValid(capsule, versioned_name);
    if (!is_versioned && !PyCapsule_IsValid(capsule, legacy_name)) {
        return PyErr_Format(PyExc_BufferError,
                            "__dlpack__ gave %R, which is not an unused DLPack capsule", capsule);
    }
    void *managed = PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule));
    const dl_versioned *versioned = managed;
    if (is_versioned && versioned->major != MAJOR_VERSION) {
        return PyErr_Format(PyExc_BufferError, "the tensor is of DLPack %u, and only %d is known",
                            versioned->major, MAJOR_VERSION);
    }
    PyObject *keeper = PyCapsule_New(
        managed, is_versioned ? taken_versioned_name : taken_legacy_name, delete_taken);
    if (keeper == NULL) {
        return NULL;
    }
    PyCapsule_SetContext(keeper, (void *)(uintptr_t)gbpy_generation);
    PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    PyObject *fields = is_versioned ? describe(keeper, &versioned->tensor, &versioned->flags)
                                    : describe(keeper, &((dl_legacy *)managed)->tensor, NULL);
    Py_DECREF(keeper);
    return fields;
}

/* The selector of the one device that another selector finds. */
static PyObject *find_selector(PyObject *Py_UNUSED(module), PyObject *args)
{
    gbpy_object *runtime = NULL;
    const char *selector = NULL;
    if (!PyArg_ParseTuple(args, "O!s", gbpy_runtime_type, &runtime, &selector) ||
        gbpy_enter(runtime) < 0) {
        return NULL;
    }
    gb_device *device = NULL;
    gb_device_info info = {.struct_size = sizeof info};
    gb_status status = gb_device_find(runtime->handle, selector, &device);
    if (status == GB_OK) {
        GBPY_UNLOCKED(status, gb_device_get_info(device, &info));
    }
    PyObject *found = gbpy_check(status) == 0 ? gbpy_text(info.selector) : NULL;
    gbpy_leave(runtime);
    return found;
}

int gbpy_add_dlpack(PyObject *module)
{
    static PyMethodDef functions[] = {{"make_dlpack", make_capsule, METH_VARARGS, NULL},
                                      {"take_dlpack", take_capsule, METH_O, NULL},
                                      {"find_selector", find_selector, METH_VARARGS, NULL},
                                      {0}};
    return PyModule_AddFunctions(module, functions);
}
