/* A backfill derives, from the rows of an older format, what the current one stores beside them.
 * upgrade/backfills.def lists them. */
#pragma once

#include "storage/sqlite/database.h"

/* The ids of one call agree above this many bits, so a call covers the windows of one epoch. */
#define BACKFILL_BITS 11

struct hash_index;

struct backfill {
    struct hash_index *hash_index; /* the writer's, or NULL on an overlay */
    struct database *db;           /* in a write transaction */
    struct reader *reader;         /* on the same connection, and begun */
    /* Both inclusive. Calls go up through the ids that were there when the upgrade began, each
     * once. Newer rows may be written between calls, but none is deleted. */
    uint64_t first, last;
};

typedef struct error *backfill_fn(const struct backfill *backfill);
