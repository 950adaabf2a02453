/* Loads the selected profiles of a store as they were sent, a few megabytes at a time. */
#include "query/local/connection.h"

#include "model/excerpt.h"

/* Of one batch. With their stacks and names, as many samples encode to about 4 MB. */
#define MAX_SAMPLES 50000
#define MAX_PROFILES 10000
#define BUDGET_PER_SAMPLE 8192
/* Only original payloads make a batch this large. */
#define MAX_BYTES (32 * MIB)

struct exporting {
    struct part_filter part_filter;
    struct batch *batch;
    struct batch_reader *batch_reader;
    u64_vector profiles;
    u64_vector stacks; /* of their samples */
    size_t max_samples;
    bool stopped;

    uint64_t profile, last_loaded; /* the one being loaded, and the latest of its parts */
    struct hash fingerprint;
    bool has_later_symbols;
    VECTOR(bool) passes; /* for each of its samples so far, but for their timestamps */
};

static struct error *choose_profile(void *context, struct filtered_part *filtered, bool *stop)
{
    struct exporting *export = context;
    uint64_t profile = filtered->part->profile;
    struct arena *arena = export->part_filter.arena;
    bool is_new = !export->profiles.count || *vector_last(&export->profiles) != profile;
    if (is_new && !filtered_has_any(filtered, export->part_filter.options.filter))
        return NULL;
    if (is_new && !part_filter_is_unordered(export->part_filter.options.filter) &&
        (export->stacks.count >= export->max_samples || export->profiles.count == MAX_PROFILES)) {
        *stop = export->stopped = true;
        return NULL;
    }
    if ((is_new && !vector_push(arena, &export->profiles, profile)) ||
        !vector_reserve(arena, &export->stacks, PART_MAX_SAMPLES))
        return arena_error(arena);
    if (!part_filter_is_unordered(export->part_filter.options.filter)) {
        part_stacks(filtered->part, export->stacks.items + export->stacks.count);
        export->stacks.count += filtered->part->samples;
    }
    return NULL;
}

static struct error *load_part(void *context, const struct part *part, bool *stop)
{
    struct exporting *export = context;
    const struct filtered_part *filtered = &export->part_filter.filtered;
    if ((*stop = part->profile != export->profile))
        return NULL;
    export->last_loaded = part->id;
    export->fingerprint = part->fingerprint;
    struct error *err;
    bool passes;
    if ((err = part_filter_apply(&export->part_filter, part, &passes)) ||
        (err = batch_reader_part(export->batch_reader, part)))
        return err;

    if (!vector_reserve(export->part_filter.arena, &export->passes, part->samples))
        return arena_error(export->part_filter.arena);
    for (size_t i = 0; i < part->samples; i++) {
        bool kept = passes && (filtered->whole_profile || filtered->groups[i] != SAMPLE_DROPPED);
        if (!i && part->continued && export->passes.count)
            *vector_last(&export->passes) |= kept;
        else
            export->passes.items[export->passes.count++] = kept;
    }
    return NULL;
}

/* The batch reader's arrays are this batch's alone, so they can be thinned in place. */
static void keep_events_in_range(const struct source_filter *filter, struct sample *sample)
{
    uint64_t *timestamps = (uint64_t *)sample->timestamps;
    int64_t *values = (int64_t *)sample->values;
    size_t kept = 0;
    for (size_t i = 0; i < sample->observations; i++) {
        if (!filter_has_time(filter, (int64_t)timestamps[i]))
            continue;
        if (values)
            values[kept] = values[i];
        timestamps[kept++] = timestamps[i];
    }
    sample->observations = kept;
}

static struct error *load_profile(struct exporting *export, uint64_t id, uint64_t last_part)
{
    export->profile = id;
    export->passes.count = 0;
    struct scan scan = {INT64_MIN, INT64_MAX, id, last_part, .visit = load_part, .context = export};
    struct error *err = scan_parts(export->part_filter.reader, &scan);
    if (err)
        return err;

    struct profile *profile = vector_last(&export->batch->profiles);
    struct sample *samples = (struct sample *)profile->samples.items;
    size_t kept = 0;
    bool is_excerpt = false;
    for (size_t i = 0; i < MIN(profile->samples.count, export->passes.count); i++) {
        size_t observations = samples[i].observations;
        if (samples[i].timestamps)
            keep_events_in_range(export->part_filter.options.filter, &samples[i]);
        is_excerpt |= !export->passes.items[i] || samples[i].observations < observations;
        if (export->passes.items[i] && samples[i].observations)
            samples[kept++] = samples[i];
    }
    profile->samples.count = kept;
    if (!is_excerpt && export->has_later_symbols)
        is_excerpt = excerpt_has_later_names(export->batch, profile, batch_reader_was_named,
                                             export->batch_reader);
    return !is_excerpt || excerpt_name_original(export->batch, profile, export->fingerprint)
               ? NULL
               : arena_error(export->batch->arena);
}

struct error *local_load_profiles(struct source_connection *connection,
                                  const struct source_filter *filter, bool symbolized,
                                  struct source_cursor *cursor, struct batch *batch)
{
    struct local_connection *local = local_of(connection);
    if (!cursor->last)
        cursor->last = local->versions.last_part; /* an export ends, however fast data arrives */

    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct exporting export = {
        .batch = batch,
        .has_later_symbols = symbolized && local->versions.symbols,
        .max_samples = MIN(budget_capacity(arena.budget) / BUDGET_PER_SAMPLE + 1, MAX_SAMPLES)};
    struct part_filter_options options = {
        .filter = filter, .visit = choose_profile, .context = &export};
    struct error *err;
    if ((err = batch_reader_create(local->reader, batch, export.has_later_symbols,
                                   &export.batch_reader)) ||
        (err = part_filter_init(&export.part_filter, connection, &arena, options)) ||
        (err = part_filter_run(&export.part_filter, cursor->next, cursor->last)) ||
        (err = batch_reader_expect_stacks(export.batch_reader, &export.stacks)))
        return err;

    vector_sort(&export.profiles, compare_u64);
    cursor->done = !export.stopped;
    size_t full = batch->arena->size + MIN(budget_capacity(arena.budget) / 8, MAX_BYTES);
    vector_each (profile, &export.profiles) {
        if (*profile < cursor->next)
            continue; /* it was found through several ids */
        if (batch->arena->size > full) {
            cursor->done = false;
            break;
        }
        if ((err = load_profile(&export, *profile, cursor->last)))
            return err;
        cursor->next = export.last_loaded + 1;
    }
    return symbolized ? local_note_names(export.batch_reader, batch) : NULL;
}
