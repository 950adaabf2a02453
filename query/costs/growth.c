#include "query/costs/growth.h"

#include <math.h>
#include <stdlib.h>

#define CERTAIN_SCORE 7
#define QUARTERS 4
/* Each part must grow at least this fast, as a part of the whole's slope. */
#define SLOWEST_PART 0.5
#define PACE_KEPT 0.7
#define PACE_AFTER_WARM_UP 0.85
#define LATEST_WARM_UP 0.36 /* as a part of the whole time */
#define NOISE_ALLOWED 2

struct line {
    double time, value; /* the means */
    double slope;
    double spread;   /* the squares of the times about their mean */
    double residual; /* the squares of the values about the line */
};

static struct line fit(const struct measurement *points, size_t count)
{
    struct line line = {0};
    double product = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        line.time += points[i].time / (double)count, line.value += points[i].value / (double)count;
    for (size_t i = 0; i < count; i++) {
        double time = points[i].time - line.time, value = points[i].value - line.value;
        line.spread += time * time, product += time * value, squares += value * value;
    }
    line.slope = line.spread ? product / line.spread : 0;
    line.residual = fmax(squares - line.slope * product, 0);
    return line;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The standard deviation of a point about its neighbours, which neither a bend nor a drop sways. */
static double noise_of(const struct measurement *points, size_t count)
{
    double misses[GROWTH_MOST_POINTS];
    for (size_t i = 1; i + 1 < count; i++) {
        const struct measurement *a = &points[i - 1], *b = &points[i + 1];
        double part = b->time > a->time ? (points[i].time - a->time) / (b->time - a->time) : 0.5;
        misses[i - 1] = fabs(points[i].value - a->value - part * (b->value - a->value));
    }
    qsort(misses, count - 2, sizeof(*misses), compare_doubles);
    return misses[(count - 2) / 2] / 0.6745 / sqrt(1.5);
}

/* Whether the rise over a time is slower than it may be, beyond noise and the luck of sampling. */
static bool falls_short(double rise, double expected, double variance, double quantum)
{
    return rise + NOISE_ALLOWED * sqrt(variance + quantum * expected) < SLOWEST_PART * expected;
}

static bool grows_throughout(const struct measurement *points, size_t count, double slope,
                             double quantum)
{
    double noise = noise_of(points, count);
    struct line previous = fit(points, count / QUARTERS);
    for (size_t quarter = 1; quarter < QUARTERS; quarter++) {
        size_t first = count * quarter / QUARTERS, size = count * (quarter + 1) / QUARTERS - first;
        struct line part = fit(points + first, size);
        double rise = part.value - previous.value, time = part.time - previous.time;
        if (rise <= 0 || falls_short(rise, slope * time, 2 * noise * noise / (double)size, quantum))
            return false;
        previous = part;
    }
    for (size_t size = count / QUARTERS + 1; size >= 3; size = size * 2 / 3) {
        struct line tail = fit(points + count - size, size);
        double time = points[count - 1].time - points[count - size].time;
        if (tail.spread && falls_short(tail.slope * time, slope * time,
                                       2 * noise * noise / tail.spread * time * time, quantum))
            return false;
    }
    return true;
}

/* A cache slows down as it fills. `least` is the part of its first half's pace that a leak keeps.
 */
static bool slows_down(const struct measurement *points, size_t count, double least, double quantum)
{
    struct line early = fit(points, count / 2), late = fit(points + count / 2, count - count / 2);
    double noise = noise_of(points, count), time = (points[count - 1].time - points[0].time) / 2;
    double variance = noise * noise * (1 / early.spread + 1 / late.spread) * 2 * time * time;
    double expected = least * early.slope * time;
    return late.slope * time + sqrt(variance + quantum * fabs(expected)) < expected;
}

static struct growth grow_from(const struct measurement *points, size_t count, size_t first,
                               double quantum)
{
    const struct measurement *own = points + first;
    size_t size = count - first;
    struct line line = fit(own, size);
    struct growth growth = {.first = first,
                            .start = line.value + line.slope * (own[0].time - line.time),
                            .end = line.value + line.slope * (own[size - 1].time - line.time),
                            .slope = line.slope};
    double score = line.slope / sqrt(fmax(line.residual, 1e-9) / (double)(size - 2) / line.spread);
    if (!(score >= CERTAIN_SCORE) || !grows_throughout(own, size, line.slope, quantum))
        return growth;
    /* After a faster start, the rest could be the tail of the same curve. */
    bool has_warmed_up =
        first && growth.start - points[0].value > line.slope * (own[0].time - points[0].time);
    bool is_late =
        own[0].time - points[0].time > LATEST_WARM_UP * (points[count - 1].time - points[0].time);
    if (has_warmed_up ? is_late || slows_down(own, size, PACE_AFTER_WARM_UP, 0)
                      : slows_down(own, size, PACE_KEPT, quantum))
        return growth;
    for (size_t i = 0; i + 1 < first; i++)
        if (fmin(points[i].value, points[i + 1].value) >
            growth.start + (growth.end - growth.start) / 4)
            return growth;
    growth.score = score;
    return growth;
}

struct growth growth_find(const struct measurement *points, size_t count, double quantum)
{
    assert(count <= GROWTH_MOST_POINTS);
    struct growth best = {0};
    static const size_t twelfths[] = {0, 2, 4, 6, 8, 9};
    for (size_t i = 0; i < ARRAY_SIZE(twelfths); i++) {
        size_t first = count * twelfths[i] / 12;
        if (count - first < GROWTH_FEWEST_POINTS)
            break;
        struct growth growth = grow_from(points, count, first, quantum);
        best = growth.score > best.score ? growth : best;
    }
    return best;
}
