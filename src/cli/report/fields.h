/* A record's fields. One that is absent or of another type is NAN, "", false or NULL. */
#ifndef CLI_REPORT_FIELDS_H
#define CLI_REPORT_FIELDS_H

#include <cJSON.h>
#include <math.h>
#include <stdbool.h>

/* No figure is negative or beyond this bound, so neither troubles the arithmetic. */
static inline double number_of(const cJSON *item)
{
    const double value = cJSON_GetNumberValue(item);
    return value >= 0 && value <= 1e18 ? value : NAN;
}

static inline double number_in(const cJSON *object, const char *field)
{
    return number_of(cJSON_GetObjectItemCaseSensitive(object, field));
}

static inline const char *string_in(const cJSON *object, const char *field)
{
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(object, field));
    return text != NULL ? text : "";
}

static inline const cJSON *first_in(const cJSON *object, const char *field)
{
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(object, field);
    return cJSON_IsArray(list) ? list->child : NULL;
}

static inline bool flag_in(const cJSON *object, const char *field)
{
    return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(object, field));
}

static inline double zero_if_unknown(double value)
{
    return isnan(value) ? 0 : value;
}

#define EACH_ITEM(item, object, field)                                                             \
    for (const cJSON *(item) = first_in(object, field); (item) != NULL; (item) = (item)->next)

#endif
