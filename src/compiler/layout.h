/* The typed tree's types, as the public gb_layout. */
#ifndef GBI_COMPILER_LAYOUT_H
#define GBI_COMPILER_LAYOUT_H

#include "compiler/compiler.h"

#include <gpubridge/describe.h>

const struct gbi_ast_function *gbi_unit_kernel(const gbi_unit *unit, size_t index);

/* Of the parameter's value, or of what it points to. It lasts as long as the function's unit. */
const gb_layout *gbi_param_layout(const struct gbi_ast_function *function, size_t index);

#endif
