/* Where the engine's data comes from: a store's file (local.h), or a database that many nodes feed.
 *
 * A source filters and sums, and need know nothing of matchers, types, snapshots or names. Its ids
 * are opaque and never change their meaning, so the engine caches what it has loaded. Id 0 is the
 * empty stack and the empty attribute set, and is never asked about.
 *
 * A series is all that profiles have in common (model/series.h). An event is one observation of a
 * sample; its time is its timestamp, else its profile's time. */
#pragma once

#include "model/search/span.h"
#include "model/series.h"
#include "model/stack_row.h"
#include "query/selection/options.h"
#include "query/source/estimation.h"
#include "query/source/id_set.h"
#include "query/source/query.h"
#include "query/source/set_aliases.h"
#include "query/source/snapshot_weights.h"

#define SOURCE_MAX_THREADS 16

struct source_choice {
    uint64_t series;
    uint64_t set;   /* only in `pairs` */
    int64_t weight; /* multiplies each value; only in `series` */
    uint32_t group; /* what its sums are filed under */
};

typedef VECTOR(struct source_choice) choice_vector;

struct source_pair {
    uint64_t series, set;
};

typedef VECTOR(struct source_pair) pair_vector;

/* Which events count. All parts must hold. */
struct source_filter {
    int64_t from, to; /* INT64_MIN and INT64_MAX are no bound */
    text_vector trace_ids, span_ids,
        profile_ids; /* bytes; any one of each list that is not empty */

    choice_vector series;
    bool skip_redundant; /* leaves out profiles whose sibling measures the same
                            (storage/format/part.h) */
    bool timed_only;     /* leaves out events that have no timestamp */
    /* If set, only samples of these series with these attribute sets, under the pair's group. */
    const choice_vector *pairs;
    /* May be NULL. A sample is in `pairs` under the alias of its set. */
    const struct set_aliases *aliases;
    /* If the source `joins_on_sets`: those from find_pairs whose alias passes. They may repeat. */
    const pair_vector *found_pairs;
    /* If set, only samples with these stacks. */
    const struct id_set *stacks;
    /* If set, only these profiles, and their weights multiply those of their series. */
    const snapshot_weights *snapshots;

    /* For a source that has summaries. Without it, only samples are read. */
    struct estimation *estimation;
    bool with_stand_ins; /* find_profiles also gives some for history, with no key or id */
    /* For a source that has summaries: only the parts with these ids. An `end_part` of 0 is no
     * bound. */
    uint64_t first_part, end_part;
};

static inline bool filter_has_time(const struct source_filter *filter, int64_t time)
{
    return time >= filter->from && (time < filter->to || filter->to == INT64_MAX);
}

enum source_quantity {
    SOURCE_VALUES, /* each event's value, times its series' weight */
    SOURCE_EVENTS, /* 1 for each event */
};

/* How sums are filed, besides by group. */
struct source_grouping {
    enum source_quantity quantity;
    bool by_stack;
    /* If `step` is not 0, by bucket: floor((time - origin) / step). Never with `by_stack`. */
    int64_t origin, step;
    const struct sum_drain *drain; /* may be NULL */
};

/* A group and key may come in more than one row, in any order. A sum of 0 may be left out. */
struct source_sum {
    uint64_t key; /* the stack, or the bucket as a signed number, or 0 */
    int64_t value;
    uint32_t group;
};

typedef VECTOR(struct source_sum) sum_vector;

/* Takes the sums that a source has no room for. Those are then left out of its result. */
struct sum_drain {
    size_t room; /* the bytes that the source may hold sums in */
    /* Called by one thread at a time, which need not be the query's. It may reorder the sums. It is
     * fastest if they come in long stretches by ascending group and key, from call to call. */
    struct error *(*take)(void *context, sum_vector *sums);
    void *context;
};

struct source_profile {
    uint64_t key; /* what deleting takes: an id in a store's file, or a token in the fleet */
    uint64_t series;
    struct text id; /* bytes, until the visit returns */
    int64_t time;
    uint64_t duration;
    uint64_t samples;
    int64_t total;
    int64_t arrival;
    bool redundant;
    /* If not 0, it stands for a run of snapshots, which hold this long together. Its total is their
     * mean, and its weight will be that of all. */
    int64_t lasts;
};

/* What passes of one profile, in one group and perhaps one span. Its texts last for the visit. */
struct source_profile_sum {
    uint64_t series;
    struct text profile_id;
    int64_t time;
    uint32_t group;
    struct link link;
    int64_t value; /* with no weight */
};

/* A build of a file that is no library, and that some stack of a series has a frame in. */
struct source_program {
    uint64_t series;
    struct text file, build_id;
};

typedef VECTOR(struct source_program) program_vector;

/* How far an export has come. Zeroed at first. */
struct source_cursor {
    uint64_t next, last; /* the source's own */
    bool done;
};

struct source_state {
    uint64_t identity;     /* of the data: if it changes, so may the meaning of ids */
    uint64_t symbols;      /* changes when locations get names */
    const char *note;      /* for every result, such as how far shipping lags; or NULL */
    size_t stacks_at_once; /* the ids that load_stacks is best asked for; 0 is as many as fit */
    bool is_remote;        /* a request takes long, however little it asks for */
};

/* One thread uses a connection at a time. An implementation embeds this in its own struct. */
struct source_connection {
    const struct source_methods *methods;
    /* Set by the engine before `begin`. Results go into `arena`; long work calls query_progress. */
    const struct query *query;
    struct arena *arena;
    struct summarized_source *summarized; /* may be NULL */
};

typedef struct error *pair_visit_fn(void *context, uint64_t series, uint64_t set, bool *stop);

struct source_methods {
    bool joins_on_sets, ids_are_hashes;

    /* The calls between these two see one state of the data, as far as the source can offer it. */
    struct error *(*begin)(struct source_connection *, struct source_state *state);
    void (*end)(struct source_connection *);
    void (*close)(struct source_connection *);
    /* May be NULL. A further connection for thread `index`, from 1, which sees the same stacks and
     * locations until this one's `end`; or NULL if there can be none now. This one owns it. It is
     * called on that thread, while this one is in use: see parallel.h. */
    struct source_connection *(*fork)(struct source_connection *, size_t index);

    /* The earliest and latest event of all. Both 0 if there is none. */
    struct error *(*find_extent)(struct source_connection *, int64_t *earliest, int64_t *latest);
    /* The series that may have events that pass the filter's times and ids, each once, in the order
     * in which they were first sent. The rest of the filter is not set. It may leave out those of
     * which no sample passes all the conditions. */
    struct error *(*find_series)(struct source_connection *, const struct source_filter *,
                                 struct key_conditions conditions, u64_vector *series);
    /* Sets `has[i]` for at least each of these series of which a sample in the filter's times has
     * an attribute with one of the keys, in either spelling. It clears none. */
    struct error *(*find_sample_keys)(struct source_connection *, const struct source_filter *,
                                      const struct key_sources *keys, const u64_vector *series,
                                      bool *has);
    /* Visits the series and attribute set of the samples that pass. A pair may come more than once.
     * `visit` may call load_sets. */
    struct error *(*find_pairs)(struct source_connection *, const struct source_filter *,
                                pair_visit_fn *visit, void *context);
    /* The profiles that have an event that passes. Where nothing but time selects within profiles,
     * also those without samples whose time is in range. In any order. */
    struct error *(*find_profiles)(struct source_connection *, const struct source_filter *,
                                   struct error *(*visit)(void *, const struct source_profile *),
                                   void *context);
    /* Visits the sums of the same profiles. With `by_span` it takes only the samples
     * that have one. The filter must have no trace or profile ids. */
    struct error *(*sum_profiles)(struct source_connection *, const struct source_filter *,
                                  bool by_span,
                                  struct error *(*visit)(void *, const struct source_profile_sum *),
                                  void *context);

    /* May be NULL. Appends, by series, at least their programs in the session's times, each once.
     * A series that it knows about also has one with no file. */
    struct error *(*find_programs)(struct source_connection *, const u64_vector *series,
                                   program_vector *programs);

    /* Fills `sums` and `spans`, which are empty or NULL. The spans cover the profiles that
     * find_profiles would give if the filter had no `pairs` and no `stacks`. */
    struct error *(*sum)(struct source_connection *, const struct source_filter *,
                         const struct source_grouping *, sum_vector *sums, span_vector *spans);

    /* These add entries to a batch from batch_init, and fill one result for each of the ids.
     * A series need not have a `profile.resource`. */
    struct error *(*load_series)(struct source_connection *, const u64_vector *ids, struct batch *,
                                 struct series *series);
    /* A result need agree with its set only in what matters to the projection. */
    struct error *(*load_sets)(struct source_connection *, const u64_vector *ids,
                               const struct projection *, struct batch *,
                               struct indices *attributes);
    /* With the names that were found later. */
    struct error *(*load_locations)(struct source_connection *, const u64_vector *ids,
                                    struct batch *, uint32_t *indices);
    /* Both may be NULL. The first is as load_locations, but adds no functions to the batch: a line
     * has the index of its function's id in `functions`, which starts with 0 for none. */
    struct error *(*load_bare_locations)(struct source_connection *, const u64_vector *ids,
                                         struct batch *, uint32_t *indices, u64_vector *functions);
    struct error *(*load_functions)(struct source_connection *, const u64_vector *ids,
                                    struct batch *, uint32_t *indices);
    /* Visits each stack once, in any order. A row may have no base and hold all of its frames. */
    struct error *(*load_stacks)(struct source_connection *, const u64_vector *ids,
                                 struct error *(*visit)(void *, uint64_t id,
                                                        const struct stack_row *),
                                 void *context);
    /* Adds the profiles that find_profiles would give, as they were sent but with only the events
     * that pass, until the batch holds a few megabytes. The engine ends and begins again between
     * calls. */
    struct error *(*load_profiles)(struct source_connection *, const struct source_filter *,
                                   bool symbolized, struct source_cursor *, struct batch *);
};

/* An implementation embeds this in its own struct. */
struct source {
    /* Callable from any thread. */
    struct error *(*connect)(struct source *, struct source_connection **connection);
    void (*destroy)(struct source *);
    const char *file; /* temporary files may go beside it; or NULL */
};
