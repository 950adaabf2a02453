/* Brings ClickHouse's tables of format 1 up to date, in place. */
#pragma once

#include "clickhouse/tables/client.h"

/* Creates or upgrades the schema if need be, and gives the database's identity. Any number of nodes
 * may do so at once, and an upgrade that was interrupted goes on where it was. */
MUST_CHECK struct error *fleet_prepare(struct clickhouse *client, uint64_t *identity);
