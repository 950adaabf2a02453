#include "proto/v8/v8.h"

#include "base/buffer.h"
#include "base/containers/sort.h"

#include <inttypes.h>

#define NO_NODE UINT32_MAX

/* Of a CPU profile's call tree. */
struct node {
    const struct json_node *json;
    uint32_t parent; /* or NO_NODE */
    bool is_placed, is_on_path, is_idle;
    uint32_t location, caller, place; /* the last two are the builder's nodes */

    /* V8 counts a node's samples by line, without saying which sample was where. So they are dealt
     * out in order: these are the lines still to come, and what is left of the current one. */
    const struct json_node *next_line;
    size_t lines_left;
    double ticks_left;
    uint32_t leaf;
};

struct sample_time {
    uint64_t time; /* with the sign bit flipped, to sort by */
    uint64_t node;
};

struct reader {
    struct builder *builder;
    struct arena *arena;
    struct buffer name;
    VECTOR(struct node) nodes;
    struct map ids;
    u32_vector path;
};

static int64_t integer_of(const struct json_node *object, const char *key, double absent)
{
    return builder_round(json_number_or(json_member(object, key), absent));
}

static int64_t nanoseconds_of(const struct json_node *microseconds)
{
    return builder_round(json_number_or(microseconds, 0) * MICROSECOND);
}

/* In the older form, which the package v8-profiler still writes, a node is its own call frame. */
static const struct json_node *call_of(const struct json_node *node)
{
    const struct json_node *call = json_member(node, "callFrame");
    return call ? call : node;
}

static struct text function_of(const struct json_node *node)
{
    return json_string_of(json_member(call_of(node), "functionName"));
}

/* The location of a node's function, at its first line. The root has none, and gives 0. */
static uint32_t add_location(struct reader *reader, const struct json_node *node)
{
    const struct json_node *call = call_of(node);
    struct builder_frame frame = {
        .name = function_of(node),
        .file = json_string_of(json_member(call, "url")),
        /* Only the older form counts lines from 1. */
        .line = MAX(saturating_add(integer_of(call, "lineNumber", -1), call != node), 0),
        .type = FRAME_TYPE_V8,
    };
    frame.start_line = frame.line;
    if (text_is(frame.name, "(root)"))
        return 0;
    if (text_starts_with(frame.file, "file:///"))
        frame.file =
            (struct text){frame.file.data + strlen("file://"), frame.file.size - strlen("file://")};
    if (!frame.name.size) {
        /* Reports add functions up by name, and these have only their place to differ by. */
        reader->name.size = 0;
        buffer_append_string(&reader->name, "(anonymous");
        if (frame.file.size)
            buffer_printf(&reader->name, " %.*s:%" PRId64, TEXT_ARGS(text_basename(frame.file)),
                          frame.line);
        buffer_append_string(&reader->name, ")");
        frame.name = buffer_text(&reader->name);
        if (!builder_check(reader->builder, frame.name.data))
            return 0;
    }
    return builder_location(reader->builder, &frame);
}

static uint32_t add_profile(struct builder *builder, struct builder_type type)
{
    type.resource = (uint32_t)builder->batch->resources.count - 1;
    return builder_profile(builder, &type);
}

static struct error *decode_heap(struct reader *reader, const struct json_node *head)
{
    struct builder *builder = reader->builder;
    uint32_t profile = add_profile(builder, (struct builder_type){.type = TEXT("inuse_space"),
                                                                  .unit = TEXT("bytes"),
                                                                  .period_type = TEXT("space"),
                                                                  .period_unit = TEXT("bytes"),
                                                                  .shape = SHAPE_SNAPSHOT});
    builder_check(builder, vector_push(reader->arena, &reader->nodes, (struct node){.json = head}));
    while (reader->nodes.count && !builder->error) {
        struct node node = reader->nodes.items[--reader->nodes.count];
        uint32_t place = builder_node(builder, node.caller, add_location(reader, node.json));
        int64_t size = integer_of(node.json, "selfSize", 0);
        if (size)
            builder_observe(builder, profile, builder_node_stack(builder, place), 0, size, 0);
        const struct json_node *children = json_member(node.json, "children");
        json_each (child, children)
            builder_check(builder, vector_push(reader->arena, &reader->nodes,
                                               (struct node){.json = child, .caller = place}));
    }
    return builder_finish(builder, REVISION_V8, 0, 0);
}

static uint32_t find_node(struct reader *reader, const struct json_node *id)
{
    int64_t number = builder_round(json_number_or(id, -1));
    uint32_t index = map_get(&reader->ids, map_key((uint64_t)number, 0));
    if (index != MAP_ABSENT)
        return index;
    return builder_fail(reader->builder,
                        error_new(ERROR_INVALID, "no node has the id %" PRId64, number));
}

static void add_node(struct reader *reader, const struct json_node *json, uint32_t parent)
{
    const struct json_node *lines = json_member(json, "positionTicks");
    struct node node = {.json = json,
                        .parent = parent,
                        .is_idle = text_is(function_of(json), "(idle)"),
                        .location = add_location(reader, json),
                        .next_line = lines ? lines + 1 : NULL,
                        .lines_left = json_length(lines)};
    struct hash id = map_key((uint64_t)integer_of(json, "id", 0), 0);
    builder_check(reader->builder,
                  map_put(reader->arena, &reader->ids, id, (uint32_t)reader->nodes.count) &&
                      vector_push(reader->arena, &reader->nodes, node));
}

/* A file lists the ids of each node's children, the older form nests them, and a trace gives the
 * parent. */
static void read_nodes(struct reader *reader, const struct json_node *root)
{
    struct builder *builder = reader->builder;
    const struct json_node *nodes = json_member(root, "nodes"), *head = json_member(root, "head");
    json_each (json, nodes)
        add_node(reader, json, NO_NODE);
    if (head)
        add_node(reader, head, NO_NODE);
    for (uint32_t i = 0; i < reader->nodes.count && !builder->error; i++) {
        const struct json_node *json = reader->nodes.items[i].json;
        const struct json_node *parent = json_member(json, "parent");
        const struct json_node *children = json_member(json, "children");
        if (parent && parent->type == JSON_NUMBER)
            reader->nodes.items[i].parent = find_node(reader, parent);
        json_each (child, children) {
            if (child->type == JSON_OBJECT)
                add_node(reader, child, i);
            else
                reader->nodes.items[find_node(reader, child)].parent = i;
        }
    }
}

/* Puts a node and its callers into the builder's tree. */
static void place_node(struct reader *reader, uint32_t index)
{
    struct builder *builder = reader->builder;
    struct node *nodes = reader->nodes.items;
    for (; index != NO_NODE && !nodes[index].is_placed && !builder->error;
         index = nodes[index].parent) {
        if (nodes[index].is_on_path)
            builder_fail(builder, error_new(ERROR_INVALID, "a node is its own caller"));
        nodes[index].is_on_path = true;
        builder_check(builder, vector_push(reader->arena, &reader->path, index));
    }
    while (reader->path.count) {
        struct node *node = &nodes[reader->path.items[--reader->path.count]];
        node->caller = node->parent == NO_NODE ? 0 : nodes[node->parent].place;
        node->leaf = node->place = builder_node(builder, node->caller, node->location);
        node->is_placed = true;
    }
}

static uint32_t next_stack(struct reader *reader, uint32_t index)
{
    struct builder *builder = reader->builder;
    struct node *node = &reader->nodes.items[index];
    place_node(reader, index);
    for (; node->ticks_left <= 0 && node->lines_left; node->lines_left--) {
        int64_t line = MAX(integer_of(node->next_line, "line", 0), 0);
        node->leaf = builder_node(builder, node->caller,
                                  builder_location_at(builder, node->location, TEXT(""), line));
        node->ticks_left = json_number_or(json_member(node->next_line, "ticks"), 0);
        node->next_line = json_after(node->next_line);
    }
    node->ticks_left--;
    return builder_node_stack(builder, node->leaf);
}

/* V8 samples by the clock, also while the thread waits. That is no CPU time. */
static void add_cpu_profiles(struct builder *builder, enum builder_shape shape, int64_t period,
                             uint32_t profiles[2])
{
    struct builder_type type = {.type = TEXT("cpu"), .unit = TEXT("nanoseconds"), .shape = shape};
    type.period_type = type.type;
    type.period_unit = type.unit;
    type.period = period;
    profiles[false] = add_profile(builder, type);
    type.type = type.period_type = TEXT("idle");
    profiles[true] = add_profile(builder, type);
}

/* As in DevTools, a sample lasts until the next, and the last as long as the mean. */
static void add_samples(struct reader *reader, const struct json_node *root, int64_t *start,
                        int64_t *end)
{
    const uint64_t sign = (uint64_t)1 << 63;
    struct builder *builder = reader->builder;
    const struct json_node *samples = json_member(root, "samples");
    const struct json_node *timestamps = json_member(root, "timestamps");
    const struct json_node *deltas = timestamps ? timestamps : json_member(root, "timeDeltas");
    size_t count = json_length(samples);
    if (json_length(deltas) < count) { /* the older form may have a time to spare */
        builder_fail(builder, error_new(ERROR_INVALID, "it has %zu samples, but %zu timeDeltas",
                                        count, json_length(deltas)));
        return;
    }
    struct sample_time *times = arena_array(reader->arena, count, sizeof(*times)), *next = times;
    if (!builder_check(builder, times))
        return;
    int64_t time = *start;
    const struct json_node *delta = deltas + 1;
    json_each (sample, samples) {
        time = saturating_add(timestamps ? 0 : time,
                              nanoseconds_of(delta)); /* which may be negative */
        *next++ = (struct sample_time){(uint64_t)time ^ sign, find_node(reader, sample)};
        delta = json_after(delta);
    }
    if (!builder_check(builder, sort_by_leading_u64(reader->arena, times, count, sizeof(*times))))
        return;

    int64_t last = (int64_t)(times[count - 1].time ^ sign);
    int64_t mean = saturate(count > 1 ? (times[count - 1].time - times[0].time) / (count - 1)
                                      : MAX((__int128)*end - *start, 0));
    *end = MAX(*end, saturating_add(last, 1));
    if (timestamps || !json_member(root, "startTime")) { /* which may be on another clock */
        *start = (int64_t)(times[0].time ^ sign);
        *end = saturating_add(last, MAX(mean, 1));
    }
    uint32_t profiles[2];
    /* A round period lets the profiles of one process share a series. */
    add_cpu_profiles(builder, SHAPE_EVENTS, mean >= MILLISECOND ? mean - mean % MILLISECOND : mean,
                     profiles);
    for (size_t i = 0; i < count && !builder->error; i++) {
        uint32_t node = (uint32_t)times[i].node;
        int64_t length = i + 1 < count ? saturate(times[i + 1].time - times[i].time) : mean;
        builder_observe(builder, profiles[reader->nodes.items[node].is_idle],
                        next_stack(reader, node), 0, length, (int64_t)(times[i].time ^ sign));
    }
}

/* For a profile that was recorded without its samples. */
static void add_hits(struct reader *reader, int64_t start, int64_t end)
{
    struct builder *builder = reader->builder;
    double hits = 0;
    vector_each (node, &reader->nodes)
        hits += (double)MAX(integer_of(node->json, "hitCount", 0), 0);
    double period = MAX((double)end - (double)start, 0) / MAX(hits, 1);
    uint32_t profiles[2];
    add_cpu_profiles(builder, SHAPE_SUMS, builder_round(period), profiles);
    for (uint32_t i = 0; i < reader->nodes.count && !builder->error; i++) {
        struct node *node = &reader->nodes.items[i];
        int64_t count = integer_of(node->json, "hitCount", 0);
        node->lines_left = 0;
        if (count > 0)
            builder_observe(builder, profiles[node->is_idle], next_stack(reader, i), 0,
                            builder_round((double)count * period), 0);
    }
}

static struct error *decode_cpu(struct reader *reader, const struct json_node *root)
{
    double unit = json_member(root, "head") ? SECOND : MICROSECOND;
    int64_t start = builder_round(json_number_or(json_member(root, "startTime"), 0) * unit);
    int64_t end = builder_round(json_number_or(json_member(root, "endTime"), 0) * unit);
    const struct json_node *samples = json_member(root, "samples");
    read_nodes(reader, root);
    if (!reader->builder->error && json_length(samples))
        add_samples(reader, root, &start, &end);
    else if (!reader->builder->error)
        add_hits(reader, start, end);
    return builder_finish(reader->builder, REVISION_V8, start, end);
}

static bool is_heap(const struct json_node *root)
{
    return json_member(json_member(root, "head"), "selfSize");
}

bool v8_is_profile(const struct json_node *root)
{
    const struct json_node *nodes = json_member(root, "nodes");
    return is_heap(root) || json_member(json_member(root, "head"), "hitCount") ||
           (json_length(nodes) && json_member(nodes + 1, "callFrame"));
}

struct error *v8_decode(struct builder *builder, const struct json_node *root)
{
    struct arena *arena = builder->batch->arena;
    struct reader reader = {.builder = builder, .arena = arena, .name.arena = arena};
    builder_resource(builder, (struct indices){0});
    struct error *err =
        is_heap(root) ? decode_heap(&reader, json_member(root, "head")) : decode_cpu(&reader, root);
    vector_release(arena, &reader.nodes);
    map_clear(arena, &reader.ids);
    return err && err->code == ERROR_INVALID ? error_wrap(err, "invalid V8 profile") : err;
}
