/* Brings together what the sides of a diff and their replicates have for each function or group.
 * Functions are held in memory. Groups may be millions, so those are sorted by their values. */
#pragma once

#include "base/temporary/sorter.h"
#include "query/plan/plan.h"
#include "query/reports/significance.h"

/* A row before its base is scaled. */
struct compared_row {
    struct diff_row row;
    struct contrast contrasts[2]; /* its self and its total, with only the replicates */
};

/* What a top table is of. */
struct diff_source {
    enum side side;
    bool is_replicate;
    double exposure; /* of a replicate, which counts only if this is positive */
    double scale;    /* of a replicate's values */
};

struct diff_rows {
    struct arena arena;
    size_t keys;
    VECTOR(struct compared_row) functions;
    struct map numbers;     /* of those */
    top_row_vector waiting; /* functions of the current source */
    struct sorter groups;
    VECTOR(struct diff_source) sources;
};

/* They must stay in place. */
void diff_rows_init(struct diff_rows *rows, struct session *session, size_t keys);
/* Also accepts a zeroed one. */
void diff_rows_deinit(struct diff_rows *rows);

/* Adds a part of a source's top table. One of functions is the only part, and must last until the
 * source is ended; a side's frames must last for good. Both sides come before any replicate. */
MUST_CHECK struct error *diff_rows_add(struct diff_rows *rows, const top_row_vector *part);
/* Says what the parts since the last call were of. */
MUST_CHECK struct error *diff_rows_end_source(struct diff_rows *rows, struct diff_source source);
/* Visits each row that a side has. */
MUST_CHECK struct error *diff_rows_visit(struct diff_rows *rows,
                                         struct error *(*visit)(void *, struct compared_row *),
                                         void *context);

void compared_row_add(struct compared_row *row, struct diff_source source, int64_t self,
                      int64_t total);
