/* What the files that turn a chunk's events into profiles share. Private to this folder. */
#pragma once

#include "proto/jfr/chunk.h"
#include "proto/jfr/jfr.h"

/* The labels that Pyroscope's agent sends beside a recording. Zeroed has none. */
struct jfr_labels {
    struct map contexts, strings; /* from an id to its place in `values` */
    VECTOR(struct text) values;
};

/* The labels point into `message`. */
MUST_CHECK struct error *jfr_labels_read(struct arena *arena, struct text message,
                                         struct jfr_labels *labels);
struct text jfr_labels_string(const struct jfr_labels *labels, uint64_t id);
/* The labels of a context, for jfr_labels_next. */
struct text jfr_labels_of(const struct jfr_labels *labels, uint64_t context);
/* Takes the first label off `*rest`. False if there is none. */
bool jfr_labels_next(const struct jfr_labels *labels, struct text *rest, struct label *label);

/* Turns the constants that events refer to into a batch's entries, each once. */
struct jfr_resolver {
    struct jfr_chunk *chunk;
    struct builder *builder;
    const struct jfr_labels *labels; /* NULL unless it is an upload */
    bool has_c_frames;               /* as async-profiler's chunks do */

    struct map stacks, methods, locations, contexts;
    u32_vector indices;
    struct buffer name;
    bool is_any_truncated;
};

/* The positions of an event's fields. */
struct jfr_layout {
    unsigned time, thread, stack, state, class, value, span_of_time;
    unsigned context_id, span_id, span_name, trace_id_high, trace_id_low;
};

uint32_t jfr_stack(struct jfr_resolver *resolver, const struct jfr_record *event,
                   const struct jfr_layout *layout);
/* Of its thread, labels and span. Its class goes under `class_key`, unless that is NULL. */
uint32_t jfr_context(struct jfr_resolver *resolver, const struct jfr_record *event,
                     const struct jfr_layout *layout, const char *class_key, bool with_state);
/* With slashes, as it was recorded. */
struct text jfr_class_name(struct jfr_resolver *resolver, const struct jfr_record *record,
                           unsigned field);
/* A field's text, which lasts as long as the batch. */
struct text jfr_resolve_text(struct jfr_resolver *resolver, const struct jfr_record *record,
                             unsigned field);
