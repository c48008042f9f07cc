/* The terminal on standard output: its size, and taking it over in a way that always ends. */
#ifndef CLI_TOP_TERMINAL_H
#define CLI_TOP_TERMINAL_H

#include "table.h"

/* Whether there is one, and it knows ANSI's codes. */
bool terminal_is_capable(void);

/* A page for standard output. One that is not live has no end, and on no terminal no edge either.
 */
page terminal_page(bool is_live);

/* From here on, signals are caught. */
gb_status terminal_open(void);
void terminal_close(void);

/* Takes the screen if need be, and draws over it. It does nothing while in the background. */
void terminal_draw(const char *text, size_t length);

typedef enum terminal_event { TERMINAL_QUIET, TERMINAL_REDRAW, TERMINAL_QUIT } terminal_event;

/* It may return early. The program is suspended in here, with the terminal as it was found. */
terminal_event terminal_wait(uint64_t duration_ns);

#endif
