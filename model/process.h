/* Which profiles come from one process, and which of those belong together. Each function gives a
 * hash of content alone, so all stores agree on it. They read only what a profile's series has. */
#pragma once

#include "model/measure.h"

/* A process is a resource, a scope and the profile's attributes, without those that describe a file
 * or a type rather than its source: pprof's comments and settings, and what measure.h lists. */
uint64_t process_of(const struct batch *batch, const struct profile *profile);

/* A family is one measurement of one process, in any unit. Its profiles with the same time and
 * duration are siblings. 0 for a type of no kind, which has none. */
uint64_t family_of(const struct batch *batch, const struct profile *profile, uint64_t process);

/* A stream is one sample type of one process: the dumps that are subtracted from each other. */
uint64_t stream_of(const struct batch *batch, const struct profile *profile, uint64_t process);
