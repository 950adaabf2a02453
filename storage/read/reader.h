/* A read-only connection to a store, in this process or another. One thread uses it at a time.
 * Scans (scan.h) and batch readers (batch_reader.h) read through it, between reader_begin and
 * reader_end. */
#pragma once

#include "base/text.h"
#include "model/stack_row.h"

struct reader;
struct database;
struct sqlite3;

/* ERROR_NOT_FOUND if there is no such file. A store of an older format is read as if it had been
 * upgraded, and is not changed (upgrade/open.c). */
MUST_CHECK struct error *reader_open(const char *path, struct reader **reader);
/* The same for the file as it is: of an older format, or with backfills still to come. */
MUST_CHECK struct error *reader_open_as_is(const char *path, struct reader **reader);
/* Whether it has the current format, with all backfills done. */
MUST_CHECK struct error *reader_is_current(struct reader *reader, bool *is_current);
/* Whether it reads a private upgrade, which has no checksums, in place of the file. */
bool reader_is_overlay(const struct reader *reader);
/* Waits for a while, if this process's writer is backfilling. ERROR_UNAVAILABLE if it still is. */
MUST_CHECK struct error *reader_await_upgrade(void);

/* Opens a read-only connection to a file that need not be a sound store. */
MUST_CHECK struct error *reader_connect(const char *path, struct database *db);
/* Takes over a connection, also on failure. `on_close` is NULL, or releases an upgraded overlay. */
MUST_CHECK struct error *reader_adopt(struct database *db, void (*on_close)(void *context),
                                      void *context, struct reader **reader);
/* Reads through a connection that the caller owns, such as that of an SQL function. */
MUST_CHECK struct error *reader_borrow(struct sqlite3 *connection, struct reader **reader);
/* Accepts NULL. */
void reader_close(struct reader *reader);

/* Between these two, all reads see one snapshot. A snapshot keeps the WAL from being emptied, so it
 * should not wait for a client. reader_end may be called at any time. */
MUST_CHECK struct error *reader_begin(struct reader *reader);
void reader_end(struct reader *reader);

/* For SQL of the caller's own (database.h). */
struct database *reader_database(struct reader *reader);

/* Ids are never reused, and a dictionary entry never changes, so what was read of it may be cached
 * for ever. These counters, as of the snapshot, tell when anything else has changed. */
struct reader_versions {
    uint64_t symbols;   /* locations were named */
    uint64_t deletions; /* profiles were deleted */
    uint64_t siblings;  /* a stored profile became `redundant` */
    uint64_t last_part; /* profiles were added */
    uint64_t identity;  /* random, and fixed when the store is made */
};

MUST_CHECK struct error *reader_versions(struct reader *reader, struct reader_versions *versions);

/* Several times faster when ids come in descending order, close together. */
MUST_CHECK struct error *reader_stack(struct reader *reader, uint64_t id, struct stack_row *row);

/* What `profstore status` shows. Its time does not grow with the store's size. */
struct reader_summary {
    uint64_t file_bytes, wal_bytes, unused_bytes; /* the last are within the file */
    uint64_t disk_free_bytes;
    uint64_t profiles, samples, resources;
    int64_t earliest, latest; /* event times; these four are 0 in an empty store */
    int64_t first_arrival, last_arrival;
};

MUST_CHECK struct error *reader_summarize(struct reader *reader, struct reader_summary *summary);

/* Writes a consistent, synced copy to a new file, while the store is in use. */
MUST_CHECK struct error *reader_backup(struct reader *reader, const char *destination);

/* Verifies the file and every reference in it. Calls `report` for each fault that it finds. */
MUST_CHECK struct error *reader_check(struct reader *reader,
                                      void (*report)(void *context, const char *fault),
                                      void *context);
