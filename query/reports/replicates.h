/* Parts of a plan that should be alike, so that their differences show how much its values vary by
 * chance. With few profiles each is a part. With more, a part is a stretch of time across all
 * processes, so that services that differ from each other add nothing to the spread. */
#pragma once

#include "query/plan/slice.h"

#define MAX_REPLICATES 64

/* Visits the slices of a finished plan, unless it has only one. They leave out profiles where that
 * is needed to read no more than `fraction` of them, but are never fewer than four for that. */
MUST_CHECK struct error *plan_visit_replicates(struct plan *plan, double fraction,
                                               struct error *(*visit)(void *, struct plan *),
                                               void *context);
