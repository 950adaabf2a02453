/* Sorting that takes linear time, for millions of ids. */
#pragma once

#include "base/arena.h"

/* Sorts items by the uint64_t that each begins with. Stable. `item_size` is a multiple of 8. It
 * borrows as much memory again from the arena. False on failure. */
MUST_CHECK bool sort_by_leading_u64(struct arena *arena, void *items, size_t count,
                                    size_t item_size);
