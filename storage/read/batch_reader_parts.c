#include "storage/read/batch_reader_state.h"

#include "storage/format/sent_values.h"
#include "storage/read/scan.h"

static struct error *start_profile(struct batch_reader *batch_reader, const struct part *part)
{
    struct series series;
    struct error *err = batch_reader_series(batch_reader, part->series, &series);
    if (err)
        return err;
    struct profile profile = series.profile;
    profile.time = part->window->dated ? (uint64_t)part->window->time : 0;
    profile.duration = part->window->duration;
    if (part->id_was_sent && !(profile.id = text_copy(batch_reader->arena, part->profile_id)).data)
        return arena_error(batch_reader->arena);

    if (part->has_payload) {
        SCOPED(rows_deinit)
        struct rows rows =
            rows_start(reader_database(batch_reader->reader),
                       "SELECT payload FROM _payloads WHERE id = ?", "i", part->profile);
        if (rows_next(&rows) &&
            !(profile.payload = text_copy(batch_reader->arena, rows_text(&rows, 0))).data)
            return arena_error(batch_reader->arena);
        if ((err = rows_finish(&rows)))
            return err;
    }
    memset(&batch_reader->samples, 0, sizeof(batch_reader->samples));
    bool ok = vector_reserve(batch_reader->arena, &batch_reader->samples, part->samples) &&
              vector_push(batch_reader->arena, &batch_reader->batch->profiles, profile);
    return ok ? NULL : arena_error(batch_reader->arena);
}

/* Gives the index in the batch of each of the part's links. */
static struct error *load_links(struct batch_reader *batch_reader, const struct part *part,
                                uint32_t indices[PART_MAX_SAMPLES + 1])
{
    struct batch *batch = batch_reader->batch;
    struct link links[PART_MAX_SAMPLES + 1];
    size_t count;
    struct error *err = scan_links(batch_reader->reader, part, batch_reader->arena, links, &count);
    for (size_t i = 1; i < count && !err; i++) {
        struct hash key = hash_bytes(links[i].span_id.data, links[i].span_id.size, 1);
        struct hash trace = hash_text(links[i].trace_id);
        uint32_t *index = map_slot(batch_reader->arena, &batch_reader->links,
                                   map_key(key.low ^ trace.low, key.high ^ trace.high));
        if (index && *index == MAP_ABSENT &&
            vector_push(batch_reader->arena, &batch->links, links[i]))
            *index = (uint32_t)batch->links.count - 1;
        if (!index || *index == MAP_ABSENT)
            return arena_error(batch_reader->arena);
        indices[i] = *index;
    }
    return err;
}

/* Puts each sample's observations side by side, in the arena. `starts` gives where each begins. */
static int64_t *group_by_sample(struct arena *arena, const struct part *part,
                                const int64_t *numbers, const uint64_t *owners,
                                const size_t *starts)
{
    int64_t *grouped = arena_alloc(arena, part->observations * sizeof(*grouped));
    size_t next[PART_MAX_SAMPLES];
    memcpy(next, starts, part->samples * sizeof(*next));
    for (size_t i = 0; grouped && i < part->observations; i++)
        grouped[next[owners[i]]++] = numbers[i];
    return grouped;
}

static bool lengthen(struct arena *arena, u64_vector *numbers, const void *so_far, size_t count,
                     const void *more, size_t more_count, const void **result)
{
    bool is_started = numbers->items == so_far;
    if (!is_started)
        memset(numbers, 0, sizeof(*numbers));
    if (!vector_reserve(arena, numbers, more_count + (is_started ? 0 : count)))
        return false;
    if (!is_started)
        memcpy(numbers->items, so_far, count * sizeof(int64_t));
    memcpy(numbers->items + count, more, more_count * sizeof(int64_t));
    numbers->count = count + more_count;
    *result = numbers->items;
    return true;
}

static struct error *continue_sample(struct batch_reader *batch_reader, const struct part *part,
                                     const struct sample *more)
{
    struct sample *sample =
        batch_reader->samples.count ? vector_last(&batch_reader->samples) : NULL;
    if (!sample || !sample->values != !more->values || !sample->timestamps != !more->timestamps)
        return database_damaged("part", part->id);
    const void *values = NULL, *times = NULL;
    if ((more->values &&
         !lengthen(batch_reader->arena, &batch_reader->long_values, sample->values,
                   sample->observations, more->values, more->observations, &values)) ||
        (more->timestamps &&
         !lengthen(batch_reader->arena, &batch_reader->long_times, sample->timestamps,
                   sample->observations, more->timestamps, more->observations, &times)))
        return arena_error(batch_reader->arena);
    sample->values = values;
    sample->timestamps = times;
    sample->observations += more->observations;
    return NULL;
}

static struct error *load_samples(struct batch_reader *batch_reader, const struct part *part)
{
    uint64_t stacks[PART_MAX_SAMPLES], sets[PART_MAX_SAMPLES], links[PART_MAX_SAMPLES];
    uint64_t owners[PART_MAX_OBSERVATIONS];
    part_stacks(part, stacks);
    part_attribute_sets(part, sets);
    part_links(part, links);
    part_owners(part, owners);
    size_t starts[PART_MAX_SAMPLES + 1] = {0};
    for (size_t i = 0; i < part->observations; i++)
        starts[owners[i] + 1]++;
    for (size_t i = 0; i < part->samples; i++)
        starts[i + 1] += starts[i];

    int64_t numbers[PART_MAX_OBSERVATIONS], *values = NULL, *times = NULL;
    bool has_values;
    struct error *err =
        sent_values_read(reader_database(batch_reader->reader), part, numbers, &has_values);
    if (err)
        return err;
    if ((has_values || !part->has_times) &&
        !(values = group_by_sample(batch_reader->arena, part, numbers, owners, starts)))
        return arena_error(batch_reader->arena);
    if (part->has_times) {
        part_times(part, numbers);
        if (!(times = group_by_sample(batch_reader->arena, part, numbers, owners, starts)))
            return arena_error(batch_reader->arena);
    }

    uint32_t link_indices[PART_MAX_SAMPLES + 1] = {0};
    err = part->has_links ? load_links(batch_reader, part, link_indices) : NULL;
    for (size_t i = 0; i < part->samples && !err; i++) {
        struct sample sample = {.link = link_indices[links[i]],
                                .observations = starts[i + 1] - starts[i],
                                .values = values ? values + starts[i] : NULL,
                                .timestamps = times ? (uint64_t *)times + starts[i] : NULL};
        if (!i && part->continued)
            err = continue_sample(batch_reader, part, &sample);
        else if (!(err = batch_reader_stack(batch_reader, stacks[i], &sample.stack)) &&
                 !(err = batch_reader_attribute_set(batch_reader, sets[i], &sample.attributes)) &&
                 !vector_push(batch_reader->arena, &batch_reader->samples, sample))
            err = arena_error(batch_reader->arena);
    }
    return err;
}

struct error *batch_reader_part(struct batch_reader *batch_reader, const struct part *part)
{
    struct batch *batch = batch_reader->batch;
    bool is_first = part->id == part->profile || !batch->profiles.count;
    struct error *err = is_first ? start_profile(batch_reader, part) : NULL;
    if (err || (err = load_samples(batch_reader, part)))
        return err;
    struct profile *profile = vector_last(&batch->profiles);
    profile->samples.items = batch_reader->samples.items;
    profile->samples.count = batch_reader->samples.count;
    return NULL;
}
