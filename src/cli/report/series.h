/* A figure over time, in bounded memory: neighbouring samples merge, and keep their extremes. */
#ifndef CLI_REPORT_SERIES_H
#define CLI_REPORT_SERIES_H

#include "words.h"

/* Values weighted by time. Zeros are an empty one. */
typedef struct tally {
    double min;
    double max;
    double sum;
    double seconds;
} tally;

void tally_add(tally *total, tally part);

/* Each is NAN for an empty tally. */
double tally_min(tally total);
double tally_mean(tally total);
double tally_max(tally total);

/* It starts as zeros, and its owner frees `points`. */
typedef struct series {
    struct point *points;
    size_t count;
    double span; /* the most time that merged samples cover */
    tally whole;
} series;

/* Samples come in order. NAN is ignored. */
void series_add(series *figure, double from, double to, double value, size_t most_points);

/* Adds the series, `shift` seconds later, to `count` equal columns that cover 0 to `duration`. */
void series_spread(const series *figure, double shift, double duration, tally *columns,
                   size_t count);

#endif
