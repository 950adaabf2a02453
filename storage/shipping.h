/* The durable cursor of shipping to ClickHouse. */
#pragma once

#include "storage/sqlite/database.h"

struct shipping_position {
    uint64_t next_part;
    uint64_t symbols; /* the store's count of namings, as far as they are shipped */
};

/* Zeroed in a store that has never shipped. */
struct shipping_cursor {
    uint64_t destination;             /* the identity of the database that the rest is about */
    struct shipping_position shipped; /* ClickHouse has accepted all before it */
    struct shipping_position durable; /* and can no longer lose all before this */
};

MUST_CHECK struct error *shipping_load(struct database *db, struct shipping_cursor *cursor);
MUST_CHECK struct error *shipping_save(struct database *db, const struct shipping_cursor *cursor);

/* The arrival of the oldest profile that is not shipped, or 0. */
MUST_CHECK struct error *shipping_backlog(struct database *db, const struct shipping_cursor *cursor,
                                          int64_t *arrival);
/* The locations of the next naming after the cursor's, to which it moves. None if there is none. */
MUST_CHECK struct error *shipping_next_names(struct database *db, struct shipping_cursor *cursor,
                                             struct arena *arena, u64_vector *locations);

/* When the dump that this profile was compared with was taken, or 0. */
MUST_CHECK struct error *shipping_previous_dump(struct database *db, uint64_t profile,
                                                int64_t *taken);

MUST_CHECK struct error *shipping_has_deletion(struct database *db, uint64_t deletion, bool *has);
MUST_CHECK struct error *shipping_add_deletion(struct database *db, uint64_t deletion);
