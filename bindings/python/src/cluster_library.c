/* Opens libgpubridge-cluster, so that the package needs neither it nor libnats until then. */
#include "cluster.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

struct gbpy_cluster_library gbpy_library;

/* The one beside libgpubridge is of the same release. */
static void *open_library(void)
{
    Dl_info core = {0};
    dladdr(gb_version(), &core);
    const char *slash = strrchr(core.dli_fname, '/');
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*slibgpubridge-cluster.so.%d",
             slash != NULL ? (int)(slash + 1 - core.dli_fname) : 0, core.dli_fname,
             GB_VERSION_MAJOR);
    if (access(path, F_OK) != 0) {
        PyErr_SetString(PyExc_ImportError,
                        "this gpubridge was built without cluster support: "
                        "install libnats-dev and libssl-dev, and then build it again");
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL) {
        PyErr_Format(PyExc_ImportError,
                     "gpubridge.cluster needs a library that cannot be loaded: %s", dlerror());
    }
    return library;
}

int gbpy_load_cluster_library(void)
{
#define GBPY_LIST_FUNCTION(name) {"gb_" #name, &gbpy_library.name},
    static const struct {
        const char *name;
        void *place;
    } functions[] = {GBPY_CLUSTER_FUNCTIONS(GBPY_LIST_FUNCTION)};
    static bool is_loaded;
    if (is_loaded) {
        return 0;
    }
    void *library = open_library();
    if (library == NULL) {
        return -1;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        void *function = dlsym(library, functions[i].name);
        if (function == NULL) {
            PyErr_Format(PyExc_ImportError, "libgpubridge-cluster is of another release: %s",
                         dlerror());
            return -1;
        }
        memcpy(functions[i].place, &function, sizeof function);
    }
    is_loaded = true;
    return 0;
}

static PyObject *load(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
    return gbpy_none(gbpy_load_cluster_library());
}

int gbpy_add_cluster_library(PyObject *module)
{
    static PyMethodDef functions[] = {{"load_cluster_library", load, METH_NOARGS, NULL}, {0}};
    return PyModule_AddFunctions(module, functions);
}
