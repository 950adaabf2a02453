/* What a plan allows a source that has summaries to do, and what came of it. All calls with one
 * estimation read the same picks, so that their answers agree. Other sources ignore it. */
#pragma once

#include "query/selection/options.h"

struct summary_block;

struct sum_error {
    double variance; /* of the sum of all that passed */
    double noise;    /* the most variance that a unit of value has; 0 if the sums are exact */
};

/* The margin, in percentage points, of shares of a total that is some or all of those sums. */
double sum_error_margin(const struct sum_error *error, double total);

struct estimation {
    enum estimate mode;
    bool samples_only;       /* neither summaries nor history will do */
    int64_t began;           /* by clock_monotonic */
    bool may_join_snapshots; /* find_profiles may give runs of them */
    size_t picks;            /* how many an estimate should rest on */
    /* If there are any, these alone are read, and no samples. They lie within the filter's time. */
    const struct summary_block *blocks;
    size_t block_count;

    bool used_history;
    uint64_t history_profiles, history_events; /* that the last spans had from it */
    bool omitted_history;        /* it has some of the range, but cannot serve this filter */
    bool cut_history;            /* an end of the range falls within one of its slots of time */
    double margin;               /* the widest of the sums so far, for shares of their own totals */
    struct sum_error last_error; /* of the last sums that had one */
    bool skipped_samples;        /* summaries stood for samples that are still there */
    bool could_skip_samples;     /* many samples were read that summaries could have stood for */

    bool has_runs; /* snapshots were too many to list, so each cell stands for its own */

    struct reading *reading; /* the source's own */
};
