/* Mappings of buffers, and the memory that their arrays point to.
 *
 * An array cannot be taken back, so it refers to Pages, which stay addressable as long as it lives,
 * and not to the Mapping, which ends on time. */
#include "buffer.h"
#include "work.h"

#include <pthread.h>
#include <stdio.h>

enum { EXPORT_NAPS = 200 }; /* about a quarter of a second */

typedef struct mapping_object {
    gbpy_object base; /* the handle is a view of its own; `kept` is the root buffer */
    LIST_ENTRY(mapping_object) link;
    pthread_t thread;
    bool is_export;
} mapping_object;

typedef struct pages_object {
    PyObject ob_base;
    void *address;
    Py_ssize_t size_bytes;
    bool is_read_only;
    gb_pages *pages; /* the pool's */
    PyObject *owner; /* or what keeps wrapped memory */
} pages_object;

PyTypeObject *gbpy_mapping_type;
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

static bool always(gbpy_object *Py_UNUSED(object))
{
    return true;
}

/* Its release waits for every stream, since whoever had the memory may have used any. */
static const gbpy_kind acquisition_kind = {.name = "mapping",
                                           .release = release,
                                           .release_may_block = true,
                                           .releases_here = always,
                                           .is_mapping = true,
                                           .released = unlist};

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

size_t gbpy_count_exports(const gbpy_runtime *runtime)
{
    size_t count = 0;
    const mapping_object *mapping = NULL;
    LIST_FOREACH (mapping, &mappings, link) {
        count += mapping->is_export && mapping->base.runtime == runtime &&
                 pthread_equal(mapping->thread, pthread_self());
    }
    return count;
}

int gbpy_outwait_export(const gbpy_runtime *runtime, gb_status status, size_t *count)
{
    unsigned naps = 0;
    for (int turn = 0; status == GB_ERROR_BUSY && *count != 0 && turn < EXPORT_NAPS; turn++) {
        if (gbpy_nap(&naps) < 0) {
            return -1;
        }
        const size_t left = gbpy_count_exports(runtime);
        if (left < *count) {
            *count = left;
            return 1;
        }
    }
    return 0;
}

int gbpy_check_mappings(const gbpy_runtime *runtime)
{
    for (size_t exports = gbpy_count_exports(runtime);;) {
        const gb_status status = gb_runtime_check_mappings(runtime->base.handle, NULL);
        const int again = gbpy_outwait_export(runtime, status, &exports);
        if (again <= 0) {
            return again == 0 ? gbpy_check(status) : -1;
        }
    }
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
    gb_device *device; /* NULL: the host */
} scouting;

static gb_status run_scout(gbpy_errand *errand)
{
    const scouting *scout = (scouting *)errand;
    void *address = NULL;
    gb_native_buffer native = {.struct_size = sizeof native};
    if (scout->device == NULL) {
        gb_buffer_map(scout->view, scout->access, &address);
    } else if (gb_buffer_acquire_native(scout->view, scout->device, scout->access, NULL, &native) ==
               GB_OK) {
        gb_buffer_release_native(scout->view, NULL);
    }
    return gb_buffer_release(scout->view);
}

static void end_scout(gbpy_errand *errand)
{
    gbpy_drop(&((scouting *)errand)->runtime->base);
    free(errand);
}

static int await_turn(gbpy_buffer *buffer, gb_access access, gb_device *device)
{
    scouting *scout = malloc(sizeof *scout);
    if (scout == NULL) {
        PyErr_NoMemory();
        return -1;
    }
    *scout = (scouting){{.run = run_scout, .abandoned = end_scout},
                        buffer->base.runtime,
                        NULL,
                        access == GB_READ ? GB_READ : GB_READ_WRITE,
                        device};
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

/* A view of all of the buffer, for which there is little left to wait. */
static gb_buffer *view_in_turn(gbpy_buffer *buffer, gb_access access, gb_device *device)
{
    gb_buffer *handle = buffer->base.handle;
    gb_buffer *view = NULL;
    if ((gbpy_is_prompt(buffer) || await_turn(buffer, access, device) == 0) &&
        gbpy_works_settle(buffer->base.runtime) >= 0) {
        gbpy_check(gb_buffer_view(handle, 0, gb_buffer_size(handle), &view));
    }
    return view;
}

/* Takes over the view, and passes on `pages`, which is NULL if that could not be mapped. */
static PyObject *open_mapping(mapping_object *self, const gbpy_kind *kind, gbpy_buffer *buffer,
                              gb_buffer *view, PyObject *pages)
{
    gbpy_buffer *root = gbpy_buffer_root(buffer);
    /* A wrap or a runtime that began to close meanwhile is waiting for this mapping. */
    if (pages == NULL || gbpy_check_open(root->is_wrap ? &root->base : &buffer->base) < 0) {
        Py_BEGIN_ALLOW_THREADS;
        gb_buffer_release(view);
        Py_END_ALLOW_THREADS;
        Py_XDECREF(pages);
        return NULL;
    }
    if (gbpy_open(&self->base, kind, buffer->base.runtime, view) < 0) {
        Py_DECREF(pages);
        return NULL;
    }
    self->base.kept = Py_NewRef((PyObject *)root);
    self->thread = pthread_self();
    LIST_INSERT_HEAD(&mappings, self, link);
    return pages;
}

static PyObject *map_entered(mapping_object *self, gbpy_buffer *buffer, gb_access access)
{
    gb_buffer *view = view_in_turn(buffer, access, NULL);
    if (view == NULL) {
        return NULL;
    }
    void *address = NULL;
    gb_status status = GB_OK;
    size_t exports = gbpy_count_exports(buffer->base.runtime);
    int again = 0;
    do {
        GBPY_UNLOCKED(status, gb_buffer_map(view, access, &address));
    } while ((again = gbpy_outwait_export(buffer->base.runtime, status, &exports)) > 0);
    PyObject *pages =
        again == 0 && gbpy_check(status) == 0 ? make_pages(buffer, view, address, access) : NULL;
    return open_mapping(self, &mapping_kind, buffer, view, pages);
}

/* What Pages are to the host's memory. The pool's is kept by a view and by the runtime. */
typedef struct card_memory {
    gbpy_runtime *runtime;
    gb_buffer *view;
} card_memory;

static void let_card_memory_go(PyObject *capsule)
{
    card_memory *kept = PyCapsule_GetPointer(capsule, NULL);
    gb_buffer_release(kept->view);
    gbpy_runtime_let_go(kept->runtime);
    free(kept);
}

static PyObject *keep_card_memory(gbpy_buffer *buffer)
{
    const gbpy_buffer *root = gbpy_buffer_root(buffer);
    if (root->is_wrap) {
        return gbpy_check_open(&root->base) == 0 ? Py_NewRef(root->base.kept) : NULL;
    }
    card_memory *kept = calloc(1, sizeof *kept);
    if (kept == NULL) {
        return PyErr_NoMemory();
    }
    PyObject *capsule = gbpy_check(gb_buffer_view(buffer->base.handle, 0, 0, &kept->view)) == 0
                            ? PyCapsule_New(kept, NULL, let_card_memory_go)
                            : NULL;
    if (capsule == NULL) {
        gb_buffer_release(kept->view);
        free(kept);
        return NULL;
    }
    kept->runtime = buffer->base.runtime;
    gbpy_runtime_keep(kept->runtime);
    return capsule;
}

static PyObject *acquire_entered(mapping_object *self, gbpy_buffer *buffer, gb_access access,
                                 uint32_t ordinal, void *stream)
{
    char selector[32];
    snprintf(selector, sizeof selector, "cuda:%u", ordinal);
    gb_device *device = NULL;
    gb_buffer *view =
        gbpy_check(gb_device_find(buffer->base.runtime->base.handle, selector, &device)) == 0
            ? view_in_turn(buffer, access, device)
            : NULL;
    if (view == NULL) {
        return NULL;
    }
    gb_native_buffer native = {.struct_size = sizeof native};
    gb_status status = GB_OK;
    size_t exports = gbpy_count_exports(buffer->base.runtime);
    int again = 0;
    do {
        GBPY_UNLOCKED(status, gb_buffer_acquire_native(view, device, access, stream, &native));
    } while ((again = gbpy_outwait_export(buffer->base.runtime, status, &exports)) > 0);
    if (status == GB_OK && native.index != ordinal) {
        status = gb_fail(GB_ERROR_UNSUPPORTED,
                         "%s is CUDA's device %u, since an earlier one does not answer; hide that "
                         "one with CUDA_VISIBLE_DEVICES",
                         selector, native.index);
    }
    PyObject *keeper = again == 0 && gbpy_check(status) == 0 ? keep_card_memory(buffer) : NULL;
    return open_mapping(
        self, &acquisition_kind, buffer, view,
        keeper != NULL ? Py_BuildValue("NK", keeper, (unsigned long long)native.address) : NULL);
}

/* Maps it on a CUDA device. Gives what keeps that memory allocated, and its address. */
static PyObject *acquire(mapping_object *self, PyObject *args)
{
    gbpy_buffer *buffer = NULL;
    int access = 0;
    uint32_t ordinal = 0;
    uint64_t stream = 0;
    if (!PyArg_ParseTuple(args, "O!iO&O&", gbpy_buffer_type, &buffer, &access, gbpy_to_u32,
                          &ordinal, gbpy_to_u64, &stream) ||
        gbpy_enter(&buffer->base) < 0) {
        return NULL;
    }
    self->is_export = true;
    PyObject *result =
        acquire_entered(self, buffer, (gb_access)access, ordinal, (void *)(uintptr_t)stream);
    gbpy_leave(&buffer->base);
    return result;
}

static PyObject *map(mapping_object *self, PyObject *args)
{
    gbpy_buffer *buffer = NULL;
    int access = 0;
    int is_export = false;
    if (!PyArg_ParseTuple(args, "O!ip", gbpy_buffer_type, &buffer, &access, &is_export) ||
        gbpy_enter(&buffer->base) < 0) {
        return NULL;
    }
    self->is_export = is_export;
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
    static PyMethodDef methods[] = {{"map", GBPY_METHOD(map), METH_VARARGS, NULL},
                                    {"acquire", GBPY_METHOD(acquire), METH_VARARGS, NULL},
                                    {0}};
    static PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"gpubridge._core.Mapping", sizeof(mapping_object), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
    pages_type = gbpy_add_type(module, &pages_spec, NULL);
    gbpy_mapping_type = pages_type != NULL ? gbpy_add_type(module, &spec, gbpy_object_type) : NULL;
    return gbpy_mapping_type != NULL ? 0 : -1;
}
