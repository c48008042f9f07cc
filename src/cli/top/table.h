/* Lines and tables that fit a terminal of any size. */
#ifndef CLI_TOP_TABLE_H
#define CLI_TOP_TABLE_H

#include "cli.h"

/* As ANSI numbers them. */
typedef enum style { PLAIN = 0, BOLD = 1, FAINT = 2, RED = 31, GREEN = 32, YELLOW = 33 } style;

typedef struct page {
    FILE *out;
    int columns;
    int rows; /* that are left */
    bool has_styles;
    bool is_live; /* it is drawn over the last, and must not scroll */
    bool has_line;
} page;

/* Nothing is printed once the rows are used up. Any of the text may be a name. */
GB_PRINTF(3) void page_line(page *self, style look, const char *format, ...);

enum { MOST_COLUMNS = 12, CELL_BYTES = 128 };

typedef struct column {
    const char *title;
    bool is_number;
    int steady_width; /* it is no narrower, so that it stays in place as figures change */
    int need;         /* where there is no room, the lowest is left out first; 0 is never shown */
    int cut_width;    /* before that, it may be cut down to this; 0 if it may not */
} column;

typedef struct cell {
    char text[CELL_BYTES];
    style look;
} cell;

/* It starts as its columns, and otherwise zeros. */
typedef struct table {
    const column *columns;
    size_t column_count;
    cell *cells;
    size_t cell_count;
} table;

/* Row by row. Any of the text may be a name. */
GB_PRINTF(3) void table_add(table *self, style look, const char *format, ...);

/* Prints the titles and all rows, and frees the table. */
void table_print(table *self, page *sheet);

#endif
