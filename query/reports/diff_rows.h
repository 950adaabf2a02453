/* Brings together what the sides of a diff and their replicates have for each function or group.
 * Functions are held in memory. Groups may be millions, so those are sorted by their values. */
#pragma once

#include "base/temporary/sorter.h"
#include "query/comparison/significance.h"
#include "query/reports/top.h"

/* A row before its base is scaled. */
struct compared_row {
    struct diff_row row; /* a function has only its name, until diff_rows_describe */
    uint32_t frame;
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
    const struct query_options *options;
    size_t keys;
    struct naming naming;
    VECTOR(struct compared_row) functions;
    u32_vector numbers;        /* for each symbol: that of its function, plus 1 */
    symbol_sum_vector waiting; /* functions of the current source */
    struct sorter groups;
    VECTOR(struct diff_source) sources;
};

/* They must stay in place. The options have no limit. */
void diff_rows_init(struct diff_rows *rows, struct session *session,
                    const struct query_options *options);
/* Also accepts a zeroed one. */
void diff_rows_deinit(struct diff_rows *rows);

/* Adds a plan's top table, and finishes the plan, which must last until the source is ended. Both
 * sides come before any replicate. */
MUST_CHECK struct error *diff_rows_add(struct diff_rows *rows, struct plan *plan);
/* Says what that was of. */
MUST_CHECK struct error *diff_rows_end_source(struct diff_rows *rows, struct diff_source source);
/* Visits each row that a side has. */
MUST_CHECK struct error *diff_rows_visit(struct diff_rows *rows,
                                         struct error *(*visit)(void *, struct compared_row *),
                                         void *context);
MUST_CHECK struct error *diff_rows_describe(const struct diff_rows *rows, struct compared_row *row);

void compared_row_add(struct compared_row *row, struct diff_source source, int64_t self,
                      int64_t total);
