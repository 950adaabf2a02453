/* ClickHouse accepts rows before they are on disk, or on a second replica. It loses them only if a
 * server stops before then, so a node keeps what it shipped until some time has passed in which
 * none did. This tells it. */
#pragma once

#include "clickhouse/tables/client.h"

/* Zeroed has seen nothing. */
struct restart_watch {
    bool has_seen;
    int64_t mark; /* when the one server started, or a sum that grows as replicas come and go */
};

/* Whether a server has started or stopped since the last call. */
MUST_CHECK struct error *fleet_watch_restarts(struct clickhouse *client,
                                              struct restart_watch *watch, bool *restarted);
