/* Makes the stacks of a merged profile fewer, as a request for a pprof may ask. The total stays.
 * Both work on a batch with one profile, and drop the labels of its samples. */
#pragma once

#include "model/batch.h"

/* Keeps the `most` heaviest nodes of the tree of locations. What is cut off becomes "other". */
MUST_CHECK struct error *trim_to_nodes(struct batch *batch, size_t most);

/* For Go's profile-guided optimization, which looks only at calls near the leaves. Keeps `depth`
 * locations from the leaf, or with 0 all. `aggregate_callees` also forgets the leaf's line. */
MUST_CHECK struct error *trim_for_pgo(struct batch *batch, size_t depth, bool aggregate_callees);
