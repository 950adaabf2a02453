#include "storage/summary/backlog.h"

#define USUAL_DELAY (2 * MINUTE)
/* A store with fewer samples than this answers quickly without any summary. */
#define SMALL_STORE 2000000

int64_t summary_closed_until(void)
{
    return clock_unix() - USUAL_DELAY;
}

/* The epoch that `next_part` lies in is read part by part, and the later ones by their totals. */
struct error *summary_backlog_read(struct database *db, struct summary_backlog *backlog)
{
    SCOPED(rows_deinit)
    struct rows rows = rows_start(
        db,
        "SELECT (SELECT total(samples) FROM _summary_chunks INDEXED BY _summary_chunks_unbuilt"
        "        WHERE state != 1 AND state = 0), total(samples), min(earliest),"
        " (SELECT next_part > 1 FROM _summary_state) FROM ("
        " SELECT samples + later_samples AS samples, earliest FROM _summary_state"
        " CROSS JOIN _parts part ON part.id >= next_part AND part.id <= next_part | 2047"
        " CROSS JOIN _windows span ON span.id = part.id - window_offset WHERE +profile_offset = 0"
        " UNION ALL SELECT samples, earliest FROM _summary_state"
        " CROSS JOIN _epochs ON id > next_part >> 11)",
        "");
    *backlog = (struct summary_backlog){0};
    if (rows_next(&rows)) {
        backlog->chunk_samples = (uint64_t)rows_integer(&rows, 0);
        backlog->new_samples = (uint64_t)rows_integer(&rows, 1);
        backlog->is_large =
            backlog->new_samples >= (rows_integer(&rows, 3) ? CHUNK_SAMPLES : SMALL_STORE);
        backlog->is_late = !rows_is_null(&rows, 2) && slot_of(rows_integer(&rows, 2), HOUR) <
                                                          slot_of(summary_closed_until(), HOUR);
    }
    return rows_finish(&rows);
}
