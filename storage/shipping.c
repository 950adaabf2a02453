#include "storage/shipping.h"

static struct shipping_position position_at(const struct rows *rows, int column)
{
    return (struct shipping_position){(uint64_t)rows_integer(rows, column),
                                      (uint64_t)rows_integer(rows, column + 1)};
}

struct error *shipping_load(struct database *db, struct shipping_cursor *cursor)
{
    SCOPED(rows_deinit)
    struct rows rows =
        rows_start(db,
                   "SELECT destination, next_part, symbols, coalesce(durable_part, next_part),"
                   " coalesce(durable_symbols, symbols) FROM _shipping",
                   "");
    *cursor = (struct shipping_cursor){0};
    if (rows_next(&rows))
        *cursor = (struct shipping_cursor){(uint64_t)rows_integer(&rows, 0), position_at(&rows, 1),
                                           position_at(&rows, 3)};
    return rows_finish(&rows);
}

struct error *shipping_save(struct database *db, const struct shipping_cursor *cursor)
{
    return database_run(db, "REPLACE INTO _shipping VALUES (1, ?, ?, ?, ?, ?)", "iiiii",
                        cursor->destination, cursor->shipped.next_part, cursor->shipped.symbols,
                        cursor->durable.next_part, cursor->durable.symbols);
}

struct error *shipping_backlog(struct database *db, const struct shipping_cursor *cursor,
                               int64_t *arrival)
{
    return database_integer(
        db, arrival,
        "SELECT arrival FROM _windows WHERE id ="
        " (SELECT id - window_offset FROM _parts WHERE id >= ? ORDER BY id LIMIT 1)",
        "i", cursor->shipped.next_part);
}

struct error *shipping_next_names(struct database *db, struct shipping_cursor *cursor,
                                  struct arena *arena, u64_vector *locations)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db,
                                  "SELECT id, naming FROM _location_symbols WHERE naming ="
                                  " (SELECT min(naming) FROM _location_symbols WHERE naming > ?)",
                                  "i", cursor->shipped.symbols);
    while (rows_next(&rows)) {
        if (!vector_push(arena, locations, (uint64_t)rows_integer(&rows, 0)))
            return arena_error(arena);
        cursor->shipped.symbols = (uint64_t)rows_integer(&rows, 1);
    }
    return rows_finish(&rows);
}

struct error *shipping_previous_dump(struct database *db, uint64_t profile, int64_t *taken)
{
    return database_integer(db, taken, "SELECT previous FROM _dumps WHERE id = ?", "i", profile);
}

struct error *shipping_has_deletion(struct database *db, uint64_t deletion, bool *has)
{
    int64_t found;
    struct error *err = database_integer(
        db, &found, "SELECT 1 FROM _applied_deletions WHERE deletion = ?", "i", deletion);
    *has = found;
    return err;
}

struct error *shipping_add_deletion(struct database *db, uint64_t deletion)
{
    return database_run(db, "INSERT OR IGNORE INTO _applied_deletions VALUES (?)", "i", deletion);
}
