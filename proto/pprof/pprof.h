/* The pprof format. docs/formats.md says how it maps to a batch. */
#pragma once

#include "model/origin.h"

/* Appends a profile for each sample type, with a resource and a scope of their own, to a batch from
 * batch_init. `data` may be compressed; `limit` bounds its size once inflated. The batch does not
 * point into it. The labels `trace_id` and `span_id` make links. */
MUST_CHECK struct error *pprof_decode(struct batch *batch, struct text data, size_t limit,
                                      const struct origin *origin);

/* Makes one pprof, not compressed, of all the batch's profiles. Each sample type becomes a column,
 * and values with the same stack and attributes are added up. The header is the first profile's. */
MUST_CHECK struct error *pprof_encode(struct arena *arena, const struct batch *batch,
                                      struct text *data);

/* The same for a profile that comes in several batches, which have the same sample types in the
 * same order. It lives in `arena`, and takes a small part of that one's budget. */
struct pprof_encoder;
MUST_CHECK struct error *pprof_encoder_create(struct arena *arena, struct pprof_encoder **encoder);
/* Gives the next bytes of the pprof, in `arena`. Values are added up only within a batch. */
MUST_CHECK struct error *pprof_encoder_add(struct pprof_encoder *encoder, const struct batch *batch,
                                           bool is_last, struct arena *arena, struct text *data);

/* Brings `pprof.location.is_folded` and `pprof.mapping.has_*` in line with the lines that were
 * added to the locations for which `was_named` is true. It may be called again as a batch grows. */
MUST_CHECK struct error *pprof_note_names(struct batch *batch,
                                          bool (*was_named)(void *context, uint32_t location),
                                          void *context);
