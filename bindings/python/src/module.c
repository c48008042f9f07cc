/* The extension module, gpubridge._core: it gathers the other files' types and functions. */
#include "binding.h"

PyTypeObject *gbpy_add_type(PyObject *module, PyType_Spec *spec, PyTypeObject *base)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpecWithBases(spec, (PyObject *)base);
    if (type != NULL && PyModule_AddType(module, type) < 0) {
        Py_CLEAR(type);
    }
    return type;
}

PyObject *gbpy_call_package(const char *module, const char *name, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *path = args != NULL ? PyUnicode_FromFormat("gpubridge.%s", module) : NULL;
    PyObject *imported = path != NULL ? PyImport_GetModule(path) : NULL;
    if (imported == NULL && !PyErr_Occurred()) {
        imported = PyImport_Import(path);
    }
    PyObject *function = imported != NULL ? PyObject_GetAttrString(imported, name) : NULL;
    PyObject *result = function != NULL ? PyObject_CallObject(function, args) : NULL;
    Py_XDECREF(function);
    Py_XDECREF(imported);
    Py_XDECREF(path);
    Py_XDECREF(args);
    return result;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "gpubridge._core",
    .m_doc = "The compiled part of gpubridge. Nothing here is public.",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
#define GBPY_LIST_PART(name) gbpy_add_##name,
    static int (*const parts[])(PyObject *) = {GBPY_PARTS(GBPY_LIST_PART)};
    PyObject *module = PyModule_Create(&definition);
    int result = module != NULL ? PyModule_AddStringConstant(module, "version", gb_version()) : -1;
    for (size_t i = 0; result == 0 && i < sizeof parts / sizeof *parts; i++) {
        result = parts[i](module);
    }
    if (result < 0) {
        Py_CLEAR(module);
    }
    return module;
}
