/* Deletes the attribute sets and locations that a day of history no longer uses. */
#pragma once

#include "clickhouse/source/summaries.h"
#include "query/source/query.h"

/* A day is collected once in each of these, since coarser blocks use fewer entries. */
enum collection_stage {
    STAGE_UNSETTLED, /* some of its blocks are about to be built or replaced */
    STAGE_OF_FINE_BLOCKS,
    STAGE_OF_COARSE_BLOCKS,
};

/* The tree must have all periods. */
enum collection_stage collection_stage_of(const struct period_tree *tree, uint64_t day);

/* Does what can be done now. It takes at least two calls, `sync_time` apart, and any node may go on
 * where another stopped. The reader must see the summaries of all services. */
MUST_CHECK struct error *fleet_collect_day(struct fleet_summaries *summaries,
                                           const struct query *query, uint64_t day,
                                           int64_t sync_time, bool *is_done);
