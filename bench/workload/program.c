#include "bench/workload/program.h"

#include "base/containers/map.h"
#include "base/random.h"
#include "bench/common/tool.h"

#include <ctype.h>
#include <math.h>

#define MAX_LEVELS 64
#define MAX_CALLS 24
#define TIDY_FUNCTIONS 400
#define TIDY_LEVELS 6

struct builder {
    struct program *program;
    struct arena *arena;
    uint64_t random;
    struct map by_name;
    u32_vector handlers, libraries;
    uint32_t levels;
    uint32_t level_start[MAX_LEVELS + 1];
};

static struct function *function_at(struct builder *builder, uint32_t index)
{
    return &builder->program->functions.items[index];
}

static uint32_t add_function(struct builder *builder, struct function function)
{
    struct program *program = builder->program;
    function.line = 20 + random_mix(program->plan.seed, program->functions.count) % 900;
    need_memory(vector_push(builder->arena, &program->functions, function));
    return program->functions.count - 1;
}

static void add_site(struct builder *builder, uint32_t function, uint32_t callee, double weight)
{
    struct site site = {function, callee, (float)weight};
    need_memory(vector_push(builder->arena, &builder->program->sites, site));
}

/* Paths that share a call share its site. */
static void add_call(struct builder *builder, uint32_t caller, uint32_t callee, double weight)
{
    vector_each (site, &builder->program->sites) {
        if (site->function == caller && site->callee == callee) {
            site->weight += (float)weight;
            return;
        }
    }
    add_site(builder, caller, callee, weight);
}

static const char *copy(struct builder *builder, struct text text)
{
    const char *string = text_copy(builder->arena, text).data;
    need_memory(string);
    return string;
}

/* A frame with no file of its own is in its caller's. */
static uint32_t named_function(struct builder *builder, struct text frame, uint32_t caller,
                               enum origin origin)
{
    if (text_starts_with(frame, "kernel:") || text_starts_with(frame, "native:"))
        origin = text_is(text_cut(&frame, ':'), "kernel") ? ORIGIN_KERNEL : ORIGIN_NATIVE;
    struct text name = text_cut(&frame, '@');
    uint32_t index = map_get(&builder->by_name, hash_text(name));
    if (index != MAP_ABSENT)
        return index;

    struct function function = {.name = copy(builder, name), .origin = origin};
    if (frame.size)
        function.file = copy(builder, frame);
    else if (origin < ORIGIN_NATIVE && caller != NO_CALLEE)
        function.file = function_at(builder, caller)->file;
    index = add_function(builder, function);
    need_memory(map_put(builder->arena, &builder->by_name, hash_text(name), index));
    return index;
}

/* Returns the path's first function. `caller` may be NO_CALLEE. */
static uint32_t add_path(struct builder *builder, uint32_t caller, struct call_path path,
                         enum origin origin, uint32_t *last)
{
    uint32_t first = NO_CALLEE;
    for (struct text rest = text_of(path.frames); rest.size;) {
        struct text frame = text_cut(&rest, ';');
        if (text_is(frame, "*")) {
            const struct call_path *handler = builder->program->plan.handlers;
            vector_each (callee, &builder->handlers)
                add_call(builder, caller, *callee, path.weight * handler++->weight);
            break;
        }
        uint32_t callee = named_function(builder, frame, caller, origin);
        if (caller != NO_CALLEE)
            add_call(builder, caller, callee, path.weight);
        add_site(builder, callee, NO_CALLEE, path.weight * (rest.size ? 0.004 : 0.01));
        first = first == NO_CALLEE ? callee : first;
        caller = callee;
    }
    *last = caller;
    return first;
}

static struct function invent_function(struct builder *builder, uint32_t level)
{
    const struct program_plan *plan = &builder->program->plan;
    struct arena *arena = builder->arena;
    const char *service = plan->name, *verb = language_verb(random_next(&builder->random));
    const char *type = language_noun(random_next(&builder->random));
    const char *object = language_noun(random_next(&builder->random));
    char *module = allocated(arena_printf(arena, "%c%s", tolower(*type), type + 1));
    bool stripped = !plan->tidy && level >= builder->levels * (1 - plan->language->stripped_levels);

    struct function made = {.origin = ORIGIN_SERVICE};
    switch (stripped ? NAMING_NONE : plan->language->naming) {
    case NAMING_GO:
        made.name = allocated(
            arena_printf(arena, "%s/internal/%s.(*%s).%s%s", service, module, type, verb, object));
        made.file = allocated(arena_printf(arena, "%s/internal/%s/%s.go", service, module, verb));
        break;
    case NAMING_JAVA:
        made.name = allocated(
            arena_printf(arena, "com/example/%s/%sService.%s%s", service, type, verb, object));
        break;
    case NAMING_JAVASCRIPT:
        made.name = allocated(arena_printf(arena, "%s%s%s", verb, type, object));
        made.file = allocated(arena_printf(arena, "%s/src/%s.js", service, module));
        break;
    case NAMING_PYTHON:
        made.name = allocated(
            arena_printf(arena, "%s_%s_%c%s", verb, module, tolower(*object), object + 1));
        made.file = allocated(arena_printf(arena, "%s/%s.py", service, module));
        break;
    case NAMING_NONE:
        made.origin = stripped ? ORIGIN_NATIVE : ORIGIN_SERVICE;
        break;
    }
    return made;
}

/* Levels widen with depth. */
static void invent_levels(struct builder *builder)
{
    const struct program_plan *plan = &builder->program->plan;
    uint32_t count = plan->tidy ? TIDY_FUNCTIONS : plan->language->function_count;
    uint32_t levels = builder->levels = plan->tidy ? TIDY_LEVELS : plan->language->levels;
    assert(levels <= MAX_LEVELS);
    for (uint32_t level = 0; level < levels; level++) {
        builder->level_start[level] = builder->program->functions.count;
        for (uint32_t i = 0; i <= count * 2 * (level + 1) / (levels * (levels + 1)); i++)
            add_function(builder, invent_function(builder, level));
    }
    builder->level_start[levels] = builder->program->functions.count;
}

/* A function of that level, where some are called from many places; past the last, a library's. */
static uint32_t choose_callee(struct builder *builder, uint32_t level)
{
    double choice = pow(random_unit(&builder->random), 1.5);
    if (level >= builder->levels)
        return builder->libraries.items[(size_t)(choice * (double)builder->libraries.count)];
    uint32_t first = builder->level_start[level];
    return first + (uint32_t)(choice * (builder->level_start[level + 1] - first));
}

/* Shares `weight` between `count` sites, by Zipf's law. */
static double rank_weight(const struct builder *builder, double weight, uint32_t rank,
                          uint32_t count)
{
    double exponent = builder->program->plan.tidy ? 2.0 : 1.6, sum = 0;
    for (uint32_t i = 1; i <= count; i++)
        sum += pow(i, -exponent);
    return weight * pow(rank + 1, -exponent) / sum;
}

static void add_calls(struct builder *builder, uint32_t caller, uint32_t level, double weight,
                      uint32_t count)
{
    for (uint32_t rank = 0; rank < count; rank++) {
        double kind = random_unit(&builder->random);
        uint32_t target = level + (kind > 0.8); /* some calls skip a level */
        if (kind < 0.8 / builder->levels && level > 1)
            target = builder->levels;
        else if (kind > 0.97 && rank && level > 1)
            target = level - 2; /* which may recurse */
        add_site(builder, caller, choose_callee(builder, target),
                 rank_weight(builder, weight, rank, count));
    }
}

static void add_self_time(struct builder *builder, uint32_t function, double weight)
{
    const struct language *language = builder->program->plan.language;
    uint32_t count = 1 + random_below(&builder->random, language->hot_spots);
    for (uint32_t rank = 0; rank < count; rank++)
        add_site(builder, function, NO_CALLEE, rank_weight(builder, weight, rank, count));
}

static void connect_levels(struct builder *builder)
{
    const struct program_plan *plan = &builder->program->plan;
    double branching = plan->tidy ? 0.8 : plan->language->branching;
    for (uint32_t level = 0; level < builder->levels; level++) {
        for (uint32_t i = builder->level_start[level]; i < builder->level_start[level + 1]; i++) {
            double depth = (level + 1.0) / builder->levels;
            double self = depth * random_unit(&builder->random) * 3 / builder->levels;
            if (level + 1 == builder->levels)
                self = 0.5 + random_unit(&builder->random) / 2;
            uint32_t calls = 1;
            if (random_unit(&builder->random) < branching)
                calls += (uint32_t)pow(MAX_CALLS, pow(random_unit(&builder->random), 2));
            add_calls(builder, i, level + 1, 1 - self, calls);
            add_self_time(builder, i, self);
        }
    }
}

static int by_function_then_weight(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    if (a->weight != b->weight)
        return a->weight > b->weight ? -1 : 1;
    return (a->callee > b->callee) - (a->callee < b->callee);
}

static void link_sites(struct program *program)
{
    vector_sort(&program->sites, by_function_then_weight);
    vector_each (site, &program->sites) {
        struct function *function = &program->functions.items[site->function];
        if (function->site_count++)
            site->weight += site[-1].weight;
        else
            function->first_site = site - program->sites.items;
    }
    vector_each (site, &program->sites) {
        const struct function *function = &program->functions.items[site->function];
        site->weight /=
            program->sites.items[function->first_site + function->site_count - 1].weight;
        if (site->callee != NO_CALLEE)
            site->callee = program->functions.items[site->callee].first_site;
    }
}

/* Adds paths that end in self time. Collects their first functions, if `firsts` is given. */
static void add_paths(struct builder *builder, uint32_t caller, const struct call_path *paths,
                      u32_vector *firsts)
{
    for (const struct call_path *path = paths; path && path->weight; path++) {
        uint32_t last, first = add_path(builder, caller, *path, ORIGIN_LIBRARY, &last);
        if (!text_ends_with(text_of(path->frames), "*"))
            add_self_time(builder, last, path->weight);
        for (int i = 0; firsts && i < path->weight; i++)
            need_memory(vector_push(builder->arena, firsts, first));
    }
}

void program_init(struct program *program, struct arena *arena, struct program_plan plan)
{
    *program = (struct program){.plan = plan};
    struct builder builder = {.program = program, .arena = arena, .random = plan.seed};
    program->running = add_function(&builder, (struct function){0});
    program->blocked = add_function(&builder, (struct function){0});
    add_paths(&builder, program->blocked, blocked_paths, NULL);
    add_paths(&builder, NO_CALLEE, plan.language->libraries, &builder.libraries);

    invent_levels(&builder);
    for (const struct call_path *path = plan.handlers; path->weight; path++) {
        uint32_t last, handler = add_path(&builder, NO_CALLEE, *path, ORIGIN_SERVICE, &last);
        function_at(&builder, handler)->is_handler = true;
        need_memory(vector_push(arena, &builder.handlers, handler));
        add_calls(&builder, last, 0, path->weight, plan.tidy ? 3 : 8);
    }
    add_paths(&builder, program->running, plan.language->threads, NULL);
    connect_levels(&builder);

    /* Last, so that it changes nothing else. */
    add_paths(&builder, NO_CALLEE, plan.patch, NULL);
    link_sites(program);
}

void program_walk(const struct program *program, uint32_t start, uint64_t *random,
                  struct stack *stack)
{
    const struct site *sites = program->sites.items;
    uint32_t root = program->functions.items[start].first_site;
    for (uint32_t first = root; first != NO_CALLEE && stack->depth < MAX_DEPTH;) {
        uint32_t site = first;
        for (double choice = random_unit(random); sites[site].weight <= choice;)
            site++;
        if (first != root)
            stack->sites[stack->depth++] = program->plan.language->has_lines ? site : first;
        first = sites[site].callee;
    }
}
