/* A small web shop, with something to find in it. Two thirds of the way through its last hour,
 * version 1.5.0 of `checkout` starts to compile a regular expression for each order. Before that,
 * `search` has a peak of load, and it does all of its reindexing in a fifth of a second of
 * every 15. `storefront` leaks memory for the last day. Each sender is a Kubernetes node with one
 * pod of every service. Earlier reports are longer and sample more slowly, which makes weeks cheap
 * to generate. */
#include "bench/workload/fleet.h"

#include "base/random.h"
#include "bench/common/tool.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define INTERVAL 15
#define PERIOD (SECOND / 100)
#define DENSE_SECONDS 3600
#define EARLIER_THINNING 5 /* earlier reports have this many times fewer events */
#define DAY_SECONDS 86400
#define LEAK_SECONDS DAY_SECONDS
#define LEAK_PER_SECOND (3 * KIB)
#define TRACES 4 /* that a node samples in an interval */

struct service {
    const char *name, *namespace, *version;
    const struct language *language;
    double load;
    const struct call_path *handlers;
    const struct call_path *regression;
    const char *culprit; /* the function that the regression adds */
    const char *leaker;  /* a handler */
    const char *batched; /* a handler that runs in bursts; events then have timestamps */
    bool peaks, reports_heap;
    bool has_sdk; /* else the eBPF profiler sees it */
};

static const struct service services[] = {
    {"checkout", "shop", "1.4.2", &language_go, 1.0,
     (const struct call_path[]){
         {5, "checkout/api.(*Server).PlaceOrder@checkout/api/orders.go;"
             "checkout/pricing.ApplyCoupons@checkout/pricing/coupons.go"},
         {3, "checkout/api.(*Server).GetCart@checkout/api/cart.go"},
         {2, "checkout/api.(*Server).QuoteShipping@checkout/api/shipping.go"},
         {0, NULL}},
     (const struct call_path[]){
         {3, "checkout/api.(*Server).PlaceOrder;checkout/pricing.ApplyCoupons;"
             "checkout/pricing.validCouponCode;regexp.MustCompile@regexp/regexp.go;"
             "regexp/syntax.Parse@regexp/syntax/parse.go;regexp/syntax.(*parser).parseClass"},
         {2, "checkout/api.(*Server).PlaceOrder;checkout/pricing.ApplyCoupons;"
             "checkout/pricing.validCouponCode;regexp.MustCompile;"
             "regexp/syntax.Compile@regexp/syntax/compile.go;runtime.growslice"},
         {0, NULL}},
     .culprit = "checkout/pricing.validCouponCode", .reports_heap = true, .has_sdk = true},
    {"search", "shop", "7.1.0", &language_java, 1.3,
     (const struct call_path[]){{6, "com/example/search/SearchController.query"},
                                {3, "com/example/search/SearchController.suggest"},
                                {1, "com/example/search/IndexController.reindex"},
                                {0, NULL}},
     .batched = "com/example/search/IndexController.reindex", .peaks = true, .has_sdk = true},
    {"storefront", "shop", "3.12.0", &language_node, 0.8,
     (const struct call_path[]){{5, "renderProductPage@storefront/src/pages/product.js"},
                                {3, "renderHomePage@storefront/src/pages/home.js"},
                                {1, "renderCartPage@storefront/src/pages/cart.js"},
                                {0, NULL}},
     .leaker = "renderCartPage", .reports_heap = true, .has_sdk = true},
    {"payments", "finance", "2.0.3", &language_java, 0.4,
     (const struct call_path[]){{4, "com/example/payments/ChargeController.authorize"},
                                {1, "com/example/payments/RefundController.refund"},
                                {0, NULL}},
     .has_sdk = true},
    {"recommendations", "ml", "0.9.8", &language_python, 0.7,
     (const struct call_path[]){{4, "similar_products@recommendations/views.py"},
                                {2, "picks_for_user@recommendations/views.py"},
                                {0, NULL}},
     .has_sdk = false},
    {"gateway", "ingress", "1.31.2", &language_native, 0.3,
     (const struct call_path[]){{3, "Http::Connection::onData;Http::Router::forward"},
                                {1, "Network::Listener::onAccept"},
                                {0, NULL}},
     .has_sdk = false},
};

/* One pod during one interval. */
struct pod {
    const struct service *service;
    struct build build;
    struct profile profile;
    uint64_t events, period;
    struct build patched; /* with the regression, which costs `extra_events` on top of the others */
    uint64_t extra_events;
    uint64_t leaked; /* bytes */
    uint64_t traces; /* the seed of those that cross the node */
};

/* Each service has two programs: as it was, and with its regression. */
static void init(struct fleet *fleet, struct arena *arena)
{
    size_t count = 2 * ARRAY_SIZE(services);
    fleet->programs = allocated(arena_array(arena, count, sizeof(struct program)));
    for (size_t i = 0; i < count; i++) {
        const struct service *service = &services[i / 2];
        struct program_plan plan = {
            .name = service->name,
            .language = service->language,
            .handlers = service->handlers,
            .patch = i % 2 ? service->regression : NULL,
            .seed = random_mix(fleet->seed, i / 2),
            .tidy = true,
        };
        program_init(&fleet->programs[i], arena, plan);
    }
}

/* The function that is serving a request, or 0 in the background. */
static uint32_t handler_of(const struct program *program, const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (program_function_at(program, stack->sites[i])->is_handler)
            return program->sites.items[stack->sites[i]].function;
    return 0;
}

static bool is_named(const struct program *program, uint32_t function, const char *name)
{
    return name && function && text_is(text_of(program->functions.items[function].name), name);
}

/* A stack that has `function`, or with NULL any. */
static void walk_through(const struct program *program, const char *function, uint64_t *random,
                         struct stack *stack)
{
    for (bool found = false; !found;) {
        stack->depth = 0;
        program_walk(program, program->running, random, stack);
        found = !function;
        for (uint32_t i = 0; !found && i < stack->depth; i++)
            found = is_named(program, program->sites.items[stack->sites[i]].function, function);
    }
}

static void add_cpu_profile(struct request *request, struct pod pod, uint64_t *random)
{
    for (uint64_t i = 0; i < pod.events + pod.extra_events; i++) {
        struct build build = i < pod.events ? pod.build : pod.patched;
        const struct program *program = build.program;
        struct stack stack;
        walk_through(program, i < pod.events ? NULL : pod.service->culprit, random, &stack);
        struct event event = {.stack = request_stack(request, build, &stack), .value = pod.period};
        uint32_t handler = handler_of(program, &stack);
        uint64_t offset = pod.service->batched ? random_below(random, pod.profile.duration) : 0;
        if (is_named(program, handler, pod.service->batched))
            offset += 4200 * MILLISECOND + offset % (SECOND / 5) - offset % (INTERVAL * SECOND);
        if (pod.service->batched)
            event.time = pod.profile.time + offset;
        const char *thread = handler ? "request-worker" : "background";
        event.labels[0] =
            request_attribute(request, (struct attribute){"thread.name", .string = thread});
        if (handler && random_below(random, 5) == 0) {
            uint64_t trace = random_mix(pod.traces, random_below(random, TRACES));
            event.link =
                request_link(request, trace, random_mix(trace + program->plan.seed, handler));
        }
        request_add_event(request, event);
    }
    pod.profile.type = "cpu";
    pod.profile.unit = "nanoseconds";
    pod.profile.period = pod.period;
    pod.profile.id = random_next(random);
    request_add_profile(request, &pod.profile);
}

/* Memory is taken by the service's own functions, so stacks end at the last of those. */
static void walk_to_allocation(const struct program *program, uint64_t *random, struct stack *stack)
{
    for (stack->depth = 0; !stack->depth;) {
        program_walk(program, program->running, random, stack);
        while (stack->depth &&
               program_function_at(program, stack->sites[stack->depth - 1])->origin !=
                   ORIGIN_SERVICE)
            stack->depth--;
    }
}

static void add_allocations(struct request *request, struct pod pod, uint64_t *random)
{
    /* Each CPU second allocates the same, however few the samples. */
    uint64_t count = pod.events / 6 + 1,
             bytes = 384 * KIB * pod.events * (pod.period / PERIOD) / count;
    for (uint64_t i = 0; i < count; i++) {
        struct stack stack;
        walk_to_allocation(pod.build.program, random, &stack);
        request_add_event(
            request,
            (struct event){.stack = request_stack(request, pod.build, &stack), .value = bytes});
    }
    pod.profile.type = "alloc_space";
    pod.profile.unit = "bytes";
    pod.profile.id = random_next(random);
    request_add_profile(request, &pod.profile);
}

/* The same stacks hold memory in every snapshot, each a little more or less. */
static void add_heap(struct request *request, struct pod pod, uint64_t *random)
{
    const struct program *program = pod.build.program;
    uint64_t same = program->plan.seed;
    struct stack stack;
    for (int i = 0; i < 40; i++) {
        walk_to_allocation(program, &same, &stack);
        uint64_t bytes = 512 * KIB * (1 + random_below(&same, 14) + random_below(random, 3));
        request_add_event(
            request,
            (struct event){.stack = request_stack(request, pod.build, &stack), .value = bytes});
    }
    if (pod.leaked) {
        while (!is_named(program, handler_of(program, &stack), pod.service->leaker))
            walk_to_allocation(program, &same, &stack);
        request_add_event(request,
                          (struct event){.stack = request_stack(request, pod.build, &stack),
                                         .value = pod.leaked});
    }
    pod.profile.type = "inuse_space";
    pod.profile.unit = "bytes";
    pod.profile.id = random_next(random);
    request_add_profile(request, &pod.profile);
}

/* Against the service's usual load. `progress` runs from 0 to 1 over the last hour. */
static double load_at(const struct service *service, double progress, uint64_t *random)
{
    double daily = 0.25 * sin((progress - 1) * 2 * M_PI * DENSE_SECONDS / DAY_SECONDS);
    double wave = 0.12 * sin(progress * 11 + service->load * 7) + 0.06 * sin(progress * 37);
    double peak = service->peaks ? 1.1 * exp(-pow((progress - 0.35) / 0.025, 2)) : 0;
    return 0.9 + daily + (progress < 0 ? 0 : wave) + peak + 0.2 * random_unit(random);
}

/* How long a report of this age is. Each ends where the next begins. */
static uint64_t seconds_at(uint64_t age)
{
    return age <= DENSE_SECONDS ? INTERVAL : age <= DAY_SECONDS ? 600 : 3600;
}

static bool is_due(const struct fleet *fleet, uint64_t start)
{
    uint64_t age = fleet->end - start;
    return age % seconds_at(age) == 0;
}

static void report(const struct fleet *fleet, uint64_t sender, uint64_t start, uint64_t *random,
                   struct request *request)
{
    uint64_t age = fleet->end - start, seconds = seconds_at(age);
    uint64_t thinning = age > DENSE_SECONDS ? EARLIER_THINNING : 1;
    double progress = 1 - (double)age / (double)MIN(fleet->end - fleet->start, DENSE_SECONDS);
    uint64_t traces = random_next(random);
    char host[32], pod_name[64];
    snprintf(host, sizeof(host), "node-%" PRIu64, sender + 1);

    for (size_t i = 0; i < ARRAY_SIZE(services); i++) {
        const struct service *service = &services[i];
        bool regressed = service->regression && progress >= 2.0 / 3;
        uint64_t pod_id = random_mix(sender, 2 * i + regressed), pid = 1000 + pod_id % 30000;
        snprintf(pod_name, sizeof(pod_name), "%s-%05" PRIx64, service->name, pod_id >> 44);
        const struct attribute resource[] = {
            {"service.name", .string = service->name},
            {"service.version", .string = regressed ? "1.5.0" : service->version},
            {"deployment.environment.name", .string = "demo"},
            {"k8s.namespace.name", .string = service->namespace},
            {"k8s.deployment.name", .string = service->name},
            {"k8s.pod.name", .string = pod_name},
            {"host.name", .string = host},
            {"process.pid", .number = pid},
            {0},
        };
        double load = service->load * load_at(service, progress, random);
        struct pod pod = {
            .service = service,
            .build = {.program = &fleet->programs[2 * i]},
            .patched = {.program = &fleet->programs[2 * i + 1]},
            .extra_events = regressed ? (uint64_t)(0.3 * load * (double)fleet->events) : 0,
            .profile = {resource, "example.profiler", .time = start * SECOND,
                        .duration = seconds * SECOND},
            .events = (uint64_t)(load * (double)fleet->events) / thinning,
            .period = PERIOD * thinning * seconds / INTERVAL,
            .leaked =
                service->leaker && age < LEAK_SECONDS ? (LEAK_SECONDS - age) * LEAK_PER_SECOND : 0,
            .traces = traces,
        };
        if (service->has_sdk) {
            add_cpu_profile(request, pod, random);
            add_allocations(request, pod, random);
            if (service->reports_heap)
                add_heap(request, pod, random);
        } else {
            uint64_t events = pod.events * thinning / 5; /* it samples at a fifth of the rate */
            pod.profile.period = 5 * pod.period / thinning;
            fleet_add_ebpf_profile(request, pod.build, pod.profile, pid, events, true, random);
            fleet_add_ebpf_profile(request, pod.build, pod.profile, pid, events / 2, false, random);
        }
    }
}

const struct shape shape_demo = {"demo", INTERVAL, 3, 500, init, report, is_due};
