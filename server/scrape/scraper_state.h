/* What the files of the scraper share.
 *
 *     scraper.c   which targets there are, and the thread's loop
 *     pull.c      when a target is asked for what, and the way of each reply into the pipeline */
#pragma once

#include "server/scrape/scraper.h"

#include <pthread.h>

#define LANE_COUNT 2

enum profile_kind {
    PROFILE_CPU,
    PROFILE_HEAP, /* it has the allocations too */
    PROFILE_GOROUTINE,
    PROFILE_MUTEX,
    PROFILE_BLOCK,
    PROFILE_KIND_COUNT,
};

/* How the last request for one kind of profile ended. */
struct outcome {
    enum {
        OUTCOME_NONE,
        OUTCOME_STORED,
        OUTCOME_EMPTY,  /* a lock profile without samples, as when its profiler is off */
        OUTCOME_ABSENT, /* the program does not offer it */
        OUTCOME_FAILED,
    } result;
    struct error *failure;
};

/* One of a target's two connections, which asks for the kinds from `first` up to `end`. */
struct lane {
    struct scrape_job *job;
    struct http_client *client;
    enum profile_kind first, end;
    int64_t due;         /* of its next round; INT64_MAX during one */
    int64_t round_began; /* when it was due */
    int64_t retry_delay;
    struct pull *pull; /* the request under way, or NULL */
};

/* A target that is being scraped. It is freed when the scraper and its last pull have let go. */
struct scrape_job {
    struct scraper *scraper;
    struct arena arena;
    struct hash hash;                     /* of its target */
    const char *url, *service, *instance; /* for people */
    const char *urls[PROFILE_KIND_COUNT];
    const char *const *headers;
    struct labels resource;
    struct lane lanes[LANE_COUNT];
    atomic_size_t references;

    /* Under the scraper's lock. */
    struct outcome outcomes[PROFILE_KIND_COUNT];
    int64_t last_success;
    uint64_t profiles, failures;
};

typedef VECTOR(struct scrape_job *) scrape_job_vector;

struct scraper {
    struct scraper_setup setup;
    struct arena arena;
    int64_t interval, cpu_seconds;
    unsigned kinds; /* a bit for each that is wanted */
    const char *headers[2];
    struct budget replies, large_replies;
    struct http_group *group;
    int64_t next_due; /* no lane is due earlier */

    pthread_mutex_t lock; /* guards the rest; only the scraper's thread changes `jobs` */
    pthread_cond_t stored;
    size_t in_pipeline;
    struct arena jobs_arena;
    scrape_job_vector jobs;
    struct target_list next_targets;
    bool has_next_targets;
    char discovery_failure[SCRAPE_FAILURE_SIZE];
};

/* As --scrape-types has them. */
extern const char *const profile_kind_names[PROFILE_KIND_COUNT];

/* pull.c. These are for the scraper's thread. */
/* The first requests go out at `start`. */
MUST_CHECK struct error *job_create(struct scraper *scraper, const struct target *target,
                                    int64_t start, struct scrape_job **job);
/* Abandons its requests, and lets go of it. */
void job_stop(struct scrape_job *job);
void lane_begin_round(struct lane *lane);
/* Fits http_group_run. */
void lane_finish_request(void *lane, struct error *err, const struct http_reply *reply);
