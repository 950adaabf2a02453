/* The versions of a service that states none: the build ids of its main program. They are in the
 * profiles' mappings, so a few profiles are read, and the changes are found by bisection. */
#pragma once

#include "query/findings/releases.h"

/* If the build changes, sets `*has_builds`, makes the tenures' versions the build ids, and divides
 * those in which it changes. They must be sorted by their starts, and then no longer are. */
MUST_CHECK struct error *build_ids_divide(struct plan *plan, tenure_vector *tenures,
                                          bool *has_builds);
