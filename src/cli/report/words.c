/* Names, amounts and lists of ranks, as people read them. */
#include "words.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <wchar.h>
#include <wctype.h>

enum { MOST_TEXT_BYTES = 1000, MOST_RANGES = 24 };

static char **kept;
static size_t kept_count;
static locale_t utf8;

void *with_room(void *items, size_t count, size_t item_bytes)
{
    if (items == NULL || (count & (count - 1)) == 0) {
        items = reallocate(items, (count > 0 ? 2 * count : 1) * item_bytes);
    }
    memset((char *)items + count * item_bytes, 0, item_bytes);
    return items;
}

const char *words(const char *format, ...)
{
    char **text = APPEND(kept, kept_count);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(text, format, arguments) < 0) {
        exit_out_of_memory();
    }
    va_end(arguments);
    return *text;
}

void words_release(void)
{
    while (kept_count > 0) {
        free(kept[--kept_count]);
    }
    free(kept);
    kept = NULL;
    if (utf8 != (locale_t)0) {
        freelocale(utf8);
        utf8 = (locale_t)0;
    }
}

/* These would reorder the rest of the line. */
static bool sets_direction(wchar_t letter)
{
    return (letter >= 0x202a && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

const char *printable(const char *text)
{
    utf8 = utf8 != (locale_t)0 ? utf8 : newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    const locale_t before = uselocale(utf8);
    char shown[MOST_TEXT_BYTES + 2 * MB_LEN_MAX];
    int length = 0;
    while (*text != '\0' && length < MOST_TEXT_BYTES) {
        wchar_t letter = 0;
        const size_t size = mbrtowc(&letter, text, strnlen(text, 4), &(mbstate_t){0});
        if (size <= 4 && iswprint((wint_t)letter) && !sets_direction(letter)) {
            memcpy(shown + length, text, size);
            length += (int)size;
            text += size;
        } else {
            length += sprintf(shown + length, "\\x%02x", (unsigned char)*text++);
        }
    }
    uselocale(before);
    return length > 0 ? words("%.*s%s", length, shown, *text != '\0' ? "..." : "") : "";
}

const char *html(const char *text)
{
    static const char special[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    if (strpbrk(text, special) == NULL) {
        return text;
    }
    char *escaped = reallocate(NULL, strlen(text) * sizeof "&quot;");
    char *end = escaped;
    for (; *text != '\0'; text++) {
        const char *found = strchr(special, *text);
        end = stpcpy(end, found != NULL ? entities[found - special] : (char[]){*text, '\0'});
    }
    *APPEND(kept, kept_count) = escaped;
    return escaped;
}

static const char *three_digits(double value, const char *unit)
{
    return words("%.*f %s", value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, value, unit);
}

static const char *size_text(double bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
    size_t unit = 0;
    for (bytes /= 1024; bytes >= 1024 && unit + 1 < COUNT(units); unit++) {
        bytes /= 1024;
    }
    return three_digits(bytes, units[unit]);
}

static const char *time_text(double seconds)
{
    const long long whole = llround(seconds);
    return whole < 100    ? three_digits(seconds, "s")
           : whole < 3600 ? words("%lld min %lld s", whole / 60, whole % 60)
                          : words("%lld h %lld min", whole / 3600, whole / 60 % 60);
}

const char *amount(double value, measure kind)
{
    if (isnan(value)) {
        return "–";
    }
    switch (kind) {
    case IN_CORES:
        return three_digits(value, "cores");
    case IN_SHARE:
        return words("%.0f%%", 100 * value);
    case IN_BYTES:
        return size_text(value);
    case IN_CELSIUS:
        return words("%.0f °C", value);
    case IN_WATTS:
        return words("%.0f W", value);
    case IN_SECONDS:
        return time_text(value);
    default:
        return words("%.*f", fabs(value - round(value)) < 0.05 ? 0 : 1, value);
    }
}

const char *counted(size_t count, const char *noun)
{
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
    return words("%zu %s%s", count, noun, count == 1 ? "" : plural);
}

const char *state_name(const char *letter)
{
    static const char *const names[][2] = {
        {"R", "running"}, {"S", "asleep"}, {"D", "blocked in the kernel"}, {"T", "stopped"}};
    for (size_t i = 0; i < COUNT(names); i++) {
        if (is_same(letter, names[i][0])) {
            return names[i][1];
        }
    }
    return letter;
}

void set_add(number_set *set, long first, long last)
{
    struct number_range *latest = set->range_count > 0 ? &set->ranges[set->range_count - 1] : NULL;
    first = latest != NULL && first <= latest->last ? latest->last + 1 : first;
    if (first > last) {
        return;
    }
    if (latest != NULL && first == latest->last + 1) {
        latest->last = last;
    } else {
        *APPEND(set->ranges, set->range_count) = (struct number_range){first, last};
    }
    set->count += (size_t)(last - first + 1);
}

bool set_has(const number_set *set, long number)
{
    for (size_t i = 0; i < set->range_count && set->ranges[i].first <= number; i++) {
        if (number <= set->ranges[i].last) {
            return true;
        }
    }
    return false;
}

const char *set_text(const number_set *set)
{
    char text[MOST_RANGES * 48] = "";
    char *end = text;
    size_t left = set->count;
    for (size_t i = 0; i < set->range_count && i < MOST_RANGES; i++) {
        const struct number_range *range = &set->ranges[i];
        end += sprintf(end, "%s%ld", i > 0 ? "," : "", range->first);
        end += range->last > range->first ? sprintf(end, "-%ld", range->last) : 0;
        left -= (size_t)(range->last - range->first + 1);
    }
    return left > 0 ? words("%s and %zu more", text, left) : words("%s", text);
}
