/* Copies a layout into Python's own objects, which outlive the runtime. */
#include "layout.h"

/* NOLINTBEGIN(misc-no-recursion): the compiler limits the depth of a type. */

static PyObject *describe_field(const gb_layout *layout, size_t index)
{
    gb_field_info field = {.struct_size = sizeof field};
    return gbpy_check(gb_layout_get_field(layout, index, &field)) == 0
               ? Py_BuildValue("(sIN)", field.name, field.offset_bytes,
                               gbpy_layout_describe(field.layout))
               : NULL;
}

static PyObject *describe_fields(const gb_layout *layout, uint32_t count)
{
    PyObject *fields = PyTuple_New(count);
    for (uint32_t i = 0; fields != NULL && i < count; i++) {
        PyObject *field = describe_field(layout, i);
        if (field == NULL || PyTuple_SetItem(fields, i, field) < 0) {
            Py_CLEAR(fields);
        }
    }
    return fields;
}

PyObject *gbpy_layout_describe(const gb_layout *layout)
{
    if (layout == NULL) {
        Py_RETURN_NONE;
    }
    gb_layout_info info = {.struct_size = sizeof info};
    if (gbpy_check(gb_layout_get_info(layout, &info)) < 0) {
        return NULL;
    }
    const bool has_fields = info.kind == GB_LAYOUT_STRUCT || info.kind == GB_LAYOUT_UNION;
    PyObject *fields = describe_fields(layout, has_fields ? info.count : 0);
    return fields != NULL
               ? Py_BuildValue("(iIiINN)", (int)info.kind, info.size_bytes, (int)info.type,
                               info.count, gbpy_layout_describe(info.element), fields)
               : NULL;
}

/* NOLINTEND(misc-no-recursion) */
