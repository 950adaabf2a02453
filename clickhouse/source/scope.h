/* What a session has selected so far. The engine asks for entries and summaries by their ids alone,
 * and this keeps ClickHouse from searching all days and services for them. */
#pragma once

#include "base/containers/map.h"
#include "clickhouse/tables/period_tree.h"
#include "query/selection/options.h"

#define MAX_SCOPE_RANGES 16

/* Zeroed, it rules out nothing. */
struct fleet_scope {
    uint64_t first_day; /* on which any of it arrived, or 0 */
    /* Of the events whose stacks were read. */
    struct slot_range slots[MAX_SCOPE_RANGES];
    size_t slot_ranges;

    struct arena arena;
    bool has_all_services;
    text_vector services;
    struct map service_set;
};

/* Has it rule out nothing again. It then charges this budget. */
void scope_reset(struct fleet_scope *scope, struct budget *budget);
void scope_add_slots(struct fleet_scope *scope, struct slot_range slots);
/* False on failure. */
MUST_CHECK bool scope_add_service(struct fleet_scope *scope, struct text name);

/* How many services it is limited to, or 0. */
static inline size_t scope_service_count(const struct fleet_scope *scope)
{
    return scope->has_all_services ? 0 : scope->services.count;
}

/* Tells those services from others; 0 for all. */
uint64_t scope_hash_services(const struct fleet_scope *scope);

/* Each appends conditions that begin with AND: on `day`, on `service_name`, and all for _stacks.
 * Rows that have no service pass. */
void scope_append_days(const struct fleet_scope *scope, struct buffer *sql);
void scope_append_services(const struct fleet_scope *scope, struct statement *statement);
void scope_append_stacks(const struct fleet_scope *scope, struct statement *statement);
