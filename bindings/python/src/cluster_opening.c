/* Connecting and starting a worker can take long, so they are errands; and so can closing. */
#include "cluster.h"

PyObject *gbpy_set_patience(gbpy_object *self, PyObject *timeout)
{
    uint64_t timeout_ns = 0;
    if (!gbpy_to_timeout(timeout, &timeout_ns)) {
        return NULL;
    }
    if (self->handle != NULL && !self->is_closed) {
        ((gbpy_patient *)self->handle)->patience_ns = timeout_ns;
    }
    Py_RETURN_NONE;
}

static void for_each_used(const gbpy_opening *opening, void (*visit)(gbpy_object *object))
{
    if (opening->cluster != NULL) {
        visit(opening->cluster);
    }
    if (opening->runtime != NULL) {
        visit(opening->runtime);
    }
}

static void finish(gbpy_opening *opening)
{
    for_each_used(opening, gbpy_drop);
    Py_DECREF(opening->args);
    free(opening);
}

static void abandon(gbpy_errand *errand)
{
    gbpy_opening *opening = (gbpy_opening *)errand;
    if (errand->status == GB_OK && opening->kind != NULL) {
        GBPY_UNLOCKED(errand->status, opening->kind->release(opening->handle));
    }
    finish(opening);
}

PyObject *gbpy_opening_run(gbpy_opening *opening, gbpy_object *self, PyObject *args)
{
    if ((opening->cluster != NULL && gbpy_check_open(opening->cluster) < 0) ||
        (opening->runtime != NULL && gbpy_check_open(opening->runtime) < 0)) {
        free(opening);
        return NULL;
    }
    for_each_used(opening, gbpy_hold);
    opening->args = Py_NewRef(args);
    opening->errand.abandoned = abandon;
    gbpy_this_thread.depth++; /* so that a signal's handler that closes does not wait for it */
    int result = gbpy_errand_run(&opening->errand);
    gbpy_this_thread.depth--;
    if (result < 0) {
        return NULL;
    }
    result = gbpy_check(opening->errand.status);
    if (result == 0 && opening->kind != NULL) {
        gbpy_object *owner = opening->runtime != NULL ? opening->runtime : self;
        result = gbpy_open(self, opening->kind, (gbpy_runtime *)owner, opening->handle);
    }
    finish(opening);
    return gbpy_none(result);
}
