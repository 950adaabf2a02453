/* Runs a user's SQL on a store. It can read the store and nothing else, within limits.
 *
 *     SCOPED(sql_close) struct sql sql;
 *     if ((err = sql_open(&sql, path, (struct sql_limits){.timeout = 30 * SECOND})) ||
 *         (err = sql_run(&sql, text, &table)))
 *         return err;
 *     table_finish(&table);
 */
#pragma once

#include "base/output/table.h"

#include <stdatomic.h>

/* Any may be 0 or NULL. */
struct sql_limits {
    int64_t timeout;
    size_t max_rows;
    struct budget *budget; /* for SQLite's memory during a run: see sql_meter_memory */
    const atomic_bool *cancelled;
    void (*on_progress)(void); /* called often during a run */
};

struct sql {
    struct sql_limits limits;
    struct sqlite3 *connection;
    bool truncated; /* the last run had more than `max_rows` */

    struct reader *reader;
    struct sql_guards *guards;
    int64_t deadline;
    size_t memory, charged;
    unsigned checks;
    bool out_of_budget;
};

/* Lets budgets apply. Call it before the process first uses SQLite. */
void sql_meter_memory(void);

/* Call sql_close even if it fails. */
MUST_CHECK struct error *sql_open(struct sql *sql, const char *path, struct sql_limits limits);
void sql_close(struct sql *sql);

/* Runs one statement, and adds its columns and rows to `table`. Blobs are shown as hex.
 * ERROR_USAGE for wrong SQL, ERROR_CANCELLED if it was stopped or ran out of time. */
MUST_CHECK struct error *sql_run(struct sql *sql, struct text statement, struct table *table);
/* False once a run should stop. Takes the struct sql, and fits `proceed` of the query engine. */
bool sql_proceed(void *context, const char *what, uint64_t count);
