/* The writer's upkeep of summaries: history ages, and what was discarded is deleted. Each function
 * runs in the caller's transaction, unless it only reads. */
#pragma once

#include "storage/summary/blocks.h"

/* The ages at which history loses what is finer than an hour, than a day, and than a month. */
#define HISTORY_KEEPS_MINUTES (2 * DAY)
#define HISTORY_KEEPS_HOURS (28 * DAY)
#define HISTORY_KEEPS_DAYS (180 * DAY)

/* In a transaction of its own. With 0, the next steps erase all history. */
MUST_CHECK struct error *history_set(struct database *db, int64_t duration);

enum history_action {
    HISTORY_NOTHING,
    HISTORY_SWEEP,   /* deletes discarded blocks */
    HISTORY_DROP,    /* discards a block */
    HISTORY_COARSEN, /* discards its children */
    HISTORY_TRIM,    /* erases its oldest part */
};

struct history_task {
    enum history_action action;
    uint64_t block;
    int64_t limit; /* history before this time has expired */
};

/* What age calls for. */
MUST_CHECK struct error *history_find_task(struct database *db, struct history_task *task);
/* What gives up space at the least loss: the oldest detail, and when none is left, the oldest. */
MUST_CHECK struct error *history_find_room(struct database *db, struct history_task *task);
/* Writes about `step_bytes` at most. */
MUST_CHECK struct error *history_do(struct database *db, const struct history_task *task,
                                    size_t step_bytes);

MUST_CHECK struct error *history_bytes(struct database *db, uint64_t *bytes);
