/* A figure over time, in bounded memory. */
#include "series.h"

#include <math.h>

struct point {
    double from;
    double to;
    float min;
    float mean;
    float max;
    float seconds; /* less than the time that it covers, if it was merged across a gap */
};

void tally_add(tally *total, tally part)
{
    if (part.seconds > 0) {
        total->min = total->seconds > 0 ? fmin(total->min, part.min) : part.min;
        total->max = total->seconds > 0 ? fmax(total->max, part.max) : part.max;
        total->sum += part.sum;
        total->seconds += part.seconds;
    }
}

double tally_min(tally total)
{
    return total.seconds > 0 ? total.min : NAN;
}

double tally_mean(tally total)
{
    return total.seconds > 0 ? total.sum / total.seconds : NAN;
}

double tally_max(tally total)
{
    return total.seconds > 0 ? total.max : NAN;
}

static bool absorb(struct point *point, const struct point *next, double span)
{
    if (next->to - point->from > span) {
        return false;
    }
    point->to = next->to;
    point->min = fminf(point->min, next->min);
    point->max = fmaxf(point->max, next->max);
    point->seconds += next->seconds;
    point->mean += (next->mean - point->mean) * (next->seconds / point->seconds);
    return true;
}

/* Afterwards any two neighbours cover more than the span, so a quarter of the room is free. */
static void coarsen(series *figure)
{
    struct point *points = figure->points;
    figure->span = 3 * (points[figure->count - 1].to - points[0].from) / (double)figure->count;
    size_t last = 0;
    for (size_t i = 1; i < figure->count; i++) {
        if (!absorb(&points[last], &points[i], figure->span)) {
            points[++last] = points[i];
        }
    }
    figure->count = last + 1;
}

void series_add(series *figure, double from, double to, double value, size_t most_points)
{
    const struct point next = {from,         to,           (float)value,
                               (float)value, (float)value, (float)(to - from)};
    if (isnan(value) || next.seconds <= 0) {
        return;
    }
    tally_add(&figure->whole, (tally){value, value, value * (to - from), to - from});
    if (figure->count == most_points) {
        coarsen(figure);
    }
    if (figure->count == 0 || !absorb(&figure->points[figure->count - 1], &next, figure->span)) {
        *APPEND(figure->points, figure->count) = next;
    }
}

void series_spread(const series *figure, double shift, double duration, tally *columns,
                   size_t count)
{
    const double width = duration / (double)count;
    for (size_t i = 0; i < figure->count; i++) {
        const struct point *point = &figure->points[i];
        const double from = (point->from + shift) / width;
        const double to = fmin((point->to + shift) / width, (double)count);
        for (size_t column = (size_t)fmin(from, to); (double)column < to; column++) {
            const double seconds =
                width * (fmin(to, (double)column + 1) - fmax(from, (double)column));
            tally_add(&columns[column],
                      (tally){point->min, point->max, point->mean * seconds, seconds});
        }
    }
}
