/* Picks up renewed certificates. */
#include "base/units.h"
#include "server/auth/certificates.h"
#include "server/runtime/prometheus.h"
#include "server/services/service.h"

#include <stdlib.h>

struct renewal {
    struct certificates *certificates;
    atomic_bool is_failing;
};

static struct error *start(struct server *server, void **state)
{
    if (!server->certificates)
        return NULL;
    struct renewal *renewal = *state = malloc(sizeof(*renewal));
    if (!renewal)
        return error_no_memory();
    *renewal = (struct renewal){.certificates = server->certificates};
    return NULL;
}

static struct error *run(struct server *server, void *state, int64_t *delay)
{
    (void)server, (void)delay;
    struct renewal *renewal = state;
    struct error *err = certificates_reload(renewal->certificates);
    renewal->is_failing = err;
    return error_wrap(err, "the last good certificate stays in use");
}

static int64_t expiry_of(const struct renewal *renewal)
{
    struct tls_identity *identity = certificates_take(renewal->certificates);
    int64_t expires = identity->expires;
    tls_identity_release(identity);
    return expires;
}

static void write_status(void *state, struct json *json)
{
    const struct renewal *renewal = state;
    json_begin_object(json);
    json_key(json, "expires"), json_integer(json, expiry_of(renewal));
    json_key(json, "reload_failing"), json_bool(json, renewal->is_failing);
    json_end_object(json);
}

static void describe(void *state, struct buffer *line)
{
    const struct renewal *renewal = state;
    buffer_printf(line, "the certificate expires at %s%s", format_time(expiry_of(renewal)).text,
                  renewal->is_failing ? "; its files can no longer be used: see the log" : "");
}

static void write_metrics(void *state, struct sink *sink)
{
    const struct renewal *renewal = state;
    metric_gauge(sink, "profstore_tls_expiry_time_seconds",
                 "When the certificate in use expires, in Unix time.",
                 (double)expiry_of(renewal) / SECOND);
    metric_gauge(sink, "profstore_tls_reload_failing",
                 "1 while the certificate's files cannot be used.", renewal->is_failing);
}

const struct service tls_service = {
    .name = "tls",
    .start = start,
    .run = run,
    .interval = SECOND,
    .write_status = write_status,
    .write_metrics = write_metrics,
    .describe = describe,
    .label = "TLS",
    .stop = free,
};
