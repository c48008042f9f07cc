/* Charts of figures over time, as SVG. */
#include "svg.h"

#include <math.h>

/* In the units of a picture's own view box. A chart's column is two wide, and a map's five. */
enum {
    CHART_WIDTH = 372,
    CHART_LEFT = 54,
    CHART_TOP = 8,
    CHART_BOTTOM = 118,
    MAP_WIDTH = 570,
    MAP_LEFT = 102,
    MAP_TOP = 2,
    AXIS_HEIGHT = 20,
    SHADES = 6,
    MOST_LABEL_LETTERS = 15
};

/* The least of 1, 2 or 5 times a power of ten that reaches `value`. */
static double round_step(double value)
{
    const double power = pow(10, floor(log10(value)));
    return power * (value <= power ? 1 : value <= 2 * power ? 2 : value <= 5 * power ? 5 : 10);
}

static void put_time_axis(FILE *out, double duration, int left, int width, int bottom)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "d"}, {3600, "h"}, {60, "min"}, {1, "s"}};
    size_t unit = 0;
    while (unit + 1 < COUNT(units) && duration < 3 * units[unit].seconds) {
        unit++;
    }
    const double length = duration / units[unit].seconds;
    const double step = round_step(length / 6);
    fprintf(out, "<path class=\"axis\" d=\"M%d %dh%d\"/>", left, bottom, width);
    for (int i = 0; i * step <= length * 1.0001; i++) {
        const double x = left + width * i * step / length;
        fprintf(out,
                "<path class=\"axis\" d=\"M%.0f %dv4\"/><text class=\"mid\" x=\"%.0f\" y=\"%d\">%g "
                "%s</text>",
                x, bottom, x, bottom + 16, i * step, units[unit].name);
    }
}

static void begin_figure(FILE *out, const char *title, int width, int height)
{
    fprintf(out,
            "<figure><figcaption>%s</figcaption><svg viewBox=\"0 0 %d %d\" role=\"img\" "
            "aria-label=\"%s over time\">",
            html(title), width, height, html(title));
}

/* Draws the value axis, and gives the value at its top. */
static double put_value_axis(FILE *out, measure kind, double highest)
{
    static const char *const sizes[] = {" KiB", " MiB", " GiB", " TiB", " PiB"};
    static const char *const units[] = {
        [IN_COUNT] = "",      [IN_CORES] = " cores", [IN_SHARE] = "%",   [IN_BYTES] = "",
        [IN_CELSIUS] = " °C", [IN_WATTS] = " W",     [IN_SECONDS] = " s"};
    const char *unit = units[kind];
    double scale = kind == IN_SHARE ? 0.01 : 1;
    for (size_t i = 0; kind == IN_BYTES && i < COUNT(sizes) && (i == 0 || highest >= 1024 * scale);
         i++) {
        scale *= 1024;
        unit = sizes[i];
    }
    /* A hair over the limit, which is only a sample's rounding, adds no step. */
    const double reach = fmax(highest / 1.04, kind == IN_COUNT ? 1 : 0.97) / scale;
    const double step = kind == IN_SHARE && reach <= 100
                            ? 25
                            : fmax(round_step(reach / 5), kind == IN_COUNT ? 1 : 0.5);
    const int steps = (int)ceil(reach / step);
    for (int i = 0; i <= steps; i++) {
        const int y = CHART_BOTTOM - (CHART_BOTTOM - CHART_TOP) * i / steps;
        fprintf(out,
                "<path class=\"grid\" d=\"M%d %dh%d\"/><text class=\"end\" x=\"%d\" "
                "y=\"%d\">%g%s</text>",
                CHART_LEFT, y, 2 * CHART_COLUMNS, CHART_LEFT - 5, y + 3, i * step,
                kind == IN_CORES && i * step == 1 ? " core" : unit);
    }
    return steps * step * scale;
}

static double height_of(double value, double top)
{
    return round(2 * (CHART_BOTTOM - (CHART_BOTTOM - CHART_TOP) * value / top)) / 2;
}

/* From one column to another, in either direction. A level stretch needs only its two ends. */
static void put_course(FILE *out, const tally *columns, int from, int to, double (*value_of)(tally),
                       double top)
{
    const int step = to >= from ? 1 : -1;
    for (int i = from; i != to + step; i += step) {
        const double y = height_of(value_of(columns[i]), top);
        const int x = CHART_LEFT + 2 * i + 1;
        if (i == from) {
            fprintf(out, " %d %g", x - step, y);
        }
        if (i == to) {
            fprintf(out, " %d %g", x + step, y);
        } else if (i == from || y != height_of(value_of(columns[i - step]), top) ||
                   y != height_of(value_of(columns[i + step]), top)) {
            fprintf(out, " %d %g", x, y);
        }
    }
}

/* It breaks where nothing was measured. */
static void put_line(FILE *out, const tally *columns, size_t colour, double top)
{
    for (int from = 0, to = 0; from < CHART_COLUMNS; from = to + 1) {
        to = from;
        if (columns[from].seconds <= 0) {
            continue;
        }
        while (to + 1 < CHART_COLUMNS && columns[to + 1].seconds > 0) {
            to++;
        }
        fprintf(out, "<path class=\"band c%zu\" d=\"M", colour);
        put_course(out, columns, from, to, tally_max, top);
        put_course(out, columns, to, from, tally_min, top);
        fprintf(out, "\"/><path class=\"line c%zu\" d=\"M", colour);
        put_course(out, columns, from, to, tally_mean, top);
        fputs("\"/>", out);
    }
}

static bool put_stalls(FILE *out, const bool *stalled)
{
    bool has_any = false;
    for (int from = 0, to = 0; from < CHART_COLUMNS; from = to + 1) {
        for (to = from; to < CHART_COLUMNS && stalled[to]; to++) {
        }
        if (to > from) {
            fprintf(out, "<path class=\"stalled\" d=\"M%d %dH%dV%dH%d\"/>", CHART_LEFT + 2 * from,
                    CHART_TOP, CHART_LEFT + 2 * to, CHART_BOTTOM, CHART_LEFT + 2 * from);
            has_any = true;
        }
    }
    return has_any;
}

void put_chart(FILE *out, const chart *drawn)
{
    double highest = drawn->limit;
    for (size_t i = 0; i < drawn->line_count; i++) {
        for (size_t column = 0; column < CHART_COLUMNS; column++) {
            highest = fmax(highest, tally_max(drawn->lines[i].columns[column]));
        }
    }
    begin_figure(out, drawn->title, CHART_WIDTH, CHART_BOTTOM + AXIS_HEIGHT);
    const bool has_stall = put_stalls(out, drawn->stalled);
    const double top = put_value_axis(out, drawn->kind, highest);
    put_time_axis(out, drawn->duration, CHART_LEFT, 2 * CHART_COLUMNS, CHART_BOTTOM);
    if (drawn->limit > 0) {
        fprintf(out, "<path class=\"limit\" d=\"M%d %gh%d\"/>", CHART_LEFT,
                height_of(drawn->limit, top), 2 * CHART_COLUMNS);
    }
    for (size_t i = 0; i < drawn->line_count; i++) {
        put_line(out, drawn->lines[i].columns, i, top);
    }
    fputs("</svg><p class=\"legend\">", out);
    for (size_t i = 0; i < drawn->line_count && drawn->lines[i].name[0] != '\0'; i++) {
        fprintf(out, "<span><i class=\"c%zu\"></i>%s</span>", i, html(drawn->lines[i].name));
    }
    if (drawn->limit > 0) {
        fprintf(out, "<span><i class=\"limit\"></i>%s %s</span>", drawn->limit_name,
                amount(drawn->limit, drawn->kind));
    }
    fprintf(out, "%s</p></figure>\n",
            has_stall ? "<span><i class=\"stalled\"></i>stalled</span>" : "");
}

/* -1 where nothing was measured. */
static int shade_of(const heat_map *drawn, size_t row, int column)
{
    const double mean = tally_mean(drawn->rows[row].columns[column]);
    return isnan(mean) ? -1 : (int)lround(fmin(mean / drawn->full, 1) * (SHADES - 1));
}

static void put_shade(FILE *out, const heat_map *drawn, int shade, int row_height)
{
    fprintf(out, "<path class=\"heat h%d\" stroke-width=\"%d\" d=\"M0 0", shade, row_height - 1);
    for (size_t row = 0; row < drawn->row_count; row++) {
        for (int from = 0, to = 0; from < MAP_COLUMNS; from = to + 1) {
            for (to = from; to < MAP_COLUMNS && shade_of(drawn, row, to) == shade; to++) {
            }
            if (to > from) {
                fprintf(out, "M%d %dh%d", MAP_LEFT + 5 * from,
                        MAP_TOP + (int)row * row_height + row_height / 2, 5 * (to - from));
            }
        }
    }
    fputs("\"/>", out);
}

/* A long name loses its middle, as both ends tell threads apart. */
static const char *label_of(const char *name)
{
    size_t head = MOST_LABEL_LETTERS / 2;
    if (strlen(name) <= MOST_LABEL_LETTERS) {
        return name;
    }
    const char *tail = name + strlen(name) - head;
    for (; (name[head] & 0xc0) == 0x80; head--) {
    }
    for (; (*tail & 0xc0) == 0x80; tail++) {
    }
    return words("%.*s…%s", (int)head, name, tail);
}

void put_heat_map(FILE *out, const heat_map *drawn)
{
    const int row_height = drawn->row_count <= 8 ? 16 : 11;
    const int bottom = MAP_TOP + row_height * (int)drawn->row_count + 1;
    begin_figure(out, drawn->title, MAP_WIDTH, bottom + AXIS_HEIGHT);
    for (int shade = 0; shade < SHADES; shade++) {
        put_shade(out, drawn, shade, row_height);
    }
    for (size_t row = 0; row < drawn->row_count; row++) {
        fprintf(out, "<text class=\"end\" x=\"%d\" y=\"%d\">%s</text>", MAP_LEFT - 5,
                MAP_TOP + (int)row * row_height + row_height / 2 + 4,
                html(label_of(drawn->rows[row].name)));
    }
    put_time_axis(out, drawn->duration, MAP_LEFT, 5 * MAP_COLUMNS, bottom);
    fputs("</svg><p class=\"legend\"><span>idle ", out);
    for (int shade = 0; shade < SHADES; shade++) {
        fprintf(out, "<i class=\"heat h%d\"></i>", shade);
    }
    fprintf(out, " %s</span></p></figure>\n", amount(drawn->full, drawn->kind));
}
