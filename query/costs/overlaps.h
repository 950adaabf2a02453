/* Whether some causes are one. The calls between functions cannot always tell: with recursion, no
 * chain of them need lead from a function to the cause below it. The stacks can. */
#pragma once

#include "query/costs/causes.h"

/* Drops each cause whose change lies mostly in the stacks of smaller ones. If there are several, it
 * reads the samples of `requests` again, which must be those that the costs came from. */
MUST_CHECK struct error *causes_drop_overlapping(struct costs *costs, const struct changes *changes,
                                                 struct plan *plan,
                                                 const struct cell_request requests[SIDE_COUNT],
                                                 cause_vector *causes);
