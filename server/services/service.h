/* A part of the server with state of its own, a background job, or both. See services.def. */
#pragma once

#include "base/output/json.h"
#include "server/services/context.h"

/* Any of the functions may be NULL. */
struct service {
    const char *name;

    /* Runs before the ports open, and before the store's first upkeep, so that it can pin profiles.
     * It may use the pipeline. An error stops the server. If it leaves `*state` NULL, the service
     * is off, and nothing else of it is called. */
    struct error *(*start)(struct server *server, void **state);

    /* Runs on a thread of its own, at low priority, and may block, but should return soon after
     * `server->stopping` is set. It runs at the start, after service_wake, and `*delay` after its
     * last run; that is `interval` unless it says otherwise. An error is logged, with a limit. */
    struct error *(*run)(struct server *server, void *state, int64_t *delay);
    int64_t interval;
    bool is_urgent; /* it runs at the usual priority instead */

    /* These must not block. The first writes one value, which the status has under `name`.
     * The second writes lines of Prometheus text. */
    void (*write_status)(void *state, struct json *json);
    void (*write_metrics)(void *state, struct sink *sink);
    /* Likewise: appends a line for the status that people read, which has it under `label`. */
    void (*describe)(void *state, struct buffer *line);
    const char *label;
    /* Likewise: writes several lines for that status, after an empty one. */
    void (*write_section)(void *state, struct sink *sink);

    /* Runs after the last handler and the last `run`. It may not use the pipeline. */
    void (*stop)(void *state);
};

#define SERVICE(name) extern const struct service name##_service;
#include "server/services/services.def"
#undef SERVICE

/* What its `start` made, or NULL if it is off. */
void *service_state(const struct server *server, const struct service *service);
/* Has it run now, or once more if it is running. */
void service_wake(struct server *server, const struct service *service);

/* For the server's lifecycle, in this order, and off the loop. */
MUST_CHECK struct error *services_start(struct server *server);
void services_join(struct server *server);
void services_destroy(struct server *server);

/* Keys and values, into an open object. */
void services_write_status(const struct server *server, struct json *json);
void services_write_metrics(const struct server *server, struct sink *sink);
void services_write_sections(const struct server *server, struct sink *sink);
void services_describe(const struct server *server, struct arena *arena,
                       void (*write_line)(void *context, const char *label, struct text line),
                       void *context);
