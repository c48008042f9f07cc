/* Names that other processes chose, which may hold any bytes, as text that does nothing else. */
#ifndef CLI_TOP_NAME_H
#define CLI_TOP_NAME_H

#include "cli.h"

/* Before the others. It sets the locale's character set, and no other part of it. */
void name_follow_locale(void);
bool name_has_unicode(void);

/* For a terminal: a control character is spelt out, as in \x1b, and whatever else has no sure width
 * there becomes a question mark. The result is cut short to fit. */
void name_clean(const char *name, char *text, size_t capacity);

/* These two take clean text. What is wider than `most_columns` ends in a mark. */
int name_width(const char *text);
int name_print(FILE *out, const char *text, int most_columns); /* gives the columns that it took */

/* A JSON string in ASCII, or null for NULL or "". Bytes that are not UTF-8 become U+FFFD. */
void name_print_json(FILE *out, const char *name);

#endif
