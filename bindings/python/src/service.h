/* For the many calls that ask or tell a runtime something, and make no object of their own. */
#ifndef GPUBRIDGE_PYTHON_SERVICE_H
#define GPUBRIDGE_PYTHON_SERVICE_H

#include "binding.h"

/* ---- Functions of a runtime or a device (service.c) ---- */

typedef struct gbpy_target {
    gbpy_object *owner; /* the Runtime, which is entered */
    gb_runtime *runtime;
    gb_device *device;
} gbpy_target;

/* A function of the module whose first argument is a Runtime. If it `takes_device`, its second is a
 * device's own selector. `call` gets the rest. */
typedef struct gbpy_service {
    const char *name;
    PyObject *(*call)(const gbpy_target *target, PyObject *args);
    bool takes_device;
    PyMethodDef definition;
} gbpy_service;

/* The array is static, and ends with one that has no name. */
int gbpy_add_services(PyObject *module, gbpy_service *services);

/* Makes a call that has no timeout, so that Ctrl-C can leave it behind. It works on a copy of
 * `data`, which is copied back, and may point into `kept`. It raises if the call fails. */
typedef gb_status (*gbpy_blocking_function)(const gbpy_target *target, void *data);
int gbpy_call_blocking(const gbpy_target *target, gbpy_blocking_function function, void *data,
                       size_t size_bytes, PyObject *kept);

/* ---- The library's structs as dicts (record.c) ---- */

typedef enum gbpy_field_kind {
    GBPY_BOOL,
    GBPY_I32,
    GBPY_U32,
    GBPY_I64,
    GBPY_U64,
    GBPY_DOUBLE,
    GBPY_TEXT,
    GBPY_CHARS,
    GBPY_DEVICE
} gbpy_field_kind;

typedef struct gbpy_field {
    const char *name;
    size_t offset_bytes;
    gbpy_field_kind kind;
} gbpy_field;

/* clang-format off */
#define GBPY_FIELD(type, member)                                                                   \
    {#member, offsetof(type, member),                                                              \
     _Generic(((type *)0)->member, bool: GBPY_BOOL, int32_t: GBPY_I32, uint32_t: GBPY_U32,         \
              int64_t: GBPY_I64, uint64_t: GBPY_U64, double: GBPY_DOUBLE, const char *: GBPY_TEXT, \
              char *: GBPY_CHARS, gb_device *: GBPY_DEVICE)}
/* clang-format on */

/* A dict of the `fields`, which end with one that has no name. A device becomes its selector. */
PyObject *gbpy_record(const void *record, const gbpy_field *fields);

/* The same for a struct that a call was to fill, unless that has failed. */
static inline PyObject *gbpy_record_after(gb_status status, const void *record,
                                          const gbpy_field *fields)
{
    return status == GB_OK ? gbpy_record(record, fields) : gbpy_raise(status);
}

/* None for NULL. */
PyObject *gbpy_selector(gb_device *device);

/* Takes `item`, and appends it. If either is NULL, or that fails, the list is cleared to NULL. */
void gbpy_append(PyObject **list, PyObject *item);

/* The text of a function that writes as snprintf does. */
typedef gb_status (*gbpy_formatter)(void *subject, char *text, size_t capacity, size_t *length);
PyObject *gbpy_format(gbpy_formatter format, void *subject);

#endif
