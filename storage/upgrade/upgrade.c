#include "storage/upgrade/upgrade.h"

#include "storage/format/backfill.h"
#include "storage/format/definitions.h"
#include "storage/read/reader.h"

#define BACKFILL(name, table) backfill_fn name##_backfill;
#include "storage/upgrade/backfills.def"
#undef BACKFILL

static struct error *renew_views(const struct backfill *backfill)
{
    reader_end(backfill->reader);
    return definitions_renew_views(backfill->db);
}

static const struct backfill_entry {
    const char *name;
    backfill_fn *run;
    const char *add_step, *first_from; /* SQL */
} backfills[] = {
#define ENTRY(name, run, table)                                                                    \
    {name, run,                                                                                    \
     "INSERT INTO _upgrade SELECT NULL, ?, 1, first, first, (SELECT max(id) FROM " table ")"       \
     " FROM (SELECT min(id) AS first FROM " table ") WHERE first IS NOT NULL",                     \
     "SELECT min(id) FROM " table " WHERE id >= ?"},
#define BACKFILL(name, table) ENTRY(#name, name##_backfill, table)
#include "storage/upgrade/backfills.def"
    /* The new views rest on all the others. */
    ENTRY("views", renew_views, "(SELECT 0 AS id)")
#undef BACKFILL
#undef ENTRY
};

static struct error *add_checksum_steps(struct database *db)
{
    SCOPED(checksums_deinit) struct checksums checksums;
    struct error *err = checksums_init(&checksums, db);
    for (size_t i = 0; i < checksums.tables.count && !err; i++) {
        const struct checksummed_table *table = &checksums.tables.items[i];
        const char *key = table->key ? table->key : "0";
        char sql[512];
        snprintf(sql, sizeof(sql),
                 "INSERT INTO _upgrade SELECT NULL, '%s', 0, first, first,"
                 " (SELECT max(%s) >> %d FROM %s) FROM (SELECT min(%s) >> %d AS first FROM %s) "
                 "WHERE first IS NOT NULL",
                 table->name, key, table->block_bits, table->name, key, table->block_bits,
                 table->name);
        err = database_script(db, sql);
    }
    return err;
}

static struct error *plan(struct database *db)
{
    struct error *err;
    if ((err = definitions_add_format_2(db)) || (err = definitions_renew_statistics(db)) ||
        (err = database_script(
             db, "UPDATE _store SET checksummed_from = (SELECT max(id) + 1 FROM _parts)")))
        return err;
    for (size_t i = 0; i < ARRAY_SIZE(backfills); i++)
        if ((err = database_run(db, backfills[i].add_step, "t", text_of(backfills[i].name))))
            return err;
    return add_checksum_steps(db);
}

struct error *upgrade_begin(struct database *db)
{
    struct error *err = database_begin(db);
    return error_wrap(database_end(db, err ? err : plan(db)), "cannot upgrade it to format 2");
}

struct error *upgrade_state(struct database *db, struct upgrade_state *state)
{
    struct rows rows = rows_start(db,
                                  "SELECT count(*), max(is_backfill AND next <= last),"
                                  " total(1.0 * (next - first) / (last + 1 - first)) / count(*) "
                                  "FROM _upgrade",
                                  "");
    *state = (struct upgrade_state){0};
    if (rows_next(&rows))
        *state = (struct upgrade_state){rows_integer(&rows, 0), rows_integer(&rows, 1),
                                        sqlite3_column_double(rows.statement, 2)};
    return rows_finish(&rows);
}

struct step {
    int64_t id, next, last;
    bool is_backfill;
    char name[64];
};

/* Its id is 0 if all are done. */
static struct error *find_step(struct database *db, struct step *step)
{
    struct rows rows = rows_start(
        db, "SELECT id, next, last, is_backfill, name FROM _upgrade WHERE next <= last LIMIT 1",
        "");
    *step = (struct step){0};
    if (rows_next(&rows)) {
        *step = (struct step){rows_integer(&rows, 0), rows_integer(&rows, 1),
                              rows_integer(&rows, 2), rows_integer(&rows, 3), ""};
        struct text name = rows_text(&rows, 4);
        snprintf(step->name, sizeof(step->name), "%.*s", TEXT_ARGS(name));
    }
    return rows_finish(&rows);
}

static struct error *backfill_some(struct database *db, struct hash_index *hash_index,
                                   struct step *step, int64_t deadline)
{
    const struct backfill_entry *entry = backfills;
    while (strcmp(entry->name, step->name) != 0)
        if (++entry == backfills + ARRAY_SIZE(backfills))
            return database_damaged("step of the upgrade", (uint64_t)step->id);

    struct backfill backfill = {.hash_index = hash_index, .db = db};
    struct error *err = reader_borrow(db->connection, &backfill.reader);
    while (!err && step->next <= step->last) {
        int64_t first;
        if ((err = database_integer(db, &first, entry->first_from, "i", step->next)) ||
            (err = reader_begin(backfill.reader)))
            break;
        backfill.first = (uint64_t)MIN(MAX(first, step->next), step->last);
        backfill.last = MIN(backfill.first | ((1 << BACKFILL_BITS) - 1), (uint64_t)step->last);
        err = entry->run(&backfill);
        step->next = (int64_t)backfill.last + 1;
        if (clock_monotonic() > deadline)
            break;
    }
    reader_close(backfill.reader);
    return err;
}

static struct error *add_some_checksums(struct checksums *checksums, struct step *step,
                                        int64_t deadline)
{
    const struct checksummed_table *table = checksums_table(checksums, step->name);
    if (!table)
        return database_damaged("step of the upgrade", (uint64_t)step->id);
    struct error *err;
    do
        err = checksums_rebuild(checksums, table, &step->next);
    while (!err && step->next <= step->last && clock_monotonic() < deadline);
    return err;
}

static struct error *work(struct database *db, struct hash_index *hash_index,
                          struct checksums *checksums, int64_t deadline)
{
    struct step step;
    struct error *err = find_step(db, &step);
    /* Checksums are worked out only in a transaction that changes no rows. */
    bool is_backfilling = step.is_backfill;
    while (!err && step.id && step.is_backfill == is_backfilling) {
        if ((err = is_backfilling ? backfill_some(db, hash_index, &step, deadline)
                                  : add_some_checksums(checksums, &step, deadline)) ||
            (err = database_run(db, "UPDATE _upgrade SET next = min(?, last + 1) WHERE id = ?",
                                "ii", step.next, step.id)))
            return error_wrap(err, "%s", step.name);
        if (clock_monotonic() > deadline)
            return NULL;
        err = find_step(db, &step);
    }
    return err || step.id ? err : database_run(db, "DELETE FROM _upgrade", "");
}

struct error *upgrade_step(struct database *db, struct hash_index *hash_index,
                           struct checksums *checksums, int64_t time)
{
    struct error *err = database_begin(db);
    if (!err)
        err = work(db, hash_index, checksums, clock_monotonic() + time);
    return hash_index ? hash_index_end(hash_index, err) : database_end(db, err);
}
