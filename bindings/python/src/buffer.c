/* Buffers: making, wrapping and viewing them. _buffer.py adds their dtype and shape. */
#include "buffer.h"

#include "work.h"

PyTypeObject *gbpy_buffer_type;

static gb_type number_type(char code, Py_ssize_t size_bytes)
{
    const int order = size_bytes == 1 ? 0 : size_bytes == 2 ? 1 : size_bytes == 4 ? 2 : 3;
    switch (code) {
    case 'b':
    case 'h':
    case 'i':
    case 'l':
    case 'q':
    case 'n':
        return (gb_type)(GB_TYPE_I8 + 2 * order);
    case 'B':
    case 'H':
    case 'I':
    case 'L':
    case 'Q':
    case 'N':
        return (gb_type)(GB_TYPE_U8 + 2 * order);
    case 'f':
        return GB_TYPE_F32;
    case 'd':
        return GB_TYPE_F64;
    default:
        return GB_TYPE_BYTES;
    }
}

gbpy_element gbpy_element_of(const Py_buffer *view)
{
    const char *format = view->format != NULL ? view->format : "B";
    const char own_order = PY_LITTLE_ENDIAN ? '<' : '>';
    format += *format == '@' || *format == '=' || *format == '^' || *format == own_order;
    const bool is_single = format[0] != '\0' && format[1] == '\0';
    return (gbpy_element){is_single ? number_type(*format, view->itemsize) : GB_TYPE_BYTES,
                          (uint64_t)view->itemsize};
}

static gb_status release(void *handle)
{
    return gb_buffer_release(handle);
}

static int end_mappings(gbpy_object *object)
{
    return gbpy_end_mappings((gbpy_buffer *)object);
}

static bool is_prompt(gbpy_object *object)
{
    return gbpy_is_prompt((gbpy_buffer *)object);
}

static const gbpy_kind buffer_kind = {.name = "buffer", .release = release};
static const gbpy_kind wrap_kind = {.name = "buffer",
                                    .release = release,
                                    .release_may_block = true,
                                    .releases_here = is_prompt,
                                    .begin_close = end_mappings};

int gbpy_buffer_open(gbpy_buffer *buffer, gbpy_runtime *runtime, gb_buffer *handle, bool is_wrap)
{
    if (gbpy_open(&buffer->base, is_wrap ? &wrap_kind : &buffer_kind, runtime, handle) < 0) {
        return -1;
    }
    buffer->is_wrap = is_wrap;
    return 0;
}

static PyObject *create(gbpy_buffer *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    uint64_t size_bytes = 0;
    if (!PyArg_ParseTuple(args, "O!O&", gbpy_runtime_type, &runtime, gbpy_to_u64, &size_bytes) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    gb_buffer *handle = NULL;
    int result = gbpy_check(gb_buffer_create(runtime->base.handle, size_bytes, &handle));
    result = result == 0 ? gbpy_buffer_open(self, runtime, handle, false) : result;
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

static int wrap_entered(gbpy_buffer *self, gbpy_runtime *runtime, PyObject *memory,
                        gb_access access)
{
    Py_buffer view;
    if (gbpy_borrow(memory, access != GB_READ, "the array", &view) < 0) {
        return -1;
    }
    gb_buffer *handle = NULL;
    const bool is_open = gbpy_wait_for_array(runtime, &view) == 0 &&
                         gbpy_check(gb_buffer_wrap(runtime->base.handle, view.buf,
                                                   (uint64_t)view.len, access, &handle)) == 0 &&
                         gbpy_buffer_open(self, runtime, handle, true) == 0;
    if (is_open) {
        self->base.kept = Py_NewRef(memory);
    }
    PyBuffer_Release(&view);
    return is_open ? 0 : -1;
}

/* It takes a memoryview that nothing else has, which keeps the array in place. */
static PyObject *wrap(gbpy_buffer *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    PyObject *memory = NULL;
    int access = 0;
    if (!PyArg_ParseTuple(args, "O!O!i", gbpy_runtime_type, &runtime, &PyMemoryView_Type, &memory,
                          &access) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    const int result = wrap_entered(self, runtime, memory, (gb_access)access);
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

/* `owner` keeps the memory, which is ready for work that follows the legacy default stream. */
static PyObject *wrap_cuda(gbpy_buffer *self, PyObject *args)
{
    gbpy_runtime *runtime = NULL;
    PyObject *owner = NULL;
    uint64_t address = 0;
    int access = 0;
    gb_cuda_wrap_desc desc = {.struct_size = sizeof desc};
    if (!PyArg_ParseTuple(args, "O!OO&O&i", gbpy_runtime_type, &runtime, &owner, gbpy_to_u64,
                          &address, gbpy_to_u64, &desc.size_bytes, &access) ||
        gbpy_enter(&runtime->base) < 0) {
        return NULL;
    }
    desc.pointer = (void *)(uintptr_t)address;
    desc.access = (gb_access)access;
    gb_buffer *handle = NULL;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_buffer_wrap_cuda(runtime->base.handle, &desc, &handle));
    const int result = gbpy_check(status) == 0 ? gbpy_buffer_open(self, runtime, handle, true) : -1;
    if (result == 0) {
        self->base.kept = Py_NewRef(owner);
    }
    gbpy_leave(&runtime->base);
    return gbpy_none(result);
}

static gb_status release_given_up(void *handle)
{
    const gb_status status = gb_buffer_release(handle);
    return status == GB_ERROR_DEPENDENCY ? GB_OK : status;
}

/* For a wrap whose launch Ctrl-C has called off. Its lack of a result is no news, even to a runtime
 * that gets to close it first. */
static PyObject *close_later(gbpy_object *self, PyObject *Py_UNUSED(none))
{
    static const gbpy_kind given_up_kind = {
        .name = "buffer", .release = release_given_up, .release_may_block = true};
    if (self->handle == NULL) {
        Py_RETURN_NONE;
    }
    self->kind = &given_up_kind;
    return gbpy_none(gbpy_close_elsewhere(self));
}

static PyObject *make_view(gbpy_buffer *self, PyObject *args)
{
    gbpy_buffer *parent = NULL;
    uint64_t offset_bytes = 0;
    uint64_t size_bytes = 0;
    if (!PyArg_ParseTuple(args, "O!O&O&", gbpy_buffer_type, &parent, gbpy_to_u64, &offset_bytes,
                          gbpy_to_u64, &size_bytes) ||
        gbpy_enter(&parent->base) < 0) {
        return NULL;
    }
    gb_buffer *handle = NULL;
    int result = gbpy_check(gb_buffer_view(parent->base.handle, offset_bytes, size_bytes, &handle));
    result = result == 0 ? gbpy_buffer_open(self, parent->base.runtime, handle, false) : result;
    if (result == 0) {
        self->base.kept = Py_NewRef((PyObject *)gbpy_buffer_root(parent));
        self->base.needs_kept = gbpy_buffer_root(parent)->is_wrap;
        self->is_view = true;
    }
    gbpy_leave(&parent->base);
    return gbpy_none(result);
}

/* `sample` is an array of the buffer's dtype. */
static PyObject *set_element(gbpy_buffer *self, PyObject *sample)
{
    Py_buffer view;
    if (gbpy_borrow(sample, false, "the dtype", &view) < 0) {
        return NULL;
    }
    self->element = gbpy_element_of(&view);
    PyBuffer_Release(&view);
    Py_RETURN_NONE;
}

int gbpy_add_buffer(PyObject *module)
{
    static PyMethodDef methods[] = {{"_create", GBPY_METHOD(create), METH_VARARGS, NULL},
                                    {"_wrap", GBPY_METHOD(wrap), METH_VARARGS, NULL},
                                    {"_wrap_cuda", GBPY_METHOD(wrap_cuda), METH_VARARGS, NULL},
                                    {"_close_later", GBPY_METHOD(close_later), METH_NOARGS, NULL},
                                    {"_view", GBPY_METHOD(make_view), METH_VARARGS, NULL},
                                    {"_transfer", GBPY_METHOD(gbpy_transfer), METH_VARARGS, NULL},
                                    {"_set_element", GBPY_METHOD(set_element), METH_O, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Buffer", sizeof(gbpy_buffer), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    gbpy_buffer_type = gbpy_add_type(module, &spec, gbpy_object_type);
    return gbpy_buffer_type != NULL ? 0 : -1;
}
