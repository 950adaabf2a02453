/* Adds summaries to a source of samples. Where a filter's estimation allows it or the samples are
 * gone, their picks count as so many more weighted stacks. docs/summaries.md says what that means
 * for results. */
#pragma once

#include "query/source/source.h"

/* A connection with these methods must have its `summarized` filled in. The ids of its samples'
 * stacks must be below 2^63. */
struct source_methods estimating_methods(const struct source_methods *samples);
