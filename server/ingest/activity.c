#include "server/ingest/activity.h"

#include "base/log.h"
#include "model/meaning.h"
#include "server/runtime/prometheus.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

enum result {
    RESULT_OK,
    RESULT_INVALID,
    RESULT_TOO_LARGE,
    RESULT_UNSUPPORTED,
    RESULT_DENIED,
    RESULT_UNAVAILABLE,
    RESULT_CANCELLED,
    RESULT_COUNT,
};

static const char *const result_names[RESULT_COUNT] = {
    "ok", "invalid", "too_large", "unsupported", "denied", "unavailable", "cancelled"};

static const int64_t latency_bounds[] = {
    MILLISECOND,       5 * MILLISECOND,   10 * MILLISECOND, 25 * MILLISECOND, 50 * MILLISECOND,
    100 * MILLISECOND, 250 * MILLISECOND, SECOND,           5 * SECOND,       INT64_MAX};

struct transport {
    const char *name;
    uint64_t requests[RESULT_COUNT], bytes;
};

struct activity {
    pthread_mutex_t lock;
    uint64_t count, samples;
    struct transport transports[8];
    uint64_t accepted[REVISION_COUNT], duplicates[REVISION_COUNT];
    uint64_t rejected[REVISION_COUNT][RESULT_COUNT];
    uint64_t latencies[ARRAY_SIZE(latency_bounds)];
    int64_t latency_sum;
    struct log_limit logs[RESULT_COUNT];

    size_t rejection_count, sender_count;
    struct rejection rejections[ACTIVITY_REJECTIONS];
    uint64_t sender_keys[ACTIVITY_SENDERS];
    struct sender senders[ACTIVITY_SENDERS];
};

struct activity *activity_create(void)
{
    struct activity *activity = calloc(1, sizeof(*activity));
    if (activity) {
        pthread_mutex_init(&activity->lock, NULL);
        activity->transports[0].name = "grpc";
        activity->transports[1].name = "http";
    }
    return activity;
}

void activity_destroy(struct activity *activity)
{
    if (activity)
        pthread_mutex_destroy(&activity->lock);
    free(activity);
}

static enum result result_of(const struct error *err)
{
    if (!err)
        return RESULT_OK;
    switch (err->code) {
    case ERROR_INVALID:
    case ERROR_USAGE:
        return RESULT_INVALID;
    case ERROR_TOO_LARGE:
        return RESULT_TOO_LARGE;
    case ERROR_UNSUPPORTED:
    case ERROR_NOT_FOUND:
        return RESULT_UNSUPPORTED;
    case ERROR_UNAUTHENTICATED:
    case ERROR_FORBIDDEN:
        return RESULT_DENIED;
    case ERROR_CANCELLED:
        return RESULT_CANCELLED;
    default:
        return RESULT_UNAVAILABLE;
    }
}

static void copy_text(char *field, size_t size, struct text text)
{
    text = text_truncate(text, size - 1);
    if (text.size)
        memcpy(field, text.data, text.size);
    field[text.size] = '\0';
}

static struct transport *find_transport(struct activity *activity, const char *name)
{
    struct transport *transport = activity->transports;
    for (; transport->name && strcmp(transport->name, name) != 0; transport++)
        assert(transport + 1 < activity->transports + ARRAY_SIZE(activity->transports));
    transport->name = name;
    return transport;
}

static struct sender *find_sender(struct activity *activity, const char *transport,
                                  const char *peer)
{
    struct text address = text_of(peer);
    uint64_t key = hash_bytes(address.data, address.size, hash_text(text_of(transport)).low).low;
    size_t at = 0;
    for (; at < activity->sender_count; at++)
        if (activity->sender_keys[at] == key)
            return &activity->senders[at];

    if (at < ACTIVITY_SENDERS) {
        activity->sender_count++;
    } else {
        at = 0;
        for (size_t i = 1; i < ACTIVITY_SENDERS; i++)
            if (activity->senders[i].last_seen < activity->senders[at].last_seen)
                at = i;
    }
    struct sender *sender = &activity->senders[at];
    activity->sender_keys[at] = key;
    *sender = (struct sender){.transport = transport};
    copy_text(sender->peer, sizeof(sender->peer), address);
    return sender;
}

static void add_rejection(struct activity *activity, const struct sender *sender,
                          enum result result, const char *message)
{
    struct rejection added = {sender->last_seen,    1, "", sender->transport,
                              result_names[result], ""};
    memcpy(added.peer, sender->peer, sizeof(added.peer));
    copy_text(added.message, sizeof(added.message), text_of(message));

    struct rejection *all = activity->rejections;
    size_t at = 0;
    while (at < activity->rejection_count &&
           (strcmp(all[at].peer, added.peer) != 0 || strcmp(all[at].message, added.message) != 0 ||
            strcmp(all[at].transport, added.transport) != 0))
        at++;
    if (at < activity->rejection_count)
        added.count += all[at].count;
    else if (at < ACTIVITY_REJECTIONS)
        activity->rejection_count++;
    else
        at--;
    memmove(all + 1, all, at * sizeof(*all));
    all[0] = added;
}

static struct sender *count_request(struct activity *activity, const char *transport,
                                    const char *peer, const struct error *err)
{
    struct sender *sender = find_sender(activity, transport, peer);
    activity->count++;
    find_transport(activity, transport)->requests[result_of(err)]++;
    sender->last_seen = clock_unix();
    sender->requests++;
    if (err) {
        sender->refused_requests++;
        add_rejection(activity, sender, result_of(err), err->message);
    }
    return sender;
}

static void log_refusal(struct activity *activity, const char *transport, const char *peer,
                        const struct error *err)
{
    log_limited(&activity->logs[result_of(err)], LOG_LEVEL_WARNING,
                "refused a request from %s (%s): %s", peer, transport, err->message);
}

void activity_refuse(struct activity *activity, const char *transport, const char *peer,
                     const struct error *err)
{
    pthread_mutex_lock(&activity->lock);
    count_request(activity, transport, peer, err);
    pthread_mutex_unlock(&activity->lock);
    log_refusal(activity, transport, peer, err);
}

static void describe_sender(struct sender *sender, const struct batch *batch)
{
    sender->revision = revision_name(batch->revision);
    if (!batch->profiles.count)
        return;
    char room[32];
    struct indices resource = batch->resources.items[batch->profiles.items[0].resource].attributes;
    copy_text(sender->service, sizeof(sender->service), service_name_of(batch, resource, room));
    copy_text(sender->host, sizeof(sender->host), host_name_of(batch, resource));
}

static void count_stored(struct activity *activity, struct sender *sender,
                         const struct submission *submission)
{
    const struct batch *batch = &submission->batch;
    describe_sender(sender, batch);
    sender->profiles += submission->write.stored;
    sender->duplicates += submission->write.duplicates;
    sender->rejected_profiles += batch->rejected;
    activity->accepted[batch->revision] += submission->write.stored;
    activity->duplicates[batch->revision] += submission->write.duplicates;
    activity->rejected[batch->revision][RESULT_INVALID] += batch->rejected;
    vector_each (profile, &batch->profiles)
        activity->samples += profile->samples.count;
    if (batch->rejected)
        add_rejection(activity, sender, RESULT_INVALID, batch->rejection);

    int64_t latency = clock_monotonic() - submission->arrived;
    activity->latency_sum += latency;
    for (size_t i = 0; i < ARRAY_SIZE(latency_bounds); i++)
        activity->latencies[i] += latency <= latency_bounds[i];
}

void activity_record(struct activity *activity, const struct submission *submission)
{
    const struct batch *batch = &submission->batch;
    const struct error *err = submission->write.error;
    const char *peer = submission->delivery.peer ? submission->delivery.peer : "local";

    pthread_mutex_lock(&activity->lock);
    struct sender *sender = count_request(activity, submission->delivery.transport, peer, err);
    find_transport(activity, submission->delivery.transport)->bytes +=
        submission->delivery.bytes.size;
    if (err)
        activity->rejected[batch->revision][result_of(err)] += batch->profiles.count;
    else
        count_stored(activity, sender, submission);
    pthread_mutex_unlock(&activity->lock);

    if (err)
        log_refusal(activity, submission->delivery.transport, peer, err);
    else if (batch->rejected)
        log_limited(&activity->logs[RESULT_INVALID], LOG_LEVEL_WARNING,
                    "rejected %zu of the profiles from %s (%s): %s", batch->rejected, peer,
                    submission->delivery.transport, batch->rejection);
}

uint64_t activity_count(struct activity *activity)
{
    pthread_mutex_lock(&activity->lock);
    uint64_t count = activity->count;
    pthread_mutex_unlock(&activity->lock);
    return count;
}

static int compare_newest_first(const void *a, const void *b)
{
    const struct sender *first = a, *second = b;
    return (first->last_seen < second->last_seen) - (first->last_seen > second->last_seen);
}

struct error *activity_report(struct activity *activity, struct arena *arena,
                              struct activity_report *report)
{
    *report = (struct activity_report){0};
    bool copied = true;
    pthread_mutex_lock(&activity->lock);
    for (size_t i = 0; copied && i < activity->sender_count; i++)
        copied = vector_push(arena, &report->senders, activity->senders[i]);
    for (size_t i = 0; copied && i < activity->rejection_count; i++)
        copied = vector_push(arena, &report->rejections, activity->rejections[i]);
    pthread_mutex_unlock(&activity->lock);
    vector_sort(&report->senders, compare_newest_first);
    return copied ? NULL : arena_error(arena);
}

static void write_by_revision(struct sink *sink, const char *name, const char *help,
                              const uint64_t counts[REVISION_COUNT])
{
    metric_describe(sink, name, "counter", help);
    for (enum revision revision = 0; revision < REVISION_COUNT; revision++)
        sink_printf(sink, "%s{revision=\"%s\"} %" PRIu64 "\n", name, revision_name(revision),
                    counts[revision]);
}

static void write_profile_metrics(const struct activity *activity, struct sink *sink)
{
    write_by_revision(sink, "profstore_profiles_accepted_total", "Profiles that were stored.",
                      activity->accepted);
    write_by_revision(sink, "profstore_profiles_duplicate_total",
                      "Profiles that had been stored before.", activity->duplicates);

    const char *name = "profstore_profiles_rejected_total";
    metric_describe(sink, name, "counter", "Profiles that were decoded, but not stored.");
    static const enum result reasons[] = {RESULT_INVALID, RESULT_TOO_LARGE, RESULT_UNAVAILABLE};
    for (enum revision revision = 0; revision < REVISION_COUNT; revision++)
        for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
            sink_printf(sink, "%s{revision=\"%s\",reason=\"%s\"} %" PRIu64 "\n", name,
                        revision_name(revision), result_names[reasons[i]],
                        activity->rejected[revision][reasons[i]]);
    metric_counter(sink, "profstore_samples_acknowledged_total",
                   "Samples in accepted and duplicate profiles.", (double)activity->samples);
}

static void write_request_metrics(const struct activity *activity, struct sink *sink)
{
    const struct transport *transports = activity->transports;
    size_t count = 0;
    while (count < ARRAY_SIZE(activity->transports) && transports[count].name)
        count++;

    const char *name = "profstore_requests_total";
    metric_describe(sink, name, "counter", "Requests to store profiles.");
    for (size_t i = 0; i < count; i++)
        for (enum result result = 0; result < RESULT_COUNT; result++)
            sink_printf(sink, "%s{transport=\"%s\",result=\"%s\"} %" PRIu64 "\n", name,
                        transports[i].name, result_names[result], transports[i].requests[result]);

    name = "profstore_received_bytes_total";
    metric_describe(sink, name, "counter", "Bytes of requests, before they are inflated.");
    for (size_t i = 0; i < count; i++)
        sink_printf(sink, "%s{transport=\"%s\"} %" PRIu64 "\n", name, transports[i].name,
                    transports[i].bytes);

    name = "profstore_acknowledgement_seconds";
    metric_describe(sink, name, "histogram", "From the last byte of a request to its commit.");
    size_t last = ARRAY_SIZE(latency_bounds) - 1;
    for (size_t i = 0; i < last; i++)
        sink_printf(sink, "%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                    (double)latency_bounds[i] / SECOND, activity->latencies[i]);
    sink_printf(sink, "%s_bucket{le=\"+Inf\"} %" PRIu64 "\n%s_sum %.6f\n%s_count %" PRIu64 "\n",
                name, activity->latencies[last], name, (double)activity->latency_sum / SECOND, name,
                activity->latencies[last]);
}

void activity_write_metrics(struct activity *activity, struct sink *sink)
{
    pthread_mutex_lock(&activity->lock);
    write_profile_metrics(activity, sink);
    write_request_metrics(activity, sink);
    pthread_mutex_unlock(&activity->lock);
}
