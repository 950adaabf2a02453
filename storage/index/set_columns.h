/* Attribute sets by key. A query that asks for the thread's name of a million sets, which differ in
 * a request id, reads a few bytes for each and loads no request id. */
#pragma once

#include "model/search/key.h"
#include "storage/read/batch_reader.h"

/* A chunk is the sets whose ids agree above these bits. */
#define SET_CHUNK_BITS 10

/* For each of the ids, attributes in the batch that agree with the set's in all that matters to the
 * projection. It is fastest if the ids are in order. */
MUST_CHECK struct error *set_columns_load(struct reader *reader, const u64_vector *ids,
                                          const struct projection *projection, struct batch *batch,
                                          struct indices *attributes);

/* The first chunk with sets that comes after all that have columns, or UINT64_MAX. */
MUST_CHECK struct error *set_columns_next_chunk(struct database *db, uint64_t *chunk);
/* For a chunk that gets no more sets. `reader` is on the writer's connection `db`. */
MUST_CHECK struct error *set_columns_build(struct database *db, struct reader *reader,
                                           uint64_t chunk);
/* To be called when sets from `first` to `last` are deleted. */
MUST_CHECK struct error *set_columns_invalidate(struct database *db, uint64_t first, uint64_t last);
