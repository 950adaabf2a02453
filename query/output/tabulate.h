/* Each of these runs a query, and fills a zeroed result table. result_table_deinit must follow,
 * also on failure. */
#pragma once

#include "query/output/result_table.h"

typedef struct error *tabulate_fn(const struct query *query, const struct query_options *options,
                                  struct result_table *table);

MUST_CHECK tabulate_fn tabulate_top, tabulate_callers, tabulate_diff, tabulate_tree,
    tabulate_timeline, tabulate_folded, tabulate_types, tabulate_attributes, tabulate_values,
    tabulate_profiles, tabulate_unsymbolized, tabulate_source, tabulate_findings, tabulate_deploys;
