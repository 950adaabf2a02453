/* What a recording measures, and the profiles that hold each measure. Private to this folder. */
#pragma once

#include "proto/builder/builder.h"

enum jfr_measure {
    MEASURE_CPU_SAMPLES,
    MEASURE_CPU_TIME,
    MEASURE_WALL_SAMPLES,
    MEASURE_OTHER_EVENT,    /* async-profiler's event=cache-misses and the like */
    MEASURE_SECOND_SAMPLER, /* execution samples beside CPU time, which they would count again */
    MEASURE_IN_NATIVE,      /* threads in native methods, running or not */
    MEASURE_IN_NEW_TLAB,
    MEASURE_OUTSIDE_TLAB,
    MEASURE_ALLOCATION,
    MEASURE_SECOND_ALLOCATION, /* allocation samples beside TLAB events, likewise */
    MEASURE_MALLOC,
    MEASURE_LIVE,
    MEASURE_LIVE_UNSIZED,
    MEASURE_MONITOR,
    MEASURE_LOCK_PARK,
    MEASURE_IDLE_PARK, /* on a condition, a queue or a future */
    MEASURE_NATIVE_LOCK,
    MEASURE_COUNT,
};

/* Where a measure's observations go. */
struct jfr_profiles {
    bool is_open;
    int64_t period;
    const char *class_key;   /* the attribute for the event's class, or NULL */
    uint32_t values, counts; /* from builder_profile; MAP_ABSENT if there is none */
    int64_t scale;           /* of values */
};

struct jfr_sampling {
    uint32_t resource;
    bool is_upload;
    int64_t period;    /* 0 if it is unknown */
    struct text event; /* async-profiler's setting */
};

struct jfr_profiles jfr_profiles_of(struct builder *builder, enum jfr_measure measure,
                                    const struct jfr_sampling *sampling);
