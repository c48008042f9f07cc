/* Writes names and numbers for other programs to read, whatever the host's locale.
 *
 * A name may be any bytes, such as a thread's that the kernel cut inside a character. Those that
 * are not UTF-8 come out as U+FFFD. Errors are left on the stream, for ferror or fclose to tell. */
#ifndef GBI_BASE_TEXT_H
#define GBI_BASE_TEXT_H

#include <stdbool.h>
#include <stdio.h>

typedef enum gbi_quoting {
    GBI_AS_JSON,  /* a string, with its quotes */
    GBI_AS_LABEL, /* a Prometheus label's value, with its quotes */
    GBI_AS_PROSE  /* for a log or a terminal, with no quotes */
} gbi_quoting;

/* Outside JSON, a control character is spelt out, as in \x1b, so that none is acted on. */
void gbi_put_name(FILE *out, const char *name, gbi_quoting quoting);

/* The most bytes that the next function writes for one. */
#define GBI_ESCAPE_BYTES 4

/* Copies a name as UTF-8 with no control character, so that different names stay different. Each
 * byte that cannot stay is spelt out as above, and so is a backslash before an `x`. With
 * `spells_first` the first character is too. Gives the end of the copy, past its terminator. */
char *gbi_escape_name(char *out, const char *name, bool spells_first);

/* With a point, and 0 to 9 `decimals`. What is not a number, or is past 9e18, is written as 0. */
void gbi_put_decimal(FILE *out, double value, int decimals);

#endif
