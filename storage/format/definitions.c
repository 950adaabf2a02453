#include "storage/format/definitions.h"

#include "base/embedded.h"
#include "storage/format/checksums.h"
#include "storage/format/schema.h"

#include <ctype.h>

extern const struct embedded_file format_1_files[], format_2_files[], view_files[],
    statistics_files[];

static struct error *run_files(struct database *db, const struct embedded_file *files)
{
    struct error *err = NULL;
    for (const struct embedded_file *file = files; file->name && !err; file++)
        err = error_wrap(database_script(db, file->data), "%s", file->name);
    return err;
}

struct error *definitions_add_format_2(struct database *db)
{
    struct error *err = run_files(db, format_2_files);
    return err ? err : database_script(db, "PRAGMA user_version = 2");
}

/* A user's own views stay. Ours have an underscore in front, or are in the files. */
static bool is_our_view(struct text name)
{
    char heading[128];
    snprintf(heading, sizeof(heading), "CREATE VIEW %.*s AS", TEXT_ARGS(name));
    bool found = text_starts_with(name, "_");
    for (const struct embedded_file *file = view_files; file->name && !found; file++)
        found = strstr(file->data, heading);
    return found;
}

struct error *definitions_renew_views(struct database *db)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    VECTOR(struct text) drops = {0};
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db, "SELECT name, format('DROP VIEW \"%w\"', name) FROM sqlite_schema WHERE type = 'view'",
        "");
    while (rows_next(&rows)) {
        struct text drop = text_copy(&arena, rows_text(&rows, 1));
        if (!drop.data || (is_our_view(rows_text(&rows, 0)) && !vector_push(&arena, &drops, drop)))
            return error_no_memory();
    }
    struct error *err = rows_finish(&rows);
    for (size_t i = 0; i < drops.count && !err; i++)
        err = database_script(db, drops.items[i].data);
    return err ? err : run_files(db, view_files);
}

/* Analyzing sqlite_schema makes the table of statistics if there is none, and loads it. */
struct error *definitions_renew_statistics(struct database *db)
{
    struct error *err;
    if ((err = database_script(db, "ANALYZE sqlite_schema;"
                                   "DELETE FROM sqlite_stat1 WHERE tbl GLOB '_*'")) ||
        (err = run_files(db, statistics_files)))
        return err;
    return database_script(db, "ANALYZE sqlite_schema");
}

static struct error *build_model(struct database *model)
{
    /* The default cache is for stock clients: a join with `stacks` would thrash their own 2 MB. */
    char pragmas[256];
    snprintf(pragmas, sizeof(pragmas),
             "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = %d;"
             "PRAGMA default_cache_size = 8192; BEGIN",
             SCHEMA_PAGE_SIZE, SCHEMA_APPLICATION_ID);
    struct error *err;
    if (sqlite3_open(":memory:", &model->connection))
        return error_no_memory();
    if ((err = database_script(model, pragmas)) || (err = run_files(model, format_1_files)) ||
        (err = definitions_add_format_2(model)) || (err = run_files(model, view_files)))
        return err;
    return database_end(model, definitions_renew_statistics(model));
}

static struct error *add_checksums(struct database *db)
{
    SCOPED(checksums_deinit) struct checksums checksums;
    struct error *err = checksums_init(&checksums, db);
    for (size_t i = 0; i < checksums.tables.count && !err; i++)
        for (int64_t block = INT64_MIN; block != CHECKSUM_END && !err;)
            err = checksums_rebuild(&checksums, &checksums.tables.items[i], &block);
    return err;
}

/* Choosing auto_vacuum is a commit of its own. So that a crash leaves a file either empty or whole,
 * the schema is built in memory and copied over in one transaction. */
struct error *definitions_create(struct database *db)
{
    SCOPED(database_close) struct database model = {0};
    struct error *err;
    if ((err = build_model(&model)) || (err = add_checksums(&model)))
        return err;
    sqlite3_backup *copy = sqlite3_backup_init(db->connection, "main", model.connection, "main");
    if (!copy)
        return database_error(db);
    int status = sqlite3_backup_step(copy, -1);
    sqlite3_backup_finish(copy);
    return status == SQLITE_DONE ? NULL
                                 : error_new(ERROR_UNAVAILABLE, "%s", sqlite3_errstr(status));
}

/* Of the views and statistics, in any order. */
static struct error *hash_replaceable(struct database *db, uint64_t *hash)
{
    int64_t has_statistics;
    struct error *err = database_integer(
        db, &has_statistics, "SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat1'", "");
    *hash = 0;
    if (err || !has_statistics)
        return err;
    struct rows rows = rows_start(db,
                                  "SELECT sql FROM sqlite_schema WHERE type = 'view' UNION ALL "
                                  "SELECT format('%s %s %s', tbl, idx, stat) FROM sqlite_stat1",
                                  "");
    while (rows_next(&rows))
        *hash += hash_text(rows_text(&rows, 0)).low;
    return rows_finish(&rows);
}

struct error *definitions_restore(struct database *db, bool views)
{
    uint64_t before, after;
    struct error *err;
    if ((err = database_begin(db)) || (err = hash_replaceable(db, &before)) ||
        (views && (err = definitions_renew_views(db))) ||
        (err = definitions_renew_statistics(db)) || (err = hash_replaceable(db, &after)) ||
        before != after)
        return database_end(db, err);
    err = database_run(db, "ROLLBACK", "");
    return err ? database_end(db, err) : NULL;
}

/* Takes the next character of a statement, past comments and white space. 0 at its end. */
static char next_significant(struct text *sql)
{
    while (sql->size) {
        if (text_starts_with(*sql, "--")) {
            text_cut(sql, '\n');
            continue;
        }
        char character = *sql->data;
        *sql = (struct text){sql->data + 1, sql->size - 1};
        if (!isspace((unsigned char)character))
            return character;
    }
    return 0;
}

/* A table keeps the comments of the release that made it. */
static bool is_same_table(struct text a, struct text b)
{
    for (char character; (character = next_significant(&a)) == next_significant(&b);)
        if (!character)
            return true;
    return false;
}

struct error *definitions_compare(struct database *db,
                                  void (*report)(void *context, struct text name), void *context)
{
    SCOPED(database_close) struct database model = {0};
    struct error *err = build_model(&model);
    if (err)
        return err;
    SCOPED(rows_deinit)
    struct rows wanted = rows_start(&model,
                                    "SELECT name, sql, type = 'table' FROM sqlite_schema "
                                    "WHERE sql IS NOT NULL AND name != 'sqlite_stat1'",
                                    "");
    while (!err && rows_next(&wanted)) {
        struct text name = rows_text(&wanted, 0), sql = rows_text(&wanted, 1);
        struct rows found =
            rows_start(db, "SELECT sql FROM sqlite_schema WHERE name = ?", "t", name);
        bool is_same = rows_next(&found) && (rows_integer(&wanted, 2) ? is_same_table : text_equal)(
                                                sql, rows_text(&found, 0));
        if (!(err = rows_finish(&found)) && !is_same)
            report(context, name);
    }
    return err ? err : rows_finish(&wanted);
}
