/* The engine's results as SQLite table-valued functions: top, call_tree, timeline, diff, folded. */
#pragma once

#include "query/engine/engine.h"

/* Adds them to a connection. They ask `query->engine`, or if that is NULL, read through the
 * connection itself. They use the budget of `query->arena`, if there is one, and stop when
 * `proceed` says so or the connection is interrupted. `query` is copied. */
MUST_CHECK struct error *sql_add_functions(struct sqlite3 *connection, const struct query *query);
