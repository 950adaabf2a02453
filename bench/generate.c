#include "base/random.h"
#include "bench/common/encoding.h"
#include "bench/common/frames.h"
#include "bench/common/tool.h"
#include "bench/workload/fleet.h"

#define MAX_SERVICES 1000
#define MAX_EVENTS 1000000

static const char usage[] =
    "generate [FLAG...]\n\n"
    "Writes the OTLP requests of a made-up fleet, each behind a 4-byte big-endian length.\n"
    "  hosts  eBPF profilers on busy hosts: 8 profiles of 150 events every 5 s\n"
    "  idle   the same on idle hosts: 80 profiles of 3 events\n"
    "  sdk    profilers inside processes: 2,000 events every 10 s, some in traces\n"
    "  demo   a small web shop with several sample types, traces, a regression and a leak;\n"
    "         before its last hour its reports are longer, and have fewer events";

static const struct shape *find_shape(const char *name)
{
    static const struct shape *const shapes[] = {&shape_hosts, &shape_idle, &shape_sdk,
                                                 &shape_demo};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        if (!strcmp(name, shapes[i]->name))
            return shapes[i];
    fail_usage("there is no shape \"%s\": choose hosts, idle, sdk or demo", name);
}

int generate_main(int argc, char **argv)
{
    const char *shape_name = "hosts", *encoding_name = "none", *output = "-";
    uint64_t senders = 0, seconds = 3600;
    struct fleet fleet = {.seed = 1, .services = 8};
    const struct flag flags[] = {
        {"shape", "hosts, idle, sdk or demo", .text = &shape_name},
        {"senders", "how many (default: 20, for sdk 24, for demo 3)", .whole = &senders},
        {"seconds", "how long they report", .whole = &seconds},
        {"end", "when they stop, in Unix seconds (default: now)", .whole = &fleet.end},
        {"services", "distinct programs; demo has its own", .whole = &fleet.services},
        {"events", "in each profile, instead of the shape's", .whole = &fleet.events},
        {"deploy-every", "seconds between new builds of a service", .whole = &fleet.deploy_every},
        {"seed", "another gives other programs and samples", .whole = &fleet.seed},
        {"encoding", "compress each request: " ENCODING_NAMES, .text = &encoding_name},
        {"output", "the file to write", .text = &output},
        {0},
    };
    flags_parse(argc, argv, usage, flags, false);
    const struct shape *shape = find_shape(shape_name);
    const struct encoding *encoding = encoding_find(encoding_name);
    senders = senders ? senders : shape->senders;
    fleet.events = fleet.events ? fleet.events : shape->events;
    fleet.end = fleet.end ? fleet.end : (uint64_t)(clock_unix() / SECOND);
    fleet.end -= fleet.end % shape->interval;
    if (seconds < shape->interval || seconds > fleet.end)
        fail_usage("--seconds must cover a report of this shape, and start after 1970");
    if (!fleet.services || fleet.services > MAX_SERVICES || fleet.events > MAX_EVENTS)
        fail_usage("--services goes from 1 to %d, and --events to %d", MAX_SERVICES, MAX_EVENTS);
    fleet.start = fleet.end - seconds / shape->interval * shape->interval;

    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer compressed = {.arena = &arena};
    struct request request;
    request_init(&request, &arena);
    shape->init(&fleet, &arena);
    FILE *out = frames_create(output);
    for (uint64_t time = fleet.start; time < fleet.end; time += shape->interval) {
        if (shape->is_due && !shape->is_due(&fleet, time))
            continue;
        for (uint64_t sender = 0; sender < senders; sender++) {
            uint64_t random = random_mix(random_mix(fleet.seed, sender), time);
            request_begin(&request);
            shape->report(&fleet, sender, time, &random, &request);
            frames_write(out, encoding_apply(encoding, request_finish(&request), &compressed));
        }
    }
    frames_close(out);
    return 0;
}
