/* Lines and tables that fit a terminal of any size. */
#include "table.h"

#include "name.h"

#include <stdarg.h>
#include <stdlib.h>

enum { WIDE_GAP = 2, NARROW_GAP = 1, LINE_BYTES = 1024, WIDEST_CELL = 40 };

static int least(int a, int b)
{
    return a < b ? a : b;
}

static int most(int a, int b)
{
    return a > b ? a : b;
}

static bool begin_line(page *self)
{
    if (self->rows <= 0) {
        return false;
    }
    fputs(self->is_live && self->has_line ? "\n" : "", self->out);
    /* Erasing after a line that is full would take its last character. */
    fputs(self->is_live ? "\033[K" : "", self->out);
    self->has_line = true;
    self->rows--;
    return true;
}

static void end_line(const page *self)
{
    fputs(self->is_live ? "" : "\n", self->out);
}

static int put(const page *self, style look, const char *text, int most_columns)
{
    const bool is_styled = self->has_styles && look != PLAIN;
    if (is_styled) {
        fprintf(self->out, "\033[%dm", look);
    }
    const int columns = name_print(self->out, text, most_columns);
    fputs(is_styled ? "\033[m" : "", self->out);
    return columns;
}

__attribute__((format(printf, 3, 0))) static void
format_cleanly(char *text, size_t capacity, const char *format, va_list arguments)
{
    char raw[LINE_BYTES];
    vsnprintf(raw, sizeof raw, format, arguments);
    name_clean(raw, text, capacity);
}

void page_line(page *self, style look, const char *format, ...)
{
    char text[LINE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    format_cleanly(text, sizeof text, format, arguments);
    va_end(arguments);
    if (begin_line(self)) {
        put(self, look, text, self->columns);
        end_line(self);
    }
}

void table_add(table *self, style look, const char *format, ...)
{
    if (self->cell_count % self->column_count == 0) {
        self->cells =
            reallocate(self->cells, (self->cell_count + self->column_count) * sizeof(cell));
    }
    cell *added = &self->cells[self->cell_count++];
    added->look = look;
    va_list arguments;
    va_start(arguments, format);
    format_cleanly(added->text, sizeof added->text, format, arguments);
    va_end(arguments);
}

typedef struct layout {
    int widths[MOST_COLUMNS]; /* 0 for a column that is left out */
    int gap;
} layout;

static int total_width(const layout *shape)
{
    int total = -shape->gap;
    for (size_t i = 0; i < MOST_COLUMNS; i++) {
        total += shape->widths[i] != 0 ? shape->widths[i] + shape->gap : 0;
    }
    return total;
}

static void leave_one_out(const table *self, int *widths)
{
    size_t chosen = 0;
    for (size_t i = 1; i < self->column_count; i++) {
        if (widths[i] != 0 &&
            (widths[chosen] == 0 || self->columns[i].need < self->columns[chosen].need)) {
            chosen = i;
        }
    }
    widths[chosen] = 0;
}

static layout fit(const table *self, int room)
{
    layout shape = {.gap = WIDE_GAP};
    int *widths = shape.widths;
    int wanted[MOST_COLUMNS] = {0};
    size_t shown = 0;
    for (size_t i = 0; i < self->column_count; i++) {
        const column *each = &self->columns[i];
        wanted[i] = most(name_width(each->title), each->steady_width);
        for (size_t k = i; k < self->cell_count; k += self->column_count) {
            wanted[i] = most(wanted[i], least(name_width(self->cells[k].text), WIDEST_CELL));
        }
        if (each->need != 0) {
            widths[i] = each->cut_width != 0 ? least(wanted[i], each->cut_width) : wanted[i];
            shown++;
        }
    }
    shape.gap = total_width(&shape) > room ? NARROW_GAP : WIDE_GAP;
    for (; shown > 1 && total_width(&shape) > room; shown--) {
        leave_one_out(self, widths);
    }
    /* What is to spare goes to those that were cut. A last column that is too wide gives way. */
    for (size_t i = 0; i < self->column_count; i++) {
        if (widths[i] != 0) {
            widths[i] = least(wanted[i], widths[i] + room - total_width(&shape));
        }
    }
    return shape;
}

static void print_row(const table *self, page *sheet, const cell *cells, const layout *shape)
{
    const int *widths = shape->widths;
    if (!begin_line(sheet)) {
        return;
    }
    int blanks = 0; /* owed, so that no line ends in them */
    for (size_t i = 0; i < self->column_count; i++) {
        if (widths[i] == 0) {
            continue;
        }
        const int before =
            self->columns[i].is_number ? most(widths[i] - name_width(cells[i].text), 0) : 0;
        blanks += before;
        int used = 0;
        if (cells[i].text[0] != '\0') {
            fprintf(sheet->out, "%*s", blanks, "");
            blanks = 0;
            used = put(sheet, cells[i].look, cells[i].text, widths[i]);
        }
        blanks += widths[i] - before - used + shape->gap;
    }
    end_line(sheet);
}

void table_print(table *self, page *sheet)
{
    const layout shape = fit(self, sheet->columns);
    cell titles[MOST_COLUMNS] = {0};
    for (size_t i = 0; i < self->column_count; i++) {
        snprintf(titles[i].text, sizeof titles[i].text, "%s", self->columns[i].title);
        titles[i].look = BOLD;
    }
    print_row(self, sheet, titles, &shape);
    for (size_t i = 0; i < self->cell_count; i += self->column_count) {
        print_row(self, sheet, &self->cells[i], &shape);
    }
    free(self->cells);
}
