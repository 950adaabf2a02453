/* The fleet's history: how a day's summaries come to stand for its samples, and lose what is
 * deleted. */
#pragma once

#include "clickhouse/tables/period_tree.h"
#include "query/source/query.h"
#include "storage/summary/erase.h"

typedef VECTOR(const struct period *) period_list;

/* Counts the events of summarized slots again, and notes a change where a block has another number.
 * That is what is left of a replica that was behind when it was built. */
MUST_CHECK struct error *fleet_audit(struct clickhouse *client, const period_list *slots,
                                     bool *are_right);

/* Moves the horizon past a day, whose slots these are, unless the audit fails. */
MUST_CHECK struct error *fleet_make_history(struct clickhouse *client, uint64_t day,
                                            const period_list *slots);

/* Replaces the blocks that had arrived by then, and have some of the erasure's series and time. The
 * query's engine must read the fleet. */
MUST_CHECK struct error *fleet_erase_history(const struct query *query,
                                             const struct erasure *erasure, int64_t arrived_by);
