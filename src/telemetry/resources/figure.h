/* One measured quantity: its latest value, and its minimum, mean and maximum. */
#ifndef GBI_TELEMETRY_RESOURCES_FIGURE_H
#define GBI_TELEMETRY_RESOURCES_FIGURE_H

#include "base/status.h"

#include <math.h>

/* The time that a sample covers. */
typedef struct gbi_stretch {
    double seconds;
    bool is_brief; /* so rates over it are too rough to be a minimum or a maximum */
} gbi_stretch;

/* All zeros has never been known. */
typedef struct gbi_figure {
    bool is_current; /* the latest sample has it */
    double latest;
    double min;
    double max;
    double sum; /* of values times seconds */
    double seconds;
} gbi_figure;

/* For how long, in all, something has held. */
typedef struct gbi_spell {
    double seconds;
    uint64_t samples;
} gbi_spell;

static inline bool gbi_figure_is_known(const gbi_figure *figure)
{
    return figure->seconds > 0;
}

/* A negative value is unknown. A counter that is brought up to date in lumps can give a rate past
 * `most`. The mean keeps that excess, which belongs to earlier samples. */
static inline void gbi_figure_add_rate(gbi_figure *figure, double value, double most,
                                       gbi_stretch stretch)
{
    figure->is_current = value >= 0;
    if (!figure->is_current) {
        return;
    }
    figure->latest = fmin(value, most);
    if (!gbi_figure_is_known(figure)) {
        figure->min = figure->max = figure->latest;
    } else if (!stretch.is_brief) {
        figure->min = fmin(figure->min, figure->latest);
        figure->max = fmax(figure->max, figure->latest);
    }
    figure->sum += value * stretch.seconds;
    figure->seconds += stretch.seconds;
}

/* For a level, such as memory, which is as good however brief the sample. */
static inline void gbi_figure_add_level(gbi_figure *figure, double value, gbi_stretch stretch)
{
    gbi_figure_add_rate(figure, value, INFINITY, (gbi_stretch){.seconds = stretch.seconds});
}

/* 0 if it is not known. */
static inline double gbi_figure_mean(const gbi_figure *figure)
{
    return gbi_figure_is_known(figure)
               ? fmin(fmax(figure->sum / figure->seconds, figure->min), figure->max)
               : 0;
}

static inline void gbi_spell_extend(gbi_spell *spell, gbi_stretch stretch)
{
    spell->seconds += stretch.seconds;
    spell->samples++;
}

/* What a counter has gained. One that went back has gained nothing. */
static inline uint64_t gbi_gain(uint64_t before, uint64_t now)
{
    return now - gbi_min(before, now);
}

#endif
