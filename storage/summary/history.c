#include "storage/summary/history.h"

#include "storage/summary/changes.h"
#include "storage/summary/erase.h"

/* Trimming rewrites a block, so this much must have expired. */
#define TRIM_AFTER DAY

#define HISTORY_BLOCKS                                                                             \
    "SELECT id FROM _summary_blocks block INDEXED BY _summary_blocks_of_history "                  \
    "WHERE history AND parent >= 0 AND "

struct error *history_set(struct database *db, int64_t duration)
{
    return database_change(db, "UPDATE _summary_state SET history = ?1 WHERE history != ?1", "i",
                           duration);
}

/* Sets the task, unless it is set already or the query finds no block. */
static struct error *consider(struct rows rows, enum history_action action,
                              struct history_task *task)
{
    if (!task->action && rows_next(&rows)) {
        task->action = action;
        task->block = (uint64_t)rows_integer(&rows, 0);
    }
    return rows_finish(&rows);
}

/* A date in the future is a stray one, so such a block ages from its arrival. */
static struct error *find_expired(struct database *db, int64_t now, struct history_task *task)
{
    struct error *err;
    if ((err = consider(rows_start(db,
                                   HISTORY_BLOCKS
                                   "has_children = 0 AND latest < ?1 UNION ALL " HISTORY_BLOCKS
                                   "has_children = 0 AND latest > ?2"
                                   " AND arrival < ?1",
                                   "ii", task->limit, now),
                        HISTORY_DROP, task)))
        return err;
    int64_t overdue = task->limit - TRIM_AFTER;
    return consider(rows_start(db,
                               HISTORY_BLOCKS "has_children = 0 AND latest < ? AND earliest < ?",
                               "ii", overdue + level_shapes[LEVEL_MONTH].period, overdue),
                    HISTORY_TRIM, task);
}

struct error *history_find_task(struct database *db, struct history_task *task)
{
    struct summary_state state;
    int64_t now = clock_unix();
    struct error *err = summary_state_read(db, &state);
    *task = (struct history_task){.limit = MAX(now - state.history, INT64_MIN / 2)};
    if (err ||
        (err = consider(
             rows_start(db, "SELECT id FROM _summary_blocks WHERE parent = " BLOCK_DISCARDED, ""),
             HISTORY_SWEEP, task)) ||
        !state.has_history)
        return err;
    if (!state.history)
        return consider(rows_start(db, HISTORY_BLOCKS "parent = 0", ""), HISTORY_DROP, task);
    if ((err = find_expired(db, now, task)))
        return err;
    return consider(rows_start(db,
                               HISTORY_BLOCKS "has_children = 1 AND latest < ?1 AND"
                                              " (level <= ?4 OR level <= ?5 AND latest < ?2"
                                              "  OR latest < ?3)",
                               "iiiii", now - HISTORY_KEEPS_MINUTES, now - HISTORY_KEEPS_HOURS,
                               now - HISTORY_KEEPS_DAYS, (int64_t)LEVEL_HOUR, (int64_t)LEVEL_DAY),
                    HISTORY_COARSEN, task);
}

struct error *history_find_room(struct database *db, struct history_task *task)
{
    *task = (struct history_task){0};
    struct error *err = consider(
        rows_start(db, HISTORY_BLOCKS "has_children = 1 ORDER BY latest, level LIMIT 1", ""),
        HISTORY_COARSEN, task);
    if (err)
        return err;
    return consider(
        rows_start(db, HISTORY_BLOCKS "parent = 0 ORDER BY min(latest, arrival) LIMIT 1", ""),
        HISTORY_DROP, task);
}

static struct error *sweep(struct database *db, size_t step_bytes)
{
    /* Deleting reads every page, and rewrites those that a row shares with others. */
    const int64_t row_bytes = 16 * KIB;
    struct error *err = NULL;
    for (int64_t left = (int64_t)MIN(step_bytes, 2 * MIB); !err && left > 0; left -= row_bytes) {
        int64_t block, summary, bytes;
        if ((err = database_integer(
                 db, &block, "SELECT id FROM _summary_blocks WHERE parent = " BLOCK_DISCARDED,
                 "")) ||
            !block ||
            (err = database_integer(db, &summary, "SELECT id FROM _summaries WHERE block = ?", "i",
                                    block)) ||
            (err = database_integer(db, &bytes, "SELECT picks FROM _summaries WHERE id = ?", "i",
                                    summary)))
            return err;
        left -= 8 * bytes;
        err = summary ? summary_delete(db, (uint64_t)summary)
                      : database_run(db, "DELETE FROM _summary_blocks WHERE id = ?", "i", block);
    }
    return err;
}

struct error *history_do(struct database *db, const struct history_task *task, size_t step_bytes)
{
    struct error *err = NULL;
    switch (task->action) {
    case HISTORY_NOTHING:
        return NULL;
    case HISTORY_SWEEP:
        return sweep(db, step_bytes);
    case HISTORY_TRIM:
        return history_trim(db, task->block, task->limit - TRIM_AFTER, task->limit);
    case HISTORY_DROP:
        err = block_discard(db, task->block);
        break;
    case HISTORY_COARSEN:
        err = block_discard_children(db, task->block);
        break;
    }
    return err ? err : history_note_loss(db);
}

struct error *history_bytes(struct database *db, uint64_t *bytes)
{
    return database_integer(db, (int64_t *)bytes,
                            "SELECT total(bytes) FROM _summary_blocks INDEXED BY"
                            " _summary_blocks_of_history WHERE history AND parent >= 0",
                            "");
}
