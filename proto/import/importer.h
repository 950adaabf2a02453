/* Reads a file of profiles as a series of batches, and tells its format by its content: OTLP as
 * protobuf or JSON, bare or framed by the Collector's file exporter, pprof, JFR, perf script, V8's
 * profiles, speedscope or folded stacks, each compressed or not. It holds one request or chunk in
 * memory at a time, and never seeks. */
#pragma once

#include "model/origin.h"

struct importer;

/* `file` (from fmemopen, for bytes in memory) and `origin` must outlive the importer. `limit`
 * bounds one batch: docs/formats.md says how. `budget` pays for a small buffer, and a JFR chunk. */
MUST_CHECK struct error *importer_create(FILE *file, const struct origin *origin, size_t limit,
                                         struct budget *budget, struct importer **importer);
/* Accepts NULL. */
void importer_destroy(struct importer *importer);

/* Makes the next batch, which needs nothing but `arena`, or clears `*found` at the end of the file.
 * An error says where in the file it is, and ends the reading. */
MUST_CHECK struct error *importer_next(struct importer *importer, struct arena *arena,
                                       struct batch *batch, bool *found);
