/* A type's record. */
#include "actor/type.h"

#include "actor/layout.h"
#include "common/os.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_HANDLER_NAME = 1024, LEAST_HANDLER_BYTES = 15 };

static void put_head(gbc_writer *writer, const gbc_type *type)
{
    gbc_writer_begin(writer, GBC_FORM_ACTOR_TYPE);
    gbc_put_text(writer, type->id);
    gbc_put_u32(writer, type->shard_count);
    gbc_put_u32(writer, type->schema);
    gbc_put_u32(writer, type->state_bytes);
    gbc_put_u32(writer, type->handler_count);
}

static void put_handler_head(gbc_writer *writer, const char *name, uint32_t message_bytes,
                             uint32_t reply_bytes)
{
    gbc_put_text(writer, name);
    gbc_put_u32(writer, message_bytes);
    gbc_put_u32(writer, reply_bytes);
}

void gbc_type_write(const gbc_type *type, gbc_writer *writer)
{
    put_head(writer, type);
    gbc_put_layout(writer, type->state);
    for (gb_kind kind = 0; kind < type->handler_count; kind++) {
        const gb_cluster_handler_info *handler = type->handlers[kind];
        put_handler_head(writer, handler->name, handler->message_bytes, handler->reply_bytes);
        gbc_put_layout(writer, handler->message);
        gbc_put_layout(writer, handler->reply);
    }
}

static const gb_cluster_handler_info *get_handler(gbc_reader *reader, gbc_arena *arena,
                                                  gb_kind kind)
{
    gb_cluster_handler_info handler = {.struct_size = sizeof handler, .kind = kind};
    handler.name = gbc_get_text(reader, LONGEST_HANDLER_NAME);
    handler.message_bytes = gbc_get_u32(reader);
    handler.reply_bytes = gbc_get_u32(reader);
    handler.message = gbc_get_layout(reader, arena, handler.message_bytes);
    handler.reply = gbc_get_layout(reader, arena, handler.reply_bytes);
    gbc_require(reader, handler.message_bytes <= GB_MAX_MESSAGE_BYTES &&
                            handler.reply_bytes <= GB_MAX_MESSAGE_BYTES);
    return gbc_arena_add(arena, &handler, sizeof handler);
}

/* The type is the first thing in the arena. */
static gb_status read_into(const void *bytes, size_t size_bytes, gbc_arena *arena)
{
    gbc_type type = {.struct_size = sizeof type};
    gbc_type *placed = gbc_arena_add(arena, NULL, sizeof type);
    const void *copy = gbc_arena_add(arena, bytes, size_bytes);
    gbc_reader reader;
    GBC_TRY(gbc_reader_expect(&reader, copy ? copy : bytes, size_bytes, GBC_FORM_ACTOR_TYPE));
    type.id = gbc_get_text(&reader, GB_MAX_ID_LENGTH);
    type.shard_count = gbc_get_u32(&reader);
    type.schema = gbc_get_u32(&reader);
    type.state_bytes = gbc_get_u32(&reader);
    type.handler_count = gbc_get_count(&reader, LEAST_HANDLER_BYTES);
    gbc_require(&reader, *type.id && type.shard_count > 0 && type.shard_count <= GBC_MOST_SHARDS &&
                             type.state_bytes <= GB_MAX_STATE_BYTES &&
                             type.handler_count <= GB_MAX_HANDLERS);
    type.state = gbc_get_layout(&reader, arena, type.state_bytes);
    const gb_cluster_handler_info **handlers = (const gb_cluster_handler_info **)gbc_arena_add(
        arena, NULL, type.handler_count * sizeof *handlers);
    type.handlers = handlers;
    for (gb_kind kind = 0; kind < type.handler_count && !reader.has_failed; kind++) {
        const gb_cluster_handler_info *handler = get_handler(&reader, arena, kind);
        if (handlers) {
            handlers[kind] = handler;
            gbc_require(&reader, gbc_type_find(&type, handler->name) == handler);
        }
    }
    if (placed) {
        *placed = type;
    }
    return gbc_reader_end(&reader, "an actor type's record");
}

gb_status gbc_type_read(const void *bytes, size_t size_bytes, gbc_type **type)
{
    *type = NULL;
    gbc_arena counted = {0};
    GBC_TRY(read_into(bytes, size_bytes, &counted));
    gbc_arena arena = {.bytes = gbc_allocate(counted.used_bytes)};
    const gb_status status =
        arena.bytes ? read_into(bytes, size_bytes, &arena) : GB_ERROR_OUT_OF_MEMORY;
    if (status) {
        free(arena.bytes);
        return status;
    }
    *type = (gbc_type *)arena.bytes;
    return GB_OK;
}

/* Frees the writer. */
static gb_status read_back(gb_status status, gbc_writer *writer, gbc_type **type)
{
    status = status ? status : gbc_writer_check(writer);
    status = status ? status : gbc_type_read(writer->bytes, writer->size_bytes, type);
    gbc_writer_free(writer);
    return status;
}

gb_status gbc_type_make(gb_runtime *runtime, const char *id, uint32_t shard_count, uint32_t schema,
                        gbc_type **type)
{
    *type = NULL;
    if (shard_count == 0 || shard_count > GBC_MOST_SHARDS) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "a type has 1 to %d shards, and not %u",
                       GBC_MOST_SHARDS, shard_count);
    }
    gb_actor_type_info info = {.struct_size = sizeof info};
    GBC_TRY(gb_actor_type_get_info(runtime, id, &info));
    gbc_writer writer = {0};
    put_head(&writer, &(gbc_type){.id = id,
                                  .shard_count = shard_count,
                                  .schema = schema,
                                  .state_bytes = info.state_bytes,
                                  .handler_count = info.handler_count});
    gbc_put_runtime_layout(&writer, info.state);
    gb_status status = GB_OK;
    for (gb_kind kind = 0; kind < info.handler_count && status == GB_OK; kind++) {
        gb_handler_info handler = {.struct_size = sizeof handler};
        status = gb_actor_type_get_handler(runtime, id, kind, &handler);
        if (status == GB_OK) {
            put_handler_head(&writer, handler.name, handler.message_bytes, handler.reply_bytes);
            gbc_put_runtime_layout(&writer, handler.message);
            gbc_put_runtime_layout(&writer, handler.reply);
        }
    }
    return read_back(status, &writer, type);
}

const gb_cluster_handler_info *gbc_type_find(const gbc_type *type, const char *name)
{
    for (gb_kind kind = 0; kind < type->handler_count; kind++) {
        if (strcmp(type->handlers[kind]->name, name) == 0) {
            return type->handlers[kind];
        }
    }
    return NULL;
}

static gb_status refuse(const gbc_type *type)
{
    return gb_fail(GB_ERROR_MISMATCH,
                   "the actor type '%s' is not the one that the cluster has: %s. Handlers can be "
                   "added to a type; for any other change, give it a new ID",
                   type->id, gb_last_error());
}

static gb_status compare_part(const char *what, const char *name, uint32_t stored_bytes,
                              uint32_t offered_bytes, bool layouts_agree)
{
    if (stored_bytes != offered_bytes) {
        return gb_fail(GB_ERROR_MISMATCH, "the %s of '%s' has %u bytes here and %u there", what,
                       name, offered_bytes, stored_bytes);
    }
    return layouts_agree
               ? GB_OK
               : gb_fail(GB_ERROR_MISMATCH, "the %s of '%s' is laid out differently", what, name);
}

static gb_status compare(const gbc_type *stored, const gbc_type *offered)
{
    if (stored->schema != offered->schema) {
        return gb_fail(GB_ERROR_MISMATCH, "its schema is %u here and %u there", offered->schema,
                       stored->schema);
    }
    GBC_TRY(compare_part("state", stored->id, stored->state_bytes, offered->state_bytes,
                         gbc_layouts_agree(stored->state, offered->state)));
    for (gb_kind kind = 0; kind < stored->handler_count; kind++) {
        const gb_cluster_handler_info *there = stored->handlers[kind];
        const gb_cluster_handler_info *here = gbc_type_find(offered, there->name);
        if (!here) {
            return gb_fail(GB_ERROR_MISMATCH, "the handler '%s' is missing here", there->name);
        }
        GBC_TRY(compare_part("message", there->name, there->message_bytes, here->message_bytes,
                             gbc_layouts_agree(there->message, here->message)));
        GBC_TRY(compare_part("reply", there->name, there->reply_bytes, here->reply_bytes,
                             gbc_layouts_agree(there->reply, here->reply)));
    }
    return GB_OK;
}

/* Says whether that was news. */
static bool learn(const gb_cluster_layout **layout, const gb_cluster_layout *offered)
{
    const bool is_news = !*layout && offered;
    *layout = is_news ? offered : *layout;
    return is_news;
}

gb_status gbc_type_extend(const gbc_type *stored, const gbc_type *offered, gbc_type **extended)
{
    *extended = NULL;
    if (compare(stored, offered)) {
        return refuse(offered);
    }
    gb_cluster_handler_info handlers[GB_MAX_HANDLERS] = {{0}};
    const gb_cluster_handler_info *list[GB_MAX_HANDLERS];
    for (gb_kind kind = 0; kind < GB_MAX_HANDLERS; kind++) {
        list[kind] = &handlers[kind];
    }
    gbc_type merged = *stored;
    merged.handlers = list;
    bool has_news = learn(&merged.state, offered->state);
    for (gb_kind kind = 0; kind < offered->handler_count; kind++) {
        const gb_cluster_handler_info *here = offered->handlers[kind];
        const gb_cluster_handler_info *there = gbc_type_find(stored, here->name);
        const gb_kind place = there ? there->kind : merged.handler_count++;
        handlers[place] = there ? *there : *here;
        has_news |= !there;
        has_news |= learn(&handlers[place].message, here->message);
        has_news |= learn(&handlers[place].reply, here->reply);
    }
    if (!has_news) {
        return GB_OK;
    }
    gbc_writer writer = {0};
    gbc_type_write(&merged, &writer);
    return read_back(GB_OK, &writer, extended);
}
