/* Makes the block of summaries for one slot, from its rows as queries see them: each profile once,
 * with the increases and siblings that the whole fleet has settled. */
#pragma once

#include "clickhouse/tables/period_tree.h"
#include "query/summarize/build.h"

/* The build's session must read the fleet. A slot without profiles gives no summaries. */
MUST_CHECK struct error *build_from_slot(const struct build *build, const struct period *slot,
                                         struct packed_block *block);
