#include "proto/jfr/measures.h"

#include "model/measure.h"

#define OBJECT_CLASS "object.class"
#define LOCK_CLASS "lock.class"

/* Uploads get the types that Pyroscope gives them: the `name`, a second profile that counts the
 * events, and time in place of a count of samples. */
static const struct measure_types {
    const char *type, *unit, *period_type, *period_unit;
    const char *name, *count_type, *class_key;
    bool is_sampled_time, is_snapshot;
} measures[MEASURE_COUNT] = {
    [MEASURE_CPU_SAMPLES] = {"samples", "count", "cpu", "nanoseconds", "process_cpu",
                             .is_sampled_time = true},
    [MEASURE_CPU_TIME] = {"cpu", "nanoseconds", "cpu", "nanoseconds", .name = "process_cpu"},
    [MEASURE_WALL_SAMPLES] = {"samples", "count", "wall", "nanoseconds", "wall",
                              .is_sampled_time = true},
    [MEASURE_OTHER_EVENT] = {.unit = "count"},
    [MEASURE_SECOND_SAMPLER] = {"samples", "count", "cpu", "nanoseconds", "process_cpu",
                                .is_sampled_time = true},
    [MEASURE_IN_NATIVE] = {"native_method_samples", .unit = "count"},
    [MEASURE_IN_NEW_TLAB] = {"alloc_in_new_tlab_bytes", "bytes", "space", "bytes", "memory",
                             "alloc_in_new_tlab_objects", .class_key = OBJECT_CLASS},
    [MEASURE_OUTSIDE_TLAB] = {"alloc_outside_tlab_bytes", "bytes", "space", "bytes", "memory",
                              "alloc_outside_tlab_objects", .class_key = OBJECT_CLASS},
    [MEASURE_ALLOCATION] = {"alloc_sample_bytes", "bytes", "space", "bytes", "memory",
                            "alloc_sample_objects", .class_key = OBJECT_CLASS},
    [MEASURE_SECOND_ALLOCATION] = {"object_samples", "bytes", .class_key = OBJECT_CLASS},
    [MEASURE_MALLOC] = {"malloc_bytes", "bytes", .name = "memory", .count_type = "malloc_objects"},
    [MEASURE_LIVE] = {"inuse_space", "bytes", "space", "bytes", "memory", .class_key = OBJECT_CLASS,
                      .is_snapshot = true},
    [MEASURE_LIVE_UNSIZED] = {"live", "count", "objects", "count", "memory",
                              .class_key = OBJECT_CLASS, .is_snapshot = true},
    [MEASURE_MONITOR] = {"delay", "nanoseconds", "mutex", "count", "mutex", "contentions",
                         .class_key = LOCK_CLASS},
    [MEASURE_LOCK_PARK] = {"delay", "nanoseconds", "block", "count", "block", "contentions",
                           .class_key = LOCK_CLASS},
    [MEASURE_IDLE_PARK] = {"thread_park", "nanoseconds", .class_key = LOCK_CLASS},
    [MEASURE_NATIVE_LOCK] = {"lock_native", .unit = "nanoseconds"},
};

struct jfr_profiles jfr_profiles_of(struct builder *builder, enum jfr_measure measure,
                                    const struct jfr_sampling *sampling)
{
    const struct measure_types *types = &measures[measure];
    struct jfr_profiles profiles = {.is_open = true,
                                    .period = sampling->period,
                                    .class_key = types->class_key,
                                    .counts = MAP_ABSENT,
                                    .scale = 1};
    struct builder_type type = {
        .resource = sampling->resource,
        .type = types->type ? text_of(types->type) : sampling->event,
        .unit = text_of(types->unit),
        .period_type = text_of(types->period_type),
        .period_unit = text_of(types->period_unit),
        .period = sampling->period,
        .shape = types->is_snapshot ? SHAPE_SNAPSHOT : SHAPE_EVENTS,
    };
    if (measure == MEASURE_OTHER_EVENT) { /* a sample is taken after so many events */
        profiles.scale = MAX(type.period, 1);
        type.period = 0;
    }
    uint32_t attributes[2] = {0};
    type.attributes = (struct indices){attributes, ARRAY_SIZE(attributes)};
    if (sampling->is_upload)
        attributes[0] = builder_string_attribute(builder, TEXT(ATTRIBUTE_PYROSCOPE_NAME),
                                                 types->name ? text_of(types->name) : type.type);
    if (measure == MEASURE_SECOND_SAMPLER)
        attributes[1] = builder_string_attribute(builder, TEXT(ATTRIBUTE_SECONDARY), TEXT("true"));
    if (sampling->is_upload && types->is_sampled_time && type.period) {
        type.type = type.period_type;
        type.unit = type.period_unit;
        profiles.scale = type.period;
    }
    profiles.values = builder_profile(builder, &type);
    if (sampling->is_upload && types->count_type) {
        type.type = text_of(types->count_type);
        type.unit = TEXT("count");
        profiles.counts = builder_profile(builder, &type);
    }
    return profiles;
}
