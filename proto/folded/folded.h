/* Folded stacks: lines of `root;...;leaf COUNT`. */
#pragma once

#include "model/origin.h"
#include "proto/builder/lines.h"

/* Appends one profile, with a resource of its own, to a batch from batch_init. The batch does not
 * point into `text`. If not `counted`, lines have no count and each stands for 1. */
MUST_CHECK struct error *folded_decode(struct batch *batch, struct text text, bool counted,
                                       const struct origin *origin);

/* Folded text spells every name out again and again, so it may be longer than a request. Toward a
 * limit, a line counts as FOLDED_LINE_COST bytes, and 1 more for each FOLDED_REDUNDANCY of its own.
 */
#define FOLDED_LINE_COST 8
#define FOLDED_REDUNDANCY 16

/* The same for text that comes in pieces. */
MUST_CHECK struct error *folded_read(struct batch *batch, struct lines lines, size_t limit,
                                     const struct origin *origin);

/* Spells out the binary trees of Pyroscope's first agents as folded text of at most `limit` bytes.
 * The nodes of its `tree` are frames, so their `separator` is ";". Those of a `trie` need none. */
MUST_CHECK struct error *folded_from_tree(struct arena *arena, struct text tree,
                                          const char *separator, size_t limit, struct text *folded);
