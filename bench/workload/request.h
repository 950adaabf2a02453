/* Builds one ExportProfilesServiceRequest after another (opentelemetry-proto 1.10), as a careful
 * sender would: packed, with each dictionary entry once. */
#pragma once

#include "base/buffer.h"
#include "base/containers/map.h"
#include "bench/workload/program.h"

#define MAX_LABELS 3

/* A string, or with none a number. A list of them ends with a NULL key. */
struct attribute {
    const char *key;
    const char *string;
    uint64_t number;
};

/* One build of a program. Another number moves its lines and addresses, as a deploy does. */
struct build {
    const struct program *program;
    uint64_t number;
};

struct event {
    uint32_t stack;
    uint32_t link;
    uint32_t labels[MAX_LABELS]; /* attributes; 0 is none */
    uint64_t value;              /* 0 if it has only a timestamp */
    uint64_t time;               /* 0 if it has only a value */
};

struct profile {
    const struct attribute *resource;
    const char *scope;
    const char *type, *unit;
    uint64_t period; /* in nanoseconds of CPU time, or 0 */
    uint64_t time, duration;
    uint64_t id; /* a seed for it, or 0 for none */
};

enum table {
    TABLE_MAPPING = 1, /* their field numbers in ProfilesDictionary */
    TABLE_LOCATION,
    TABLE_FUNCTION,
    TABLE_LINK,
    TABLE_STRING,
    TABLE_ATTRIBUTE,
    TABLE_STACK,
    TABLE_END,
};

struct request {
    struct arena *arena;
    struct map indices;
    u32_vector build_indices; /* the arrays of a `struct build_indices` for each build */
    struct buffer tables[TABLE_END];
    uint32_t counts[TABLE_END];
    struct buffer out;
    VECTOR(struct event) events;
};

void request_init(struct request *request, struct arena *arena);
void request_begin(struct request *request);

/* These return an index into the request's dictionary. */
uint32_t request_attribute(struct request *request, struct attribute attribute);
uint32_t request_link(struct request *request, uint64_t trace_seed, uint64_t span_seed);
uint32_t request_stack(struct request *request, struct build build, const struct stack *stack);

void request_add_event(struct request *request, struct event event);
/* Takes the events added since the last profile. Those that differ only in value and time become
 * one sample. */
void request_add_profile(struct request *request, const struct profile *profile);

/* The encoded request, until the next begins. */
struct text request_finish(struct request *request);
