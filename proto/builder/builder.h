/* Fills a batch from a format that has no dictionary of OTLP's kind. A decoder hands over frames,
 * stacks and observations as it meets them; the builder stores each distinct one once, and groups
 * the observations into samples.
 *
 * The first failure stays in `error`, and builder_finish returns it. After one, calls do nothing
 * and return 0, so a decoder need only look now and then. Texts are copied. */
#pragma once

#include "model/origin.h"

/* Toward the limit, a name counts its bytes, each frame of a distinct stack 1, and an observation
 * this much. */
#define BUILDER_OBSERVATION_COST 16

/* 2001. No machine has been up for so long, so a later time counts from 1970. */
#define BUILDER_EARLIEST_DATE (1000000000 * SECOND)

/* Values of `profile.frame.type`. */
#define FRAME_TYPE_JVM "jvm"
#define FRAME_TYPE_KERNEL "kernel"
#define FRAME_TYPE_NATIVE "native"
#define FRAME_TYPE_V8 "v8js"

/* The name of a frame that the profiler could not tell. */
#define UNKNOWN_FRAME "[unknown]"

/* Any part may be empty. */
struct builder_frame {
    struct text name, file, binary;
    int64_t start_line, line, column;
    uint64_t address;
    const char *type;
};

/* What tells one profile from another. */
struct builder_type {
    uint32_t resource;
    struct text type, unit, period_type, period_unit;
    int64_t period;
    struct indices attributes;
    enum builder_shape {
        SHAPE_EVENTS,   /* each observation keeps its time */
        SHAPE_SUMS,     /* those of one stack and context are added up */
        SHAPE_SNAPSHOT, /* likewise, and the profile stands for the end of the recording */
    } shape;
};

struct builder {
    struct batch *batch;
    const struct origin *origin;
    struct error *error;
    int64_t written; /* when the file was written, or 0 */
    size_t cost, limit;

    struct map attributes, mappings, functions, locations, stacks, links;
    struct map context_index, node_index, profile_index, sample_index;
    VECTOR(struct builder_context) contexts;
    VECTOR(struct builder_node) nodes;
    VECTOR(struct builder_profile) profiles;
    VECTOR(struct builder_sample) samples;
    VECTOR(struct builder_observation) observations;
    u32_vector path;
};

/* `batch` is from batch_init. `origin` must outlive the builder. */
void builder_init(struct builder *builder, struct batch *batch, const struct origin *origin,
                  size_t limit);

/* Keeps `err` unless there is one already. Accepts NULL. Returns 0. */
uint32_t builder_fail(struct builder *builder, struct error *err);
/* Takes the result of something that allocates. False if that, or anything before it, failed. */
bool builder_check(struct builder *builder, bool ok);
/* Counts a decoder's own work toward the limit. False after any failure. */
bool builder_charge(struct builder *builder, size_t cost);

/* These return an index into the batch's table. */
uint32_t builder_location(struct builder *builder, const struct builder_frame *frame);
/* The same location at another line, and in another file unless that is empty. */
uint32_t builder_location_at(struct builder *builder, uint32_t location, struct text file,
                             int64_t line);
/* `locations` start with the leaf. */
uint32_t builder_stack(struct builder *builder, struct indices locations);
/* An empty string gives 0, which the lists below leave out. */
uint32_t builder_string_attribute(struct builder *builder, struct text key, struct text value);
uint32_t builder_integer_attribute(struct builder *builder, struct text key, int64_t value);
uint32_t builder_resource(struct builder *builder, struct indices attributes);
/* Replaces the attributes of a resource. */
void builder_describe(struct builder *builder, uint32_t resource, struct indices attributes);

/* For formats that have a call tree. Node 0 is above the roots, and stands for the empty stack.
 * Location 0 is no frame, and gives `parent`. */
uint32_t builder_node(struct builder *builder, uint32_t parent, uint32_t location);
uint32_t builder_node_stack(struct builder *builder, uint32_t node);

/* A number for a sample's attributes and link, which may be NULL. 0 has neither. */
uint32_t builder_context(struct builder *builder, struct indices attributes,
                         const struct link *link);
/* A number for the profile of this type, until builder_finish. */
uint32_t builder_profile(struct builder *builder, const struct builder_type *type);
void builder_observe(struct builder *builder, uint32_t profile, uint32_t stack, uint32_t context,
                     int64_t value, int64_t time);

/* Appends the profiles, which cover the time from `start` to `end`, and applies the origin. If
 * those are no dates, but count from a moment such as a boot, the profiles begin at the origin's
 * time, or else end when the file was written, or now. The builder may then go on to further ones.
 */
MUST_CHECK struct error *builder_finish(struct builder *builder, enum revision revision,
                                        int64_t start, int64_t end);
/* For a decoder that gives up: the failure, which the caller then owns, or NULL. */
MUST_CHECK struct error *builder_take_error(struct builder *builder);

/* The nearest integer. Saturates. */
int64_t builder_round(double number);
