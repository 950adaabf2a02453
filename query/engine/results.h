/* The engine's results, as plain data in the query's arena. All text is valid UTF-8 and terminated.
 * A selection that matches nothing is no error: the result is empty, and a note says what is there.
 *
 * A function with a visitor hands the rows over one at a time, so that they need not fit in memory.
 * By then the rest of the result is complete. A row lasts until its visit returns. */
#pragma once

#include "query/engine/engine.h"
#include "query/selection/options.h"

/* What every result says about itself. */
struct summary {
    struct text type; /* the kind or sample type; empty where every type is covered */
    struct text unit; /* of all values: "nanoseconds", "bytes", "count" or as sent */
    bool averaged;    /* the profiles are snapshots, so values are means over time */
    bool empty;       /* nothing matched */
    bool history;     /* some of it comes from summaries whose samples are gone */
    /* The error that an estimate adds to a share of the total, in percentage points, 99 times in
     * 100. It is 0 if the result is exact. */
    double margin;
    int64_t total;
    /* What shares are of. With negative values that is the sum of the magnitudes, or of the samples
     * that pprof labelled as the base. */
    int64_t whole;
    int64_t covered;   /* the time in which any of the profiles ran (coverage.h); 0 gives no rate */
    uint64_t profiles; /* of the chosen series in the time range */
    int64_t from, to;  /* the time that these cover, within the selection's; 0 if there are none */
    VECTOR(const char *) notes; /* sentences for the user, in lower case with no full stop */
    const char *hint;           /* one more for the command line, or NULL */
};

/* Whether its values are times that can be divided by the time that they were measured in. */
static inline bool summary_has_cores(const struct summary *summary)
{
    return text_is(summary->unit, "nanoseconds") && !summary->averaged && summary->covered;
}

/* A function, a file or a line. Of the frames that it stands for, the heaviest fills the rest. */
struct frame {
    struct text name;
    struct text file, binary, build_id;
    struct text type; /* profile.frame.type: "jvm", "kernel" and so on */
    int64_t line;
    bool inlined;
};

struct top_row {
    struct frame frame;        /* without `by` */
    const struct text *values; /* with `by`: one for each, empty where it is missing */
    int64_t self, total;       /* the same with `by` */
    uint32_t group;            /* with `by`: the engine's own number for it */
    int64_t covered;           /* with `by`, from query_top: the time in which it had profiles */
};

typedef VECTOR(struct top_row) top_row_vector;

struct top {
    struct summary summary;
    top_row_vector rows; /* the heaviest first */
    size_t row_count;    /* before the limit */
};

/* Reads by, limit, sort and granularity. The cost of each service is `by` service_name. */
MUST_CHECK struct error *query_top(const struct query *query, const struct query_options *options,
                                   struct top *top);

typedef struct error *top_row_fn(void *context, const struct top_row *row);

/* The same with a visitor. Only this takes a key with more values than fit in memory. */
MUST_CHECK struct error *query_top_rows(const struct query *query,
                                        const struct query_options *options, struct top *top,
                                        top_row_fn *visit, void *context);

struct callers {
    struct summary summary;
    struct top_row function;
    /* `total` is what passes through that call; a recursive one counts once. */
    top_row_vector callers, callees;
};

/* Reads function, limit and granularity. */
MUST_CHECK struct error *query_callers(const struct query *query,
                                       const struct query_options *options,
                                       struct callers *callers);

enum side {
    SIDE_MAIN,
    SIDE_BASE, /* zero except in a diff */
    SIDE_COUNT,
};

/* How a diff makes its sides comparable. */
struct scaling {
    enum per per;
    double scale; /* what the base's values are multiplied by */
};

/* The first two frames of every tree. */
#define TREE_FRAME_ROOT 0  /* "total" */
#define TREE_FRAME_OTHER 1 /* "other": a leaf that stands for the pruned children of its parent */

struct tree_node {
    uint32_t frame;
    uint32_t parent, depth; /* 0 for the root */
    int64_t self[SIDE_COUNT], total[SIDE_COUNT];
};

/* A node's total is its self and its children's totals. */
struct tree {
    struct summary summary, base;
    struct scaling scaling; /* of a diff; the nodes are not scaled */
    VECTOR(struct frame) frames;
    VECTOR(struct tree_node) nodes; /* in preorder from the root; siblings by name, "other" last */
};

/* Adds each node's children to its total, which must hold its self. */
void tree_add_totals(struct tree *tree);

/* Reads inverted, nodes and granularity. With `function`, that is the root's only child, and below
 * it are its callees, or if `inverted` its callers. With `root`, the nodes on that path hold only
 * what passes through all of it. With `keeps_hot_leaves`, those follow their siblings, or
 * lie below "other" if their callers were pruned too. */
MUST_CHECK struct error *query_tree(const struct query *query, const struct query_options *options,
                                    struct tree *tree);
/* The same with a base. It keeps the nodes that are heavy on either side, and scales nothing. */
MUST_CHECK struct error *query_diff_tree(const struct query *query,
                                         const struct query_options *options, struct tree *tree);

typedef struct error *tree_node_fn(void *context, const struct tree_node *node);

/* One or the other, by `has_base`, with a visitor. The frames grow as nodes come to need them. */
MUST_CHECK struct error *query_tree_nodes(const struct query *query,
                                          const struct query_options *options, struct tree *tree,
                                          tree_node_fn *visit, void *context);

struct diff_row {
    struct frame frame;
    const struct text *values;
    int64_t self[SIDE_COUNT], total[SIDE_COUNT]; /* the base is scaled */
    double self_points, total_points;            /* the changes, in percent of the scaled base */
    bool significant;                            /* chance cannot explain one of them */
};

struct diff {
    struct summary summary, base; /* with the real totals */
    struct scaling scaling;
    struct diff_row whole; /* it has only a total */
    size_t row_count;      /* before the limit */
    const char *failure;   /* why the gate failed, or NULL; it is set only after the visits */
};

typedef struct error *diff_row_fn(void *context, const struct diff_row *row);

/* Visits the largest change first. Reads what query_top does, and base, per, normalize and
 * fail_over. */
MUST_CHECK struct error *query_diff(const struct query *query, const struct query_options *options,
                                    struct diff *diff, diff_row_fn *visit, void *context);

#define TIMELINE_MAX_BUCKETS 100000

struct timeline_series {
    const struct text *values; /* one for each of `by`, empty where it is missing */
    bool other;                /* it stands for all the series past the limit */
    int64_t total;
    int64_t *points; /* one for each bucket */
};

/* Bucket i is [start + i * step, start + (i + 1) * step). */
struct timeline {
    struct summary summary;
    int64_t start, step;
    size_t buckets;
    int64_t *covered;                      /* the time that each bucket's values stand for */
    bool timestamps;                       /* some events have their own, so a heat map has cells */
    VECTOR(struct timeline_series) series; /* the heaviest first */
};

/* Reads by, limit, step and origin. With `function`, it counts the stacks that have it. */
MUST_CHECK struct error *query_timeline(const struct query *query,
                                        const struct query_options *options,
                                        struct timeline *timeline);

/* It gets the points that are not 0, of series without `points`. */
struct point_visitor {
    /* They come series by series, and each starts with bucket 0 whatever its value. Otherwise they
     * come bucket by bucket. */
    bool by_series;
    struct error *(*visit)(void *context, const struct timeline_series *series, size_t bucket,
                           int64_t value);
    void *context;
};

/* The same with a visitor. */
MUST_CHECK struct error *query_timeline_points(const struct query *query,
                                               const struct query_options *options,
                                               struct timeline *timeline,
                                               struct point_visitor visitor);

#define HEATMAP_ROWS 50
#define HEATMAP_MAX_COLUMNS 900

/* The events that have timestamps, in at most the last HEATMAP_MAX_COLUMNS seconds that have any.
 * Column c is the second from start + c * SECOND, and its cells are cells[c * HEATMAP_ROWS] on. */
struct heatmap {
    struct summary summary;
    int64_t start;
    size_t columns;
    int64_t *cells;
    int64_t untimed; /* the value that is left out of these seconds for lack of timestamps */
};

/* Reads function and seconds. */
MUST_CHECK struct error *query_heatmap(const struct query *query,
                                       const struct query_options *options,
                                       struct heatmap *heatmap);

/* The results below cover every type unless the selection names one, and obey `limit`. */

struct type_row {
    struct profile_type type;
    struct text name; /* what `type` selects it by: its kind if it counts for one, else its own */
    struct text kind;
    struct text unit; /* of a report on `name` */
    bool timed;       /* its values can be had as nanoseconds */
    bool averaged;
    bool is_default; /* a report with no type takes `name` */
    uint64_t profiles;
    int64_t from, to;
};

struct types {
    struct summary summary; /* its `from` and `to` are the oldest and newest time */
    VECTOR(struct type_row) rows;
};

MUST_CHECK struct error *query_types(const struct query *query, const struct query_options *options,
                                     struct types *types);

struct names {
    struct summary summary;
    text_vector items; /* sorted */
    size_t count;      /* before the limit */
};

/* The keys of attributes at any level, and service_name. */
MUST_CHECK struct error *query_attributes(const struct query *query,
                                          const struct query_options *options, struct names *keys);
/* Visits the values of `key`. */
MUST_CHECK struct error *query_values(const struct query *query,
                                      const struct query_options *options, struct names *values,
                                      struct error *(*visit)(void *context, struct text value),
                                      void *context);

struct label_set {
    struct profile_type type;
    struct text kind;
    struct text lock_side; /* "mutex", "block" or empty */
    bool timed;
    struct labels labels; /* those of `by` that it has, under those keys; all, without `by` */
};

struct label_sets {
    struct summary summary;
    VECTOR(struct label_set) rows; /* distinct, in no order */
};

MUST_CHECK struct error *query_label_sets(const struct query *query,
                                          const struct query_options *options,
                                          struct label_sets *sets);

struct profile_row {
    struct text id; /* hex */
    struct text service_name, host_name, kind;
    struct profile_type type;
    int64_t time, duration;
    uint64_t samples;     /* of the whole profile */
    int64_t total;        /* the same, in the sample unit */
    int64_t nanoseconds;  /* the time that a value of 1 stands for, or 0 */
    struct text comments; /* a line each */
    struct text doc_url;
};

typedef struct error *profile_row_fn(void *context, const struct profile_row *row);

/* Visits the profiles that have a selected sample, the newest first. `summary->profiles` is their
 * number before the limit. */
MUST_CHECK struct error *query_profiles(const struct query *query,
                                        const struct query_options *options,
                                        struct summary *summary, profile_row_fn *visit,
                                        void *context);

struct binary_row {
    struct text name;     /* the mapping's file name */
    struct text build_id; /* GNU, else Go, else htlhash; may be empty */
    int64_t self, total;  /* of samples with an unnamed frame of it: as the leaf, and anywhere */
};

struct binaries {
    struct summary summary;
    VECTOR(struct binary_row) rows; /* by total */
};

/* The binaries whose frames have no names. Like a report, it takes one type. */
MUST_CHECK struct error *query_unsymbolized(const struct query *query,
                                            const struct query_options *options,
                                            struct binaries *binaries);
