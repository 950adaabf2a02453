/* The time that each snapshot stands for. A process lives from its first snapshot until one usual
 * interval after its last, and each snapshot holds until the next. A long gap ends a life. */
#pragma once

#include "base/vector.h"

/* A gap of more than this many usual intervals ends a life. It allows for two missed snapshots. */
#define LIFE_LONGEST_GAP 3.5

struct snapshot {
    uint64_t series; /* the caller's */
    int64_t time;
    int64_t until;   /* set by lives_find */
    int64_t value;   /* the caller's */
    uint32_t stream; /* one process and sample type; both of these count from 0 */
    uint32_t service;
};

typedef VECTOR(struct snapshot) snapshot_vector;

struct lives {
    int64_t longest_interval; /* of the streams' usual ones; 0 if each has a single time */
    size_t streams;
};

/* Sorts the snapshots by stream and time, and sets `until` in each. Those of one stream and time
 * get the same. `arena` is for scratch. */
MUST_CHECK struct error *lives_find(struct arena *arena, snapshot_vector *snapshots,
                                    struct lives *lives);
