#include "proto/builder/builder.h"

#include "proto/compression/compression.h"

#include <math.h>

struct builder_context {
    struct indices attributes;
    uint32_t link;
};

struct builder_node {
    uint32_t parent, location;
    uint32_t stack; /* 0 until it is asked for */
};

struct builder_profile {
    struct profile head;
    enum builder_shape shape;
    bool has_values; /* other than 1 */
    struct sample *samples;
};

struct builder_sample {
    uint32_t profile, stack, context;
    uint32_t count; /* of its observations that have a time */
    union {
        int64_t sum; /* if there are none */
        size_t next; /* while finishing, where its next observation goes */
    };
};

struct builder_observation {
    int64_t value, time;
    uint32_t sample;
};

void builder_init(struct builder *builder, struct batch *batch, const struct origin *origin,
                  size_t limit)
{
    *builder = (struct builder){.batch = batch, .origin = origin, .limit = limit};
    builder_check(builder, vector_extend(batch->arena, &builder->contexts, 1) &&
                               vector_extend(batch->arena, &builder->nodes, 1));
}

uint32_t builder_fail(struct builder *builder, struct error *err)
{
    if (builder->error)
        error_destroy(err);
    else
        builder->error = err;
    return 0;
}

bool builder_check(struct builder *builder, bool ok)
{
    if (!ok)
        builder_fail(builder, arena_error(builder->batch->arena));
    return !builder->error;
}

bool builder_charge(struct builder *builder, size_t cost)
{
    if (!builder->error && (builder->cost += cost) > builder->limit)
        builder_fail(builder, request_too_large(builder->limit, " once decoded"));
    return !builder->error;
}

struct error *builder_take_error(struct builder *builder)
{
    struct error *err = builder->error;
    builder->error = NULL;
    return err;
}

int64_t builder_round(double number)
{
    return number >= 0x1p63 ? INT64_MAX : number > -0x1p63 ? llround(number) : INT64_MIN;
}

/* Gives the index that `key` has, or else `next`. True if it is new: the caller must add it. */
static bool is_new(struct builder *builder, struct map *map, struct hash key, size_t next,
                   uint32_t *index)
{
    *index = 0;
    uint32_t *slot = builder->error ? NULL : map_slot(builder->batch->arena, map, key);
    if (!slot)
        return builder_check(builder, builder->error);
    bool absent = *slot == MAP_ABSENT;
    *index = *slot = absent ? (uint32_t)next : *slot;
    return absent;
}

/* `index`, unless adding its entry failed. */
static uint32_t added(struct builder *builder, bool ok, uint32_t index)
{
    return builder_check(builder, ok) ? index : 0;
}

static uint32_t intern(struct builder *builder, struct text text)
{
    uint32_t index = 0;
    size_t known = builder->batch->strings.count;
    if (!builder->error && builder_check(builder, batch_intern(builder->batch, text, &index)))
        builder_charge(builder, index == known ? text.size : text.size / 64); /* for hashing it */
    return builder->error ? 0 : index;
}

/* A copy without the zeros. */
static struct indices copy_attributes(struct builder *builder, struct indices attributes)
{
    uint32_t *items = arena_alloc(builder->batch->arena, attributes.count * sizeof(*items));
    size_t count = 0;
    if (builder_check(builder, items) && builder_charge(builder, attributes.count))
        vector_each (index, &attributes)
            if (*index)
                items[count++] = *index;
    return (struct indices){items, count};
}

static struct hash hash_indices(struct indices indices, uint64_t seed)
{
    return hash_bytes(indices.items, indices.count * sizeof(*indices.items), seed);
}

static uint32_t add_attribute(struct builder *builder, struct text key, struct value value,
                              uint64_t content)
{
    struct batch *batch = builder->batch;
    struct attribute attribute = {.key = intern(builder, key), .value = value};
    uint32_t index;
    if (!is_new(builder, &builder->attributes,
                map_key((uint64_t)attribute.key << 8 | value.type, content),
                batch->attributes.count, &index))
        return index;
    return added(builder, vector_push(batch->arena, &batch->attributes, attribute), index);
}

uint32_t builder_string_attribute(struct builder *builder, struct text key, struct text value)
{
    uint32_t string = intern(builder, value);
    if (!string)
        return 0;
    return add_attribute(builder, key, value_of_string(batch_string(builder->batch, string)),
                         string);
}

uint32_t builder_integer_attribute(struct builder *builder, struct text key, int64_t value)
{
    return add_attribute(builder, key, value_of_integer(value), (uint64_t)value);
}

uint32_t builder_resource(struct builder *builder, struct indices attributes)
{
    struct batch *batch = builder->batch;
    struct resource resource = {.attributes = copy_attributes(builder, attributes)};
    uint32_t index = (uint32_t)batch->resources.count;
    return added(builder, vector_push(batch->arena, &batch->resources, resource), index);
}

void builder_describe(struct builder *builder, uint32_t resource, struct indices attributes)
{
    builder->batch->resources.items[resource].attributes = copy_attributes(builder, attributes);
}

static uint32_t add_mapping(struct builder *builder, struct text binary)
{
    struct batch *batch = builder->batch;
    struct mapping mapping = {.filename = intern(builder, binary)};
    uint32_t index = 0;
    if (!mapping.filename || !is_new(builder, &builder->mappings, map_key(mapping.filename, 0),
                                     batch->mappings.count, &index))
        return index;
    return added(builder, vector_push(batch->arena, &batch->mappings, mapping), index);
}

static uint32_t add_function(struct builder *builder, struct function function)
{
    struct batch *batch = builder->batch;
    struct hash key =
        map_key((uint64_t)function.name << 32 | function.filename, (uint64_t)function.start_line);
    uint32_t index = 0;
    if (!function.name ||
        !is_new(builder, &builder->functions, key, batch->functions.count, &index))
        return index;
    return added(builder, vector_push(batch->arena, &batch->functions, function), index);
}

/* `location` has at most one attribute, and gets `line` if that has a function. */
static uint32_t add_location(struct builder *builder, struct location location, struct line line)
{
    struct batch *batch = builder->batch;
    uint64_t words[] = {location.mapping,
                        location.address,
                        location.attributes.count ? location.attributes.items[0] : 0,
                        line.function,
                        (uint64_t)line.line,
                        (uint64_t)line.column};
    uint32_t index;
    if (!is_new(builder, &builder->locations, hash_bytes(words, sizeof(words), 0),
                batch->locations.count, &index))
        return index;
    location.attributes = copy_attributes(builder, location.attributes);
    location.lines.items = arena_copy(batch->arena, &line, sizeof(line));
    location.lines.count = line.function != 0;
    builder_charge(builder, BUILDER_OBSERVATION_COST);
    return added(builder,
                 location.lines.items && vector_push(batch->arena, &batch->locations, location),
                 index);
}

uint32_t builder_location(struct builder *builder, const struct builder_frame *frame)
{
    uint32_t type =
        builder_string_attribute(builder, TEXT("profile.frame.type"), text_of(frame->type));
    struct location location = {.mapping = add_mapping(builder, frame->binary),
                                .address = frame->address,
                                .attributes = {&type, 1}};
    struct function function = {.name = intern(builder, frame->name),
                                .filename = intern(builder, frame->file),
                                .start_line = frame->start_line};
    return add_location(builder, location,
                        (struct line){add_function(builder, function), frame->line, frame->column});
}

uint32_t builder_location_at(struct builder *builder, uint32_t location, struct text file,
                             int64_t line)
{
    struct location known = builder->batch->locations.items[location];
    if (!known.lines.count)
        return location;
    struct function function = builder->batch->functions.items[known.lines.items[0].function];
    function.filename = file.size ? intern(builder, file) : function.filename;
    return add_location(builder, known, (struct line){add_function(builder, function), line, 0});
}

uint32_t builder_stack(struct builder *builder, struct indices locations)
{
    struct batch *batch = builder->batch;
    uint32_t index = 0;
    if (!locations.count ||
        !is_new(builder, &builder->stacks, hash_indices(locations, 0), batch->stacks.count, &index))
        return index;
    builder_charge(builder, locations.count);
    locations.items = arena_copy(batch->arena, locations.items, locations.count * sizeof(uint32_t));
    return added(builder,
                 locations.items &&
                     vector_push(batch->arena, &batch->stacks, (struct stack){locations}),
                 index);
}

uint32_t builder_node(struct builder *builder, uint32_t parent, uint32_t location)
{
    uint32_t index = parent;
    if (!location || !is_new(builder, &builder->node_index, map_key(parent, location),
                             builder->nodes.count, &index))
        return index;
    struct builder_node node = {.parent = parent, .location = location};
    return added(builder, vector_push(builder->batch->arena, &builder->nodes, node), index);
}

uint32_t builder_node_stack(struct builder *builder, uint32_t node)
{
    if (builder->error)
        return 0;
    struct builder_node *nodes = builder->nodes.items;
    if (nodes[node].stack)
        return nodes[node].stack;
    u32_vector *path = &builder->path;
    path->count = 0;
    for (uint32_t at = node; at; at = nodes[at].parent)
        if (!builder_check(builder, vector_push(builder->batch->arena, path, nodes[at].location)))
            return 0;
    return nodes[node].stack = builder_stack(builder, (struct indices){path->items, path->count});
}

static uint32_t add_link(struct builder *builder, const struct link *link)
{
    struct batch *batch = builder->batch;
    uint32_t index = 0;
    if (!link || link_is_absent(link))
        return 0;
    struct hash key = map_key(intern(builder, link->trace_id), intern(builder, link->span_id));
    if (!is_new(builder, &builder->links, key, batch->links.count, &index))
        return index;
    struct link copy = {batch_string(batch, (uint32_t)key.low),
                        batch_string(batch, (uint32_t)key.high)};
    return added(builder, vector_push(batch->arena, &batch->links, copy), index);
}

uint32_t builder_context(struct builder *builder, struct indices attributes,
                         const struct link *link)
{
    struct builder_context context = {.link = add_link(builder, link)};
    uint32_t index;
    if (!is_new(builder, &builder->context_index, hash_indices(attributes, context.link),
                builder->contexts.count, &index))
        return index;
    context.attributes = copy_attributes(builder, attributes);
    return added(builder, vector_push(builder->batch->arena, &builder->contexts, context), index);
}

uint32_t builder_profile(struct builder *builder, const struct builder_type *type)
{
    struct profile head = {
        .resource = type->resource,
        .sample_type = {intern(builder, type->type), intern(builder, type->unit)},
        .period_type = {intern(builder, type->period_type), intern(builder, type->period_unit)},
        .period = type->period,
    };
    uint64_t words[] = {head.resource,         head.sample_type.type,
                        head.sample_type.unit, head.period_type.type,
                        (uint64_t)head.period, hash_indices(type->attributes, type->shape).low};
    uint32_t index;
    if (!is_new(builder, &builder->profile_index, hash_bytes(words, sizeof(words), 0),
                builder->profiles.count, &index))
        return index;
    head.attributes = copy_attributes(builder, type->attributes);
    builder_charge(builder, sizeof(head));
    struct builder_profile profile = {.head = head, .shape = type->shape};
    return added(builder, vector_push(builder->batch->arena, &builder->profiles, profile), index);
}

void builder_observe(struct builder *builder, uint32_t profile, uint32_t stack, uint32_t context,
                     int64_t value, int64_t time)
{
    struct arena *arena = builder->batch->arena;
    uint32_t index;
    if (is_new(builder, &builder->sample_index, map_key((uint64_t)profile << 32 | stack, context),
               builder->samples.count, &index)) {
        struct builder_sample sample = {.profile = profile, .stack = stack, .context = context};
        builder_charge(builder, BUILDER_OBSERVATION_COST);
        builder_check(builder, vector_push(arena, &builder->samples, sample));
    }
    if (builder->error)
        return;
    struct builder_sample *sample = &builder->samples.items[index];
    struct builder_profile *owner = &builder->profiles.items[profile];
    if (owner->shape != SHAPE_EVENTS) {
        sample->sum = saturating_add(sample->sum, value);
        return;
    }
    sample->count++;
    owner->has_values |= value != 1;
    builder_charge(builder, BUILDER_OBSERVATION_COST);
    builder_check(builder, vector_push(arena, &builder->observations,
                                       (struct builder_observation){value, time, index}));
}

/* Gives each profile its samples, and each sample its run of observations. False on failure. */
static bool lay_out(struct builder *builder, __int128 shift)
{
    struct arena *arena = builder->batch->arena;
    size_t room = builder->observations.count;
    vector_each (sample, &builder->samples) {
        builder->profiles.items[sample->profile].head.samples.count++;
        room += !sample->count;
    }
    struct sample *samples = arena_alloc(arena, builder->samples.count * sizeof(*samples));
    int64_t *values = arena_alloc(arena, room * sizeof(*values));
    uint64_t *times = arena_alloc(arena, room * sizeof(*times));
    if (!samples || !values || !times)
        return false;
    vector_each (profile, &builder->profiles) {
        profile->head.samples.items = profile->samples = samples;
        samples += profile->head.samples.count;
    }

    size_t next = 0;
    vector_each (sample, &builder->samples) {
        struct builder_profile *profile = &builder->profiles.items[sample->profile];
        const struct builder_context *context = &builder->contexts.items[sample->context];
        *profile->samples++ = (struct sample){
            .stack = sample->stack,
            .link = context->link,
            .attributes = context->attributes,
            .observations = MAX(sample->count, 1),
            .values = profile->has_values || !sample->count ? values + next : NULL,
            .timestamps = sample->count ? times + next : NULL,
        };
        values[next] = sample->sum;
        sample->next = next;
        next += MAX(sample->count, 1);
    }
    vector_each (observation, &builder->observations) {
        size_t at = builder->samples.items[observation->sample].next++;
        values[at] = observation->value;
        times[at] = (uint64_t)saturate(MAX(observation->time + shift, 1));
    }
    return true;
}

struct error *builder_finish(struct builder *builder, enum revision revision, int64_t start,
                             int64_t end)
{
    struct batch *batch = builder->batch;
    const struct origin *origin = builder->origin;
    int64_t duration = saturate(MAX((__int128)end - start, 0)), time = start;
    if (start < BUILDER_EARLIEST_DATE && !(time = (int64_t)origin->time))
        time = (builder->written ? builder->written : clock_unix()) - duration;
    time = MAX(time, 1);

    size_t first = batch->profiles.count;
    if (!builder->error)
        builder_check(builder, lay_out(builder, (__int128)time - start));
    vector_each (profile, &builder->profiles) {
        bool is_snapshot = profile->shape == SHAPE_SNAPSHOT;
        profile->head.time = (uint64_t)(is_snapshot ? saturating_add(time, duration) : time);
        profile->head.duration = is_snapshot ? 0 : (uint64_t)duration;
        if (!builder->error && profile->head.samples.count)
            builder_check(builder, vector_push(batch->arena, &batch->profiles, profile->head));
    }
    builder->profiles.count = 0;
    vector_release(batch->arena, &builder->samples);
    vector_release(batch->arena, &builder->observations);
    map_clear(batch->arena, &builder->profile_index);
    map_clear(batch->arena, &builder->sample_index);
    batch->revision = revision;
    return builder->error ? builder_take_error(builder) : origin_apply(origin, batch, first);
}
