/* A small web shop, with something to find in it: two thirds of the way through, version 1.5.0 of
 * `checkout` starts to compile a regular expression for each order, and `search` has a burst of
 * load before that. Each sender is a Kubernetes node with one pod of every service. */
#include "bench/workload/fleet.h"

#include "bench/common/tool.h"
#include "bench/workload/random.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define INTERVAL 15
#define PERIOD (SECOND / 100)
#define TRACES 4 /* that a node samples in an interval */

struct service {
    const char *name, *namespace, *version;
    const struct language *language;
    double load;
    const struct call_path *handlers;
    const struct call_path *regression;
    bool bursts;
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
     .has_sdk = true},
    {"search", "shop", "7.1.0", &language_java, 1.3,
     (const struct call_path[]){{6, "com/example/search/SearchController.query"},
                                {3, "com/example/search/SearchController.suggest"},
                                {1, "com/example/search/IndexController.reindex"},
                                {0, NULL}},
     .bursts = true, .has_sdk = true},
    {"storefront", "shop", "3.12.0", &language_node, 0.8,
     (const struct call_path[]){{5, "renderProductPage@storefront/src/pages/product.js"},
                                {3, "renderHomePage@storefront/src/pages/home.js"},
                                {1, "renderCartPage@storefront/src/pages/cart.js"},
                                {0, NULL}},
     .has_sdk = true},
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
    struct build build;
    struct profile profile;
    uint64_t events;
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

static void add_cpu_profile(struct request *request, struct pod pod, uint64_t *random)
{
    const struct program *program = pod.build.program;
    for (uint64_t i = 0; i < pod.events; i++) {
        struct stack stack = {0};
        program_walk(program, program->running, random, &stack);
        struct event event = {.stack = request_stack(request, pod.build, &stack), .value = PERIOD};
        uint32_t handler = handler_of(program, &stack);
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
    pod.profile.period = PERIOD;
    pod.profile.id = random_next(random);
    request_add_profile(request, &pod.profile);
}

/* Memory is taken by the service's own functions, so stacks end at the last of those. */
static void add_memory_profile(struct request *request, struct pod pod, const char *type,
                               uint64_t *random)
{
    const struct program *program = pod.build.program;
    for (uint64_t i = 0; i < pod.events / 6; i++) {
        struct stack stack = {0};
        program_walk(program, program->running, random, &stack);
        while (stack.depth &&
               program_function_at(program, stack.sites[stack.depth - 1])->origin != ORIGIN_SERVICE)
            stack.depth--;
        if (stack.depth)
            request_add_event(request,
                              (struct event){.stack = request_stack(request, pod.build, &stack),
                                             .value = 512 * KIB * (1 + random_below(random, 8))});
    }
    pod.profile.type = type;
    pod.profile.unit = "bytes";
    pod.profile.id = random_next(random);
    request_add_profile(request, &pod.profile);
}

/* Against the service's usual load. `progress` runs from 0 to 1 over the fleet's time. */
static double load_at(const struct service *service, double progress, uint64_t *random)
{
    double wave = 0.12 * sin(progress * 11 + service->load * 7) + 0.06 * sin(progress * 37);
    double burst = service->bursts ? 1.1 * exp(-pow((progress - 0.35) / 0.025, 2)) : 0;
    return 0.9 + wave + burst + 0.2 * random_unit(random);
}

static void report(const struct fleet *fleet, uint64_t sender, uint64_t start, uint64_t *random,
                   struct request *request)
{
    double progress = (double)(start - fleet->start) / (double)(fleet->end - fleet->start);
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
        double load = service->load * load_at(service, progress, random) * (regressed ? 1.45 : 1);
        struct pod pod = {
            .build = {.program = &fleet->programs[2 * i + regressed]},
            .profile = {resource, "example.profiler", .time = start * SECOND,
                        .duration = INTERVAL * SECOND},
            .events = (uint64_t)(load * (double)fleet->events),
            .traces = traces,
        };
        if (service->has_sdk) {
            add_cpu_profile(request, pod, random);
            add_memory_profile(request, pod, "alloc_space", random);
            if (service->language == &language_go)
                add_memory_profile(request, pod, "inuse_space", random);
        } else {
            uint64_t events = pod.events / 5; /* it samples at a fifth of the rate */
            fleet_add_ebpf_profile(request, pod.build, pod.profile, pid, events, true, random);
            fleet_add_ebpf_profile(request, pod.build, pod.profile, pid, events / 2, false, random);
        }
    }
}

const struct shape shape_demo = {"demo", INTERVAL, 3, 500, init, report};
