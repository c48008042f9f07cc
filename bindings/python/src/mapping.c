/* Mappings of buffers, and the memory that their arrays point to.
 *
 * An array cannot be taken back, so it refers to Pages, which stay addressable as long as it lives,
 * and not to the Mapping, which ends on time. */
#include "buffer.h"
#include "work.h"

#include <pthread.h>

typedef struct mapping_object {
    gbpy_object base; /* the handle is a view of its own; `kept` is the root buffer */
    LIST_ENTRY(mapping_object) link;
    pthread_t thread;
} mapping_object;

typedef struct pages_object {
    PyObject ob_base;
    void *address;
    Py_ssize_t size_bytes;
    bool is_read_only;
    gb_pages *pages; /* the pool's */
    PyObject *owner; /* or what keeps wrapped memory */
} pages_object;

static PyTypeObject *pages_type;
static LIST_HEAD(, mapping_object) mappings; /* all that are open */

static int export_pages(pages_object *self, Py_buffer *view, int flags)
{
    return PyBuffer_FillInfo(view, (PyObject *)self, self->address, self->size_bytes,
                             self->is_read_only, flags);
}

static void free_pages(pages_object *self)
{
    PyTypeObject *type = Py_TYPE((PyObject *)self);
    gb_pages_release(self->pages);
    Py_XDECREF(self->owner);
    PyObject_Free(self);
    Py_DECREF((PyObject *)type);
}

static PyObject *make_pages(gbpy_buffer *buffer, gb_buffer *view, void *address, gb_access access)
{
    pages_object *made = (pages_object *)PyType_GenericAlloc(pages_type, 0);
    if (made == NULL) {
        return NULL;
    }
    made->address = address;
    made->size_bytes = (Py_ssize_t)gb_buffer_size(view);
    made->is_read_only = access == GB_READ;
    made->owner = Py_XNewRef(gbpy_buffer_root(buffer)->base.kept);
    if (gbpy_check(gb_buffer_keep_pages(view, &made->pages)) < 0) {
        Py_CLEAR(made);
    }
    return (PyObject *)made;
}

static gb_status release(void *handle)
{
    return gb_buffer_release(handle);
}

static void unlist(gbpy_object *object)
{
    LIST_REMOVE((mapping_object *)object, link);
}

static const gbpy_kind mapping_kind = {
    .name = "mapping", .release = release, .is_mapping = true, .released = unlist};

int gbpy_end_mappings(gbpy_buffer *root)
{
    for (mapping_object *mapping = LIST_FIRST(&mappings); mapping != NULL;) {
        if (mapping->base.kept != (PyObject *)root) {
            mapping = LIST_NEXT(mapping, link);
        } else if (gbpy_close_here(&mapping->base) < 0) {
            return -1;
        } else {
            mapping = LIST_FIRST(&mappings);
        }
    }
    return 0;
}

bool gbpy_thread_has_mapped(const gbpy_runtime *runtime, gbpy_buffer *buffer)
{
    const mapping_object *mapping = NULL;
    LIST_FOREACH (mapping, &mappings, link) {
        if (mapping->base.runtime == runtime && pthread_equal(mapping->thread, pthread_self()) &&
            (buffer == NULL || mapping->base.kept == (PyObject *)gbpy_buffer_root(buffer))) {
            return true;
        }
    }
    return false;
}

bool gbpy_is_prompt(gbpy_buffer *buffer)
{
    const gbpy_runtime *runtime = buffer->base.runtime;
    return gb_runtime_wait(runtime->base.handle, 0) == GB_OK ||
           gbpy_thread_has_mapped(runtime, buffer) ||
           gb_runtime_check_mappings(runtime->base.handle, NULL) != GB_OK;
}

/* A mapping belongs to the thread that makes it, so another makes one first, only to do the wait.
 */
typedef struct scouting {
    gbpy_errand errand;
    gbpy_runtime *runtime;
    gb_buffer *view;
    gb_access access;
} scouting;

static gb_status run_scout(gbpy_errand *errand)
{
    const scouting *scout = (scouting *)errand;
    void *address = NULL;
    gb_buffer_map(scout->view, scout->access, &address);
    return gb_buffer_release(scout->view);
}

static void end_scout(gbpy_errand *errand)
{
    gbpy_drop(&((scouting *)errand)->runtime->base);
    free(errand);
}

static int await_turn(gbpy_buffer *buffer, gb_access access)
{
    scouting *scout = malloc(sizeof *scout);
    if (scout == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    *scout = (scouting){{.run = run_scout, .abandoned = end_scout},
                        buffer->base.runtime,
                        NULL,
                        access == GB_READ ? GB_READ : GB_READ_WRITE};
    gb_buffer *handle = buffer->base.handle;
    if (gbpy_check(gb_buffer_view(handle, 0, gb_buffer_size(handle), &scout->view)) < 0) {
        free(scout);
        return -1;
    }
    gbpy_hold(&scout->runtime->base);
    if (gbpy_errand_run(&scout->errand) < 0) {
        return -1;
    }
    end_scout(&scout->errand);
    return 0;
}

static PyObject *map_entered(mapping_object *self, gbpy_buffer *buffer, gb_access access)
{
    gb_buffer *handle = buffer->base.handle;
    gb_buffer *view = NULL;
    if ((!gbpy_is_prompt(buffer) && await_turn(buffer, access) < 0) ||
        gbpy_works_settle(buffer->base.runtime) < 0 ||
        gbpy_check(gb_buffer_view(handle, 0, gb_buffer_size(handle), &view)) < 0) {
        return NULL;
    }
    void *address = NULL;
    gb_status status = GB_OK;
    GBPY_UNLOCKED(status, gb_buffer_map(view, access, &address));
    PyObject *pages = gbpy_check(status) == 0 ? make_pages(buffer, view, address, access) : NULL;
    gbpy_buffer *root = gbpy_buffer_root(buffer);
    /* A wrap or a runtime that began to close meanwhile is waiting for this mapping. */
    if (pages == NULL || gbpy_check_open(root->is_wrap ? &root->base : &buffer->base) < 0) {
        gb_buffer_release(view);
        Py_XDECREF(pages);
        return NULL;
    }
    if (gbpy_open(&self->base, &mapping_kind, buffer->base.runtime, view) < 0) {
        Py_DECREF(pages);
        return NULL;
    }
    self->base.kept = Py_NewRef((PyObject *)root);
    self->thread = pthread_self();
    LIST_INSERT_HEAD(&mappings, self, link);
    return pages;
}

static PyObject *map(mapping_object *self, PyObject *args)
{
    gbpy_buffer *buffer = NULL;
    int access = 0;
    if (!PyArg_ParseTuple(args, "O!i", gbpy_buffer_type, &buffer, &access) ||
        gbpy_enter(&buffer->base) < 0) {
        return NULL;
    }
    PyObject *pages = map_entered(self, buffer, (gb_access)access);
    gbpy_leave(&buffer->base);
    return pages;
}

int gbpy_add_mapping(PyObject *module)
{
    static PyType_Slot pages_slots[] = {
        {Py_bf_getbuffer, export_pages}, {Py_tp_dealloc, free_pages}, {0}};
    static PyType_Spec pages_spec = {"gpubridge._core.Pages", sizeof(pages_object), 0,
                                     Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                                     pages_slots};
    static PyMethodDef methods[] = {{"map", GBPY_METHOD(map), METH_VARARGS, NULL}, {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Mapping", sizeof(mapping_object), 0,
                               Py_TPFLAGS_DEFAULT, slots};
    pages_type = gbpy_add_type(module, &pages_spec, NULL);
    return pages_type != NULL && gbpy_add_type(module, &spec, gbpy_object_type) != NULL ? 0 : -1;
}
