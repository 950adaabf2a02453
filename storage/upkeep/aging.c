#include "storage/upkeep/aging.h"

#include "storage/summary/history.h"

#define WINDOWS_A_LOOK 50000

/* Percentages of the size limit: the most that history may take, and the least that it must leave
 * to samples. The second tells when the dictionary that history keeps is what fills the store. */
#define MOST_FOR_HISTORY 40
#define LEAST_FOR_SAMPLES 5
#define BYTES_PER_SAMPLE 14
#define BYTES_PER_PROFILE 80

struct error *aging_refresh(struct aging *aging)
{
    aging->next_look = 0;
    return summary_state_read(aging->space->db, &aging->state);
}

static struct error *find_task(struct aging *aging, struct history_task *task)
{
    struct database *db = aging->space->db;
    uint64_t bytes;
    struct error *err = history_find_task(db, task);
    if (err || task->action || !aging->is_shedding || (err = history_bytes(db, &bytes)))
        return err;
    aging->is_shedding = bytes > aging->target_bytes;
    return aging->is_shedding ? history_find_room(db, task) : NULL;
}

struct error *aging_step(struct aging *aging, bool *worked)
{
    struct database *db = aging->space->db;
    int64_t now = clock_monotonic();
    struct history_task task;
    struct error *err;
    if (now < aging->next_look)
        return NULL;
    aging->is_busy = false;
    if ((err = aging_refresh(aging)) || (err = find_task(aging, &task)))
        return err;
    if (!task.action) {
        aging->next_look = now + SECOND / 2;
        return NULL;
    }
    err = database_begin(db);
    err = database_end(db, err ? err : history_do(db, &task, aging->space->step_bytes));
    *worked = aging->is_busy = !err;
    return err;
}

/* An arrival in the future is from a time when this machine's clock was wrong. It must not shield
 * what came after it, so it goes along with that. */
struct error *aging_find_expired(struct aging *aging, int64_t retention)
{
    int64_t now = clock_unix(), limit = now - retention, patience = MIN(retention / 10, HOUR);
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        aging->space->db, "SELECT last_part, arrival FROM _windows NOT INDEXED ORDER BY id LIMIT ?",
        "i", (int64_t)WINDOWS_A_LOOK);
    aging->expired = (struct store_handover){0};
    while (rows_next(&rows)) {
        int64_t arrival = rows_integer(&rows, 1);
        if (arrival >= limit && arrival < now + HOUR)
            break;
        if (arrival < limit)
            aging->expired.below = (uint64_t)rows_integer(&rows, 0) + 1;
        aging->expired.is_urgent |= arrival < limit - patience;
    }
    return rows_finish(&rows);
}

struct error *aging_make_room(struct aging *aging, double share)
{
    struct database *db = aging->space->db;
    uint64_t percent = aging->space->max_file / 100, bytes;
    int64_t of_samples;
    struct error *err;
    if ((err = history_bytes(db, &bytes)) ||
        (err = database_integer(db, &of_samples,
                                "SELECT total(samples * ? + profiles * ?) FROM _epochs", "ii",
                                (int64_t)BYTES_PER_SAMPLE, (int64_t)BYTES_PER_PROFILE)))
        return err;
    if (bytes > MOST_FOR_HISTORY * percent ||
        (bytes && (uint64_t)of_samples < LEAST_FOR_SAMPLES * percent)) {
        aging->is_shedding = aging->is_busy = true;
        aging->target_bytes = (uint64_t)((double)bytes * (1 - share));
        aging->next_look = 0;
    }
    return NULL;
}
