/* The fleets that the benchmark measures: eBPF profilers on busy or idle hosts, and profilers
 * inside processes. */
#include "bench/workload/fleet.h"

#include "base/random.h"
#include "bench/common/tool.h"

#include <inttypes.h>
#include <stdio.h>

#define EBPF_INTERVAL 5
#define EBPF_PERIOD (SECOND / 20)
#define BUSY_PROCESSES 8
#define IDLE_PROCESSES 80
#define SDK_INTERVAL 10
#define SDK_PERIOD (SECOND / 100)
#define SPANS 20         /* in a profile */
#define TRACED_ONE_IN 20 /* events */

static void init(struct fleet *fleet, struct arena *arena)
{
    static const struct language *const languages[] = {&language_go, &language_java, &language_node,
                                                       &language_python};
    static const struct call_path handlers[] = {
        {8, "handleList"},   {5, "handleGet"},    {3, "handleSearch"},
        {2, "handleCreate"}, {1, "handleUpdate"}, {0, NULL},
    };
    fleet->programs = allocated(arena_array(arena, fleet->services, sizeof(struct program)));
    for (uint64_t i = 0; i < fleet->services; i++) {
        const struct language *language = languages[i % ARRAY_SIZE(languages)];
        struct program_plan plan = {
            .name = arena_printf(arena, "%s-%" PRIu64, language->name, i),
            .language = language,
            .handlers = handlers,
            .seed = random_mix(fleet->seed, i),
        };
        need_memory(plan.name);
        program_init(&fleet->programs[i], arena, plan);
    }
}

/* Services are deployed in turn, not all at once. */
static struct build build_at(const struct fleet *fleet, uint64_t service, uint64_t time)
{
    uint64_t every = fleet->deploy_every, turn = every * service / fleet->services;
    return (struct build){&fleet->programs[service], every ? (time + turn) / every : 0};
}

void fleet_add_ebpf_profile(struct request *request, struct build build, struct profile profile,
                            uint64_t pid, uint64_t events, bool on_cpu, uint64_t *random)
{
    static const char *const threads[] = {"worker-0", "worker-1", "worker-2", "worker-3"};
    uint64_t period = profile.period ? profile.period : EBPF_PERIOD;
    uint32_t known_labels[ARRAY_SIZE(threads)][2][MAX_LABELS] = {0};
    while (events--) {
        struct stack stack;
        stack.depth = 0;
        program_walk(build.program, build.program->running, random, &stack);
        if (!on_cpu)
            program_walk(build.program, build.program->blocked, random, &stack);
        uint64_t thread = random_below(random, ARRAY_SIZE(threads));
        uint64_t next_cpu = random_below(random, 2), cpu = (pid / 50 + thread + next_cpu) % 16;
        const struct attribute labels[MAX_LABELS] = {
            {"thread.name", .string = threads[thread]},
            {"thread.id", .number = pid + thread},
            {"cpu.logical_number", .number = cpu},
        };
        struct event event = {.stack = request_stack(request, build, &stack)};
        event.time = profile.time + random_below(random, profile.duration);
        event.value = on_cpu ? 0 : MILLISECOND + random_below(random, 80 * MILLISECOND);
        event.value *= period / EBPF_PERIOD;
        uint32_t *known = known_labels[thread][next_cpu];
        for (size_t i = 0; i < MAX_LABELS; i++)
            event.labels[i] = known[i] =
                known[i] ? known[i] : request_attribute(request, labels[i]);
        request_add_event(request, event);
    }
    profile.scope = "go.opentelemetry.io/ebpf-profiler";
    profile.type = on_cpu ? "samples" : "off_cpu";
    profile.unit = on_cpu ? "count" : "nanoseconds";
    profile.period = on_cpu ? period : 0;
    request_add_profile(request, &profile);
}

static void report_processes(const struct fleet *fleet, uint64_t sender, uint64_t start,
                             uint64_t *random, struct request *request, uint64_t processes)
{
    char host[32], container[65];
    snprintf(host, sizeof(host), "host-%" PRIu64, sender);
    for (uint64_t slot = 0; slot < processes; slot++) {
        struct build build = build_at(fleet, (sender * 3 + slot) % fleet->services, start);
        uint64_t pid = 1000 + slot * 100, id = random_mix(random_mix(sender, slot), build.number);
        for (size_t at = 0; at < 64; at += 16)
            snprintf(container + at, 17, "%016" PRIx64, random_next(&id));
        const struct attribute resource[] = {
            {"service.name", .string = build.program->plan.name},
            {"host.name", .string = host},
            {"container.id", .string = container},
            {"process.pid", .number = pid},
            {"process.executable.name", .string = build.program->plan.language->name},
            {0},
        };
        struct profile profile = {resource, .time = start * SECOND,
                                  .duration = EBPF_INTERVAL * SECOND};
        fleet_add_ebpf_profile(request, build, profile, pid, fleet->events, true, random);
    }
}

static void report_busy(const struct fleet *fleet, uint64_t sender, uint64_t start,
                        uint64_t *random, struct request *request)
{
    report_processes(fleet, sender, start, random, request, BUSY_PROCESSES);
}

static void report_idle(const struct fleet *fleet, uint64_t sender, uint64_t start,
                        uint64_t *random, struct request *request)
{
    report_processes(fleet, sender, start, random, request, IDLE_PROCESSES);
}

static void report_sdk(const struct fleet *fleet, uint64_t sender, uint64_t start, uint64_t *random,
                       struct request *request)
{
    struct build build = build_at(fleet, sender % fleet->services, start);
    uint64_t id = random_next(random);
    for (uint64_t i = 0; i < fleet->events; i++) {
        struct stack stack;
        stack.depth = 0;
        program_walk(build.program, build.program->running, random, &stack);
        struct event event = {.stack = request_stack(request, build, &stack), .value = SDK_PERIOD};
        if (i < fleet->events / TRACED_ONE_IN) {
            uint64_t trace = random_mix(id, i % SPANS);
            event.link = request_link(request, trace, ~trace);
        }
        request_add_event(request, event);
    }
    char instance[64], host[32];
    snprintf(instance, sizeof(instance), "%s-%" PRIu64, build.program->plan.name, sender);
    snprintf(host, sizeof(host), "host-%" PRIu64, sender / 4);
    const struct attribute resource[] = {
        {"service.name", .string = build.program->plan.name},
        {"service.instance.id", .string = instance},
        {"host.name", .string = host},
        {0},
    };
    const struct profile profile = {
        .resource = resource,
        .scope = "example.profiler",
        .type = "cpu",
        .unit = "nanoseconds",
        .period = SDK_PERIOD,
        .time = start * SECOND,
        .duration = SDK_INTERVAL * SECOND,
        .id = id,
    };
    request_add_profile(request, &profile);
}

const struct shape shape_hosts = {"hosts", EBPF_INTERVAL, 20, 150, init, report_busy, NULL};
const struct shape shape_idle = {"idle", EBPF_INTERVAL, 20, 3, init, report_idle, NULL};
const struct shape shape_sdk = {"sdk", SDK_INTERVAL, 24, 2000, init, report_sdk, NULL};
