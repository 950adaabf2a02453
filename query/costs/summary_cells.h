/* Cells from summaries. A whole block tells the share of each function almost as well as its
 * samples do, at a small part of the cost. A part of one does not, so none is cut. */
#pragma once

#include "query/costs/costs.h"

/* Adds cells, without calls, for the blocks that lie within the request's time, and gives the time
 * from the first to the last. `request.samples` is a number of picks. It adds none, and that time
 * is empty, unless they make `fewest` cells, have most of the profiles, and have enough picks. */
MUST_CHECK struct error *costs_add_summaries(struct costs *costs, struct plan *plan,
                                             struct cell_request request, size_t fewest,
                                             struct interval *covered);
