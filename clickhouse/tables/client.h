/* A connection to ClickHouse's HTTP port. One thread uses it at a time.
 * No error holds the URL's user or password. */
#pragma once

#include "clickhouse/tables/rowbinary.h"
#include "config/options.h"

struct clickhouse_settings {
    const char *url; /* NULL if there is no ClickHouse */
    const char *database, *cluster, *ca;
};

/* The settings point into the options. */
MUST_CHECK struct error *clickhouse_read_settings(const struct options *options,
                                                  struct clickhouse_settings *settings);

struct clickhouse {
    struct clickhouse_settings settings;
    struct error *(*proceed)(const void *context);
    const void *context;
    struct http_client *http;
};

/* The first call connects. `proceed`, which may be NULL, is asked about once a second during a
 * call, and an error from it ends the call. */
struct clickhouse clickhouse_client(struct clickhouse_settings settings,
                                    struct error *(*proceed)(const void *context),
                                    const void *context);
void clickhouse_close(struct clickhouse *client);

/* A table that travels with a statement. Users' text reaches ClickHouse only in these. */
struct external_table {
    const char *name, *structure;
    struct buffer rows;
};

#define MAX_EXTERNAL_TABLES 10
/* Beside external tables a statement travels in the URL, which may have 16 KiB. */
#define MAX_INLINE_IDS 200

/* From statement_in. Its reply goes into the same arena. */
struct statement {
    struct buffer sql;
    struct external_table tables[MAX_EXTERNAL_TABLES];
    size_t table_count;
};

static inline struct statement statement_in(struct arena *arena)
{
    return (struct statement){.sql.arena = arena};
}

/* Adds an external table, and returns where its rows go. */
struct buffer *statement_table(struct statement *statement, const char *name,
                               const char *structure);
/* The same for a table of one UInt64 column, with its rows. */
void statement_ids(struct statement *statement, const char *name, const uint64_t *ids,
                   size_t count);
/* Appends what follows IN for a set of UInt64: the numbers themselves if they are
 * at most MAX_INLINE_IDS, which saves ClickHouse some milliseconds, or else such a table. */
void statement_append_ids(struct statement *statement, const char *name, const uint64_t *ids,
                          size_t count);

/* For a string literal: appends each byte as an escape. */
void sql_append_bytes(struct buffer *sql, struct text bytes);

/* Runs a SELECT in the settings' database. ERROR_NOT_FOUND if that or a table does not exist. */
MUST_CHECK struct error *clickhouse_select(struct clickhouse *client, struct statement *statement,
                                           struct row_reader *rows);
/* Runs a statement that names its database itself, and returns nothing. */
MUST_CHECK struct error *clickhouse_execute(struct clickhouse *client, struct statement *statement);
/* Returns once every shard has the rows. */
MUST_CHECK struct error *clickhouse_insert(struct clickhouse *client, const char *table,
                                           struct buffer *rows);
