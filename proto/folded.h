/* Folded stacks: lines of `root;...;leaf COUNT`. */
#pragma once

#include "proto/origin.h"

/* Appends one profile, with a resource of its own, to a batch from batch_init. The batch does not
 * point into `text`. If not `counted`, lines have no count and each stands for 1. */
MUST_CHECK struct error *folded_decode(struct batch *batch, struct text text, bool counted,
                                       const struct origin *origin);
