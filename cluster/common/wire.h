/* Writes and reads the bytes of every message and stored record. docs/cluster-formats.md has them.
 *
 * Both sides remember their first failure and do nothing after it, so one check at the end is
 * enough. Numbers are little-endian, and nothing is padded. */
#ifndef CLUSTER_COMMON_WIRE_H
#define CLUSTER_COMMON_WIRE_H

#include <gpubridge/status.h>

/* Everything starts with four bytes: this, 'G', 'B' and its gbc_form. */
#define GBC_WIRE_VERSION 1
#define GBC_HEADER_BYTES 4

typedef enum gbc_form {
    GBC_FORM_ANNOUNCEMENT = 1,
    /* Remote launches have 16 to 47. */
    GBC_FORM_LIST = 16,
    GBC_FORM_CATALOG = 17,
    GBC_FORM_OPEN = 18,
    GBC_FORM_OPENED = 19,
    GBC_FORM_CLOSE = 20,
    GBC_FORM_REFUSAL = 21,
    GBC_FORM_HEARTBEAT = 22,
    GBC_FORM_PULSE = 23,
    GBC_FORM_REQUEST = 24,
    GBC_FORM_REPLY = 25,

    /* Actors have 48 to 79. */
    GBC_FORM_ACTOR_TYPE = 48,
    GBC_FORM_ACTOR_BATCH = 49,
    GBC_FORM_ACTOR_REPLIES = 50,
    GBC_FORM_ACTOR_RECORDS = 51,
    GBC_FORM_ACTOR_CHECKPOINT = 52,
    GBC_FORM_ACTOR_PACK = 53,
    GBC_FORM_SHARD = 60,
    GBC_FORM_CHUNK = 61,
    GBC_FORM_OUTBOX = 62,
} gbc_form;

typedef struct gbc_writer {
    uint8_t *bytes;
    size_t size_bytes;
    size_t capacity_bytes;
    bool has_failed;
} gbc_writer;

/* Empties a writer that is all zeros or was used before, and writes the header. */
void gbc_writer_begin(gbc_writer *writer, gbc_form form);
gb_status gbc_writer_check(const gbc_writer *writer);
void gbc_writer_free(gbc_writer *writer);

/* Room for the caller to fill before the next write, or NULL. */
void *gbc_put_room(gbc_writer *writer, size_t size_bytes);
void gbc_put_bytes(gbc_writer *writer, const void *bytes, size_t size_bytes);
void gbc_put_u8(gbc_writer *writer, uint8_t value);
void gbc_put_u32(gbc_writer *writer, uint32_t value);
void gbc_put_u64(gbc_writer *writer, uint64_t value);
void gbc_put_f64(gbc_writer *writer, double value);
/* Its length as a u32, its bytes, and a 0. */
void gbc_put_text(gbc_writer *writer, const char *text);

typedef struct gbc_reader {
    const uint8_t *next;
    size_t left_bytes;
    bool has_failed;
} gbc_reader;

/* Reads the header. GB_ERROR_MISMATCH for a later version, and GB_ERROR_DAMAGED for anything else
 * that is not ours. The second also wants one form. */
gb_status gbc_reader_begin(gbc_reader *reader, const void *bytes, size_t size_bytes, uint8_t *form);
gb_status gbc_reader_expect(gbc_reader *reader, const void *bytes, size_t size_bytes,
                            gbc_form form);

/* GB_ERROR_DAMAGED, with a sentence about `what`, if a read has failed or bytes are left. */
gb_status gbc_reader_end(const gbc_reader *reader, const char *what);

/* These point into the message, at any alignment. After a failure they give NULL and "". */
const void *gbc_get_bytes(gbc_reader *reader, uint64_t size_bytes);
const char *gbc_get_text(gbc_reader *reader, size_t most_bytes);

/* After a failure these give 0. */
uint8_t gbc_get_u8(gbc_reader *reader);
uint32_t gbc_get_u32(gbc_reader *reader);
uint64_t gbc_get_u64(gbc_reader *reader);
double gbc_get_f64(gbc_reader *reader); /* finite */
/* A u32 that counts what follows, each of `least_bytes` or more. It fails unless that many can be
 * there, so it is safe to allocate by. */
uint32_t gbc_get_count(gbc_reader *reader, size_t least_bytes);

/* Fails the reader unless `holds`, and says whether the reader is well. */
bool gbc_require(gbc_reader *reader, bool holds);

#endif
