/* Drops whole days from ClickHouse. */
#pragma once

#include "clickhouse/client.h"

/* Drops what arrived before this day, counted from 1970. After a failure it goes on with the other
 * days and tables, and then returns the first. Unless `*is_done`, it should be called again soon.
 */
MUST_CHECK struct error *fleet_drop_before(struct clickhouse *client, int64_t day, bool *is_done);
