/* What is asked: a selection, and how to report on it. Options have the same names on the command
 * line, in query parameters and in SQL. Code may also fill the fields itself. */
#pragma once

#include "config/options.h"
#include "model/label.h"
#include "query/selection/matchers.h"

typedef VECTOR(struct text) text_vector;

/* All that a profile says about what its values are. */
struct profile_type {
    struct text sample_type, sample_unit, period_type, period_unit;
};

/* When summaries may stand in for samples. In the order of the option's values. */
enum estimate {
    ESTIMATE_NEVER, /* only where the samples are gone */
    ESTIMATE_IF_SLOW,
    ESTIMATE_ALWAYS,
};

#define SELECTION_MAX_IDS 1000 /* of each sort */

/* An empty field selects everything. */
struct selection {
    struct matchers matchers;
    struct text type; /* a kind or a sample type */
    struct text unit; /* "nanoseconds" or a sample unit; by default, time where it is known */
    /* If set, only this type is selected, whether or not a sibling measures the same. `type`
     * may then narrow it to "mutex" or "block". */
    const struct profile_type *exact_type;
    int64_t from, to;                             /* INT64_MIN and INT64_MAX are no bound */
    text_vector trace_ids, span_ids, profile_ids; /* bytes; any one of each list */
    /* Regular expressions, as in pprof. Each focus must match some frame of a stack. */
    text_vector focus;
    struct text ignore, hide;
    /* Like focus and ignore, but for the names that are shown alone. */
    text_vector search, exclude;
    bool timestamped;   /* only events that have a time of their own */
    text_vector prefix; /* only stacks that begin with these functions, from the root */
    enum estimate estimate;
    bool is_zoomed; /* only a small part will be shown, so an estimate should be finer */
};

enum granularity {
    GRANULARITY_FUNCTION,
    GRANULARITY_FILE,
    GRANULARITY_LINE,
};

/* What a diff's base is scaled by. The first three are in the order of the option's values. */
enum per {
    PER_PROFILE,
    PER_SECOND, /* of profiled process time */
    PER_TOTAL,  /* it is not scaled */
    PER_MEAN,   /* nor is it here: the values are means of snapshots */
    PER_SHARE,  /* to the other side's total */
    PER_CHOSEN, /* the engine picks one */
};

/* "profile", "second" and so on. */
const char *per_name(enum per per);

struct query_options {
    struct selection selection;
    struct selection base; /* what a diff compares with */
    bool has_base;         /* it was given by name; report.h asks for that */
    int64_t now;           /* what relative times count from */

    text_vector by;               /* attributes to group by */
    size_t limit;                 /* of rows, or of a timeline's series; 0 is all */
    bool sort_by_total;           /* rather than self */
    enum granularity granularity; /* what tells frames apart */
    bool raw_names;               /* generated names keep their addresses and counters */
    struct text lines_of;         /* if given, other functions are not told apart by line */
    bool with_build_ids;          /* for named frames too; only by line */
    struct text function;         /* an exact name: see each result */
    struct text key;              /* for values: an attribute */

    bool inverted;
    size_t nodes;          /* the most that a tree has, apart from "other"; 0 is all */
    text_vector root;      /* a tree has only the path of these names, and what lies below it */
    bool keeps_hot_leaves; /* a whole tree, top down, has them past `nodes`: see spread_leaves.h */

    int64_t step;   /* of a timeline; 0 picks a round one */
    size_t seconds; /* the most that a heat map covers; 0 is as many as it can */
    int64_t origin; /* its buckets start here, plus any multiple of the step */
    size_t buckets; /* a step that is picked makes at most about so many */

    bool dismissed; /* findings include those that were dismissed */

    enum per per;
    bool normalize;   /* a diff scales the base to the other total */
    double fail_over; /* percentage points; negative is no gate */
};

/* Everything, with no limit but that on `nodes`. */
struct query_options query_options_default(void);

/* Sets those of the rows of config/options.def that were given and concern queries. If any is a
 * "base-" option, `base` becomes the selection with those in place of their namesakes.
 * Bad input is ERROR_USAGE. `given` and its arena must last. */
MUST_CHECK struct error *query_options_read(const struct options *given,
                                            struct query_options *options);
/* Sets one by name, for code that has no struct options. A list gets longer. */
MUST_CHECK struct error *query_options_set(struct arena *arena, struct query_options *options,
                                           const char *name, struct text value);

/* Whether it looks at the frames of stacks. */
bool selection_filters_frames(const struct selection *selection);
/* Whether it names traces, spans or profiles. */
bool selection_has_ids(const struct selection *selection);
/* Whether it selects by nothing at all. */
bool selection_is_everything(const struct selection *selection);
