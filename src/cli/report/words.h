/* Names, amounts and lists of ranks, as people read them.
 *
 * Every string that is returned here lasts until words_release. */
#ifndef CLI_REPORT_WORDS_H
#define CLI_REPORT_WORDS_H

#include "cli.h"

#include <stdlib.h>
#include <string.h>

/* Adds a zeroed item to the end of an array that starts as NULL, and gives it. */
#define APPEND(items, count)                                                                       \
    ((items) = with_room(items, count, sizeof *(items)), &(items)[(count)++])
void *with_room(void *items, size_t count, size_t item_bytes);

/* qsort, for an array that may be NULL. */
#define SORT(items, count, compare)                                                                \
    ((count) > 1 ? qsort(items, count, sizeof *(items), compare) : (void)0)
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline bool is_same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

__attribute__((format(printf, 1, 2))) const char *words(const char *format, ...);
void words_release(void);

/* Any bytes as UTF-8 of a bounded length that no terminal acts on: \x1b is spelt out. */
const char *printable(const char *text);

/* Printable text, for an element or a quoted attribute. */
const char *html(const char *text);

typedef enum measure {
    IN_COUNT,
    IN_CORES,
    IN_SHARE,
    IN_BYTES,
    IN_CELSIUS,
    IN_WATTS,
    IN_SECONDS
} measure;

/* Such as "1.50 GiB". NAN, which is a figure that is not known, gives a dash. */
const char *amount(double value, measure kind);

/* Such as "1 thread" or "3 threads". */
const char *counted(size_t count, const char *noun);

/* For the letter that ps gives a thread. Any other text is its own name. */
const char *state_name(const char *letter);

/* Whole numbers, kept as ranges. It starts as zeros, and its owner frees `ranges`. */
typedef struct number_set {
    struct number_range {
        long first;
        long last;
    } * ranges;
    size_t range_count;
    size_t count;
} number_set;

/* Numbers come in rising order; those that the set already reaches are ignored. */
void set_add(number_set *set, long first, long last);
bool set_has(const number_set *set, long number);

/* Such as "0-3,7". A long list ends with how many more there are. */
const char *set_text(const number_set *set);

#endif
