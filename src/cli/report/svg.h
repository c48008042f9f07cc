/* Charts of figures over time, as SVG that the page's style sheet colours. */
#ifndef CLI_REPORT_SVG_H
#define CLI_REPORT_SVG_H

#include "series.h"

enum { CHART_COLUMNS = 150, MOST_CHART_LINES = 8, MAP_COLUMNS = 90, MOST_MAP_ROWS = 32 };

typedef struct chart {
    const char *title;
    measure kind;
    double duration;
    double limit; /* 0 for none */
    const char *limit_name;
    const bool *stalled; /* for each column */
    size_t line_count;
    struct chart_line {
        const char *name; /* "" for no legend */
        tally columns[CHART_COLUMNS];
    } lines[MOST_CHART_LINES];
} chart;

/* Each line is the mean, in a band from the minimum to the maximum. */
void put_chart(FILE *out, const chart *drawn);

typedef struct heat_map {
    const char *title;
    measure kind;
    double duration;
    double full; /* the value of the darkest shade */
    size_t row_count;
    struct map_row {
        const char *name;
        tally columns[MAP_COLUMNS];
    } rows[MOST_MAP_ROWS];
} heat_map;

void put_heat_map(FILE *out, const heat_map *drawn);

#endif
