/* A type as the public infos have it. Call these without the runtime's lock. */
#ifndef GBI_ACTOR_TYPE_DESCRIBE_H
#define GBI_ACTOR_TYPE_DESCRIBE_H

#include "actor/type/type.h"

#include <gpubridge/describe.h>

/* The type that was registered after `type`, or the first for NULL. NULL past the last. */
const gbi_actor_type *gbi_actor_type_after(gbi_actor_types *types, gbi_scheduler *scheduler,
                                           const gbi_actor_type *type);

gb_actor_type_info gbi_actor_type_info(const gbi_actor_type *type);
gb_handler_info gbi_handler_info(const gbi_actor_type *type, gb_kind kind);

#endif
