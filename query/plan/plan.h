/* A selection, resolved against a source: which series count, with what weight, and in what unit.
 * It holds all that the engine knows about matchers, types and snapshots. */
#pragma once

#include "query/engine/results.h"
#include "query/engine/session.h"

/* A series that the selection takes. */
struct candidate {
    const struct series_entry *series;
    /* May be NULL. Agrees with its resource on the plan's keys, and fares alike under its matchers.
     */
    const struct label_level *resource_level;
    int64_t weight;               /* turns its values into the summary's unit */
    uint32_t resource;            /* counts from 0 */
    bool has_samples;             /* false once it is known that none of its samples is selected */
    uint64_t profiles, redundant; /* after plan_survey; the second are among the first */
};

/* A candidate, or if samples' attributes matter, a candidate and all the attribute sets that
 * agree with this one on the keys and matchers. */
struct member {
    const struct candidate *candidate;
    const struct label_level *set; /* or NULL */
    uint64_t set_id;
    uint32_t group; /* the caller's to set: what plan_sum files it under */
};

enum plan_flags {
    PLAN_ONE_TYPE = 1 << 0,       /* values will be added up, so they must have one type and unit */
    PLAN_EVERY_SET = 1 << 1,      /* members have attribute sets, whatever the keys */
    PLAN_WHOLE_PROFILES = 1 << 2, /* matchers do not see the attributes of samples */
    PLAN_EACH_TYPE = 1 << 3,      /* the values of each sample type will be added up */
    PLAN_EVERY_KEY = 1 << 4,      /* members differ in which keys they have, and know them all */
    PLAN_EVERY_LABEL = 1 << 5,    /* candidates know all attributes of their resources */
    PLAN_EXAMPLES = 1 << 6,       /* a few thousand members will do */
    PLAN_MAY_PARTITION = 1 << 7,  /* the caller can deal with a `crowded_key` */
    PLAN_EXACT = 1 << 8,          /* summaries stand for no sample that is still there */
    PLAN_SAMPLES_ONLY = 1 << 9,   /* nor is history used */
    PLAN_ONE_OF_TWO = 1 << 10,    /* another plan needs as much memory beside it */
};

struct plan {
    struct session *session;
    const struct selection *selection;
    struct summary *summary;

    VECTOR(struct candidate) candidates; /* in the order first sent */
    VECTOR(struct member) members;
    struct numbering resources; /* of the series that pass the matchers */
    struct numbering index;     /* what plan_index_candidates last gave */
    uint64_t inner_matchers;    /* a bit for each that the attributes of a sample could decide */
    uint64_t outer_matchers;    /* and for each whose key has a value outside the samples */
    /* If set, this key has too many values to group by at once: see partition.h. */
    struct text crowded_key;
    bool has_crowded_samples; /* its values are those of samples, not of series */
    size_t most_members;      /* that are grouped at once */
    bool is_partial;          /* PLAN_EXAMPLES has left some out */
    bool by_set;              /* members have sets */
    enum kind kind;
    int64_t divisor;   /* sums are this many times too large, so that means keep their fractions */
    int64_t magnitude; /* the sum of the magnitudes of the values, where a report has met them */
    double processes;  /* of snapshots: how many were alive on average */
    struct snapshots *snapshots; /* of snapshots.h, or NULL */
    bool is_slice;               /* nobody reads its notes (slice.h) */

    struct source_filter filter;
    choice_vector pairs;
    span_vector spans;
    bool has_spans, found_events;

    /* For explanations: the series that the source did not rule out, and those of them that pass
     * the matchers. */
    VECTOR(const struct series_entry *) found, matching;
    struct regex *regexes[MATCHERS_MAX];
};

/* `keys`, which may be NULL, are those that members will be grouped by. Starts `summary`. */
MUST_CHECK struct error *plan_init(struct plan *plan, struct session *session,
                                   const struct selection *selection, const text_vector *keys,
                                   unsigned flags, struct summary *summary);

/* The plans of both sides of a diff, with one type and unit. With `shares_only`, units may differ
 * if there is no other way. `options` must last, and so must `selections`, which this fills. */
MUST_CHECK struct error *plan_init_sides(struct plan plans[SIDE_COUNT], struct session *session,
                                         const struct query_options *options, bool shares_only,
                                         struct selection selections[SIDE_COUNT],
                                         struct summary *summaries[SIDE_COUNT]);

/* Brings `plan->filter` up to date with the candidates and members. */
MUST_CHECK struct error *plan_refresh(struct plan *plan);
/* Sums the members by their groups, into the session's arena. ERROR_TOO_LARGE unless the
 * magnitudes add up to less than 2^63, so that no later arithmetic can overflow. */
MUST_CHECK struct error *plan_sum(struct plan *plan, const struct source_grouping *grouping,
                                  sum_vector *sums);
/* That check. With a drain, it is the caller's to make. */
MUST_CHECK struct error *plan_check_magnitude(__int128 magnitude);
/* Counts each candidate's profiles, and fills `spans`, if no sum has yet. */
MUST_CHECK struct error *plan_survey(struct plan *plan);
MUST_CHECK struct error *
plan_visit_profiles(struct plan *plan,
                    struct error *(*visit)(void *, const struct source_profile *), void *context);
/* The time that the surveyed profiles cover, within the selection's. Both 0 if there are none. */
void plan_extent(const struct plan *plan, int64_t *from, int64_t *to);

/* Gives each member the group of its values for `keys`. Group g has those from g * keys->count on,
 * in the results' arena. */
MUST_CHECK struct error *plan_group(struct plan *plan, const text_vector *keys, text_vector *values,
                                    size_t *groups);

/* Numbers the candidates' series, so that a series' number is its candidate's index.
 * `index` shares its memory with the plan, so nothing may be added to it. */
MUST_CHECK struct error *plan_index_candidates(struct plan *plan, struct numbering *index);

/* Completes the summary. `sum` is the total, before the divisor. */
MUST_CHECK struct error *plan_finish(struct plan *plan, int64_t sum);
MUST_CHECK PRINTF_LIKE(2) struct error *plan_note(struct plan *plan, const char *format, ...);
/* Says that no selected stack has this function. */
MUST_CHECK struct error *plan_note_missing(struct plan *plan, struct text function);

/* To the nearest, and halves away from zero. */
static inline int64_t divide_rounding(int64_t number, int64_t divisor)
{
    return divisor == 1 ? number : number / divisor + number % divisor * 2 / divisor;
}

static inline int64_t plan_value(const struct plan *plan, int64_t sum)
{
    return divide_rounding(sum, plan->divisor);
}

/* Divides values in turn so that the results add up to the rounded whole. Zeroed is ready. */
struct rounding {
    int64_t exact, rounded;
};

static inline int64_t rounding_divide(struct rounding *rounding, int64_t divisor, int64_t sum)
{
    int64_t before = rounding->rounded;
    rounding->rounded = divide_rounding(rounding->exact += sum, divisor);
    return rounding->rounded - before;
}

static inline int64_t rounding_next(struct rounding *rounding, const struct plan *plan, int64_t sum)
{
    return rounding_divide(rounding, plan->divisor, sum);
}

/* For a key that the plan was started with. */
static inline struct text member_value(const struct member *member, struct text key)
{
    const struct candidate *candidate = member->candidate;
    return label_value(candidate->resource_level, candidate->series->level, member->set, key);
}

/* After a sum was too large, gives the few series that caused it a weight of 0, with a note. If
 * there are none, returns `overflow`, which it otherwise destroys. */
MUST_CHECK struct error *plan_drop_absurd(struct plan *plan, struct error *overflow);

/* For the files of the plan. */
/* plan_init, but for the weights of snapshots. */
MUST_CHECK struct error *plan_start(struct plan *plan, struct session *session,
                                    const struct selection *selection, const text_vector *keys,
                                    unsigned flags, struct summary *summary);
/* Drops what would count a wait twice, or add a delta to a snapshot. Only before there are members.
 */
MUST_CHECK struct error *plan_drop_incompatible(struct plan *plan, bool one_type);
MUST_CHECK struct error *plan_note_absurd(struct plan *plan, size_t count,
                                          const struct candidate *example);
MUST_CHECK struct error *plan_select(struct plan *plan, const text_vector *keys, unsigned flags);
/* The most that are grouped at once by keys of their own. They have taken memory already. */
static inline size_t plan_most_candidates(const struct plan *plan)
{
    return plan->most_members / 4;
}
/* Replaces the members of a slice by those with these values of the crowded key, if they fit.
 * Without `keys`, each attribute set makes a member, and the partition is of their ids. */
MUST_CHECK struct error *plan_select_partition(struct plan *plan, const text_vector *keys,
                                               struct value_partition partition, bool *fits);
MUST_CHECK struct error *plan_start_estimation(struct plan *plan, unsigned flags);
MUST_CHECK struct error *plan_start_slice_estimation(struct plan *plan);
/* Whether summaries have too few picks with the selected attributes, so that samples must be read.
 */
MUST_CHECK struct error *plan_is_too_coarse(struct plan *plan, bool *too_coarse);
MUST_CHECK struct error *plan_note_estimate(struct plan *plan, int64_t sum);
MUST_CHECK struct error *plan_match_type(struct plan *plan);
MUST_CHECK struct error *plan_choose_type(struct plan *plan);
MUST_CHECK struct error *plan_explain_emptiness(struct plan *plan);
MUST_CHECK struct error *plan_note_overlaps(struct plan *plan);
MUST_CHECK struct error *plan_test(struct plan *plan, size_t matcher, struct text value,
                                   bool *holds);
/* Drops the candidates for which `keep` is false. Only before there are members. */
void plan_retain(struct plan *plan, bool (*keep)(const struct candidate *, const void *),
                 const void *context);

/* Whether profiles of this series are states at a moment, rather than what happened over time. */
bool series_is_snapshot(const struct series_entry *series);
/* The name of the type that a report takes by default, of those in the plan. */
struct text plan_default_type(const struct plan *plan);
/* Whether a value is a number of ticks of a profiler's clock. */
bool series_counts_ticks(const struct series_entry *series);
/* What its values are multiplied by to be in `unit`, or 0 if they cannot be. */
int64_t series_weight(const struct series_entry *series, struct text unit);
/* Its sample unit, under the name that reports use. */
struct text series_unit(const struct series_entry *series);
