/* Whether a diff fails: a function, or the whole, grew by more than is allowed and than chance.
 * The gate sees all rows in three rounds: it weighs their self values, then their totals, and then
 * judges them. */
#pragma once

#include "query/comparison/significance.h"

/* What the gate needs of a change, besides its points. A row has two: its self's and its total's.
 */
struct gate_scores {
    double score;   /* how unlikely it is by chance, in standard errors */
    double allowed; /* the same for the largest growth that passes */
};

struct gate {
    double allowed; /* in percentage points */
    struct risks risks;
    int column;       /* that is being weighed */
    double bounds[2]; /* the scores beyond which growth counts */

    size_t count; /* of the rows that fail */
    struct buffer worst_name;
    double worst_points;
    bool worst_in_self;
};

/* `arena` is for its working memory. */
void gate_init(struct gate *gate, struct arena *arena, double allowed);
/* For each row, and for the whole. */
MUST_CHECK struct error *gate_weigh(struct gate *gate, const struct gate_scores scores[2]);
/* After each round of weighing. */
void gate_set_bound(struct gate *gate);
/* Marks a row that fails as significant. */
void gate_judge_row(struct gate *gate, const struct gate_scores scores[2], struct diff_row *row);
/* Judges the whole, and sets `failure`, in `arena`. */
MUST_CHECK struct error *gate_finish(struct gate *gate, const struct gate_scores whole[2],
                                     struct arena *arena, struct diff *diff);
