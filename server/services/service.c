#include "server/services/service.h"

#include "base/log.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uv.h>

#define BACKGROUND_NICENESS 10

static const struct service *const table[] = {
#define SERVICE(name) &name##_service,
#include "server/services/services.def"
#undef SERVICE
    NULL,
};

#define SERVICE_COUNT (ARRAY_SIZE(table) - 1)

struct instance {
    const struct service *service; /* NULL while it is off */
    struct server *server;
    void *state;
    pthread_t thread;
    bool has_thread, woken;
    struct log_limit log;
};

struct services {
    uv_mutex_t lock; /* guards `woken` */
    uv_cond_t changed;
    struct instance instances[ARRAY_SIZE(table)];
};

static struct instance *find(const struct server *server, const struct service *service)
{
    size_t index = 0;
    while (table[index] && table[index] != service)
        index++;
    return &server->services->instances[index];
}

void *service_state(const struct server *server, const struct service *service)
{
    return find(server, service)->state;
}

void service_wake(struct server *server, const struct service *service)
{
    uv_mutex_lock(&server->services->lock);
    find(server, service)->woken = true;
    uv_cond_broadcast(&server->services->changed);
    uv_mutex_unlock(&server->services->lock);
}

static void rest(struct instance *instance, int64_t delay)
{
    struct services *services = instance->server->services;
    int64_t due = saturating_add(clock_monotonic(), delay), left;
    uv_mutex_lock(&services->lock);
    while (!instance->woken && !instance->server->stopping && (left = due - clock_monotonic()) > 0)
        uv_cond_timedwait(&services->changed, &services->lock, (uint64_t)MIN(left, DAY));
    instance->woken = false;
    uv_mutex_unlock(&services->lock);
}

static void *run(void *argument)
{
    struct instance *instance = argument;
    const struct service *service = instance->service;
    pthread_setname_np(pthread_self(), service->name);
    if (!service->is_urgent)
        setpriority(PRIO_PROCESS, (id_t)gettid(), BACKGROUND_NICENESS);
    while (!instance->server->stopping) {
        int64_t delay = service->interval;
        struct error *err = service->run(instance->server, instance->state, &delay);
        if (err && !instance->server->stopping)
            log_limited(&instance->log, LOG_LEVEL_WARNING, "%s: %s", service->name, err->message);
        error_destroy(err);
        rest(instance, delay);
    }
    return NULL;
}

struct error *services_start(struct server *server)
{
    struct error *err;
    struct services *services = server->services = calloc(1, sizeof(*services));
    if (!services)
        return error_no_memory();
    uv_mutex_init(&services->lock);
    uv_cond_init(&services->changed);

    for (size_t i = 0; table[i]; i++) {
        struct instance *instance = &services->instances[i];
        if (table[i]->start && (err = table[i]->start(server, &instance->state)))
            return err;
        if (instance->state || !table[i]->start)
            instance->service = table[i];
        instance->server = server;
    }
    for (size_t i = 0; table[i]; i++) {
        struct instance *instance = &services->instances[i];
        if (instance->service && table[i]->run &&
            !(instance->has_thread = !pthread_create(&instance->thread, NULL, run, instance)))
            return error_new(ERROR_UNAVAILABLE, "cannot start a thread for %s", table[i]->name);
    }
    return NULL;
}

void services_join(struct server *server)
{
    assert(server->stopping);
    for (size_t i = 0; server->services && table[i]; i++) {
        service_wake(server, table[i]);
        if (server->services->instances[i].has_thread)
            pthread_join(server->services->instances[i].thread, NULL);
    }
}

void services_destroy(struct server *server)
{
    struct services *services = server->services;
    if (!services)
        return;
    for (size_t i = SERVICE_COUNT; i--;)
        if (services->instances[i].service && table[i]->stop)
            table[i]->stop(services->instances[i].state);
    uv_cond_destroy(&services->changed);
    uv_mutex_destroy(&services->lock);
    free(services);
}

void services_write_status(const struct server *server, struct json *json)
{
    for (size_t i = 0; table[i]; i++) {
        if (server->services->instances[i].service && table[i]->write_status) {
            json_key(json, table[i]->name);
            table[i]->write_status(server->services->instances[i].state, json);
        }
    }
}

void services_write_metrics(const struct server *server, struct sink *sink)
{
    for (size_t i = 0; table[i]; i++)
        if (server->services->instances[i].service && table[i]->write_metrics)
            table[i]->write_metrics(server->services->instances[i].state, sink);
}

void services_write_sections(const struct server *server, struct sink *sink)
{
    for (size_t i = 0; table[i]; i++)
        if (server->services->instances[i].service && table[i]->write_section)
            table[i]->write_section(server->services->instances[i].state, sink);
}

void services_describe(const struct server *server, struct arena *arena,
                       void (*write_line)(void *context, const char *label, struct text line),
                       void *context)
{
    for (size_t i = 0; i < SERVICE_COUNT; i++) {
        const struct instance *instance = &server->services->instances[i];
        if (instance->service && instance->service->describe) {
            struct buffer line = {.arena = arena};
            instance->service->describe(instance->state, &line);
            write_line(context, instance->service->label, buffer_text(&line));
        }
    }
}
