/* A node's part in the fleet's deletions (clickhouse/upkeep/deletion.h). */
#pragma once

#include "clickhouse/tables/client.h"
#include "server/services/context.h"

/* Carries out those that this node has not. With `only_note`, for a store that is new to the fleet,
 * it takes them as done instead. */
MUST_CHECK struct error *follow_fleet_deletions(struct server *server, struct clickhouse *client,
                                                struct reader *reader, bool only_note);
