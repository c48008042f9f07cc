/* Checks Python values against a kernel's parameters, and makes arguments of them.
 *
 * Numbers, and arrays and buffers of them, are done here. The rest goes to the Kernel's methods. */
#include "launch.h"
#include "loan.h"

#include <math.h>

static const char *const type_names[] = {"bytes",  "int8",  "uint8",  "int16",   "uint16", "int32",
                                         "uint32", "int64", "uint64", "float32", "float64"};

static int refuse_type(PyObject *value, const gbpy_param *param, const char *wanted)
{
    PyObject *name = PyType_GetName(Py_TYPE(value));
    if (name != NULL) {
        PyErr_Format(PyExc_TypeError, "%s takes %s, not %U", param->label, wanted, name);
        Py_DECREF(name);
    }
    return -1;
}

static int refuse_range(PyObject *value, const gbpy_param *param)
{
    PyErr_Clear();
    PyErr_Format(PyExc_OverflowError, "%s is %s, which cannot hold %R", param->label,
                 type_names[param->info.type], value);
    return -1;
}

static int convert_float(PyObject *value, const gbpy_param *param, gb_arg *arg)
{
    if (!PyFloat_Check(value) && !PyLong_Check(value)) {
        PyObject *is_real = gbpy_call_package("_arguments", "is_real", "(O)", value);
        Py_XDECREF(is_real);
        if (is_real != Py_True) {
            return is_real != NULL ? refuse_type(value, param, "a real number") : -1;
        }
    }
    const double number = PyFloat_AsDouble(value);
    if (number == -1 && PyErr_Occurred()) {
        return PyErr_ExceptionMatches(PyExc_OverflowError) ? refuse_range(value, param) : -1;
    }
    *arg = param->info.type == GB_TYPE_F64 ? gb_arg_f64(number) : gb_arg_f32((float)number);
    return param->info.type == GB_TYPE_F32 && isinf(arg->as.f32) && !isinf(number)
               ? refuse_range(value, param)
               : 0;
}

static int convert_integer(PyObject *value, const gbpy_param *param, gb_arg *arg)
{
    if (!PyIndex_Check(value)) {
        return refuse_type(value, param, "an integer");
    }
    PyObject *integer = PyNumber_Index(value);
    if (integer == NULL) {
        return -1;
    }
    const bool is_signed = (param->info.type - GB_TYPE_I8) % 2 == 0;
    const unsigned spare_bits = 64 - 8 * param->info.size_bytes;
    const uint64_t bits =
        is_signed ? (uint64_t)PyLong_AsLongLong(integer) : PyLong_AsUnsignedLongLong(integer);
    Py_DECREF(integer);
    const uint64_t most = UINT64_MAX >> spare_bits;
    const uint64_t least = is_signed ? most / 2 + 1 : 0; /* its magnitude */
    if ((bits == UINT64_MAX && PyErr_Occurred()) || bits + least > most) {
        return refuse_range(value, param);
    }
    *arg = spare_bits == 0    ? gb_arg_u64(bits)
           : spare_bits == 32 ? gb_arg_u32((uint32_t)bits)
           : spare_bits == 48 ? gb_arg_u16((uint16_t)bits)
                              : gb_arg_u8((uint8_t)bits);
    arg->type = (uint16_t)param->info.type;
    return 0;
}

/* Calls one of the Kernel's methods for the argument. */
static PyObject *ask(gbpy_kernel *kernel, const char *method, size_t index, PyObject *value)
{
    return PyObject_CallMethod((PyObject *)kernel, method, "nO", (Py_ssize_t)index, value);
}

static int convert_record(gbpy_arguments *arguments, gbpy_kernel *kernel, size_t index,
                          PyObject *value)
{
    PyObject *packed = ask(kernel, "_pack", index, value);
    char *bytes = NULL;
    Py_ssize_t size_bytes = 0;
    int result = packed != NULL ? PyBytes_AsStringAndSize(packed, &bytes, &size_bytes) : -1;
    if (result == 0 && (size_t)size_bytes > sizeof arguments->bytes - arguments->used_bytes) {
        result =
            gbpy_check(gb_fail(GB_ERROR_LIMIT, "%s is too large", kernel->params[index].label));
    }
    if (result == 0) {
        void *own = memcpy(arguments->bytes + arguments->used_bytes, bytes, (size_t)size_bytes);
        arguments->used_bytes += (size_t)size_bytes;
        arguments->args[index] = gb_arg_bytes(own, (size_t)size_bytes);
    }
    Py_XDECREF(packed);
    return result;
}

static int convert_local(gbpy_kernel *kernel, size_t index, PyObject *value, gb_arg *arg)
{
    PyObject *size = ask(kernel, "_local_bytes", index, value);
    uint64_t size_bytes = 0;
    const bool is_read = size != NULL && gbpy_to_u64(size, &size_bytes);
    Py_XDECREF(size);
    *arg = gb_arg_local(size_bytes);
    return is_read ? 0 : -1;
}

bool gbpy_element_suits(gbpy_element element, const gbpy_param *param)
{
    return element.type == param->info.type && element.type != GB_TYPE_BYTES &&
           element.size_bytes == param->info.size_bytes;
}

static int check_elements(gbpy_kernel *kernel, size_t index, PyObject *value)
{
    PyObject *none = ask(kernel, "_check_elements", index, value);
    Py_XDECREF(none);
    return none != NULL ? 0 : -1;
}

static int take_memory(gbpy_arguments *arguments, gbpy_kernel *kernel, size_t index,
                       PyObject *value)
{
    const gbpy_param *param = &kernel->params[index];
    const bool writes = param->info.access != GB_READ;
    if (!PyObject_CheckBuffer(value) && PyObject_TypeCheck(value, gbpy_buffer_type)) {
        gbpy_buffer *buffer = (gbpy_buffer *)value;
        if (gbpy_enter(&buffer->base) < 0) {
            return -1;
        }
        arguments->buffers[index] = (gbpy_buffer *)Py_NewRef(value);
        arguments->args[index] = gb_arg_buffer(buffer->base.handle);
        return gbpy_element_suits(buffer->element, param) ? 0
                                                          : check_elements(kernel, index, value);
    }
    gbpy_pin *pin = arguments->arrays[index] = gbpy_pin_create(value, writes, param->label);
    if (pin == NULL) {
        return -1;
    }
    arguments->array_count++;
    arguments->args[index] = gb_arg_buffer(NULL);
    /* An array of a class that was written in Python may be a masked one. */
    const bool is_plain = !(PyType_GetFlags(Py_TYPE(value)) & Py_TPFLAGS_HEAPTYPE);
    return is_plain && gbpy_element_suits(gbpy_element_of(&pin->view), param)
               ? 0
               : check_elements(kernel, index, value);
}

static int convert_memory(gbpy_arguments *arguments, gbpy_kernel *kernel, size_t index,
                          PyObject *value)
{
    if (PyObject_CheckBuffer(value) || PyObject_TypeCheck(value, gbpy_buffer_type)) {
        return take_memory(arguments, kernel, index, value);
    }
    PyObject *adapted = ask(kernel, "_adapt", index, value);
    int overwrites = false;
    const int result = adapted != NULL && PyArg_ParseTuple(adapted, "Op", &value, &overwrites)
                           ? take_memory(arguments, kernel, index, value)
                           : -1;
    arguments->args[index].flags = overwrites ? GB_ARG_OVERWRITE : 0;
    Py_XDECREF(adapted);
    return result;
}

static int convert(gbpy_arguments *arguments, gbpy_kernel *kernel, size_t index, PyObject *value,
                   gbpy_special_argument special)
{
    const gbpy_param *param = &kernel->params[index];
    gb_arg *arg = &arguments->args[index];
    *arg = (gb_arg){0};
    if (param->info.is_optional && (value == NULL || value == Py_None)) {
        return 0;
    }
    if (value == NULL) {
        PyErr_Format(PyExc_TypeError, "%s is missing%s", param->label,
                     gbpy_is_option(param->name)
                         ? "; give it by position, since a launch has an option of that name"
                         : "");
        return -1;
    }
    const int taken = special != NULL ? special(value, param, arg) : 0;
    if (taken != 0) {
        return taken;
    }
    if (param->info.kind == GB_ARG_BUFFER) {
        return convert_memory(arguments, kernel, index, value);
    }
    if (param->info.kind == GB_ARG_LOCAL) {
        return convert_local(kernel, index, value, arg);
    }
    if (param->info.type == GB_TYPE_BYTES || param->info.lanes != 1) {
        return convert_record(arguments, kernel, index, value);
    }
    return param->info.type >= GB_TYPE_F32 ? convert_float(value, param, arg)
                                           : convert_integer(value, param, arg);
}

static int place_keyword(const gbpy_kernel *kernel, PyObject *keyword, PyObject *value,
                         PyObject **values)
{
    for (size_t i = 0; i < kernel->info.param_count; i++) {
        const gbpy_param *param = &kernel->params[i];
        if (param->name == keyword ||
            (PyUnicode_Check(keyword) && PyUnicode_Compare(param->name, keyword) == 0)) {
            if (values[i] != NULL) {
                PyErr_Format(PyExc_TypeError, "%s is given twice", param->label);
                return -1;
            }
            values[i] = value;
            return 0;
        }
    }
    PyErr_Format(PyExc_TypeError, "'%s' has no parameter or option %R; it takes (%s)",
                 kernel->info.id, keyword, kernel->info.signature);
    return -1;
}

int gbpy_arguments_bind(gbpy_arguments *arguments, gbpy_kernel *kernel, PyObject *args,
                        PyObject *kwargs, gbpy_special_argument special)
{
    arguments->count = arguments->array_count = arguments->used_bytes = 0;
    const size_t count = kernel->info.param_count;
    const size_t given = (size_t)PyTuple_Size(args);
    if (given > count) {
        PyErr_Format(PyExc_TypeError, "'%s' takes %zu arguments (%s), not %zu", kernel->info.id,
                     count, kernel->info.signature, given);
        return -1;
    }
    PyObject *values[GB_MAX_ARGS];
    for (size_t i = 0; i < count; i++) {
        values[i] = i < given ? PyTuple_GetItem(args, (Py_ssize_t)i) : NULL;
    }
    PyObject *keyword = NULL;
    PyObject *value = NULL;
    for (Py_ssize_t at = 0; kwargs != NULL && PyDict_Next(kwargs, &at, &keyword, &value);) {
        if (!gbpy_is_option(keyword) && place_keyword(kernel, keyword, value, values) < 0) {
            return -1;
        }
    }
    for (size_t i = 0; i < count; i++) {
        arguments->buffers[i] = NULL;
        arguments->arrays[i] = NULL;
        arguments->count++;
        if (convert(arguments, kernel, i, values[i], special) < 0) {
            return -1;
        }
    }
    return 0;
}

void gbpy_arguments_finish(gbpy_arguments *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        if (arguments->buffers[i] != NULL) {
            gbpy_leave(&arguments->buffers[i]->base);
        }
    }
    for (size_t i = 0; i < arguments->count; i++) {
        Py_XDECREF((PyObject *)arguments->buffers[i]);
        gbpy_pins_free(arguments->arrays[i]);
    }
}
