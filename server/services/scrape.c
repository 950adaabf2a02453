/* Scraping, as two services: a look-up in DNS may block, and must hold up no target. */
#include "server/scrape/discovery.h"
#include "server/scrape/scraper.h"
#include "server/services/service.h"

static struct error *start_discovery(struct server *server, void **state)
{
    return discovery_create(server->options, (struct discovery **)state);
}

static struct error *publish(struct discovery *discovery, struct scraper *scraper)
{
    SCOPED(target_list_deinit) struct target_list list = {0};
    if (!discovery_has_news(discovery))
        return NULL;
    struct error *err = discovery_list(discovery, &list);
    if (!err)
        scraper_set_targets(scraper, &list);
    return err;
}

static struct error *discover(struct server *server, void *discovery, int64_t *delay)
{
    (void)delay;
    struct scraper *scraper = service_state(server, &scrape_service);
    struct error *err;
    while (!(err = publish(discovery, scraper)) && !server->stopping && discovery_step(discovery))
        scraper_set_discovery_failure(scraper, discovery_failure(discovery));
    if (!err && discovery_failure(discovery))
        err = error_new(ERROR_FAILED, "%s", discovery_failure(discovery));
    scraper_set_discovery_failure(scraper, err ? err->message : NULL);
    return err;
}

static void stop_discovery(void *discovery)
{
    discovery_destroy(discovery);
}

const struct service discovery_service = {
    .name = "discovery",
    .start = start_discovery,
    .run = discover,
    .interval = SECOND,
    .stop = stop_discovery,
};

static struct error *start_scraper(struct server *server, void **state)
{
    if (!service_state(server, &discovery_service))
        return NULL;
    struct scraper_setup setup = {server->options, server->limits, server->pipeline,
                                  &server->stopping};
    return scraper_create(setup, (struct scraper **)state);
}

static struct error *scrape(struct server *server, void *scraper, int64_t *delay)
{
    (void)server, (void)delay;
    scraper_run(scraper);
    return NULL;
}

static void stop_scraper(void *scraper)
{
    scraper_destroy(scraper);
}

/* False on failure, which goes to the sink. */
static bool read_health(struct scraper *scraper, struct arena *arena, struct sink *sink,
                        struct scrape_health *health)
{
    sink_fail(sink, scraper_health(scraper, arena, health));
    return !sink->error;
}

static void write_status(void *scraper, struct json *json)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct scrape_health health;
    if (read_health(scraper, &arena, json->sink, &health))
        scrape_health_write_json(&health, json);
    else
        json_null(json);
}

static void write_section(void *scraper, struct sink *sink)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct scrape_health health;
    if (read_health(scraper, &arena, sink, &health))
        scrape_health_write_text(&health, sink);
}

static void write_metrics(void *scraper, struct sink *sink)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct scrape_health health;
    if (read_health(scraper, &arena, sink, &health))
        scrape_health_write_metrics(&health, sink);
}

const struct service scrape_service = {
    .name = "scrape",
    .start = start_scraper,
    .run = scrape,
    .is_urgent = true, /* a late request is a gap in the CPU profiles */
    .write_status = write_status,
    .write_section = write_section,
    .write_metrics = write_metrics,
    .stop = stop_scraper,
};
