/* What history answers from its cells alone, without picks: its series, the time that they cover,
 * and their totals. Each appends to what the samples gave, and tells the filter's estimation.
 * Where that `has_runs`, history_sum and history_find_profiles take the cells of its reading
 * instead, history or not. */
#pragma once

#include "query/estimate/cover.h"

MUST_CHECK struct error *history_overlaps(struct source_connection *connection,
                                          const struct source_filter *filter, bool *overlaps);

/* These two are as the methods of a source. */
MUST_CHECK struct error *history_find_series(struct source_connection *connection,
                                             const struct source_filter *filter,
                                             u64_vector *series);
MUST_CHECK struct error *history_find_sample_keys(struct source_connection *connection,
                                                  const struct source_filter *filter,
                                                  const struct key_sources *keys,
                                                  const u64_vector *series, bool *has);

/* Either result may be NULL. With `sums`, there are no pairs, and no stacks to filter or group by.
 */
MUST_CHECK struct error *history_sum(struct source_connection *connection,
                                     const struct source_filter *filter,
                                     const struct source_grouping *grouping, sum_vector *sums,
                                     span_vector *spans);

/* History knows how many profiles each cell had. These stand in for them, evenly spaced. */
MUST_CHECK struct error *
history_find_profiles(struct source_connection *connection, const struct source_filter *filter,
                      struct error *(*visit)(void *, const struct source_profile *), void *context);

/* As history_find_series and history_sum, for the blocks of any cover. */
MUST_CHECK struct error *cells_find_series(const struct cover *cover, struct arena *arena,
                                           u64_vector *series);
MUST_CHECK struct error *cells_sum(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   const struct source_grouping *grouping, struct cover *cover,
                                   sum_vector *sums, span_vector *spans);

/* The longest slot of any level that no bucket begins within, or else the shortest. */
int64_t longest_whole_slot(const struct source_grouping *grouping);
