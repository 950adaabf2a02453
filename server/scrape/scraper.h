/* Pulls profiles from targets, all on one thread, and hands them to the pipeline.
 *
 * Each target has two connections. One asks for the next CPU profile as soon as the last has come,
 * so that they cover nearly all of the time. The other takes the dumps in turn, once an interval.
 */
#pragma once

#include "server/ingest/pipeline.h"
#include "server/runtime/limits.h"
#include "server/scrape/health.h"
#include "server/scrape/target.h"

struct scraper;

struct scraper_setup {
    const struct options *options;
    struct limits *limits;
    struct pipeline *pipeline;
    const atomic_bool *stopping;
};

MUST_CHECK struct error *scraper_create(struct scraper_setup setup, struct scraper **scraper);
/* Not while it runs. Accepts NULL. */
void scraper_destroy(struct scraper *scraper);

/* Returns once `*stopping` is set, and what has been pulled is stored. Not on the loop. */
void scraper_run(struct scraper *scraper);

/* Any thread may call the rest. */

/* Takes the list, which replaces the last. A target that is in both goes on undisturbed. */
void scraper_set_targets(struct scraper *scraper, struct target_list *list);
/* For the health. NULL clears it. */
void scraper_set_discovery_failure(struct scraper *scraper, const char *failure);
MUST_CHECK struct error *scraper_health(struct scraper *scraper, struct arena *arena,
                                        struct scrape_health *health);
