/* Deleting from the whole fleet. A deletion is recorded in ClickHouse, as its options and its time.
 * Each node carries it out before it next ships: in its own file, and again in ClickHouse, for what
 * it shipped meanwhile. It covers the profiles that had arrived by its time. */
#pragma once

#include "clickhouse/tables/client.h"
#include "query/reports/deletion.h"

struct fleet_deletion {
    uint64_t id;
    int64_t time;
    struct options options; /* with absolute times */
};

typedef VECTOR(struct fleet_deletion) fleet_deletion_vector;

/* Plans a removal whose query reads the fleet and, unless it is a dry run, records it and deletes
 * from ClickHouse. A note says so if ClickHouse is still at it. */
MUST_CHECK struct error *fleet_delete(const struct options *options, struct removal *removal);

/* All that are recorded, the oldest first. */
MUST_CHECK struct error *fleet_list_deletions(struct clickhouse *client, struct arena *arena,
                                              fleet_deletion_vector *deletions);
/* Has ClickHouse delete the profiles of a planned removal, and does not wait for that. */
MUST_CHECK struct error *fleet_erase(struct clickhouse *client, const struct removal *removal);
