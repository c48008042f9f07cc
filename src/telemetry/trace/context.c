/* Reads a W3C traceparent: version-trace ID-parent ID-flags, in lower-case hexadecimal. */
#include "base/status.h"

#include <gpubridge/trace.h>

#include <string.h>

/* Moves `text` past the digits. */
static bool read_bytes(const char **text, uint8_t *bytes, size_t count)
{
    static const char digits[] = "0123456789abcdef";
    if (strspn(*text, digits) != 2 * count) {
        return false;
    }
    for (size_t i = 0; i < count; i++, *text += 2) {
        bytes[i] = (uint8_t)((strchr(digits, (*text)[0]) - digits) * 16 +
                             (strchr(digits, (*text)[1]) - digits));
    }
    return true;
}

static bool read_field(const char **text, uint8_t *bytes, size_t count)
{
    return *(*text)++ == '-' && read_bytes(text, bytes, count);
}

gb_status gb_trace_context_parse(const char *traceparent, gb_trace_context *context)
{
    static const gb_trace_context none;
    GBI_REQUIRE(context);
    *context = none;
    GBI_REQUIRE(traceparent);
    gb_trace_context read = none;
    uint8_t version = 0;
    const char *at = traceparent;
    /* A later version may add fields, and ff is none. */
    if (!read_bytes(&at, &version, 1) || version == 0xff ||
        !read_field(&at, read.trace_id, sizeof read.trace_id) ||
        !read_field(&at, read.span_id, sizeof read.span_id) || !read_field(&at, &read.flags, 1) ||
        !(*at == '\0' || (*at == '-' && version != 0))) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT,
                        "a traceparent is 00, and then 32, 16 and 2 lower-case hexadecimal digits, "
                        "each after a '-'");
    }
    if (memcmp(read.trace_id, none.trace_id, sizeof read.trace_id) == 0 ||
        memcmp(read.span_id, none.span_id, sizeof read.span_id) == 0) {
        return GBI_FAIL(GB_ERROR_INVALID_ARGUMENT, "a traceparent's IDs cannot be all zeros");
    }
    *context = read;
    return GB_OK;
}
