/* The attributes that hold what pprof has fields for. Private to this folder. */
#pragma once

#include "model/measure.h"

#define KEY_DEFAULT_SAMPLE_TYPE "pprof.scope.default_sample_type"
#define KEY_DROP_FRAMES "pprof.profile.drop_frames"
#define KEY_KEEP_FRAMES "pprof.profile.keep_frames"
#define KEY_DOC_URL "pprof.profile.doc_url"
#define KEY_IS_FOLDED "pprof.location.is_folded"

/* A comment that goes on with a temporality, a space and a sample type. An export has one for each
 * type but plain deltas, since its time range and merged values hide what they came from. */
#define TEMPORALITY_COMMENT ATTRIBUTE_TEMPORALITY "="

/* What a mapping says its locations have. */
enum detail {
    DETAIL_FUNCTIONS,
    DETAIL_FILENAMES,
    DETAIL_LINE_NUMBERS,
    DETAIL_INLINE_FRAMES,
    DETAIL_COUNT,
};

extern const char *const pprof_detail_keys[DETAIL_COUNT];

/* What a location has: a bit for each enum detail. */
unsigned pprof_details_of(const struct batch *batch, const struct location *location);

/* The numbers of a Profile's long repeated fields. */
enum {
    PPROF_SAMPLE = 2,
    PPROF_MAPPING,
    PPROF_LOCATION,
    PPROF_FUNCTION,
    PPROF_STRING,
};

static inline struct value value_of_boolean(bool boolean)
{
    return (struct value){.type = VALUE_BOOL, .boolean = boolean};
}

static inline bool value_is_true(const struct value *value)
{
    return value && value->type == VALUE_BOOL && value->boolean;
}
