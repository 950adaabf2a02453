/* Decides which of the writer's duties is due, such as dropping old profiles, collecting garbage or
 * going on with an upgrade, and remembers which of them fail. */
#pragma once

#include "storage/index/indexer.h"
#include "storage/sqlite/files.h"
#include "storage/upgrade/upgrade.h"
#include "storage/upkeep/aging.h"
#include "storage/upkeep/gc.h"
#include "storage/upkeep/health.h"
#include "storage/upkeep/scrub.h"
#include "storage/upkeep/space.h"

struct upkeep_options {
    struct files *files;
    struct hash_index *hash_index;
    struct space *space;
    struct indexer *indexer;
    int64_t retention;
    bool works_in_background; /* see store_options */
};

struct upkeep {
    struct files *files;
    struct hash_index *hash_index;
    struct space *space;
    struct indexer *indexer;
    struct gc gc;
    struct aging aging;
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

    struct upgrade_state upgrade;
    struct scrub scrub;
    bool scrubs;
    int64_t data_version; /* changes when another program writes to the file */

    struct duty_health duties[HEALTH_MAX_DUTIES];
    int64_t retry_at[HEALTH_MAX_DUTIES];
};

/* Also finishes an upgrade, unless that takes long and can be done in the background. */
MUST_CHECK struct error *upkeep_init(struct upkeep *upkeep, const struct upkeep_options *options);
/* Accepts a zeroed one. */
void upkeep_deinit(struct upkeep *upkeep);
struct health upkeep_health(const struct upkeep *upkeep);
/* Has the next steps give back the space of profiles that were just deleted. */
MUST_CHECK struct error *upkeep_reclaim(struct upkeep *upkeep);
/* Call it after the tables of summaries were changed. */
MUST_CHECK struct error *upkeep_note_summaries(struct upkeep *upkeep);
struct store_handover upkeep_handover(const struct upkeep *upkeep);
/* Whether the store is so near its size limit that the oldest profiles are due to go. */
bool upkeep_is_short_of_room(const struct upkeep *upkeep, struct usage usage);
/* Sets `*worked` if a step was due. A duty that fails rests for a while, and holds up no other. */
MUST_CHECK struct error *upkeep_step(struct upkeep *upkeep, bool *worked);
