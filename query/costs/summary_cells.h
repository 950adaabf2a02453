/* Cells from summaries. A whole block tells the share of each function almost as well as its
 * samples do, at a twentieth of the cost. A part of one does not, so none is cut. */
#pragma once

#include "query/costs/costs.h"

/* Adds cells for the blocks that lie within the request's time, and gives the time from the first
 * to the last. It adds none, and that is empty, unless they make a third of the cells asked for and
 * have most of the profiles. `request.samples` is a number of picks. */
MUST_CHECK struct error *costs_add_summaries(struct costs *costs, struct plan *plan,
                                             struct cell_request request, struct interval *covered);
