/* Numbers as people read them, whatever the host's locale. Each lasts to the end of its statement.
 */
#ifndef GBI_TELEMETRY_RESOURCES_WORDS_H
#define GBI_TELEMETRY_RESOURCES_WORDS_H

#include "base/status.h"

#include <math.h>
#include <stdio.h>

typedef struct gbi_words {
    char text[48];
} gbi_words;

/* The value is not negative, and `decimals` is 0 to 2. */
static inline gbi_words gbi_in_unit(double value, int decimals, const char *unit)
{
    const long long scale = llround(pow(10, decimals));
    const long long scaled = llround(fmin(value, 1e15) * (double)scale);
    gbi_words words;
    snprintf(words.text, sizeof words.text, "%lld%s%.*lld%.6s", scaled / scale,
             decimals != 0 ? "." : "", decimals, scaled % scale, unit);
    return words;
}

static inline gbi_words gbi_as_count(double count)
{
    return gbi_in_unit(count, 0, "");
}

static inline gbi_words gbi_as_cores(double cores)
{
    return gbi_in_unit(cores, 2, "");
}

static inline gbi_words gbi_as_percent(double share)
{
    return gbi_in_unit(100 * share, 0, "%");
}

static inline gbi_words gbi_as_seconds(double seconds)
{
    return gbi_in_unit(seconds, seconds < 10 ? 2 : 1, " s");
}

static inline gbi_words gbi_as_size(double bytes)
{
    return bytes < GBI_MIB   ? gbi_in_unit(bytes / GBI_KIB, 0, " KiB")
           : bytes < GBI_GIB ? gbi_in_unit(bytes / GBI_MIB, 1, " MiB")
                             : gbi_in_unit(bytes / GBI_GIB, 1, " GiB");
}

#endif
