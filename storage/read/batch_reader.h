/* Copies stored entries, with all that they refer to, into a batch. Each is read once: the same id
 * gives the same index again, and id 0 is index 0. A batch reader lives in the batch's arena. It
 * may outlive a snapshot, since entries never change, but is of no use after an error. */
#pragma once

#include "model/series.h"
#include "storage/format/entry.h"
#include "storage/format/part.h"
#include "storage/read/reader.h"

struct batch_reader;

/* `batch` is from batch_init. If `symbolized`, locations that were sent without lines get those
 * that were found for them later. */
MUST_CHECK struct error *batch_reader_create(struct reader *reader, struct batch *batch,
                                             bool symbolized, struct batch_reader **batch_reader);

/* For any kind that has a table in the batch. */
MUST_CHECK struct error *batch_reader_entry(struct batch_reader *batch_reader, enum entry_kind kind,
                                            uint64_t id, uint32_t *index);
MUST_CHECK struct error *batch_reader_location(struct batch_reader *batch_reader, uint64_t id,
                                               uint32_t *index);
/* The same for many distinct ids at once, several times faster. It does not remember them. */
MUST_CHECK struct error *batch_reader_locations(struct batch_reader *batch_reader,
                                                const uint64_t *ids, size_t count,
                                                uint32_t *indices);
MUST_CHECK struct error *batch_reader_mapping(struct batch_reader *batch_reader, uint64_t id,
                                              uint32_t *index);
MUST_CHECK struct error *batch_reader_stack(struct batch_reader *batch_reader, uint64_t id,
                                            uint32_t *index);
/* Reads what these stacks need in the order in which it is stored, which is several times faster
 * than when they are loaded one by one. Ids may repeat. */
MUST_CHECK struct error *batch_reader_expect_stacks(struct batch_reader *batch_reader,
                                                    const u64_vector *ids);
/* The same as batch_reader_stack, but adds no stack to the batch. The locations last until the next
 * call.
 */
MUST_CHECK struct error *batch_reader_frames(struct batch_reader *batch_reader, uint64_t id,
                                             struct indices *locations);
MUST_CHECK struct error *batch_reader_attribute_set(struct batch_reader *batch_reader, uint64_t id,
                                                    struct indices *attributes);

/* From now on, the id of each line's function is appended to `ids`, in the batch's arena, and the
 * line has that index. The batch gains no functions. Index 0 is id 0. */
MUST_CHECK struct error *batch_reader_omit_functions(struct batch_reader *batch_reader,
                                                     u64_vector *ids);
/* From now on, series are loaded several times faster, and with no `profile.resource`. */
void batch_reader_omit_resources(struct batch_reader *batch_reader);
MUST_CHECK struct error *batch_reader_series(struct batch_reader *batch_reader, uint64_t id,
                                             struct series *series);

/* Adds a part to the batch exactly as it was sent: a first part starts a new profile, and a later
 * one extends the last. The batch may be encoded whenever its last profile is whole. */
MUST_CHECK struct error *batch_reader_part(struct batch_reader *batch_reader,
                                           const struct part *part);

/* Whether the location at this index got its lines from later symbols. */
bool batch_reader_is_symbolized(const struct batch_reader *batch_reader, uint32_t location);
/* The same as a callback, which takes the batch reader. */
bool batch_reader_was_named(void *batch_reader, uint32_t location);
