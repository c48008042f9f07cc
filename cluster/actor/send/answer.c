/* What JetStream answers. */
#include "actor/send/answer.h"

#include <nats/nats.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The start of the first value with that key, which is given with its quotes and its colon. Quotes
 * within a string are escaped, so nothing there can match. */
static bool find(const char *json, size_t size_bytes, const char *key, char *value, size_t capacity)
{
    const char *found = memmem(json, size_bytes, key, strlen(key));
    if (!found) {
        return false;
    }
    found += strlen(key);
    const size_t left = size_bytes - (size_t)(found - json);
    const size_t length = left < capacity ? left : capacity - 1;
    memcpy(value, found, length);
    value[length] = 0;
    return true;
}

gbc_answer gbc_answer_read(const char *json, size_t size_bytes)
{
    if (size_bytes == 0) {
        return (gbc_answer){.is_unstored = true, .refusal = "the server has no stream for the log"};
    }
    gbc_answer answer = {0};
    char value[128];
    if (find(json, size_bytes, "\"error\":", value, sizeof value)) {
        answer.is_unstored = find(json, size_bytes, "\"err_code\":", value, sizeof value) &&
                             strtol(value, NULL, 10) == JSStreamStoreFailedErr;
        const bool has_words = find(json, size_bytes, "\"description\":\"", value, sizeof value);
        value[has_words ? strcspn(value, "\"") : 0] = 0;
        snprintf(answer.refusal, sizeof answer.refusal, "the log's stream refuses: %s", value);
    } else if (find(json, size_bytes, "\"last_seq\":", value, sizeof value) ||
               find(json, size_bytes, "\"seq\":", value, sizeof value)) {
        answer.is_good = true;
        answer.position = strtoull(value, NULL, 10);
    } else {
        snprintf(answer.refusal, sizeof answer.refusal, "the answer is not JetStream's");
    }
    return answer;
}
