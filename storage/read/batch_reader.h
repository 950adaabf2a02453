/* Copies stored entries, with all that they refer to, into a batch. Each is read once: the same id
 * gives the same index again, and id 0 is index 0. A loader lives in the batch's arena. It may
 * outlive a snapshot, since entries never change, but is of no use after an error. */
#pragma once

#include "storage/format/entry.h"
#include "model/meaning.h"
#include "storage/format/part.h"
#include "storage/read/reader.h"

struct loader;

/* `batch` is from batch_init. If `symbolized`, locations that were sent without lines get those
 * that were found for them later. */
MUST_CHECK struct error *loader_create(struct reader *reader, struct batch *batch, bool symbolized,
                                       struct loader **loader);

/* For any kind that has a table in the batch. */
MUST_CHECK struct error *loader_entry(struct loader *loader, enum entry_kind kind, uint64_t id,
                                      uint32_t *index);
MUST_CHECK struct error *loader_location(struct loader *loader, uint64_t id, uint32_t *index);
/* The same for many distinct ids at once, several times faster. It does not remember them. */
MUST_CHECK struct error *loader_locations(struct loader *loader, const uint64_t *ids, size_t count,
                                          uint32_t *indices);
MUST_CHECK struct error *loader_mapping(struct loader *loader, uint64_t id, uint32_t *index);
MUST_CHECK struct error *loader_stack(struct loader *loader, uint64_t id, uint32_t *index);
/* Reads what these stacks need in the order in which it is stored, which is several times faster
 * than when they are loaded one by one. Ids may repeat. */
MUST_CHECK struct error *loader_expect_stacks(struct loader *loader, const u64_vector *ids);
/* The same as loader_stack, but adds no stack to the batch. The locations last until the next call.
 */
MUST_CHECK struct error *loader_frames(struct loader *loader, uint64_t id,
                                       struct indices *locations);
MUST_CHECK struct error *loader_attribute_set(struct loader *loader, uint64_t id,
                                              struct indices *attributes);

/* What the profiles of one source have in common. */
struct series {
    struct profile profile; /* with no time, duration, id, payload or samples */
    struct measure measure;
    uint64_t resource_id;
};

MUST_CHECK struct error *loader_series(struct loader *loader, uint64_t id, struct series *series);

/* Adds a part to the batch exactly as it was sent: a first part starts a new profile, and a later
 * one extends the last. The batch may be encoded whenever its last profile is whole. */
MUST_CHECK struct error *loader_part(struct loader *loader, const struct part *part);

/* Whether the location at this index got its lines from later symbols. */
bool loader_is_symbolized(const struct loader *loader, uint32_t location);
