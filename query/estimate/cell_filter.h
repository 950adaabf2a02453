/* Applies a source_filter to the cells of summaries, and files what passes as a source's sums. */
#pragma once

#include "query/source/source.h"
#include "storage/summary/blocks.h"

struct cell_filter {
    const struct source_filter *filter;
    struct numbering series; /* in the filter's order */
};

/* False on failure. */
MUST_CHECK bool cell_filter_init(struct cell_filter *cell_filter, struct arena *arena,
                                 const struct source_filter *filter);
/* Whether any of its series passes. */
bool cell_filter_may_take(const struct cell_filter *cell_filter,
                          const struct stored_summary *summary);

/* What passes of a cell. */
struct taken_cell {
    const struct source_choice *series; /* NULL if nothing does */
    struct summary_cell part;           /* within the filter's time */
    bool is_cut;
    /* What the cell's values are multiplied by: its share in the range, or the mean weight of its
     * snapshots, times the weight of its series. */
    long double factor;
    long double value; /* of all that passes, with that factor */
    /* With snapshots: those of the filter's that are in it. */
    const struct snapshot_weight *snapshots;
    size_t snapshot_count;
};

struct taken_cell cell_filter_apply(const struct cell_filter *cell_filter,
                                    const struct summary_cell *cell);

/* The noise (blocks.h) that comes of not knowing which of a cell's events are in the range. It is
 * as if they had been sampled. */
double cut_noise(const struct summary_cell *cell, const struct taken_cell *taken);

/* When a cell's profile with this index began, taking them to be evenly spaced. */
int64_t cell_profile_time(const struct summary_cell *cell, int64_t index);

/* Appends sums. What one loses in rounding goes to the next, so that they add up. */
struct sum_writer {
    struct arena *arena;
    const struct source_grouping *grouping;
    sum_vector *sums;
    long double owed;
};

/* Both are false on failure. The second spreads a value over the cell's time, if sums have one. */
MUST_CHECK bool sum_writer_add(struct sum_writer *writer, uint32_t group, uint64_t key,
                               long double value);
MUST_CHECK bool sum_writer_spread(struct sum_writer *writer, const struct taken_cell *cell,
                                  uint32_t group, long double value);
/* Whether the cell would be spread over several buckets by guess. */
bool sum_writer_splits(const struct sum_writer *writer, const struct taken_cell *cell);
/* What the whole of a taken cell adds to a sum that is not by stack, and has no pairs or stacks. */
MUST_CHECK bool sum_writer_add_cell(struct sum_writer *writer, const struct taken_cell *cell,
                                    bool is_negative);

/* Adds up the error of the values that go into some sums. Zeroed is none. */
void sum_error_add(struct sum_error *error, double value, double noise);
/* `sums` are all that the call has. */
void sum_error_tell(const struct sum_error *error, const sum_vector *sums,
                    struct estimation *estimation);
