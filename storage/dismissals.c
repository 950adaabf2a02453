#include "storage/dismissals.h"

#include "storage/sqlite/database.h"

struct error *dismissals_load(struct database *db, struct arena *arena,
                              dismissal_vector *dismissals)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(db, "SELECT finding, time FROM _dismissals", "");
    while (rows_next(&rows)) {
        struct dismissal dismissal = {(uint64_t)rows_integer(&rows, 0), rows_integer(&rows, 1)};
        if (!vector_push(arena, dismissals, dismissal))
            return arena_error(arena);
    }
    return rows_finish(&rows);
}

struct error *dismissal_save(struct database *db, void *context)
{
    const struct dismissal *dismissal = context;
    struct error *err =
        database_run(db, "DELETE FROM _dismissals WHERE finding = ?", "i", dismissal->id);
    if (err || !dismissal->time)
        return err;
    return database_run(db, "INSERT INTO _dismissals (finding, time) VALUES (?, ?)", "ii",
                        dismissal->id, dismissal->time);
}
