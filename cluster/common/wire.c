/* Writes and reads the bytes of every message and stored record. */
#include "common/wire.h"

#include "common/os.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "buffers, states and messages travel as they are in memory, which must be little-endian"
#endif

void gbc_writer_begin(gbc_writer *writer, gbc_form form)
{
    writer->size_bytes = 0;
    writer->has_failed = false;
    const uint8_t header[GBC_HEADER_BYTES] = {GBC_WIRE_VERSION, 'G', 'B', (uint8_t)form};
    gbc_put_bytes(writer, header, sizeof header);
}

gb_status gbc_writer_check(const gbc_writer *writer)
{
    return writer->has_failed ? gbc_out_of_memory() : GB_OK;
}

void gbc_writer_free(gbc_writer *writer)
{
    free(writer->bytes);
    *writer = (gbc_writer){0};
}

static bool grow(gbc_writer *writer, size_t more_bytes)
{
    if (more_bytes > SIZE_MAX / 4 - writer->size_bytes) {
        return false;
    }
    const size_t needed = writer->size_bytes + more_bytes;
    const size_t capacity = needed + needed / 2 + 256;
    uint8_t *bytes = realloc(writer->bytes, capacity);
    if (bytes) {
        writer->bytes = bytes;
        writer->capacity_bytes = capacity;
    }
    return bytes != NULL;
}

void *gbc_put_room(gbc_writer *writer, size_t size_bytes)
{
    const bool fits = writer->bytes && size_bytes <= writer->capacity_bytes - writer->size_bytes;
    if (writer->has_failed || (!fits && !grow(writer, size_bytes))) {
        writer->has_failed = true;
        return NULL;
    }
    void *room = writer->bytes + writer->size_bytes;
    writer->size_bytes += size_bytes;
    return room;
}

void gbc_put_bytes(gbc_writer *writer, const void *bytes, size_t size_bytes)
{
    void *room = gbc_put_room(writer, size_bytes);
    if (room && size_bytes > 0) {
        memcpy(room, bytes, size_bytes);
    }
}

void gbc_put_u8(gbc_writer *writer, uint8_t value)
{
    gbc_put_bytes(writer, &value, sizeof value);
}

void gbc_put_u32(gbc_writer *writer, uint32_t value)
{
    gbc_put_bytes(writer, &value, sizeof value);
}

void gbc_put_u64(gbc_writer *writer, uint64_t value)
{
    gbc_put_bytes(writer, &value, sizeof value);
}

void gbc_put_f64(gbc_writer *writer, double value)
{
    gbc_put_bytes(writer, &value, sizeof value);
}

void gbc_put_text(gbc_writer *writer, const char *text)
{
    const size_t length = strlen(text);
    gbc_put_u32(writer, (uint32_t)length);
    gbc_put_bytes(writer, text, length + 1);
}

gb_status gbc_reader_begin(gbc_reader *reader, const void *bytes, size_t size_bytes, uint8_t *form)
{
    *reader = (gbc_reader){.next = bytes, .left_bytes = size_bytes};
    *form = 0;
    const uint8_t *header = gbc_get_bytes(reader, GBC_HEADER_BYTES);
    if (!header || !gbc_require(reader, header[0] != 0 && header[1] == 'G' && header[2] == 'B')) {
        return gb_fail(GB_ERROR_DAMAGED, "the message is not one of gpubridge's");
    }
    if (!gbc_require(reader, header[0] <= GBC_WIRE_VERSION)) {
        return gb_fail(GB_ERROR_MISMATCH,
                       "the message has format %u, and gpubridge %s reads up to %u; upgrade it",
                       header[0], gb_version(), GBC_WIRE_VERSION);
    }
    *form = header[3];
    return GB_OK;
}

gb_status gbc_reader_expect(gbc_reader *reader, const void *bytes, size_t size_bytes, gbc_form form)
{
    uint8_t found = 0;
    GBC_TRY(gbc_reader_begin(reader, bytes, size_bytes, &found));
    if (!gbc_require(reader, found == form)) {
        return gb_fail(GB_ERROR_DAMAGED, "the message is of form %u, where %u belongs", found,
                       (unsigned)form);
    }
    return GB_OK;
}

gb_status gbc_reader_end(const gbc_reader *reader, const char *what)
{
    if (reader->has_failed) {
        return gb_fail(GB_ERROR_DAMAGED, "%s is cut short or malformed", what);
    }
    if (reader->left_bytes > 0) {
        return gb_fail(GB_ERROR_DAMAGED, "%s has %zu bytes too many", what, reader->left_bytes);
    }
    return GB_OK;
}

bool gbc_require(gbc_reader *reader, bool holds)
{
    reader->has_failed |= !holds;
    return !reader->has_failed;
}

const void *gbc_get_bytes(gbc_reader *reader, uint64_t size_bytes)
{
    if (!gbc_require(reader, reader->next && size_bytes <= reader->left_bytes)) {
        return NULL;
    }
    const void *bytes = reader->next;
    reader->next += size_bytes;
    reader->left_bytes -= size_bytes;
    return bytes;
}

static void get_into(gbc_reader *reader, void *value, size_t size_bytes)
{
    const void *bytes = gbc_get_bytes(reader, size_bytes);
    if (bytes) {
        memcpy(value, bytes, size_bytes);
    }
}

uint8_t gbc_get_u8(gbc_reader *reader)
{
    uint8_t value = 0;
    get_into(reader, &value, sizeof value);
    return value;
}

uint32_t gbc_get_u32(gbc_reader *reader)
{
    uint32_t value = 0;
    get_into(reader, &value, sizeof value);
    return value;
}

uint64_t gbc_get_u64(gbc_reader *reader)
{
    uint64_t value = 0;
    get_into(reader, &value, sizeof value);
    return value;
}

double gbc_get_f64(gbc_reader *reader)
{
    double value = 0;
    get_into(reader, &value, sizeof value);
    return gbc_require(reader, isfinite(value)) ? value : 0;
}

const char *gbc_get_text(gbc_reader *reader, size_t most_bytes)
{
    const uint64_t length = gbc_get_u32(reader);
    gbc_require(reader, length <= most_bytes);
    const char *text = gbc_get_bytes(reader, length + 1);
    return text && gbc_require(reader, strnlen(text, length + 1) == length) ? text : "";
}

uint32_t gbc_get_count(gbc_reader *reader, size_t least_bytes)
{
    const uint32_t count = gbc_get_u32(reader);
    return gbc_require(reader, count <= reader->left_bytes / least_bytes) ? count : 0;
}
