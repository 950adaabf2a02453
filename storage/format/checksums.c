#define SQLITE_ENABLE_PREUPDATE_HOOK
#include "storage/format/checksums.h"

#include <inttypes.h>
#include <stdlib.h>

#define BLOCK_BITS 10

/* Tables whose first key grows much faster or slower than their bytes. A block is read in one go.
 */
static const struct {
    const char *table;
    int bits;
} block_sizes[] = {
    {"_baselines", 4},         {"_links", 14},         {"_payloads", 6},       {"_postings", 0},
    {"_sample_key_series", 0}, {"_segment_hours", 2},  {"_segments", 18},      {"_set_columns", 5},
    {"_summaries", 0},         {"_summary_blocks", 4}, {"_summary_layers", 4},
};

static struct error *add_table(struct checksums *checksums, struct rows *row)
{
    struct arena *arena = &checksums->db->arena;
    struct checksummed_table table = {.name = text_copy(arena, rows_text(row, 0)).data,
                                      .columns = (size_t)rows_integer(row, 1),
                                      .block_bits = BLOCK_BITS};
    struct text key = rows_text(row, 2);
    if (!table.name || (key.size && !(table.key = text_copy(arena, key).data)))
        return error_no_memory();
    for (size_t i = 0; i < ARRAY_SIZE(block_sizes); i++)
        if (!strcmp(table.name, block_sizes[i].table))
            table.block_bits = block_sizes[i].bits;

    /* A table without a key is read as if all its rows had the key 0. */
    const char *column = table.key ? table.key : "0";
    table.first_from = arena_printf(arena, "SELECT min(%s) >> %d FROM %s WHERE %s >= ?", column,
                                    table.block_bits, table.name, column);
    table.block =
        arena_printf(arena, "SELECT * FROM %s WHERE %s BETWEEN ? AND ?", table.name, column);
    return table.first_from && table.block && vector_push(arena, &checksums->tables, table)
               ? NULL
               : error_no_memory();
}

struct error *checksums_init(struct checksums *checksums, struct database *db)
{
    *checksums = (struct checksums){.db = db};
    struct error *err = NULL;
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db,
        "SELECT own.name, count(*), max(iif(cid = 0 AND pk = 1 AND field.type = 'INTEGER',"
        " field.name, NULL)) FROM sqlite_schema own, pragma_table_info(own.name) field "
        "WHERE own.type = 'table' AND own.name GLOB '_*' AND own.name NOT GLOB '*[^a-z0-9_]*'"
        " AND own.name NOT IN ('_checksums', '_upgrade') GROUP BY 1 ORDER BY 1",
        "");
    while (!err && rows_next(&rows))
        err = add_table(checksums, &rows);
    return err ? err : rows_finish(&rows);
}

static void forget_changes(void *context)
{
    struct checksums *checksums = context;
    arena_deinit(&checksums->arena);
    *checksums = (struct checksums){.db = checksums->db, .tables = checksums->tables};
}

void checksums_deinit(struct checksums *checksums)
{
    struct database *db = checksums->db;
    if (db && db->checksums == checksums) {
        sqlite3_preupdate_hook(db->connection, NULL, NULL);
        sqlite3_commit_hook(db->connection, NULL, NULL);
        sqlite3_rollback_hook(db->connection, NULL, NULL);
        db->checksums = NULL;
        db->before_commit = NULL;
    }
    forget_changes(checksums);
}

static int compare_with_table(const void *name, const void *table)
{
    return strcmp(name, ((const struct checksummed_table *)table)->name);
}

struct checksummed_table *checksums_table(const struct checksums *checksums, const char *name)
{
    return bsearch(name, checksums->tables.items, checksums->tables.count,
                   sizeof(*checksums->tables.items), compare_with_table);
}

/* A NULL adds nothing, so that a column can be added to a table. */
static inline uint64_t hash_column(uint64_t hash, size_t column, const struct column_value *value)
{
    uint64_t seed = hash + (column << 3 | value->type);
    if (value->type == BIND_NULL)
        return hash;
    if (value->type == BIND_INTEGER || value->type == BIND_REAL)
        return XXH3_64bits_withSeed(&value->integer, sizeof(value->integer), seed);
    uint64_t content = XXH3_64bits(value->bytes.data, value->bytes.size);
    return XXH3_64bits_withSeed(&content, sizeof(content), seed);
}

/* SQLite may hand a whole number in a real column over as either type. */
static struct column_value value_of(sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        return INTEGER_COLUMN(sqlite3_value_int64(value));
    if (type == SQLITE_FLOAT) {
        double real = sqlite3_value_double(value);
        int64_t whole = sqlite3_value_int64(value);
        return (double)whole == real ? INTEGER_COLUMN(whole)
                                     : (struct column_value){BIND_REAL, .real = real};
    }
    if (type == SQLITE_NULL)
        return NULL_COLUMN;
    struct text bytes = {sqlite3_value_blob(value), 0};
    bytes.size = bytes.data ? (size_t)sqlite3_value_bytes(value) : 0;
    return type == SQLITE_TEXT ? TEXT_COLUMN(bytes) : BLOB_COLUMN(bytes);
}

static struct block_sum *find_change(struct checksums *checksums, struct checksummed_table *table,
                                     int64_t block)
{
    __auto_type changes = &checksums->changes;
    if (table->last_change >= changes->count || changes->items[table->last_change].table != table ||
        changes->items[table->last_change].block != block) {
        if (!vector_reserve(&checksums->arena, changes, 1))
            return NULL;
        uint32_t *slot = map_slot(&checksums->arena, &checksums->change_by_block,
                                  map_key((uintptr_t)table, (uint64_t)block));
        if (!slot)
            return NULL;
        if (*slot == MAP_ABSENT) {
            *slot = (uint32_t)changes->count;
            changes->items[changes->count++] = (struct block_change){table, block, {0}};
        }
        table->last_change = *slot;
    }
    return &changes->items[table->last_change].difference;
}

/* `sign` is 1 for a row that comes, and -1 for one that goes. */
static void note_row(struct checksums *checksums, struct checksummed_table *table,
                     int64_t first_column, uint64_t hash, int64_t sign)
{
    struct block_sum *sum =
        find_change(checksums, table, table->key ? first_column >> table->block_bits : 0);
    if (!sum) {
        checksums->is_incomplete = true;
        return;
    }
    sum->rows += sign;
    sum->checksum += (uint64_t)sign * hash;
}

static void note_changed_row(struct checksums *checksums, struct checksummed_table *table,
                             int (*get)(sqlite3 *, int, sqlite3_value **), int64_t sign)
{
    uint64_t hash = 0;
    int64_t first_column = 0;
    for (size_t column = 0; column < table->columns; column++) {
        sqlite3_value *stored;
        if (get(checksums->db->connection, (int)column, &stored)) {
            checksums->is_incomplete = true;
            return;
        }
        struct column_value value = value_of(stored);
        hash = hash_column(hash, column, &value);
        if (!column)
            first_column = value.integer;
    }
    note_row(checksums, table, first_column, hash, sign);
}

static void on_change(void *context, sqlite3 *connection, int operation, const char *schema,
                      const char *name, sqlite3_int64 old_id, sqlite3_int64 new_id)
{
    (void)connection, (void)old_id, (void)new_id;
    struct checksums *checksums = context;
    if (checksums->expected_rows) {
        checksums->expected_rows--;
        return;
    }
    struct checksummed_table *table =
        strcmp(schema, "main") ? NULL : checksums_table(checksums, name);
    if (table && operation != SQLITE_INSERT)
        note_changed_row(checksums, table, sqlite3_preupdate_old, -1);
    if (table && operation != SQLITE_DELETE)
        note_changed_row(checksums, table, sqlite3_preupdate_new, 1);
}

void checksums_expect_rows(struct checksums *checksums, const char *name,
                           const struct column_value *values, size_t row_count)
{
    struct checksummed_table *table = checksums ? checksums_table(checksums, name) : NULL;
    if (!table)
        return;
    checksums->expected_rows = row_count;
    for (size_t row = 0; row < row_count; row++, values += table->columns) {
        uint64_t hash = 0;
        for (size_t column = 0; column < table->columns; column++)
            hash = hash_column(hash, column, &values[column]);
        note_row(checksums, table, values[0].integer, hash, 1);
    }
}

static struct error *load_sum(struct database *db, const struct checksummed_table *table,
                              int64_t block, struct block_sum *sum)
{
    struct rows rows =
        rows_start(db, "SELECT row_count, checksum FROM _checksums WHERE name = ? AND block = ?",
                   "ti", text_of(table->name), block);
    *sum = (struct block_sum){0};
    if (rows_next(&rows))
        *sum = (struct block_sum){rows_integer(&rows, 0), (uint64_t)rows_integer(&rows, 1)};
    return rows_finish(&rows);
}

/* A block's checksum goes with its last row, and so does any damage that it showed. */
static struct error *save_sum(struct database *db, const struct checksummed_table *table,
                              int64_t block, struct block_sum sum)
{
    struct text name = text_of(table->name);
    if (!sum.rows)
        return database_run(db, "DELETE FROM _checksums WHERE name = ? AND block = ?", "ti", name,
                            block);
    return database_run(db, "REPLACE INTO _checksums VALUES (?, ?, ?, ?)", "tiii", name, block,
                        sum.rows, sum.checksum);
}

static struct error *save_changes(struct database *db)
{
    struct checksums *checksums = db->checksums;
    if (checksums->is_incomplete)
        return error_no_memory();
    assert(!checksums->expected_rows);
    vector_each (change, &checksums->changes) {
        struct block_sum sum;
        struct error *err = load_sum(db, change->table, change->block, &sum);
        sum.rows += change->difference.rows;
        sum.checksum += change->difference.checksum;
        if (err || (err = save_sum(db, change->table, change->block, sum)))
            return err;
    }
    forget_changes(checksums);
    return NULL;
}

static int has_unsaved_changes(void *context)
{
    const struct checksums *checksums = context;
    return checksums->changes.count || checksums->is_incomplete;
}

void checksums_follow_changes(struct checksums *checksums)
{
    struct database *db = checksums->db;
    db->checksums = checksums;
    db->before_commit = save_changes;
    sqlite3_preupdate_hook(db->connection, on_change, checksums);
    sqlite3_commit_hook(db->connection, has_unsaved_changes, checksums);
    sqlite3_rollback_hook(db->connection, forget_changes, checksums);
}

static struct error *lower_to_result(struct rows rows, int64_t from, int64_t *lowest)
{
    /* A damaged table may give a row that it was not asked for. */
    if (rows_next(&rows) && !rows_is_null(&rows, 0))
        *lowest = MIN(*lowest, MAX(rows_integer(&rows, 0), from));
    return rows_finish(&rows);
}

/* Moves on to the first block that has rows or a checksum. */
static struct error *find_block(struct database *db, const struct checksummed_table *table,
                                int64_t *block)
{
    int64_t from = MAX(*block, INT64_MIN >> table->block_bits);
    *block = CHECKSUM_END;
    if (from > INT64_MAX >> table->block_bits)
        return NULL;
    struct error *err = lower_to_result(
        rows_start(db, "SELECT min(block) FROM _checksums WHERE name = ? AND block >= ?", "ti",
                   text_of(table->name), from),
        from, block);
    if (err)
        return err;
    int64_t first_key = from * (INT64_C(1) << table->block_bits);
    err = lower_to_result(rows_start(db, table->first_from, "i", first_key), from, block);
    if (*block > INT64_MAX >> table->block_bits)
        *block = CHECKSUM_END;
    return err;
}

static int64_t last_key_of(const struct checksummed_table *table, int64_t block)
{
    return (int64_t)((((uint64_t)block + 1) << table->block_bits) - 1);
}

static int64_t first_key_of(const struct checksummed_table *table, int64_t block)
{
    return (int64_t)((uint64_t)block << table->block_bits);
}

static struct error *sum_rows(struct database *db, const struct checksummed_table *table,
                              int64_t block, struct block_sum *sum)
{
    struct rows rows =
        rows_start(db, table->block, "ii", first_key_of(table, block), last_key_of(table, block));
    for (*sum = (struct block_sum){0}; rows_next(&rows); sum->rows++) {
        uint64_t hash = 0;
        for (size_t column = 0; column < table->columns; column++) {
            struct column_value value = value_of(sqlite3_column_value(rows.statement, (int)column));
            hash = hash_column(hash, column, &value);
        }
        sum->checksum += hash;
    }
    return rows_finish(&rows);
}

struct error *checksums_rebuild(struct checksums *checksums, const struct checksummed_table *table,
                                int64_t *block)
{
    struct block_sum sum;
    struct error *err;
    if ((err = find_block(checksums->db, table, block)) || *block == CHECKSUM_END ||
        (err = sum_rows(checksums->db, table, *block, &sum)))
        return err;
    return save_sum(checksums->db, table, (*block)++, sum);
}

static struct error *name_block(const struct checksummed_table *table, int64_t block,
                                const char *fault)
{
    if (!table->key || block == CHECKSUM_END)
        return error_new(ERROR_FAILED, "rows of %s %s", table->name, fault);
    return error_new(ERROR_FAILED, "rows of %s with %s from %" PRId64 " to %" PRId64 " %s",
                     table->name, table->key, first_key_of(table, block), last_key_of(table, block),
                     fault);
}

struct error *checksums_verify(struct checksums *checksums, const struct checksummed_table *table,
                               int64_t *block)
{
    struct database *db = checksums->db;
    struct block_sum stored = {0}, found = {0};
    int64_t current = *block;
    struct error *err = find_block(db, table, &current);
    if (!err && current != CHECKSUM_END && !(err = load_sum(db, table, current, &stored)))
        err = sum_rows(db, table, current, &found);
    if (err && err->code != ERROR_FAILED)
        return err;

    *block = saturating_add(current, 1);
    if (err) {
        error_destroy(err);
        return name_block(table, current, "cannot be read");
    }
    if (stored.rows == found.rows && stored.checksum == found.checksum)
        return NULL;
    return name_block(table, current, "are not as they were written");
}
