/* Checksums of the rows of every private table, which `check` and the scrub compare with the rows.
 *
 * A table is cut into blocks by its first key column. A block's checksum is the sum of its rows'
 * hashes, so a change adds or subtracts one hash and reads nothing. They cover values rather than
 * pages, so they outlast a backup, a VACUUM and whatever else stock SQLite does to the file. The
 * hashes are stored: changing them needs a new format version. */
#pragma once

#include "storage/sqlite/column_value.h"
#include "storage/sqlite/database.h"

/* The block after a table's last. */
#define CHECKSUM_END INT64_MAX

struct checksummed_table {
    const char *name;
    const char *key; /* its first column; NULL if that is no integer key, so that it is one block */
    int block_bits;
    size_t columns;                 /* those that are stored */
    const char *first_from, *block; /* SQL */
    size_t last_change;             /* an index into `changes`, perhaps a stale one */
};

struct block_sum {
    int64_t rows;
    uint64_t checksum;
};

struct block_change {
    const struct checksummed_table *table;
    int64_t block;
    struct block_sum difference;
};

struct checksums {
    struct database *db;
    VECTOR(struct checksummed_table) tables; /* by name, in the arena of `db` */

    /* Of the transaction in progress. */
    struct arena arena;
    VECTOR(struct block_change) changes;
    struct map change_by_block;
    size_t expected_rows;
    bool is_incomplete; /* memory ran out */
};

/* Lists the tables. checksums_deinit must follow, also on failure, and before `db` is closed. */
MUST_CHECK struct error *checksums_init(struct checksums *checksums, struct database *db);
void checksums_deinit(struct checksums *checksums);
/* NULL if there is no such table. */
struct checksummed_table *checksums_table(const struct checksums *checksums, const char *name);

/* From now on, database_end stores the checksums of all that its transaction changed. A change that
 * is committed in any other way fails. */
void checksums_follow_changes(struct checksums *checksums);
/* Says that the next statement inserts just these rows, which is several times cheaper than to hear
 * of them from SQLite. Accepts NULL. */
void checksums_expect_rows(struct checksums *checksums, const char *table,
                           const struct column_value *values, size_t row_count);

/* These two take the first block from `*block` on, and leave there the one to go on from. */

/* Stores its checksum, in a transaction that changes nothing else in the table. */
MUST_CHECK struct error *checksums_rebuild(struct checksums *checksums,
                                           const struct checksummed_table *table, int64_t *block);
/* Fails with ERROR_FAILED if its rows cannot be read, or do not match their checksum. */
MUST_CHECK struct error *checksums_verify(struct checksums *checksums,
                                          const struct checksummed_table *table, int64_t *block);
