/* The public functions that a garbage-collected language needs around a mapping. */
#include "runtime/runtime.h"

#include "memory/pages.h"

static gb_status keep_pages(const gbi_task *mapping, gb_pages **pages)
{
    if (mapping == NULL || mapping->state != GBI_TASK_MAPPED) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the buffer is not mapped");
    }
    const gbi_replica *replica = mapping->uses.count != 0 ? mapping->uses.items->replica : NULL;
    return replica != NULL && replica->node->is_host && replica->chunk != NULL
               ? gbi_chunk_keep_pages(replica->chunk, pages)
               : GB_OK;
}

gb_status gb_buffer_keep_pages(gb_buffer *buffer, gb_pages **pages)
{
    GBI_CLEAR_RESULT(pages);
    GBI_CHECK_BUFFER(buffer);
    gb_runtime *runtime = gbi_runtime_of(buffer->storage->memory->context);
    gbi_enter(runtime);
    return gbi_leave(runtime, keep_pages(buffer->mapping, pages));
}

gb_status gb_runtime_check_mappings(gb_runtime *runtime, gb_event *event)
{
    GBI_CHECK_RUNTIME(runtime);
    if (event != NULL) {
        GBI_CHECK_EVENT(event);
        if (event->scheduler != &runtime->scheduler) {
            return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the event belongs to another runtime");
        }
    }
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_check_not_stuck(&runtime->scheduler, event));
}

gb_status gb_buffer_check_mapping(gb_buffer *buffer, gb_event *event)
{
    GBI_CHECK_BUFFER(buffer);
    GBI_CHECK_EVENT(event);
    gb_runtime *runtime = gbi_runtime_of(buffer->storage->memory->context);
    if (event->scheduler != &runtime->scheduler) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "the event belongs to another runtime");
    }
    gbi_enter(runtime);
    return gbi_leave(runtime, gbi_check_not_behind(buffer->mapping, event));
}
