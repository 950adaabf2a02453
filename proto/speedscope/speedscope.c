#include "proto/speedscope/speedscope.h"

#include "proto/builder/weights.h"

#include <math.h>

/* Weights without a unit keep so many, if any is a fraction. */
#define DECIMALS 3

struct reader {
    struct builder *builder;
    struct arena *arena;
    uint32_t resource;
    u32_vector locations; /* of the shared frames */
    u32_vector stack;
    VECTOR(struct open_frame) open;
    int decimals;
    int64_t duration;

    /* Of the profile that is being read. */
    uint32_t profile, context;
    double scale;
};

struct open_frame {
    uint32_t location, node;
};

static double number_of(const struct json_node *object, const char *key)
{
    return json_number_or(json_member(object, key), 0);
}

static struct text string_of(const struct json_node *object, const char *key)
{
    return json_string_of(json_member(object, key));
}

static void read_frames(struct reader *reader, const struct json_node *frames)
{
    json_each (json, frames) {
        struct builder_frame frame = {
            .name = string_of(json, "name"),
            .file = string_of(json, "file"),
            .line = builder_round(MAX(number_of(json, "line"), 0)),
            .column = builder_round(MAX(number_of(json, "col"), 0)),
        };
        frame.name = frame.name.size ? frame.name : TEXT(UNKNOWN_FRAME);
        /* pyinstrument shows a function's own time as a callee. Location 0 stands for no frame. */
        uint32_t location =
            text_is(frame.name, "[self]") ? 0 : builder_location(reader->builder, &frame);
        builder_check(reader->builder, vector_push(reader->arena, &reader->locations, location));
    }
}

static uint32_t location_of(struct reader *reader, const struct json_node *frame)
{
    double index = json_number_or(frame, -1);
    if (index >= 0 && index < (double)reader->locations.count)
        return reader->locations.items[(size_t)index];
    return builder_fail(reader->builder,
                        error_new(ERROR_INVALID, "it refers to frame %g, but there are %zu", index,
                                  reader->locations.count));
}

static void read_sampled(struct reader *reader, const struct json_node *profile)
{
    struct builder *builder = reader->builder;
    const struct json_node *samples = json_member(profile, "samples");
    const struct json_node *weights = json_member(profile, "weights"), *weight = weights;
    if (json_length(samples) != json_length(weights))
        builder_fail(builder, error_new(ERROR_INVALID, "it has %zu samples, but %zu weights",
                                        json_length(samples), json_length(weights)));
    json_each (sample, samples) {
        size_t depth = json_length(sample), at = depth;
        if (!builder_check(builder, vector_extend(reader->arena, &reader->stack, depth + 1)))
            return;
        weight = weight == weights ? weights + 1 : json_after(weight);
        if (sample->type != JSON_ARRAY || weight->type != JSON_NUMBER)
            builder_fail(builder, error_new(ERROR_INVALID, "a sample must be a list of frames, and "
                                                           "its weight a number"));
        json_each (frame, sample)
            if ((reader->stack.items[at - 1] = location_of(reader, frame)))
                at--;
        uint32_t stack =
            builder_stack(builder, (struct indices){reader->stack.items + at, depth - at});
        builder_observe(builder, reader->profile, stack, reader->context,
                        builder_round(json_number_or(weight, 0) * reader->scale), 0);
    }
}

/* The time since the last event belongs to the frames that are open. */
static void pass_time(struct reader *reader, int64_t *last, int64_t now)
{
    struct builder *builder = reader->builder;
    if (reader->open.count && now > *last)
        builder_observe(builder, reader->profile,
                        builder_node_stack(builder, vector_last(&reader->open)->node),
                        reader->context, saturate((__int128)now - *last), 0);
    *last = now;
}

static void read_evented(struct reader *reader, const struct json_node *profile)
{
    struct builder *builder = reader->builder;
    const struct json_node *events = json_member(profile, "events");
    double start = number_of(profile, "startValue");
    int64_t last = INT64_MIN;
    size_t number = 0;
    reader->open.count = 0;
    json_each (event, events) {
        struct text type = string_of(event, "type");
        uint32_t location = location_of(reader, json_member(event, "frame"));
        int64_t now = builder_round((number_of(event, "at") - start) * reader->scale);
        const char *fault = now < last ? "is earlier than the one before it" : NULL;
        pass_time(reader, &last, now);
        struct open_frame top =
            reader->open.count ? *vector_last(&reader->open) : (struct open_frame){0};
        if (text_is(type, "O")) {
            struct open_frame frame = {location, builder_node(builder, top.node, location)};
            builder_check(builder, vector_push(reader->arena, &reader->open, frame));
        } else if (!text_is(type, "C")) {
            fault = "has a type other than O and C";
        } else if (!reader->open.count || top.location != location) {
            fault = "closes a frame that is not the innermost open one";
        } else {
            reader->open.count--;
        }
        if (fault)
            builder_fail(builder, error_new(ERROR_INVALID, "events[%zu] %s", number, fault));
        if (builder->error)
            return;
        number++;
    }
    pass_time(reader, &last,
              builder_round((number_of(profile, "endValue") - start) * reader->scale));
}

static bool has_unit(const struct json_node *profile)
{
    struct text unit = string_of(profile, "unit");
    return unit.size && !text_is(unit, "none");
}

static bool has_fraction(const struct json_node *profile)
{
    const struct json_node *weights = json_member(profile, "weights");
    const struct json_node *events = json_member(profile, "events");
    bool found = false;
    json_each (weight, weights)
        found |= fmod(json_number_or(weight, 0), 1) != 0;
    json_each (event, events)
        found |= fmod(number_of(event, "at"), 1) != 0;
    return found;
}

/* The file gives a unit, and leaves open what was measured in it. */
static void choose_type(struct reader *reader, const struct json_node *profile)
{
    struct builder *builder = reader->builder;
    struct origin typed = *builder->origin;
    const char *usual = "samples";
    if (has_unit(profile)) {
        typed.sample_unit = string_of(profile, "unit");
        bool is_bytes = text_is(typed.sample_unit, "bytes");
        usual = is_bytes ? "alloc_bytes" : "cpu";
        if (text_is(typed.sample_type, "samples")) /* which says no more than their clock */
            typed.sample_type = is_bytes ? TEXT("") : typed.period_type;
    }
    typed.sample_type = typed.sample_type.size ? typed.sample_type : text_of(usual);
    typed.sample_unit = typed.sample_unit.size ? typed.sample_unit : TEXT("count");
    reader->scale =
        (double)weights_scale(builder->batch, &typed, has_unit(profile) ? 0 : reader->decimals);

    struct builder_type type = {.resource = reader->resource,
                                .type = typed.sample_type,
                                .unit = typed.sample_unit,
                                .shape = SHAPE_SUMS};
    reader->profile = builder_profile(builder, &type);
    double length = number_of(profile, "endValue") - number_of(profile, "startValue");
    if (text_is(type.unit, "nanoseconds"))
        reader->duration = MAX(reader->duration, builder_round(length * reader->scale));
}

static void read_profile(struct reader *reader, const struct json_node *profile,
                         const char *name_key)
{
    struct builder *builder = reader->builder;
    uint32_t name =
        builder_string_attribute(builder, text_of(name_key), string_of(profile, "name"));
    reader->context = builder_context(builder, (struct indices){&name, 1}, NULL);
    choose_type(reader, profile);
    struct text type = string_of(profile, "type");
    if (text_is(type, "sampled"))
        read_sampled(reader, profile);
    else if (text_is(type, "evented"))
        read_evented(reader, profile);
    else
        builder_fail(builder, error_new(ERROR_INVALID, "its type is neither sampled nor evented"));
}

bool speedscope_is_file(const struct json_node *root)
{
    return json_member(root, "profiles") && json_member(json_member(root, "shared"), "frames");
}

struct error *speedscope_decode(struct builder *builder, const struct json_node *root,
                                const char *name_key)
{
    struct reader reader = {.builder = builder, .arena = builder->batch->arena};
    reader.resource = builder_resource(builder, (struct indices){0});
    read_frames(&reader, json_member(json_member(root, "shared"), "frames"));
    const struct json_node *profiles = json_member(root, "profiles");
    json_each (profile, profiles)
        if (!has_unit(profile) && has_fraction(profile))
            reader.decimals = DECIMALS;

    size_t number = 0;
    json_each (profile, profiles) {
        read_profile(&reader, profile, name_key);
        struct error *err = builder_take_error(builder);
        if (err)
            return err->code == ERROR_INVALID
                       ? error_wrap(err, "invalid speedscope file: profiles[%zu]", number)
                       : err;
        number++;
    }
    /* A sampled profile's length is only the sum of its weights, so a caller knows better. */
    int64_t known = saturate(builder->origin->duration);
    return builder_finish(builder, REVISION_SPEEDSCOPE, 0, known ? known : reader.duration);
}
