#include "storage/symbols.h"

/* 15 seconds, four times as long after each further failure, and at most a day. */
#define BACK_OFF "min(15 << 2 * min(failures, 8), 86400) * 1000000000"

#define FILE_COLUMNS                                                                               \
    "path, stamp, size, gnu, go, htlhash, supplement, quality, layout, fresh, problem"

static struct error *read_files(struct rows *rows, struct arena *arena, symbol_file_vector *files)
{
    while (rows_next(rows)) {
        struct symbol_file file = {
            .path = text_copy(arena, rows_text(rows, 0)),
            .stamp = rows_integer(rows, 1),
            .size = rows_integer(rows, 2),
            .gnu = text_copy(arena, rows_text(rows, 3)),
            .go = text_copy(arena, rows_text(rows, 4)),
            .htlhash = text_copy(arena, rows_text(rows, 5)),
            .supplement = text_copy(arena, rows_text(rows, 6)),
            .quality = rows_integer(rows, 7),
            .layout = text_copy(arena, rows_text(rows, 8)),
            .fresh = rows_integer(rows, 9),
            .problem = text_copy(arena, rows_text(rows, 10)),
            .direct = rows_integer(rows, 11),
        };
        if (arena->failure || !vector_push(arena, files, file))
            return arena_error(arena);
    }
    return rows_finish(rows);
}

struct error *symbol_files_all(struct database *db, struct arena *arena, symbol_file_vector *files)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, "SELECT " FILE_COLUMNS ", 0 FROM _symbol_files", "");
    return read_files(&rows, arena, files);
}

struct error *symbol_files_matching(struct database *db, struct text gnu, struct text go,
                                    struct text htlhash, struct arena *arena,
                                    symbol_file_vector *files)
{
    /* Where both sides have a GNU id, it decides: a Go id survives relinking with other C code. */
    static const char sql[] =
        "WITH found AS (SELECT path, gnu, go FROM _symbol_files"
        "               WHERE gnu = ?1 OR htlhash IN (?1, ?3)"
        "                  OR go = ?2 AND (gnu IS NULL OR ?1 IS NULL))"
        "SELECT " FILE_COLUMNS ", path IN (SELECT path FROM found) FROM _symbol_files "
        "WHERE path IN (SELECT path FROM found) OR gnu IN (SELECT gnu FROM found)"
        "   OR go IN (SELECT go FROM found WHERE gnu IS NULL) AND gnu IS NULL "
        "ORDER BY quality DESC, size DESC, fresh";
    SCOPED(rows_deinit) struct rows rows = rows_start(db, sql, "TTT", gnu, go, htlhash);
    return read_files(&rows, arena, files);
}

struct error *symbol_files_near_fresh(struct database *db, struct arena *arena,
                                      symbol_file_vector *files)
{
    static const char sql[] =
        "WITH new AS (SELECT gnu, go FROM _symbol_files WHERE fresh),"
        "     builds AS (SELECT gnu, go FROM _symbol_files"
        "                WHERE fresh OR supplement IN (SELECT gnu FROM new))"
        "SELECT " FILE_COLUMNS ", 0 FROM _symbol_files "
        "WHERE fresh OR supplement IN (SELECT gnu FROM new)"
        "   OR gnu IN (SELECT gnu FROM builds) OR go IN (SELECT go FROM builds)";
    SCOPED(rows_deinit) struct rows rows = rows_start(db, sql, "");
    return read_files(&rows, arena, files);
}

struct error *symbol_files_put(struct database *db, const struct symbol_file *file)
{
    return database_run(
        db, "REPLACE INTO _symbol_files (" FILE_COLUMNS ") VALUES (?,?,?,?,?,?,?,?,?,1,?)",
        "biiTTTTiBT", file->path, file->stamp, file->size, file->gnu, file->go, file->htlhash,
        file->supplement, file->quality, file->layout, file->problem);
}

struct error *symbol_files_remove(struct database *db, struct text path)
{
    return database_run(db, "DELETE FROM _symbol_files WHERE path = ?", "b", path);
}

struct error *symbol_files_fail(struct database *db, struct text path, struct text problem,
                                int64_t now)
{
    struct error *err =
        database_run(db,
                     "UPDATE _symbol_files SET problem = ?, failures = failures + 1, fresh = 0,"
                     "  retry_at = ? + " BACK_OFF " WHERE path = ?",
                     "tib", problem, now, path);
    if (err)
        return err;
    return database_run(
        db,
        "UPDATE _symbol_files AS other SET fresh = 1 FROM _symbol_files AS failed "
        "WHERE failed.path = ? AND other.problem IS NULL AND (other.gnu = failed.gnu"
        "  OR other.go = failed.go OR other.htlhash = failed.htlhash)",
        "b", path);
}

struct error *symbol_files_retry(struct database *db, int64_t now)
{
    return database_run(
        db,
        "UPDATE _symbol_files SET problem = NULL, retry_at = NULL, fresh = 1 WHERE retry_at <= ?",
        "i", now);
}

struct error *symbol_progress_read(struct database *db, int64_t now,
                                   struct symbol_progress *progress)
{
    static const char sql[] =
        "SELECT cursor, (SELECT max(id) FROM _locations), servers, files, fresh, due "
        "FROM _symbol_progress, (SELECT count(*) AS files, max(fresh) AS fresh,"
        "                               min(retry_at) <= ? AS due FROM _symbol_files)";
    SCOPED(rows_deinit) struct rows rows = rows_start(db, sql, "i", now);
    *progress = (struct symbol_progress){0};
    if (rows_next(&rows))
        *progress = (struct symbol_progress){
            .cursor = rows_integer(&rows, 0),
            .last_location = rows_integer(&rows, 1),
            .servers = rows_integer(&rows, 2),
            .has_files = rows_integer(&rows, 3),
            .has_fresh = rows_integer(&rows, 4),
            .has_due_retries = rows_integer(&rows, 5),
        };
    return rows_finish(&rows);
}

struct error *symbol_progress_advance(struct database *db, uint64_t cursor)
{
    struct error *err =
        database_run(db, "UPDATE _symbol_progress SET cursor = max(cursor, ?)", "i", cursor);
    return err ? err : database_run(db, "UPDATE _symbol_files SET fresh = 0 WHERE fresh", "");
}

struct error *symbol_progress_set_servers(struct database *db, int64_t servers)
{
    struct error *err = database_run(db, "UPDATE _symbol_progress SET servers = ?", "i", servers);
    if (err)
        return err;
    return database_run(db, "UPDATE _symbol_lookups SET problem = NULL, failures = 0, retry_at = 0",
                        "");
}

struct error *bare_locations_read(struct database *db, uint64_t after, uint64_t last,
                                  struct arena *arena, bare_location_vector *locations)
{
    static const char sql[] = "SELECT id, mapping_id, address FROM _locations "
                              "WHERE id > ? AND id <= ? AND function_id IS NULL AND mapping_id";
    SCOPED(rows_deinit) struct rows rows = rows_start(db, sql, "ii", after, last);
    while (rows_next(&rows))
        if (!vector_push(arena, locations,
                         (struct bare_location){rows_integer(&rows, 0), rows_integer(&rows, 1),
                                                rows_integer(&rows, 2)}))
            return arena_error(arena);
    return rows_finish(&rows);
}

struct error *symbol_lookups_want(struct database *db, struct text gnu, uint64_t mapping)
{
    return database_run(db,
                        "INSERT INTO _symbol_lookups (gnu, mapping_id) VALUES (?1, ?2) "
                        "ON CONFLICT DO UPDATE SET mapping_id = ?2 WHERE mapping_id < ?2",
                        "ti", gnu, mapping);
}

static struct error *read_text(struct rows *rows, struct arena *arena, struct text *text)
{
    *text = text_copy(arena, rows_next(rows) ? rows_text(rows, 0) : TEXT(""));
    return text->data ? rows_finish(rows) : arena_error(arena);
}

struct error *symbol_lookups_next(struct database *db, int64_t now, int64_t enough,
                                  struct arena *arena, struct text *gnu)
{
    static const char sql[] =
        "SELECT gnu FROM _symbol_lookups AS l WHERE retry_at <= ?"
        "  AND NOT EXISTS (SELECT 1 FROM _symbol_files"
        "                  WHERE gnu = l.gnu AND quality >= ? AND problem IS NULL)"
        "  AND mapping_id IN (SELECT id FROM _mappings) "
        "ORDER BY retry_at LIMIT 1";
    SCOPED(rows_deinit) struct rows rows = rows_start(db, sql, "ii", now, enough);
    return read_text(&rows, arena, gnu);
}

struct error *symbol_lookups_defer(struct database *db, struct text gnu, struct text problem,
                                   int64_t now)
{
    return database_run(db,
                        "UPDATE _symbol_lookups SET problem = ?, failures = failures + 1,"
                        "  retry_at = ? + " BACK_OFF " WHERE gnu = ?",
                        "Tit", problem, now, gnu);
}

struct error *symbol_lookups_problem(struct database *db, struct text gnu, struct arena *arena,
                                     struct text *problem)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db, "SELECT problem FROM _symbol_lookups WHERE gnu = ?", "t", gnu);
    return read_text(&rows, arena, problem);
}

struct error *symbol_lookups_prune(struct database *db)
{
    return database_run(
        db, "DELETE FROM _symbol_lookups WHERE mapping_id NOT IN (SELECT id FROM _mappings)", "");
}
