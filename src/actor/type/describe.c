/* Walks a runtime's types, and says what each one's state and handlers are. */
#include "actor/type/describe.h"

#include "actor/type/entry.h"
#include "compiler/layout.h"

/* A handler's parameters. A reply comes after the message, if there is one. */
enum { STATE_PARAM = 1, MESSAGE_PARAM = 2 };

static const gbi_type_entry *entry_of(const gbi_actor_type *type)
{
    return GBI_CONTAINER(type, gbi_type_entry, type);
}

const gbi_actor_type *gbi_actor_type_after(gbi_actor_types *types, gbi_scheduler *scheduler,
                                           const gbi_actor_type *type)
{
    gbi_lock(&scheduler->context->lock);
    const gbi_link *link = type != NULL ? entry_of(type)->link.next : types->all.first;
    gbi_unlock(&scheduler->context->lock);
    return link != NULL ? &GBI_CONTAINER(link, gbi_type_entry, link)->type : NULL;
}

static const gb_layout *layout_of(const gbi_actor_type *type, gb_kind kind, size_t param)
{
    return type->is_portable
               ? gbi_param_layout(gbi_unit_type(entry_of(type)->source)->handlers[kind].function,
                                  param)
               : NULL;
}

gb_actor_type_info gbi_actor_type_info(const gbi_actor_type *type)
{
    return (gb_actor_type_info){.struct_size = sizeof(gb_actor_type_info),
                                .flags = entry_of(type)->is_trusted ? GB_ACTOR_TYPE_TRUSTED : 0,
                                .id = type->id,
                                .state = layout_of(type, 0, STATE_PARAM),
                                .state_bytes = type->state_bytes,
                                .handler_count = type->handler_count};
}

gb_handler_info gbi_handler_info(const gbi_actor_type *type, gb_kind kind)
{
    const gbi_handler *handler = &type->handlers[kind];
    const bool has_message = handler->message_bytes != 0;
    return (gb_handler_info){.struct_size = sizeof(gb_handler_info),
                             .kind = kind,
                             .name = handler->name,
                             .message_bytes = handler->message_bytes,
                             .reply_bytes = handler->reply_bytes,
                             .message = has_message ? layout_of(type, kind, MESSAGE_PARAM) : NULL,
                             .reply = handler->reply_bytes != 0
                                          ? layout_of(type, kind, MESSAGE_PARAM + has_message)
                                          : NULL};
}
