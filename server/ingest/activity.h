/* Who has sent what since the server started: counters, senders and recent rejections, in a fixed
 * amount of memory. Any thread may call these. */
#pragma once

#include "server/ingest/pipeline.h"

#define ACTIVITY_SENDERS 1024 /* the one that has been silent longest makes room */
#define ACTIVITY_REJECTIONS 32

struct sender {
    char peer[48];
    const char *transport;
    char service[64], host[64]; /* of the first profile of its last request */
    const char *revision;       /* NULL until a request of its was decoded */
    int64_t last_seen;
    uint64_t requests, refused_requests, profiles, duplicates, rejected_profiles;
};

/* A refused request, or profiles that were left out of one. Repeats share an entry. */
struct rejection {
    int64_t time; /* of the last */
    uint64_t count;
    char peer[48];
    const char *transport, *reason;
    char message[320];
};

/* Both are newest first. */
struct activity_report {
    VECTOR(struct sender) senders;
    VECTOR(struct rejection) rejections;
};

struct activity;

/* NULL without memory. */
struct activity *activity_create(void);
void activity_destroy(struct activity *activity);

/* Both also log what went wrong, with a limit. */
void activity_record(struct activity *activity, const struct submission *submission);
/* For a request that never reached the pipeline. `transport` is a literal. */
void activity_refuse(struct activity *activity, const char *transport, const char *peer,
                     const struct error *err);

/* How many requests have been recorded. */
uint64_t activity_count(struct activity *activity);
MUST_CHECK struct error *activity_report(struct activity *activity, struct arena *arena,
                                         struct activity_report *report);
/* `sink` must not block. */
void activity_write_metrics(struct activity *activity, struct sink *sink);
