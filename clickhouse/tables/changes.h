/* Tells which slots of _profiles have changed. Whoever changes a slot then adds a random number to
 * its sum in _changes, so what was derived from the slot holds for as long as that sum stays. */
#pragma once

#include "clickhouse/tables/schema.h"

struct slot_change {
    uint64_t day, slot;
    uint64_t samples; /* that were added */
};

typedef VECTOR(struct slot_change) slot_change_vector;

/* Adds a change, or adds it to a recent one of the same slot. False on failure. */
MUST_CHECK bool slot_changes_add(struct arena *arena, slot_change_vector *changes,
                                 struct slot_change change);

/* Call it after the rows of _profiles are written. */
MUST_CHECK struct error *fleet_note_changes(struct clickhouse *client,
                                            const slot_change_vector *changes);
/* For a change to anything else that queries read: summaries, settings or names. */
MUST_CHECK struct error *fleet_note_other_change(struct clickhouse *client);
/* Of all slots, and of those other changes. */
MUST_CHECK struct error *fleet_sum_changes(struct clickhouse *client, uint64_t *sum);
/* Runs a statement for the columns day, slot and samples, and appends them in its arena. */
MUST_CHECK struct error *fleet_select_changes(struct clickhouse *client,
                                              struct statement *statement,
                                              slot_change_vector *changes);

/* Has ClickHouse delete the rows for which `condition` IN `ids` holds, and does not wait. */
MUST_CHECK struct error *fleet_erase_rows(struct clickhouse *client, enum fleet_table table,
                                          const char *condition, const u64_vector *ids);
/* Whether ClickHouse has yet to finish deleting rows of this table. A deletion of profiles is noted
 * as it starts, so nothing may be derived from them meanwhile. */
MUST_CHECK struct error *fleet_is_erasing(struct clickhouse *client, enum fleet_table table,
                                          bool *is_erasing);
