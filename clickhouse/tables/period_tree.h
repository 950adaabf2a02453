/* Which blocks of summaries stand for which of the fleet's profiles.
 *
 * The profiles that arrived on one day are cut into *periods* by their own time: slots, within
 * hours, six hours and days. Periods of 5 and 30 days also join as many days of arrival, and belong
 * to the last of those. A slot's *signature* changes with its rows (changes.h), and that of a
 * longer period is the sum of its children's. A block counts only while it has its period's
 * signature. So nothing is ever invalidated, and any number of nodes may build the same block.
 *
 * On the days before the horizon the samples are gone. There, the newest block of a period that has
 * no children is the data, and gives the signature. */
#pragma once

#include "clickhouse/tables/block_rows.h"

#define SLOTS_IN_DAY (DAY / SLOT_TIME)

/* What the engine takes for the id of a part (source.h). */
static inline uint64_t fleet_part(uint64_t day, uint64_t slot)
{
    return day << 32 | slot;
}

/* The slots, apart from slot 0, that may have events in a range of time. Both ends are inclusive.
 */
struct slot_range {
    uint64_t first, last;
};

struct slot_range slots_of(int64_t from, int64_t to);

struct period {
    uint64_t day, first_slot;
    enum summary_level level;
    uint32_t end;      /* the index after its descendants, which follow it */
    uint32_t children; /* that have data */
    uint64_t signature;
    uint64_t slot_sum;        /* of a slot that has samples: that of its changes, on all days */
    uint64_t samples;         /* that were shipped to it, copies included */
    struct fleet_block block; /* its newest */
    bool is_history;
    bool has_data;
    bool has_history;   /* some of that data is history */
    bool is_summarized; /* that block counts */
    bool is_covered;    /* it is summarized, or has one child, which is covered */
    bool can_merge;     /* it has several children, all covered */
};

struct period_tree {
    VECTOR(struct period) periods; /* each before its descendants; a day's own by time */
    fleet_block_vector replaced;   /* each with the version of the block that replaced it */
    struct slot_range slots;       /* it has these, and those of the day of slot 0 */
};

/* Reads at least the periods that may have events in [from, to). */
MUST_CHECK struct error *period_tree_load(struct clickhouse *client, struct arena *arena,
                                          uint64_t horizon, int64_t from, int64_t to,
                                          struct period_tree *tree);

/* Whether the profiles of the slots before `end_slot` have had time to arrive on that day. */
bool slots_are_over(uint64_t day, uint64_t end_slot);
uint64_t period_slots(enum summary_level level);
/* Of arrival. */
uint64_t period_days(enum summary_level level);
/* Whether it may have events in [from, to). */
bool period_overlaps(const struct period *period, int64_t from, int64_t to);

/* Appends the outermost summarized periods within one, or with NULL of all, that have events in
 * [from, to). False on failure. */
MUST_CHECK bool period_tree_blocks_below(const struct period_tree *tree, struct arena *arena,
                                         const struct period *period, int64_t from, int64_t to,
                                         block_vector *blocks);
