/* The table of keys, which drives reading, setting, copying and writing a policy. */
#ifndef GBI_POLICY_KEYS_H
#define GBI_POLICY_KEYS_H

#include "policy/policy.h"

#include <string.h>

/* The newest `version` that this library reads. */
#define GBI_POLICY_VERSION 1

/* The room for one value, and for a key's whole path ("kernels[2].id"), with their terminators. */
#define GBI_VALUE_BYTES 1024
#define GBI_PATH_BYTES 256

/* What a key holds, and in which type of field. */
typedef enum gbi_key_kind {
    GBI_KEY_SECTION,  /* a struct with a field for each child */
    GBI_KEY_LIST,     /* a pointer and a count, like gbi_strings */
    GBI_KEY_FLAG,     /* bool */
    GBI_KEY_VERSION,  /* uint64_t */
    GBI_KEY_COUNT,    /* uint64_t */
    GBI_KEY_SIZE,     /* uint64_t, in bytes */
    GBI_KEY_TIME,     /* uint64_t, in nanoseconds */
    GBI_KEY_PERCENT,  /* uint64_t, of GBI_WHOLE */
    GBI_KEY_LEVEL,    /* uint64_t: a gb_log_level */
    GBI_KEY_WORD,     /* an enum: the word's place in `words` */
    GBI_KEY_TEXT,     /* an owned string */
    GBI_KEY_ID_GLOB,  /* an owned string */
    GBI_KEY_BACKEND,  /* an owned string */
    GBI_KEY_LEDGER,   /* an owned string */
    GBI_KEY_TENANT,   /* an owned string */
    GBI_KEY_SELECTOR, /* gbi_selector */
} gbi_key_kind;

typedef struct gbi_key {
    const char *name;
    gbi_key_kind kind;
    bool takes_auto; /* `auto` gives GBI_AUTO */
    bool is_power_of_two;
    bool is_fixed; /* a running runtime cannot change it, nor any key below it */
    bool required; /* each entry of the list above must give it, and not empty */
    size_t offset; /* of the field, from that of the section that holds the key */
    /* The default, as it would be written. */
    const char *initial;
    /* A word's choices, or a list's default entries. NULL ends them. */
    const char *const *words;
    /* The bounds of a number. A list has at most `max` entries. */
    uint64_t min;
    uint64_t max;
    /* A section's keys (64 at most, ended by one with no name), or a list's one kind of entry. */
    const struct gbi_key *children;
    size_t entry_bytes;
} gbi_key;

/* The whole policy, as a section whose field is the gb_policy. */
extern const gbi_key gbi_root_key;

/* The standard backends in their default order, ended by NULL. */
extern const char *const gbi_standard_backends[];

/* Each gb_priority's word, ended by NULL. */
extern const char *const gbi_priority_words[];

/* Any list's field. Copied in and out, since the fields have pointer types of their own. */
typedef struct gbi_entries {
    char *items;
    size_t count;
} gbi_entries;

static inline gbi_entries gbi_entries_of(const void *field)
{
    gbi_entries entries;
    memcpy(&entries, field, sizeof entries);
    return entries;
}

static inline bool gbi_key_is_scalar(const gbi_key *key)
{
    return key->kind != GBI_KEY_SECTION && key->kind != GBI_KEY_LIST;
}

static inline bool gbi_key_is_string(const gbi_key *key)
{
    return key->kind == GBI_KEY_TEXT || key->kind == GBI_KEY_ID_GLOB ||
           key->kind == GBI_KEY_BACKEND || key->kind == GBI_KEY_TENANT ||
           key->kind == GBI_KEY_LEDGER;
}

/* The key of `section` that the first `length` bytes of `name` name, or NULL. */
const gbi_key *gbi_key_child(const gbi_key *section, const char *name, size_t length);

/* The key at a dotted path, and its field's offset in a gb_policy. NULL if there is none. */
const gbi_key *gbi_key_find(const char *path, size_t *offset);

/* Writes the path of the known key that is most like the unknown one at `path`. */
void gbi_key_nearest(const char *path, char nearest[GBI_PATH_BYTES]);

/* Add a key or an index to `path`, and return its length before, where the caller cuts it again. */
size_t gbi_path_add_key(char path[GBI_PATH_BYTES], const char *name);
size_t gbi_path_add_index(char path[GBI_PATH_BYTES], size_t index);

#endif
