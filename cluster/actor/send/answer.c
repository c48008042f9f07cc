/* What JetStream answers. */
#include "actor/send/answer.h"

#include <cJSON.h>
#include <nats/nats.h>

#include <stdio.h>

static gbc_answer read_refusal(const cJSON *error)
{
    const double code = cJSON_GetNumberValue(cJSON_GetObjectItem(error, "err_code"));
    const char *words = cJSON_GetStringValue(cJSON_GetObjectItem(error, "description"));
    gbc_answer answer = {.is_unstored = code == JSStreamStoreFailedErr};
    snprintf(answer.refusal, sizeof answer.refusal, "the log's stream refuses: %s",
             words ? words : "it gives no reason");
    return answer;
}

static gbc_answer read_position(const cJSON *whole)
{
    const cJSON *state = cJSON_GetObjectItem(whole, "state");
    const double position = cJSON_GetNumberValue(state ? cJSON_GetObjectItem(state, "last_seq")
                                                       : cJSON_GetObjectItem(whole, "seq"));
    /* A stream may be empty, but no message is its 0th. What is no number comes as a NaN. */
    return position >= (state ? 0 : 1) && position <= GBC_MOST_JSON_NUMBER
               ? (gbc_answer){.is_good = true, .position = (uint64_t)position}
               : (gbc_answer){.refusal = "the answer is not JetStream's"};
}

gbc_answer gbc_answer_read(const char *json, size_t size_bytes)
{
    if (size_bytes == 0) {
        return (gbc_answer){.is_unstored = true, .refusal = "the server has no stream for the log"};
    }
    cJSON *whole = cJSON_ParseWithLength(json, size_bytes);
    const cJSON *error = cJSON_GetObjectItem(whole, "error");
    const gbc_answer answer = error ? read_refusal(error) : read_position(whole);
    cJSON_Delete(whole);
    return answer;
}
