/* The exact part of a summary: what each series adds up to in each slot of time. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

struct summary_cell {
    uint64_t series;
    int64_t earliest, latest; /* bounds on its events, both inclusive */
    int64_t value;            /* without the summary's sign */
    int64_t events;
    /* The profiles whose first event is here, the time that they reach over, and the sum of their
     * durations. Without profiles, the times are `earliest`. */
    int64_t profiles, start, end, duration;
};

typedef VECTOR(struct summary_cell) cell_vector;

static inline int64_t slot_of(int64_t time, int64_t width)
{
    return time / width - (time % width < 0);
}

/* Adds a cell of the same series. */
void cell_join(struct summary_cell *cell, const struct summary_cell *other);

/* What of a cell lies in [from, to), taking it to be spread evenly over its time. Parts of adjacent
 * ranges add up to the whole. False if it has no time there. INT64_MAX is no bound. */
bool cell_clip(const struct summary_cell *cell, int64_t from, int64_t to,
               struct summary_cell *part);
/* The share of a cell's time that a part of it has. */
double cell_share(const struct summary_cell *cell, const struct summary_cell *part);

uint64_t cells_events(const cell_vector *cells);

/* By series, and then by time, into the arena. Returns the new index of each, or NULL on failure.
 */
MUST_CHECK const uint32_t *cells_sort(struct arena *arena, cell_vector *cells);

/* These take sorted cells. The first gives the ids of their series (ascending_pack), and all else.
 */
MUST_CHECK struct error *cells_encode(struct arena *arena, const cell_vector *cells,
                                      struct text *series, struct text *rest);
/* By series and hour, as JSON: see summaries.sql. */
MUST_CHECK struct error *cells_list_totals(struct arena *arena, const cell_vector *cells,
                                           struct text *totals);

MUST_CHECK struct error *cells_decode(struct arena *arena, const u64_vector *series,
                                      struct text rest, cell_vector *cells);
