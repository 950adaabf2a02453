/* What shares are of, in a profile that pprof made by subtracting another. */
#pragma once

#include "query/plan/plan.h"

/* If some of a finished plan's samples are labelled as the base, makes their sum its `whole`. */
MUST_CHECK struct error *shares_use_labelled_base(struct plan *plan,
                                                  const struct query_options *options);
