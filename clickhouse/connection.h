/* What the files of the ClickHouse source share. */
#pragma once

#include "clickhouse/schema.h"
#include "query/source/source.h"

struct fleet_connection {
    struct source_connection base;
    struct clickhouse client;
};

static inline struct clickhouse *client_of(struct source_connection *connection)
{
    return &CONTAINER_OF(connection, struct fleet_connection, base)->client;
}

#define PROFILE_ID "if(sent_id = '', substring(fingerprint, 1, 16), sent_id)"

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
};

/* A SELECT over what passes a filter, in the making. */
struct fleet_select {
    struct statement statement;
    const struct source_filter *filter;
    bool any_series;       /* the filter's `series` is not set */
    const char *redundant; /* an expression */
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

/* The methods of struct source_methods that have files of their own. */
MUST_CHECK struct error *fleet_find_series(struct source_connection *connection,
                                           const struct source_filter *filter,
                                           struct key_conditions conditions, u64_vector *series);
MUST_CHECK struct error *fleet_find_sample_keys(struct source_connection *connection,
                                                const struct source_filter *filter,
                                                const struct key_sources *keys,
                                                const u64_vector *series, bool *has);
MUST_CHECK struct error *fleet_find_pairs(struct source_connection *connection,
                                          const struct source_filter *filter, pair_visit_fn *visit,
                                          void *context);
MUST_CHECK struct error *
fleet_load_stacks(struct source_connection *connection, const u64_vector *ids,
                  struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                  void *context);
MUST_CHECK struct error *fleet_sum(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   const struct source_grouping *grouping, sum_vector *sums,
                                   span_vector *spans);
MUST_CHECK struct error *fleet_load_profiles(struct source_connection *connection,
                                             const struct source_filter *filter, bool symbolized,
                                             struct source_cursor *cursor, struct batch *batch);
