/* An export that leaves out samples of a profile, or adds names to it, makes an excerpt. It has
 * another fingerprint, so it names its original, and a store that has the original skips it. */
#pragma once

#include "model/batch.h"

/* A profile attribute: fingerprints in hex, with commas between. An excerpt of an excerpt has two.
 */
#define ATTRIBUTE_ORIGINAL "profstore.original"
#define EXCERPT_MAX_ORIGINALS 8

/* False on failure. */
MUST_CHECK bool excerpt_name_original(struct batch *batch, struct profile *profile,
                                      struct hash fingerprint);
/* Whether any of its samples has a location for which `was_named` holds. */
bool excerpt_has_later_names(const struct batch *batch, const struct profile *profile,
                             bool (*was_named)(void *context, uint32_t location), void *context);
/* Returns how many there are. */
size_t excerpt_originals(const struct batch *batch, const struct profile *profile,
                         struct hash fingerprints[EXCERPT_MAX_ORIGINALS]);
