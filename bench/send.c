/* The load client. It only copies bytes, so that the server is what limits the rate. */
#include "base/log.h"
#include "base/output/json.h"
#include "base/random.h"
#include "base/vector.h"
#include "bench/common/frames.h"
#include "bench/common/tool.h"
#include "bench/transport.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#define MAX_IN_FLIGHT 100000
#define FIRST_BACKOFF (100 * MILLISECOND)
#define LONGEST_BACKOFF (2 * SECOND)

static const char usage[] =
    "send (--grpc | --http) HOST:PORT [FLAG...] FILE\n\n"
    "Sends each length-prefixed request of FILE, or of standard input for -, as it is. Prints\n"
    "counts and latencies as JSON, and exits with 1 unless every request was stored whole.\n"
    "A latency includes retries, and with --rate any wait for a free call.\n"
    "A bearer token is taken from PROFSTORE_BENCH_TOKEN.";

struct slot {
    struct call call;
    uint64_t attempts;
    int64_t due;      /* when the request should have gone out */
    int64_t retry_at; /* while it waits for that */
};

typedef VECTOR(struct slot *) slot_vector;

struct load {
    const struct transport *transport;
    void *client;
    struct arena *arena;
    FILE *input;
    bool exhausted;
    double rate;
    uint64_t in_flight, max_retries;
    slot_vector free, waiting;
    uint64_t random;

    int64_t began;
    uint64_t requests, partial, failed, retries;
    u64_vector latencies; /* of those acknowledged, in that order */
    struct log_limit complaints;
};

static void attempt(struct load *load, struct slot *slot)
{
    slot->attempts++;
    slot->call.status.size = slot->call.reply.size = 0;
    load->transport->start(load->client, &slot->call);
}

/* Starts the requests that are due. Returns when the next one is, if a slot is free for it. */
static int64_t start_requests(struct load *load)
{
    while (!load->exhausted && load->free.count) {
        int64_t now = clock_monotonic(), due = now;
        if (load->rate)
            due = load->began + (int64_t)((double)load->requests / load->rate * SECOND);
        if (due > now)
            return due;
        /* The slots take turns, and with them the connections. */
        struct slot *slot = load->free.items[0];
        if ((load->exhausted = !frames_read(load->input, &slot->call.body)))
            break;
        memmove(load->free.items, load->free.items + 1, --load->free.count * sizeof(slot));
        load->requests++;
        slot->due = load->rate ? due : clock_monotonic();
        slot->attempts = 0;
        attempt(load, slot);
    }
    return INT64_MAX;
}

/* Starts the retries that are due, and returns when the next one is. */
static int64_t start_retries(struct load *load)
{
    int64_t now = clock_monotonic(), next = INT64_MAX;
    for (size_t i = 0; i < load->waiting.count;) {
        struct slot *slot = load->waiting.items[i];
        if (slot->retry_at > now) {
            next = MIN(next, slot->retry_at);
            i++;
        } else {
            load->waiting.items[i] = load->waiting.items[--load->waiting.count];
            load->retries++;
            attempt(load, slot);
        }
    }
    return next;
}

/* Whether partial_success has a count of rejected profiles, which is its first field. */
static bool rejects_profiles(struct text reply)
{
    if (text_starts_with(reply, "{"))
        return memmem(reply.data, reply.size, "\"rejectedProfiles\"", 18);
    size_t length_end = 1;
    while (length_end < reply.size && reply.data[length_end] & 128)
        length_end++;
    return length_end + 2 < reply.size && reply.data[length_end + 1] == 1 << 3 &&
           reply.data[length_end + 2];
}

static void settle(struct load *load, struct slot *slot)
{
    struct text status = buffer_text(&slot->call.status), reply = buffer_text(&slot->call.reply);
    need_memory(status.data && reply.data);
    if (status.size && slot->call.retryable && slot->attempts <= load->max_retries) {
        double backoff = fmin(ldexp(FIRST_BACKOFF, (int)slot->attempts - 1), LONGEST_BACKOFF);
        slot->retry_at =
            clock_monotonic() + (int64_t)(backoff * (0.5 + random_unit(&load->random)));
        need_memory(vector_push(load->arena, &load->waiting, slot));
        return;
    }
    if (status.size) {
        load->failed++;
        log_limited(&load->complaints, LOG_LEVEL_ERROR, "%.*s", TEXT_ARGS(status));
    } else {
        need_memory(vector_push(load->arena, &load->latencies, clock_monotonic() - slot->due));
        if (rejects_profiles(reply)) {
            load->partial++;
            log_limited(&load->complaints, LOG_LEVEL_ERROR, "partly rejected: %.*s",
                        TEXT_ARGS(reply));
        }
    }
    need_memory(vector_push(load->arena, &load->free, slot));
}

static void run(struct load *load)
{
    struct slot *slots = arena_array(load->arena, load->in_flight, sizeof(*slots));
    need_memory(slots);
    for (size_t i = 0; i < load->in_flight; i++) {
        struct buffer empty = {.arena = load->arena};
        slots[i].call = (struct call){.body = empty, .number = i, .status = empty, .reply = empty};
        need_memory(vector_push(load->arena, &load->free, &slots[i]));
    }
    ungetc(getc(load->input), load->input); /* a generator's start is not the server's delay */
    load->began = clock_monotonic();
    for (;;) {
        int64_t next_retry = start_retries(load), next_request = start_requests(load);
        if (load->exhausted && load->free.count == load->in_flight)
            return;
        int64_t deadline = MIN(MIN(next_retry, next_request), clock_monotonic() + SECOND);
        struct call *call = load->transport->wait(load->client, deadline);
        if (call)
            settle(load, CONTAINER_OF(call, struct slot, call));
    }
}

static void write_latencies(struct load *load, const char *path)
{
    FILE *file = frames_create(path);
    vector_each (latency, &load->latencies)
        fprintf(file, "%.3f\n", (double)*latency / MILLISECOND);
    frames_close(file);
}

static void print_summary(struct load *load, int64_t duration)
{
    static const struct {
        const char *key;
        size_t percent;
    } percentiles[] = {{"p50_ms", 50}, {"p90_ms", 90}, {"p99_ms", 99}, {"max_ms", 100}};

    struct sink sink = sink_to_file(stdout);
    SCOPED(json_deinit) struct json json;
    json_init(&json, &sink);
    json_begin_object(&json);
    json_key(&json, "requests"), json_integer(&json, (int64_t)load->requests);
    json_key(&json, "partial"), json_integer(&json, (int64_t)load->partial);
    json_key(&json, "failed"), json_integer(&json, (int64_t)load->failed);
    json_key(&json, "retries"), json_integer(&json, (int64_t)load->retries);
    json_key(&json, "seconds"), json_double(&json, (double)duration / SECOND);
    vector_sort(&load->latencies, compare_u64);
    for (size_t i = 0; load->latencies.count && i < ARRAY_SIZE(percentiles); i++) {
        size_t rank = (load->latencies.count * percentiles[i].percent + 99) / 100;
        json_key(&json, percentiles[i].key);
        json_double(&json, (double)load->latencies.items[rank - 1] / MILLISECOND);
    }
    json_end_object(&json);
    sink_string(&sink, "\n");
    struct error *err = sink_finish(&sink);
    if (err)
        fail("%s", err->message);
}

static void allow_many_sockets(void)
{
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files)) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

int send_main(int argc, char **argv)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct load load = {.arena = &arena, .in_flight = 8, .max_retries = 10};
    struct endpoint endpoint = {.connections = 1, .token = getenv("PROFSTORE_BENCH_TOKEN")};
    const char *grpc = NULL, *http = NULL, *encoding = "none", *latencies = NULL;
    double timeout = 60;
    const struct flag flags[] = {
        {"grpc", "the OTLP/gRPC address", .text = &grpc},
        {"http", "the OTLP/HTTP address", .text = &http},
        {"encoding", "how the requests were compressed: " ENCODING_NAMES, .text = &encoding},
        {"json", "the requests are JSON, for --http", .on = &endpoint.json},
        {"in-flight", "the most calls at a time", .whole = &load.in_flight},
        {"connections", "for gRPC; HTTP has one a call", .whole = &endpoint.connections},
        {"rate", "requests a second (default: as fast as they are answered)", .number = &load.rate},
        {"retries", "of a request that gets a retryable status", .whole = &load.max_retries},
        {"timeout", "seconds for each attempt", .number = &timeout},
        {"ca", "use TLS, and trust the certificates in this PEM file", .text = &endpoint.ca},
        {"cert", "the client's certificate, for mutual TLS", .text = &endpoint.certificate},
        {"key", "its private key", .text = &endpoint.key},
        {"latencies", "a file for the milliseconds of each acknowledgement", .text = &latencies},
        {0},
    };
    const char *input = flags_parse(argc, argv, usage, flags, true);
    if (!grpc == !http)
        fail_usage("give one of --grpc and --http");
    if (endpoint.json && !http)
        fail_usage("--json needs --http");
    if (!endpoint.certificate != !endpoint.key || (endpoint.key && !endpoint.ca))
        fail_usage("--cert and --key go together, and with --ca");
    if (!endpoint.connections || endpoint.connections > load.in_flight ||
        load.in_flight > MAX_IN_FLIGHT)
        fail_usage("--connections goes from 1 to --in-flight, and that to %d", MAX_IN_FLIGHT);
    endpoint.address = grpc ? grpc : http;
    endpoint.connections = grpc ? endpoint.connections : load.in_flight;
    endpoint.encoding = encoding_find(encoding);
    endpoint.timeout = (int64_t)(timeout * SECOND);

    signal(SIGPIPE, SIG_IGN);
    allow_many_sockets();
    load.input = frames_open(input);
    load.transport = grpc ? &transport_grpc : &transport_http;
    load.client = load.transport->open(&endpoint, &arena);
    run(&load);
    int64_t duration = clock_monotonic() - load.began;
    load.transport->close(load.client);
    frames_close(load.input);
    if (latencies)
        write_latencies(&load, latencies);
    print_summary(&load, duration);
    return load.failed || load.partial;
}
