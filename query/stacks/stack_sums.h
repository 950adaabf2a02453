/* A selection's sums by stack and group, which need not fit in memory. */
#pragma once

#include "base/temporary/spill.h"
#include "query/plan/plan.h"

struct stack_sums_options {
    bool stack_first;   /* they are read by stack and then by group, and not the other way round */
    size_t sample_size; /* of the sample that is drawn if they spill */
};

struct stack_sums {
    struct stack_sums_options options;
    struct session *session;
    struct arena arena;
    /* All the sums, in any order, unless `is_spilled`. A stack and group may come more than once.
     */
    sum_vector list;
    struct spill spill;
    bool is_spilled;
    uint64_t count;     /* at least that of their distinct stacks and groups */
    __int128 magnitude; /* the sum of theirs */

    sum_vector sample;
    double threshold; /* of the sample: a sum this large is always in it */
};

/* It must stay in place. */
void stack_sums_init(struct stack_sums *sums, struct session *session,
                     struct stack_sums_options options);
/* Also accepts a zeroed one. */
void stack_sums_deinit(struct stack_sums *sums);

/* Adds the sums of a plan's members, by their groups. Fails as plan_sum does. */
MUST_CHECK struct error *stack_sums_add(struct stack_sums *sums, struct plan *plan,
                                        enum source_quantity quantity);

/* Fills `sample`, which is empty, with some of the sums, drawn by magnitude: at most `size`, unless
 * they spilled. Their values are raised so that the sum of any of them estimates the magnitude of
 * what they stand for.
 */
MUST_CHECK struct error *stack_sums_sample(struct stack_sums *sums, size_t size,
                                           struct stack_sums *sample);

/* Sorts the list. */
MUST_CHECK struct error *stack_sums_sort(struct stack_sums *sums);

/* Reads the sums in order, each stack and group once. */
struct stack_sums_reader {
    const struct stack_sums *sums;
    struct spill_reader spilled;
    size_t next; /* in the list */
    struct source_sum current;
    bool is_done; /* there is no current one */
};

/* It must stay in place, and stack_sums_reader_deinit must follow, also on failure. */
MUST_CHECK struct error *stack_sums_reader_init(struct stack_sums_reader *reader,
                                                struct stack_sums *sums);
/* Also accepts a zeroed one. */
void stack_sums_reader_deinit(struct stack_sums_reader *reader);
MUST_CHECK struct error *stack_sums_reader_next(struct stack_sums_reader *reader);
