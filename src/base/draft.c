/* A stream that gathers its text in memory, and remembers a failure to. */
#include "base/draft.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

typedef struct draft {
    char **text;
    size_t *size_bytes;
    size_t capacity_bytes;
    bool has_failed;
} draft;

static ssize_t add(void *user, const char *bytes, size_t count)
{
    draft *self = user;
    const size_t size_bytes = *self->size_bytes + count;
    if (!self->has_failed && size_bytes >= self->capacity_bytes) {
        const size_t capacity_bytes = size_bytes + self->capacity_bytes + 1;
        char *grown = realloc(*self->text, capacity_bytes);
        self->has_failed = grown == NULL;
        if (grown != NULL) {
            *self->text = grown;
            self->capacity_bytes = capacity_bytes;
        }
    }
    if (!self->has_failed) {
        memcpy(*self->text + *self->size_bytes, bytes, count);
        (*self->text)[size_bytes] = '\0';
        *self->size_bytes = size_bytes;
    }
    return (ssize_t)count;
}

static int finish(void *user)
{
    draft *self = user;
    (void)add(self, "", 0);
    const bool has_failed = self->has_failed;
    if (has_failed) {
        free(*self->text);
        *self->text = NULL;
        *self->size_bytes = 0;
    }
    free(self);
    return has_failed ? EOF : 0;
}

FILE *gbi_draft_open(char **text, size_t *size_bytes)
{
    *text = NULL;
    *size_bytes = 0;
    draft *self = malloc(sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    *self = (draft){.text = text, .size_bytes = size_bytes};
    FILE *out = fopencookie(self, "w", (cookie_io_functions_t){.write = add, .close = finish});
    if (out == NULL) {
        free(self);
    }
    return out;
}
