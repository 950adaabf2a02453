/* Orders stacks by the names of their frames, from the root, as reports show them. The stacks below
 * any frame of a flame graph are then neighbours, which is what keeps its error so small
 * (storage/summary/encoding/sampling.h). */
#pragma once

#include "query/engine/session.h"
#include "storage/summary/encoding/layer.h"

/* Gives each stack a rank. Stacks with the same names have the same one. */
MUST_CHECK struct error *stacks_rank_by_names(struct session *session, struct arena *arena,
                                              const struct stack_list *stacks, u32_vector *ranks);
