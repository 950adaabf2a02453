/* What history adds to upkeep. With it, old samples are not simply dropped: upkeep says which
 * should go, the summarizer makes them history and moves the horizon, and only then are they
 * deleted. */
#pragma once

#include "storage/summary/blocks.h"
#include "storage/upkeep/handover.h"
#include "storage/upkeep/space.h"

struct aging {
    struct space *space;
    struct summary_state state; /* as of the last look */
    int64_t next_look;
    struct store_handover expired; /* what retention asks for */
    bool is_busy;                  /* the last step did something, so the next may too */
    bool is_shedding;              /* history must shrink to `target_bytes` */
    uint64_t target_bytes;
};

/* Reads the state again, and has the next step look for work. */
MUST_CHECK struct error *aging_refresh(struct aging *aging);
/* Coarsens or drops old history, or deletes discarded summaries, in one short commit. */
MUST_CHECK struct error *aging_step(struct aging *aging, bool *worked);

/* Sets `expired` to the profiles that are past their retention. */
MUST_CHECK struct error *aging_find_expired(struct aging *aging, int64_t retention);
/* At the size limit, when this share of the store must go: has history give up as much, if it is
 * crowding the samples out. */
MUST_CHECK struct error *aging_make_room(struct aging *aging, double share);
