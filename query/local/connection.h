/* What the files of the local source share. */
#pragma once

#include "query/local/part_filter.h"
#include "storage/read/batch_reader.h"
#include "storage/summary/summarized_source.h"

struct local_connection {
    struct source_connection base;
    struct reader *reader;
    struct reader_versions versions;     /* of the snapshot */
    struct summarized_source summarized; /* the same, where the methods use them (estimate.h) */
    struct scan_memo memo;

    const char *path;                                   /* NULL if the reader is borrowed */
    struct local_connection *forks[SOURCE_MAX_THREADS]; /* each is opened when first needed */
};

static inline struct local_connection *local_of(struct source_connection *connection)
{
    return CONTAINER_OF(connection, struct local_connection, base);
}

/* The methods of struct source_methods that have files of their own. */
MUST_CHECK struct error *local_find_series(struct source_connection *connection,
                                           const struct source_filter *filter,
                                           struct key_conditions conditions, u64_vector *series);
MUST_CHECK struct error *local_find_sample_keys(struct source_connection *connection,
                                                const struct source_filter *filter,
                                                const struct key_sources *keys,
                                                const u64_vector *series, bool *has);
MUST_CHECK struct error *local_find_pairs(struct source_connection *connection,
                                          const struct source_filter *filter, pair_visit_fn *visit,
                                          void *context);
MUST_CHECK struct error *local_sum(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   const struct source_grouping *grouping, sum_vector *sums,
                                   span_vector *spans);
MUST_CHECK struct error *
local_sum_profiles(struct source_connection *connection, const struct source_filter *filter,
                   bool by_span, struct error *(*visit)(void *, const struct source_profile_sum *),
                   void *context);
MUST_CHECK struct error *local_load_profiles(struct source_connection *connection,
                                             const struct source_filter *filter, bool symbolized,
                                             struct source_cursor *cursor, struct batch *batch);

/* Marks the locations that the batch reader gave later names, as pprof expects. */
MUST_CHECK struct error *local_note_names(struct batch_reader *batch_reader, struct batch *batch);
