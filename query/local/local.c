#include "query/local/local.h"

#include "base/containers/sort.h"
#include "proto/pprof/pprof.h"
#include "query/local/connection.h"
#include "storage/index/set_columns.h"

#include <stdlib.h>

/* So few lie in pages that are still in the reader's cache when their bases are asked for. */
#define STACKS_AT_ONCE 512

static struct error *begin(struct source_connection *connection, struct source_state *state)
{
    struct local_connection *local = local_of(connection);
    struct error *err;
    if ((err = reader_begin(local->reader)) ||
        (err = reader_versions(local->reader, &local->versions)))
        return err;
    scan_memo_check(&local->memo, &local->versions, connection->arena->budget);
    state->identity = local->versions.identity;
    state->symbols = local->versions.symbols;
    state->stacks_at_once = STACKS_AT_ONCE;
    return NULL;
}

static void end(struct source_connection *connection)
{
    struct local_connection *local = local_of(connection);
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        if (local->forks[i])
            end(&local->forks[i]->base);
    reader_end(local->reader);
}

static void close_connection(struct source_connection *connection)
{
    struct local_connection *local = local_of(connection);
    for (size_t i = 0; i < SOURCE_MAX_THREADS; i++)
        if (local->forks[i])
            close_connection(&local->forks[i]->base);
    scan_memo_clear(&local->memo);
    reader_close(local->reader);
    free(local);
}

static struct error *open_connection(const char *path, struct sqlite3 *borrowed,
                                     struct local_connection **connection);

/* A fork's snapshot is the later. Up to the original's last part, it differs only if these do. */
static bool sees_the_same(const struct reader_versions *a, const struct reader_versions *b)
{
    return a->identity == b->identity && a->deletions == b->deletions &&
           a->siblings == b->siblings && a->symbols == b->symbols;
}

static struct source_connection *fork_connection(struct source_connection *connection, size_t index)
{
    struct local_connection *local = local_of(connection), **fork = &local->forks[index];
    if (!local->path)
        return NULL;
    struct error *err = *fork ? NULL : open_connection(local->path, NULL, fork);
    if (!err) {
        (*fork)->base.arena = connection->arena;
        err = begin(&(*fork)->base, &(struct source_state){0});
    }
    bool is_usable = !err && sees_the_same(&local->versions, &(*fork)->versions);
    error_destroy(err); /* the original does the work instead */
    return is_usable ? &(*fork)->base : NULL;
}

static struct error *find_extent(struct source_connection *connection, int64_t *earliest,
                                 int64_t *latest)
{
    struct reader_summary summary = {0};
    struct error *err = reader_summarize(local_of(connection)->reader, &summary);
    *earliest = summary.earliest;
    *latest = summary.latest;
    return err;
}

struct profile_search {
    const struct source_filter *filter;
    struct arena *arena;
    struct numbering later; /* profiles that are reported after the scan */
    bool unordered;
    uint64_t last;
    struct error *(*visit)(void *, const struct source_profile *);
    void *context;
};

static struct error *report_profile(void *context, const struct part *part, bool *stop)
{
    struct profile_search *search = context;
    struct source_profile profile = {.key = part->profile,
                                     .series = part->series,
                                     .id = part->profile_id,
                                     .time = part->window->time,
                                     .duration = part->window->duration,
                                     .samples = part->profile_samples,
                                     .total = part->profile_total,
                                     .arrival = part->window->arrival,
                                     .redundant = part->redundant};
    *stop = false;
    return search->visit(search->context, &profile);
}

static struct error *note_profile(void *context, struct filtered_part *filtered, bool *stop)
{
    struct profile_search *search = context;
    const struct part *part = filtered->part;
    if (part->profile == search->last || !filtered_has_any(filtered, search->filter))
        return NULL;
    search->last = part->profile;
    if (part->id == part->profile && !search->unordered)
        return report_profile(search, part, stop);
    return numbering_add(search->arena, &search->later, part->profile) == ID_ABSENT
               ? arena_error(search->arena)
               : NULL;
}

static struct error *find_profiles(struct source_connection *connection,
                                   const struct source_filter *filter,
                                   struct error *(*visit)(void *, const struct source_profile *),
                                   void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct profile_search search = {filter, &arena, .last = UINT64_MAX, .visit = visit,
                                    .context = context};
    struct part_filter_options options = {
        .filter = filter, .visit = note_profile, .context = &search};
    search.unordered = part_filter_is_unordered(filter);
    struct error *err = part_filter_all(connection, &arena, options);
    /* Only a profile's first part has its totals. */
    for (size_t i = 0; !err && i < search.later.ids.count; i++) {
        uint64_t id = search.later.ids.items[i];
        struct scan scan = {INT64_MIN,         INT64_MAX, id, id, .visit = report_profile,
                            .context = &search};
        err = scan_parts(local_of(connection)->reader, &scan);
    }
    return err;
}

static struct error *load_series(struct source_connection *connection, const u64_vector *ids,
                                 struct batch *batch, struct series *series)
{
    struct batch_reader *batch_reader;
    struct error *err =
        batch_reader_create(local_of(connection)->reader, batch, true, &batch_reader);
    if (!err)
        batch_reader_omit_resources(batch_reader);
    for (size_t i = 0; !err && i < ids->count; i++)
        err = batch_reader_series(batch_reader, ids->items[i], &series[i]);
    return err;
}

static struct error *load_sets(struct source_connection *connection, const u64_vector *ids,
                               const struct projection *projection, struct batch *batch,
                               struct indices *attributes)
{
    return set_columns_load(local_of(connection)->reader, ids, projection, batch, attributes);
}

struct error *local_note_names(struct batch_reader *batch_reader, struct batch *batch)
{
    return pprof_note_names(batch, batch_reader_was_named, batch_reader);
}

static struct error *load_locations(struct source_connection *connection, const u64_vector *ids,
                                    struct batch *batch, uint32_t *indices)
{
    const struct local_connection *local = local_of(connection);
    bool has_names = local->versions.symbols;
    struct batch_reader *batch_reader;
    struct error *err;
    if ((err = batch_reader_create(local->reader, batch, has_names, &batch_reader)) ||
        (err = batch_reader_locations(batch_reader, ids->items, ids->count, indices)))
        return err;
    return has_names ? local_note_names(batch_reader, batch) : NULL;
}

static struct error *load_bare_locations(struct source_connection *connection,
                                         const u64_vector *ids, struct batch *batch,
                                         uint32_t *indices, u64_vector *functions)
{
    const struct local_connection *local = local_of(connection);
    struct batch_reader *batch_reader;
    struct error *err;
    if ((err = batch_reader_create(local->reader, batch, local->versions.symbols, &batch_reader)) ||
        (err = batch_reader_omit_functions(batch_reader, functions)))
        return err;
    return batch_reader_locations(batch_reader, ids->items, ids->count, indices);
}

static struct error *load_functions(struct source_connection *connection, const u64_vector *ids,
                                    struct batch *batch, uint32_t *indices)
{
    struct batch_reader *batch_reader;
    struct error *err =
        batch_reader_create(local_of(connection)->reader, batch, false, &batch_reader);
    for (size_t i = 0; !err && i < ids->count; i++)
        err = batch_reader_entry(batch_reader, ENTRY_FUNCTION, ids->items[i], &indices[i]);
    return err;
}

static struct error *load_stacks(struct source_connection *connection, const u64_vector *ids,
                                 struct error *(*visit)(void *, uint64_t, const struct stack_row *),
                                 void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    u64_vector sorted = *ids;
    if (!(sorted.items = arena_copy(&arena, ids->items, ids->count * sizeof(*ids->items))) ||
        !sort_by_leading_u64(&arena, sorted.items, sorted.count, sizeof(*sorted.items)))
        return arena_error(&arena);

    struct error *err = NULL;
    for (size_t done = 0; !err && done < sorted.count; done++) {
        uint64_t id = sorted.items[sorted.count - 1 - done];
        struct stack_row row;
        if (!(err = reader_stack(local_of(connection)->reader, id, &row)))
            err = visit(context, id, &row);
    }
    return err;
}

const struct source_methods local_methods = {
    .begin = begin,
    .end = end,
    .close = close_connection,
    .fork = fork_connection,
    .find_extent = find_extent,
    .find_series = local_find_series,
    .find_sample_keys = local_find_sample_keys,
    .find_pairs = local_find_pairs,
    .find_profiles = find_profiles,
    .sum_profiles = local_sum_profiles,
    .sum = local_sum,
    .load_series = load_series,
    .load_sets = load_sets,
    .load_locations = load_locations,
    .load_bare_locations = load_bare_locations,
    .load_functions = load_functions,
    .load_stacks = load_stacks,
    .load_profiles = local_load_profiles,
};

struct local_source {
    struct source base;
    struct sqlite3 *borrowed;
    const struct source_methods *methods;
    char path[];
};

static struct error *borrow_if_current(struct sqlite3 *connection, struct reader **reader)
{
    bool is_current;
    struct error *err = reader_borrow(connection, reader);
    if (err || (!(err = reader_is_current(*reader, &is_current)) && is_current))
        return err;
    reader_close(*reader);
    return err ? err
               : error_new(ERROR_UNSUPPORTED,
                           "the store has an older format; ask it with "
                           "`profstore sql`, or let `profstore serve` upgrade it");
}

static struct error *open_connection(const char *path, struct sqlite3 *borrowed,
                                     struct local_connection **connection)
{
    struct local_connection *local = calloc(1, sizeof(*local));
    if (!local)
        return error_no_memory();
    struct error *err =
        borrowed ? borrow_if_current(borrowed, &local->reader) : reader_open(path, &local->reader);
    if (err) {
        free(local);
        return err;
    }
    local->path = borrowed ? NULL : path;
    local->base.methods = &local_methods;
    *connection = local;
    return NULL;
}

static struct error *connect_local(struct source *source, struct source_connection **connection)
{
    const struct local_source *origin = CONTAINER_OF(source, struct local_source, base);
    struct local_connection *local = NULL;
    struct error *err = open_connection(origin->path, origin->borrowed, &local);
    if (local)
        local->base.methods = origin->methods;
    *connection = local ? &local->base : NULL;
    return err;
}

static void destroy_local(struct source *source)
{
    free(CONTAINER_OF(source, struct local_source, base));
}

struct error *local_source_create(const char *path, struct sqlite3 *connection,
                                  const struct source_methods *methods, struct source **source)
{
    size_t size = path ? strlen(path) + 1 : 0;
    struct local_source *local = malloc(sizeof(*local) + size);
    if (!local)
        return error_no_memory();
    *local = (struct local_source){{connect_local, destroy_local, path ? local->path : NULL},
                                   path ? NULL : connection,
                                   methods};
    if (path)
        memcpy(local->path, path, size);
    *source = &local->base;
    return NULL;
}
