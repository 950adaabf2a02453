/* Which dates a profile can really have. Others come from a wrong clock, or a wrong unit. */
#pragma once

#include "model/batch.h"

#define CLOCK_EARLIEST (946684800 * SECOND) /* the year 2000 */
/* How far a sender's clock may be ahead of ours. */
#define CLOCK_LEAD (30 * MINUTE)

static inline bool clock_is_plausible(int64_t time, int64_t now)
{
    return time >= CLOCK_EARLIEST && time <= now + CLOCK_LEAD;
}

/* What probably went wrong with an implausible time, as a clause. */
const char *clock_diagnosis(int64_t time, int64_t now);

/* If a profile or an event has an implausible time, `*doubt` is a sentence in the batch's arena
 * that names the first such. Otherwise it is NULL. */
MUST_CHECK struct error *clock_doubt_batch(const struct batch *batch, int64_t now,
                                           const char **doubt);
