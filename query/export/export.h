/* Selections on their way out of the store, to an encoder.
 * Each function covers every type unless the selection names one, apart from query_folded. */
#pragma once

#include "base/output/sink.h"
#include "model/batch.h"
#include "query/engine/results.h"

/* Hands over the selected profiles as they were sent, in order of arrival, in batches of a few
 * megabytes. A profile keeps only its selected samples and events; `hide` is refused. A batch lasts
 * until `visit` returns, which may allocate in its arena and take as long as it likes. With
 * `symbolized`, locations that were sent without lines have those that were found later. */
MUST_CHECK struct error *query_export(const struct query *query,
                                      const struct query_options *options, bool symbolized,
                                      struct error *(*visit)(void *context, struct batch *batch),
                                      void *context, struct summary *summary);

/* For pprof: one batch or more, with later symbols. Each has a profile for each sample type,
 * in the order first sent, and lasts until `visit` returns, which should not wait for a client.
 * They have one resource and scope, and in all the batches one sample with a single value for each
 * stack and set of sample attributes. Links are left out. Snapshots are averaged, and counts with
 * different periods become time. With a `unit` of nanoseconds, counts always do. An empty selection
 * has no profile. */
MUST_CHECK struct error *query_merge(const struct query *query, const struct query_options *options,
                                     struct error *(*visit)(void *context, struct batch *batch,
                                                            bool is_last),
                                     void *context, struct summary *summary);

/* Calls `visit` for each distinct stack of a report, as "root;...;leaf", sorted by frame. */
MUST_CHECK struct error *
query_stacks(const struct query *query, const struct query_options *options,
             struct error *(*visit)(void *context, struct text folded, int64_t value),
             void *context, struct summary *summary);
/* The same as lines of text: "root;...;leaf value". */
MUST_CHECK struct error *query_folded(const struct query *query,
                                      const struct query_options *options, struct sink *sink,
                                      struct summary *summary);
