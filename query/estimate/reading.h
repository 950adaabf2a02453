/* The picks that an estimate rests on, and the samples that are read beside them. Each summary is
 * read only as far as its share of the selection deserves. */
#pragma once

#include "query/estimate/cover.h"

/* Ids of summaries' stacks have this bit, then the summary's id, its layer, and the stack's number
 * in that layer, from 1. */
#define SUMMARY_STACK ((uint64_t)1 << 63)
#define STACK_NUMBER_BITS 20

struct read_summary {
    struct stored_summary stored; /* with its cells */
    bool is_history;
    pick_vector picks; /* a stack is its layer, above its number */
    double noise;      /* the variance of a sum of them, for each unit of weight */
};

static inline uint64_t read_stack_id(const struct read_summary *summary,
                                     const struct summary_pick *pick)
{
    return pick->stack ? SUMMARY_STACK |
                             ((layer_id(summary->stored.id, 0) << STACK_NUMBER_BITS) + pick->stack)
                       : 0;
}

struct reading {
    struct numbering series; /* those that it was made for */
    /* If not, it has only history, and all the samples are read. */
    bool stands_for_samples;
    VECTOR(struct read_summary) summaries;
    stretch_vector stretches;
};

/* That of the filter's estimation. It is made, in the connection's arena, if there is none yet that
 * serves these series. */
MUST_CHECK struct error *reading_for(struct source_connection *connection,
                                     const struct source_filter *filter,
                                     const struct reading **reading);

/* Whether summaries could stand for so many samples in the filter's time that reading those is
 * slow. */
MUST_CHECK struct error *reading_would_help(struct source_connection *connection,
                                            const struct source_filter *filter, bool *would_help);

/* For a source that `lacks_totals`: completes a cover of the samples, whose blocks have the totals
 * of their cells. It leaves it without blocks if all the samples are to be read instead. */
MUST_CHECK struct error *cover_for_totals(struct source_connection *connection,
                                          const struct source_filter *filter, struct cover *cover);
