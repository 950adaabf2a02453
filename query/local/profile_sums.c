/* The method sum_profiles. A profile's parts follow each other, so one profile is held at a time.
 */
#include "query/local/connection.h"

struct summing {
    struct reader *reader;
    bool by_span;
    struct error *(*visit)(void *, const struct source_profile_sum *);
    void *context;

    struct arena arena; /* holds the rest */
    uint64_t profile;
    VECTOR(struct source_profile_sum) sums;
    struct map indices; /* by group and link */
};

static struct error *finish_profile(struct summing *summing)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < summing->sums.count; i++)
        err = summing->visit(summing->context, &summing->sums.items[i]);
    struct budget *budget = summing->arena.budget;
    arena_deinit(&summing->arena);
    *summing = (struct summing){summing->reader, summing->by_span, summing->visit, summing->context,
                                .arena.budget = budget};
    return err;
}

static bool add(struct summing *summing, const struct part *part, uint32_t group, struct link link,
                int64_t value)
{
    struct hash key = hash_bytes(link.span_id.data, link.span_id.size, group);
    key = hash_bytes(link.trace_id.data, link.trace_id.size, key.low);
    uint32_t *index = map_slot(&summing->arena, &summing->indices, key);
    if (index && *index == MAP_ABSENT) {
        struct source_profile_sum sum = {.series = part->series,
                                         .profile_id = text_copy(&summing->arena, part->profile_id),
                                         .time = part->window->time,
                                         .group = group,
                                         .link = link};
        *index = (uint32_t)summing->sums.count;
        if (!sum.profile_id.data || !vector_push(&summing->arena, &summing->sums, sum))
            return false;
    }
    if (index)
        summing->sums.items[*index].value =
            saturating_add(summing->sums.items[*index].value, value);
    return index;
}

static struct error *sum_part(void *context, struct filtered_part *filtered, bool *stop)
{
    struct summing *summing = context;
    const struct part *part = filtered->part;
    struct link links[PART_MAX_SAMPLES + 1] = {{TEXT(""), TEXT("")}};
    uint64_t link_of[PART_MAX_SAMPLES] = {0};
    int64_t values[PART_MAX_SAMPLES];
    struct error *err;
    *stop = false;
    if (summing->by_span && !part->has_links)
        return NULL;
    if (part->profile != summing->profile && (err = finish_profile(summing)))
        return err;
    summing->profile = part->profile;
    if (summing->by_span) {
        if ((err = scan_links(summing->reader, part, &summing->arena, links, &(size_t){0})))
            return err;
        part_links(part, link_of);
    }
    part_sums(part, values);
    for (size_t i = 0; i < part->samples; i++) {
        uint32_t group = filtered->whole_profile ? filtered->series->group : filtered->groups[i];
        if (group == SAMPLE_DROPPED || (summing->by_span && !links[link_of[i]].span_id.size))
            continue;
        if (!add(summing, part, group, links[link_of[i]], values[i]))
            return arena_error(&summing->arena);
    }
    return NULL;
}

struct error *local_sum_profiles(struct source_connection *connection,
                                 const struct source_filter *filter, bool by_span,
                                 struct error *(*visit)(void *, const struct source_profile_sum *),
                                 void *context)
{
    SCOPED(arena_deinit) struct arena arena = {.budget = connection->arena->budget};
    struct summing summing = {local_of(connection)->reader, by_span, visit, context,
                              .arena.budget = arena.budget};
    struct part_filter_options options = {.filter = filter, .visit = sum_part, .context = &summing};
    struct part_filter part_filter;
    struct error *err;
    if (!(err = part_filter_init(&part_filter, connection, &arena, options)) &&
        !(err = part_filter_run(&part_filter, 0, INT64_MAX)))
        err = finish_profile(&summing);
    arena_deinit(&summing.arena);
    return err;
}
