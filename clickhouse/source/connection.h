/* What the files of the ClickHouse source share. */
#pragma once

#include "clickhouse/source/summaries.h"
#include "clickhouse/source/totals.h"
#include "clickhouse/tables/fleet_status.h"
#include "query/source/source.h"
#include "storage/summary/summarized_source.h"

struct fleet_connection {
    struct source_connection base;
    struct clickhouse client;
    struct summarized_source summarized;
    struct summary_ids summary_ids;
    uint64_t generation; /* of those ids */

    struct totals_cache totals;

    /* What was read of the fleet, in the arena of `summaries`. It serves the next sessions too, for
     * a moment and while the sum of all changes stays. */
    struct fleet_summaries summaries;
    struct fleet_status status;
    uint64_t identity, all_changes;
    int64_t read_at;
    /* Series that have no sibling of another rank, from that day on. */
    struct numbering uncontested;
    uint64_t uncontested_since;

    struct fleet_scope scope; /* of the session */
    /* During find_series: if not NULL, only these can pass its conditions. */
    const choice_vector *narrowed;
};

static inline struct fleet_connection *fleet_of(struct source_connection *connection)
{
    return CONTAINER_OF(connection, struct fleet_connection, base);
}

static inline struct clickhouse *client_of(struct source_connection *connection)
{
    return &fleet_of(connection)->client;
}

/* The engine knows a stack by 63 bits of its id, since the others are those of summaries. */
#define STACK_KEY "bitShiftRight(event_stack, 1)"

static inline uint64_t stack_key(uint64_t id)
{
    return id >> 1;
}

#define PROFILE_DURATION "toInt64(least(duration, 4000000000000000000))"
/* What a dump that shares its start has of its duration in common with the one before. */
#define TIME_BEFORE_PREVIOUS "if(empty(event_sent), 0, greatest(previous - time, 0))"

/* The event columns that a statement reads. They then hold one event, not an array. */
enum event_column {
    COLUMN_STACK = 1,
    COLUMN_SET = 2,
    COLUMN_LINK = 4,
    COLUMN_VALUE = 8,
    COLUMN_OFFSET = 16,
    COLUMN_FLAGS = 32,
    COLUMN_NUMBERS = 64, /* `event_number` and `sample_number`, within the profile */
    COLUMN_SENT = 128,   /* `sent_value`, where `event_value` is a dump's increase */
    COLUMN_EMPTY = 256,  /* a profile without events has a row too, whose `event_number` is 0 */
};

/* A SELECT over what passes a filter, in the making. */
struct fleet_select {
    struct statement statement;
    const struct source_filter *filter;
    struct fleet_scope *scope; /* may be NULL */
    bool any_series;           /* the filter's `series` is not set */
    const char *redundant;     /* an expression */
};

/* Starts it in `arena`. The caller then appends the columns, calls one of the next two functions,
 * and may go on with AND. */
MUST_CHECK struct error *fleet_select_init(struct fleet_select *select,
                                           struct source_connection *connection,
                                           struct arena *arena, const struct source_filter *filter);
/* Appends FROM and WHERE for a row for each event that passes. With `grouped`, the row also has its
 * `choice_group` and `choice_weight`. */
void fleet_select_events(struct fleet_select *select, unsigned columns, bool grouped);
/* The same for the profiles that find_profiles gives. One may come in several rows. */
void fleet_select_profiles(struct fleet_select *select);

/* The same for the profiles that may pass, judged by their own columns alone. */
void fleet_select_candidates(struct fleet_select *select);

/* Runs it. If no series is chosen, there are no rows. */
MUST_CHECK struct error *fleet_select_run(struct fleet_select *select,
                                          struct source_connection *connection,
                                          struct row_reader *rows);

/* Appends the floor of (`time` - `origin`) / `step`. A statement may have one. */
void fleet_append_bucket(struct buffer *sql, const char *time, int64_t origin, int64_t step);
/* Reads a sum as an integer, which wraps there, and in floating point, which tells if it has. */
int64_t fleet_get_sum(struct row_reader *rows);

/* Loads dictionary entries into a batch, each once. */
struct fleet_loader {
    struct source_connection *connection;
    struct batch *batch;
    bool symbolized;
    struct map set_numbers, locations, mappings, functions, resources, scopes;
    VECTOR(struct indices) sets;
    VECTOR(bool) is_symbolized;
};

static inline struct fleet_loader fleet_loader_for(struct source_connection *connection,
                                                   struct batch *batch, bool symbolized)
{
    return (struct fleet_loader){
        .connection = connection, .batch = batch, .symbolized = symbolized};
}

/* The error for an id that has no row. */
MUST_CHECK struct error *fleet_lacks_entry(void);

/* Ids may repeat. Each fills a result for each id. */
MUST_CHECK struct error *fleet_load_sets(struct fleet_loader *loader, const u64_vector *ids,
                                         struct indices *attributes);
MUST_CHECK struct error *fleet_load_series(struct fleet_loader *loader, const u64_vector *ids,
                                           struct series *series);
/* Once for a loader. */
MUST_CHECK struct error *fleet_load_locations(struct fleet_loader *loader, const u64_vector *ids,
                                              uint32_t *indices);

/* Whether the location at this index has names that were found later. Takes the loader. */
bool fleet_was_named(void *context, uint32_t location);

typedef struct error *stack_visit_fn(void *context, uint64_t key, const struct stack_row *);

/* As load_stacks, but each row has all of its frames. */
MUST_CHECK struct error *fleet_load_whole_stacks(struct source_connection *connection,
                                                 const u64_vector *ids, stack_visit_fn *visit,
                                                 void *context);

/* Lists the series that may pass the conditions, if these tell; `*is_narrowed` says so. Adds their
 * services to the scope. */
MUST_CHECK struct error *fleet_narrow(struct source_connection *connection, struct arena *arena,
                                      struct key_conditions conditions, choice_vector *series,
                                      bool *is_narrowed);

/* The methods of struct source_methods that have files of their own. */
MUST_CHECK struct error *fleet_find_series(struct source_connection *connection,
                                           const struct source_filter *filter,
                                           struct key_conditions conditions, u64_vector *series);
MUST_CHECK struct error *fleet_find_sample_keys(struct source_connection *connection,
                                                const struct source_filter *filter,
                                                const struct key_sources *keys,
                                                const u64_vector *series, bool *has);
MUST_CHECK struct error *fleet_find_programs(struct source_connection *connection,
                                             const u64_vector *series, program_vector *programs);
MUST_CHECK struct error *fleet_find_pairs(struct source_connection *connection,
                                          const struct source_filter *filter, pair_visit_fn *visit,
                                          void *context);
/* A base is visited before the stacks that hang from it. */
MUST_CHECK struct error *fleet_load_stacks(struct source_connection *connection,
                                           const u64_vector *ids, stack_visit_fn *visit,
                                           void *context);
MUST_CHECK struct error *fleet_sum(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   const struct source_grouping *grouping, sum_vector *sums,
                                   span_vector *spans);
MUST_CHECK struct error *
fleet_sum_profiles(struct source_connection *connection, const struct source_filter *filter,
                   bool by_span, struct error *(*visit)(void *, const struct source_profile_sum *),
                   void *context);
MUST_CHECK struct error *fleet_load_profiles(struct source_connection *connection,
                                             const struct source_filter *filter, bool symbolized,
                                             struct source_cursor *cursor, struct batch *batch);
