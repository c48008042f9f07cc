/* Says which module and function an address of this process is in. */
#ifndef GBI_BASE_STACKS_SYMBOLS_H
#define GBI_BASE_STACKS_SYMBOLS_H

#include "base/list.h"

#include <stdint.h>

/* Its strings are "" where they are unknown, and last as long as the `modules` that gave it. */
typedef struct gbi_location {
    const char *module;
    uintptr_t offset; /* as addr2line takes it; with no module, the address itself */
    const char *function;
} gbi_location;

/* `modules` starts empty, and keeps what has been read of each. */
gbi_location gbi_locate(gbi_list *modules, uintptr_t address);
void gbi_modules_finish(gbi_list *modules);

#endif
