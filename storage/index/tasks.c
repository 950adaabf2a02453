#include "storage/index/tasks.h"

struct error *index_task_add(struct database *db, enum index_task kind, uint64_t number)
{
    return database_run(db, "INSERT OR IGNORE INTO _index_tasks VALUES (?, ?)", "ii", (int64_t)kind,
                        number);
}

struct error *index_task_remove(struct database *db, enum index_task kind, uint64_t number)
{
    return database_run(db, "DELETE FROM _index_tasks WHERE kind = ? AND number = ?", "ii",
                        (int64_t)kind, number);
}

struct error *index_tasks_list(struct database *db, struct arena *arena, enum index_task kind,
                               u64_vector *numbers)
{
    return index_collect(
        rows_start(db, "SELECT number FROM _index_tasks WHERE kind = ? ORDER BY number", "i",
                   (int64_t)kind),
        arena, numbers);
}

struct error *index_invalidate(struct database *db, uint64_t profile)
{
    struct error *err = index_task_add(db, TASK_INDEX_EPOCH, profile >> EPOCH_BITS);
    return err ? err : index_task_add(db, TASK_PRUNE_BLOCK, profile >> EPOCH_BITS >> BLOCK_BITS);
}

struct error *index_collect(struct rows rows, struct arena *arena, u64_vector *numbers)
{
    while (rows_next(&rows))
        if (!vector_push(arena, numbers, (uint64_t)rows_integer(&rows, 0)))
            rows.error = arena_error(arena);
    return rows_finish(&rows);
}
