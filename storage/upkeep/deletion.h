/* Deletes profiles, in one commit that writes about `step_bytes` at most. What they used in the
 * dictionary stays until it is collected (gc.h). */
#pragma once

#include "storage/hash_index/hash_index.h"

/* Deletes as many of the profiles as one step allows, and sets `*done` to their number. */
MUST_CHECK struct error *delete_profiles(struct hash_index *hash_index, size_t step_bytes,
                                         const uint64_t *profiles, size_t count, size_t *done);

/* Deletes the oldest profiles that have an id below `id_limit` and arrived before `arrival_limit`.
 * `*deleted` is 0 when none is left. */
MUST_CHECK struct error *delete_oldest(struct hash_index *hash_index, size_t step_bytes,
                                       uint64_t id_limit, int64_t arrival_limit, size_t *deleted);
