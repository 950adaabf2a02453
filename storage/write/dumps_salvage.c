#include "storage/write/dumps_salvage.h"

#include "storage/write/dump_values.h"

/* No fingerprint covers increases, so each must at least lie within what was sent. */
static bool are_believable(const struct dump_values *old, const struct dump_values *new)
{
    if (old->current.count != new->sent.count)
        return false;
    for (size_t i = 0; i < new->sent.count; i++)
        if (old->current.items[i] < 0 || old->current.items[i] > new->sent.items[i].value)
            return false;
    return true;
}

static struct error *copy_increases(struct amender *from, struct amender *to, uint64_t old_profile,
                                    uint64_t new_profile, int64_t previous)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct dump_values old, new;
    struct error *err;
    if ((err = dump_values_read(from, &arena, old_profile, 0, &old)) ||
        (err = dump_values_read(to, &arena, new_profile, 0, &new)) || !are_believable(&old, &new) ||
        (err = dump_values_write(to, &arena, &new, old.current.items)))
        return err;
    return database_run(to->db, "UPDATE _dumps SET previous = ? WHERE id = ?", "ii", previous,
                        new_profile);
}

static struct error *copy_dumps(struct amender *from, struct amender *to)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(from->db,
                                  "SELECT id, stream, start, taken, total, previous FROM _dumps "
                                  "WHERE previous IS NOT NULL",
                                  "");
    struct error *err = NULL;
    while (!err && rows_next(&rows)) {
        int64_t profile, previous = rows_integer(&rows, 5);
        err = database_integer(to->db, &profile,
                               "SELECT id FROM _dumps WHERE (stream, start, taken, total) ="
                               " (?, ?, ?, ?) AND (previous IS NULL OR previous < ?)"
                               " AND ?5 < ?3",
                               "iiiii", rows_integer(&rows, 1), rows_integer(&rows, 2),
                               rows_integer(&rows, 3), rows_integer(&rows, 4), previous);
        if (!err && profile)
            err = copy_increases(from, to, (uint64_t)rows_integer(&rows, 0), (uint64_t)profile,
                                 previous);
    }
    return err ? err : rows_finish(&rows);
}

static struct error *copy_baselines(struct database *from, struct database *to)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        from, "SELECT stream, start, taken, written, counters FROM _baselines ORDER BY id", "");
    struct error *err = NULL;
    while (!err && rows_next(&rows))
        err =
            database_run(to, "REPLACE INTO _baselines VALUES (NULL, ?, ?, ?, ?, coalesce(?, x''))",
                         "iiiiB", rows_integer(&rows, 0), rows_integer(&rows, 1),
                         rows_integer(&rows, 2), rows_integer(&rows, 3), rows_text(&rows, 4));
    return err ? err : rows_finish(&rows);
}

struct error *dumps_salvage(struct database *db, void *old)
{
    SCOPED(amender_deinit) struct amender from;
    SCOPED(amender_deinit) struct amender to;
    amender_init(&from, old, NULL);
    amender_init(&to, db, NULL);
    struct error *err = copy_dumps(&from, &to);
    return err ? err : copy_baselines(old, db);
}
