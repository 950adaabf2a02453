/* What Push and /ingest share: labelled profiles on their way into a batch. */
#pragma once

#include "model/origin.h"

/* Each profile repeats its labels, so these bound the work that a small request can ask for. */
#define UPLOAD_MAX_LABELS 256
#define UPLOAD_MAX_LABEL_SIZE 4096

/* What a sender says about its profiles. */
struct upload {
    struct batch *batch;
    struct text name;              /* of their types: "process_cpu", "memory" and so on */
    struct text id;                /* bytes */
    int64_t time, duration;        /* for profiles that have no time of their own */
    struct link link;              /* for samples that have none */
    VECTOR(struct label) resource; /* the other labels */
};

static inline struct upload upload_into(struct batch *batch)
{
    return (struct upload){.batch = batch};
}

/* Files a label where it belongs. It is not copied. */
MUST_CHECK struct error *upload_add_label(struct upload *upload, struct text key,
                                          struct text value);

/* Appends the profiles of a pprof, which may be compressed. `*inflated` adds up their sizes over a
 * request, to at most `limit`. Without a name, each type gets its default one. */
MUST_CHECK struct error *upload_pprof(const struct upload *upload, struct text data, size_t limit,
                                      size_t *inflated);
/* Appends a profile of folded stacks, with the type and the period in `type`. */
MUST_CHECK struct error *upload_folded(const struct upload *upload, struct text text, bool counted,
                                       const struct origin *type);
/* Appends the profiles of a recording. It and the agent's `labels` may be compressed. `period`
 * stands in where the recording gives none. */
MUST_CHECK struct error *upload_jfr(const struct upload *upload, struct text data,
                                    struct text labels, size_t limit, int64_t period);
/* `type` says what the file's units leave open. */
MUST_CHECK struct error *upload_speedscope(const struct upload *upload, struct text json,
                                           size_t limit, const struct origin *type);
