/* What may stand in a subject. */
#include "common/names.h"

#include <stdio.h>
#include <string.h>

static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

bool gbc_is_name(const char *text)
{
    const size_t length = strspn(text, plain);
    return length > 0 && length <= GB_MAX_CLUSTER_NAME_LENGTH && text[length] == 0;
}

gb_status gbc_name_from(const char *text, const char *what, gbc_name *name)
{
    if (!gbc_is_name(text)) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT,
                       "a %s's name is 1 to %d letters, digits, '_' and '-', and '%.80s' is not",
                       what, GB_MAX_CLUSTER_NAME_LENGTH,
                       strchr(text, '@') ? "...@..." : text); /* a URL may have a password */
    }
    snprintf(name->text, sizeof name->text, "%s", text);
    return GB_OK;
}

gb_status gbc_token_from(const char *id, gbc_token *token)
{
    if (!id || !*id || strlen(id) > GB_MAX_ID_LENGTH) {
        return gb_fail(GB_ERROR_INVALID_ARGUMENT, "an ID has 1 to %d characters", GB_MAX_ID_LENGTH);
    }
    char *end = token->text;
    for (; *id; id++) {
        end += strchr(plain, *id) ? sprintf(end, "%c", *id)
                                  : sprintf(end, "=%02x", (unsigned char)*id);
    }
    return GB_OK;
}
