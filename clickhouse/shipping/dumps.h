/* Gives cumulative dumps their increase when those of one process reach different nodes.
 *
 * A node ships a dump with its increase over the previous one that it has itself. It then looks for
 * dumps in between, and for the one that follows, and writes again each row that has a nearer
 * predecessor than it was compared with. The nearer the predecessor, the higher the row's version.
 * Every node writes before it looks, so of two that ship at once, at least one sees the other. */
#pragma once

#include "clickhouse/tables/profile_row.h"

/* A row of _dumps, which orders the dumps of each stream. */
struct fleet_dump {
    uint64_t day, stream;
    int64_t taken; /* its time plus its duration */
    int64_t total; /* as sent; it orders dumps that were taken at once */
    struct profile_key key;
    int64_t previous;
};

typedef VECTOR(struct fleet_dump) fleet_dump_vector;

/* The version of a dump's rows, if it was compared with one that was taken at `previous`. */
static inline uint64_t fleet_dump_version(int64_t previous)
{
    return VERSION_REWRITTEN + 1 + ((uint64_t)MAX(previous, 0) >> 4);
}

struct fleet_dump fleet_dump_of(const struct profile_row *row, uint64_t stream);

/* For dumps whose rows of _profiles have been inserted. Sorts them. */
MUST_CHECK struct error *fleet_settle_dumps(struct clickhouse *client, fleet_dump_vector *dumps);
/* The same for the profiles of these series that share a start, in these slots or else in all. */
MUST_CHECK struct error *fleet_settle_shared_starts(struct clickhouse *client,
                                                    const u64_vector *series,
                                                    const u64_vector *slots);
