/* Whether a diff fails: a function, or the whole, grew by more than is allowed and than chance. */
#pragma once

#include "query/engine/results.h"

/* What the gate needs of a change, besides its points. */
struct gate_scores {
    double score;   /* how unlikely it is by chance, in standard errors */
    double allowed; /* the same for the largest growth that passes */
};

/* `scores` has two for each row, its self's and its total's, and then two for the whole. Sets
 * `failure`, and marks the rows that fail as significant. */
MUST_CHECK struct error *gate_judge(struct arena *arena, double allowed,
                                    const struct gate_scores (*scores)[2], struct diff *diff);
