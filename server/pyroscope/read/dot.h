/* A call graph in Graphviz's DOT language, which Profiles Drilldown hands to a language model. */
#pragma once

#include "model/batch.h"

/* Draws the `most` functions with the largest totals, of a batch with one profile. A dotted edge
 * passes through functions that are left out. `*dot` is empty if there are no samples. */
MUST_CHECK struct error *dot_write(const struct batch *batch, size_t most, struct text *dot);
