/* Decides which step of upkeep is due: dropping old profiles, collecting, merging or shrinking. */
#pragma once

#include "storage/upkeep/gc.h"
#include "storage/upkeep/space.h"

struct upkeep {
    struct hash_index *hash_index;
    struct space *space;
    struct gc gc;
    int64_t retention;
    uint64_t pin;    /* see store_pin */
    uint64_t wanted; /* bytes that a refused write needed */

    uint64_t drop_below;     /* the size limit has doomed the profiles below this id */
    bool has_garbage;        /* profiles were deleted since the last collection began */
    bool is_urgent;          /* the space is wanted now */
    bool has_just_collected; /* and the size has not been looked at since */
    bool is_shrinking;
    size_t turn;
    int64_t next_expiry, next_collection, collection_work;
    uint64_t expired;
};

MUST_CHECK struct error *upkeep_init(struct upkeep *upkeep, struct hash_index *hash_index,
                                     struct space *space, int64_t retention);
/* Has the next steps give back the space of profiles that were just deleted. */
MUST_CHECK struct error *upkeep_reclaim(struct upkeep *upkeep);
/* Whether the store is so near its size limit that the oldest profiles are due to go. */
bool upkeep_is_short_of_room(const struct upkeep *upkeep, struct usage usage);
/* Sets `*worked` if a step was due. */
MUST_CHECK struct error *upkeep_step(struct upkeep *upkeep, bool *worked);
