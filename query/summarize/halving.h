/* Halves a list of picks, so that the sums of its functions stay almost as they are.
 *
 * Of each two neighbours one is kept, as the order of names requires. It is the one that brings the
 * functions' errors so far closer to 0, and chance decides a tie. Turning every choice round gives
 * an outcome that is just as likely, so each pick is kept half of the time, and any sum is
 * unbiased. But a function is off by a few picks, where by chance alone it would be by the root of
 * its count.
 */
#pragma once

#include "query/summarize/name_order.h"

struct halver;

struct halver_options {
    const struct name_order *order;
    /* For each cell, the number of its slot of time. If there are several, the picks before and
     * after any time are kept in balance too, all along the order: so are those of any frame. */
    const uint32_t *slots;
    uint32_t slot_count;
    uint64_t seed;
};

/* NULL on failure. */
MUST_CHECK struct halver *halver_create(struct arena *arena, struct halver_options options);

/* Takes an even number. Those that are not kept replace what `rest` had, unless that is NULL. Their
 * weights stay as they are. False on failure. */
MUST_CHECK bool halver_halve(struct halver *halver, pick_vector *picks, pick_vector *rest);
