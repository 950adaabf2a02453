/* How scraping goes, target by target, for the status and the metrics. */
#pragma once

#include "base/output/table.h"

#define SCRAPE_FAILURE_SIZE 256

/* In the order in which they are shown. */
enum target_state {
    TARGET_DOWN,
    TARGET_PENDING, /* no request has ended yet */
    TARGET_UP,
    TARGET_STATE_COUNT,
};

struct target_health {
    const char *url; /* without credentials, and with the address in place of a name */
    const char *service;
    const char *failure; /* NULL unless it is down */
    enum target_state state;
    int64_t last_success; /* 0 if there was none */
    uint64_t profiles, failures;
};

struct scrape_health {
    VECTOR(struct target_health) targets;
    const char *discovery_failure; /* or NULL */
};

void scrape_health_sort(struct scrape_health *health);
/* One object. */
void scrape_health_write_json(const struct scrape_health *health, struct json *json);
/* A section of the status that people read. */
void scrape_health_write_text(const struct scrape_health *health, struct sink *sink);
void scrape_health_write_metrics(const struct scrape_health *health, struct sink *sink);
