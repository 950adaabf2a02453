/* What POST /ingest takes: pprof or JFR, bare or in a form, speedscope or folded stacks. */
#pragma once

#include "model/batch.h"

/* Its query parameters. Each is empty if it was not given. */
struct ingest_call {
    struct text name; /* app{key=value,...} */
    struct text format, from, until, sample_rate, units, aggregation, spy_name;
    struct text form_type; /* the Content-Type, if the body is a multipart form */
};

/* Appends to a batch from batch_init. `limit` bounds the size of a pprof once inflated. */
MUST_CHECK struct error *ingest_decode(const struct ingest_call *call, struct text body,
                                       size_t limit, struct batch *batch);
