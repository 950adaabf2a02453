#include "bench/workload/request.h"

#include "base/random.h"
#include "bench/workload/wire.h"

#include <inttypes.h>
#include <stdio.h>

#define MAX_NAME 256
#define CODE_START 0x401000
#define FUNCTION_BYTES 1024
#define LAMBDA_SHARE 32 /* one in so many of a Java service's functions has a generated name */

/* Where a build's entries are in the request's dictionary, which spares hashing for each frame.
 * 0 is not there yet. */
struct build_indices {
    uint32_t *frame_types, *mappings; /* by origin */
    uint32_t *functions;              /* by number */
    uint32_t *locations;              /* by site */
};

/* Finds the entry with this key. True if it is new, and the caller has to append it. */
static bool is_new(struct request *request, enum table table, uint64_t key, uint32_t *index)
{
    uint32_t *slot = map_slot(request->arena, &request->indices, map_key(key, table));
    need_memory(slot);
    bool absent = *slot == MAP_ABSENT;
    if (absent)
        *slot = request->counts[table]++;
    *index = *slot;
    return absent;
}

static uint64_t key_of(const char *string)
{
    return hash_text(text_of(string)).low;
}

static uint32_t string_index(struct request *request, const char *string)
{
    uint32_t index = 0;
    if (string && is_new(request, TABLE_STRING, key_of(string), &index))
        wire_text(&request->tables[TABLE_STRING], TABLE_STRING, text_of(string));
    return index;
}

static void put_any_value(struct buffer *out, unsigned field, struct attribute attribute)
{
    size_t value = wire_begin(out, field);
    if (attribute.string) {
        wire_text(out, 1, text_of(attribute.string));
    } else {
        wire_tag(out, 3, WIRE_VARINT);
        wire_varint(out, attribute.number);
    }
    wire_end(out, value);
}

static void put_packed(struct buffer *out, unsigned field, const uint32_t *indices, size_t count)
{
    size_t list = wire_begin(out, field);
    for (size_t i = 0; i < count; i++)
        wire_varint(out, indices[i]);
    wire_end(out, list);
}

static void put_random_id(struct buffer *out, unsigned field, uint64_t seed, size_t words)
{
    size_t id = wire_begin(out, field);
    while (words--)
        wire_fixed64(out, random_next(&seed));
    wire_end(out, id);
}

uint32_t request_attribute(struct request *request, struct attribute attribute)
{
    uint64_t value = attribute.string ? key_of(attribute.string) : attribute.number;
    uint32_t index;
    if (is_new(request, TABLE_ATTRIBUTE, random_mix(key_of(attribute.key), value), &index)) {
        struct buffer *out = &request->tables[TABLE_ATTRIBUTE];
        size_t entry = wire_begin(out, TABLE_ATTRIBUTE);
        wire_number(out, 1, string_index(request, attribute.key));
        put_any_value(out, 2, attribute);
        wire_end(out, entry);
    }
    return index;
}

uint32_t request_link(struct request *request, uint64_t trace_seed, uint64_t span_seed)
{
    uint32_t index;
    if (is_new(request, TABLE_LINK, random_mix(trace_seed, span_seed), &index)) {
        struct buffer *out = &request->tables[TABLE_LINK];
        size_t entry = wire_begin(out, TABLE_LINK);
        put_random_id(out, 1, trace_seed, 2);
        put_random_id(out, 2, span_seed, 1);
        wire_end(out, entry);
    }
    return index;
}

/* Differs between builds, and between the programs of one service's versions. */
static uint64_t build_key(struct build build)
{
    return random_mix(build.program->plan.seed + !!build.program->plan.patch, build.number);
}

static uint32_t mapping_index(struct request *request, struct build build, enum origin origin)
{
    const struct program_plan *plan = &build.program->plan;
    const char *file = plan->name;
    uint64_t key = build_key(build);
    if (origin == ORIGIN_KERNEL || origin == ORIGIN_NATIVE) {
        file = origin == ORIGIN_KERNEL      ? "vmlinux"
               : plan->language->executable ? plan->language->executable
                                            : "libc.so.6";
        key = key_of(file);
    }
    uint32_t index;
    if (is_new(request, TABLE_MAPPING, key, &index)) {
        char id[41];
        snprintf(id, sizeof(id), "%016" PRIx64 "%016" PRIx64 "%08" PRIx32, random_mix(key, 1),
                 random_mix(key, 2), (uint32_t)key);
        uint32_t build_id = request_attribute(
            request, (struct attribute){"process.executable.build_id.gnu", .string = id});
        struct buffer *out = &request->tables[TABLE_MAPPING];
        size_t entry = wire_begin(out, TABLE_MAPPING);
        wire_number(out, 2, origin == ORIGIN_KERNEL ? 0 : 256 * MIB);
        wire_number(out, 4, string_index(request, file));
        put_packed(out, 5, &build_id, 1);
        wire_end(out, entry);
    }
    return index;
}

static uint32_t function_index(struct request *request, struct build build, uint32_t number)
{
    const struct function *function = &build.program->functions.items[number];
    const char *name = function->name;
    char generated[MAX_NAME];
    if (build.program->plan.language->naming == NAMING_JAVA && !build.program->plan.tidy &&
        function->origin == ORIGIN_SERVICE && number % LAMBDA_SHARE == 0) {
        snprintf(generated, sizeof(generated), "%.*s$$Lambda.0x00007f%010" PRIx64 ".apply",
                 (int)strcspn(name, "."), name, random_mix(build_key(build), number) >> 24);
        name = generated;
    }
    uint32_t name_index = string_index(request, name), file = string_index(request, function->file);
    uint32_t index;
    if (is_new(request, TABLE_FUNCTION, (uint64_t)name_index << 32 | file, &index)) {
        struct buffer *out = &request->tables[TABLE_FUNCTION];
        size_t entry = wire_begin(out, TABLE_FUNCTION);
        wire_number(out, 1, name_index);
        wire_number(out, 3, file);
        wire_end(out, entry);
    }
    return index;
}

static uint32_t put_location(struct request *request, struct build build,
                             struct build_indices known, uint32_t site)
{
    const struct language *language = build.program->plan.language;
    uint32_t number = build.program->sites.items[site].function;
    const struct function *function = &build.program->functions.items[number];
    uint64_t place = site - function->first_site;
    uint64_t shift = function->origin == ORIGIN_SERVICE ? build.number % 1000 : 0;
    const char *type = function->origin == ORIGIN_KERNEL   ? "kernel"
                       : function->origin == ORIGIN_NATIVE ? "native"
                                                           : language->frame_type;
    uint32_t *attribute = &known.frame_types[function->origin];
    if (!*attribute)
        *attribute =
            request_attribute(request, (struct attribute){"profile.frame.type", .string = type});

    struct buffer *out = &request->tables[TABLE_LOCATION];
    size_t entry = wire_begin(out, TABLE_LOCATION);
    if (language->compiled || function->origin >= ORIGIN_NATIVE) {
        if (!known.mappings[function->origin])
            known.mappings[function->origin] = mapping_index(request, build, function->origin);
        wire_number(out, 1, known.mappings[function->origin]);
        wire_number(out, 2, CODE_START + (number + shift) * FUNCTION_BYTES + place * 23);
    }
    if (function->name) {
        size_t line = wire_begin(out, 3);
        if (!known.functions[number])
            known.functions[number] = function_index(request, build, number);
        wire_number(out, 1, known.functions[number]);
        wire_number(out, 2, function->file ? function->line + shift + place * 3 : 0);
        wire_end(out, line);
    }
    put_packed(out, 4, attribute, 1);
    wire_end(out, entry);
    return request->counts[TABLE_LOCATION]++;
}

static struct build_indices indices_of(struct request *request, struct build build)
{
    const struct program *program = build.program;
    u32_vector *all = &request->build_indices;
    size_t functions = 2 * ORIGIN_COUNT, locations = functions + program->functions.count;
    uint32_t *start =
        map_slot(request->arena, &request->indices, map_key(build_key(build), TABLE_LOCATION));
    need_memory(start);
    if (*start == MAP_ABSENT) {
        *start = (uint32_t)all->count;
        need_memory(vector_extend(request->arena, all, *start + locations + program->sites.count));
    }
    uint32_t *own = all->items + *start;
    return (struct build_indices){own, own + ORIGIN_COUNT, own + functions, own + locations};
}

/* Waiting for one name after another would take a third of the generator's time. */
static void prefetch_new_frames(const struct program *program, struct build_indices known,
                                const struct stack *stack)
{
    const struct function *functions[MAX_DEPTH];
    size_t count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        functions[count] = program_function_at(program, stack->sites[i]);
        count += !known.locations[stack->sites[i]];
    }
    for (size_t i = 0; i < count; i++) {
        prefetch(functions[i]->name);
        prefetch(functions[i]->file);
        prefetch(&known.functions[functions[i] - program->functions.items]);
    }
}

uint32_t request_stack(struct request *request, struct build build, const struct stack *stack)
{
    struct build_indices known = indices_of(request, build);
    uint32_t locations[MAX_DEPTH];
    prefetch_new_frames(build.program, known, stack);
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t site = stack->sites[stack->depth - 1 - i];
        if (!known.locations[site])
            known.locations[site] = put_location(request, build, known, site);
        locations[i] = known.locations[site];
    }
    uint32_t index;
    uint64_t key = hash_bytes(locations, stack->depth * sizeof(*locations), 0).low;
    if (is_new(request, TABLE_STACK, key, &index)) {
        struct buffer *out = &request->tables[TABLE_STACK];
        size_t entry = wire_begin(out, TABLE_STACK);
        put_packed(out, 1, locations, stack->depth);
        wire_end(out, entry);
    }
    return index;
}

void request_add_event(struct request *request, struct event event)
{
    need_memory(vector_push(request->arena, &request->events, event));
}

static int compare_identity(const struct event *a, const struct event *b)
{
    if (a->stack != b->stack)
        return a->stack < b->stack ? -1 : 1;
    if (a->link != b->link)
        return a->link < b->link ? -1 : 1;
    return memcmp(a->labels, b->labels, sizeof(a->labels));
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    int order = compare_identity(a, b);
    return order ? order : compare_u64(&a->time, &b->time);
}

/* Values stay apart where each has its timestamp, and are otherwise summed. */
static void put_sample(struct buffer *out, const struct event *events, size_t count)
{
    size_t sample = wire_begin(out, 2), labels = 0;
    wire_number(out, 1, events->stack);
    while (labels < MAX_LABELS && events->labels[labels])
        labels++;
    if (labels)
        put_packed(out, 2, events->labels, labels);
    wire_number(out, 3, events->link);
    if (events->value) {
        size_t values = wire_begin(out, 4);
        uint64_t sum = 0;
        for (size_t i = 0; i < count; i++) {
            sum += events[i].value;
            if (events->time || i + 1 == count)
                wire_varint(out, events->time ? events[i].value : sum);
        }
        wire_end(out, values);
    }
    if (events->time) {
        size_t times = wire_begin(out, 5);
        for (size_t i = 0; i < count; i++)
            wire_fixed64(out, events[i].time);
        wire_end(out, times);
    }
    wire_end(out, sample);
}

static void put_samples(struct request *request)
{
    vector_sort(&request->events, compare_events);
    const struct event *events = request->events.items;
    for (size_t first = 0, end = 0; first < request->events.count; first = end) {
        while (end < request->events.count && !compare_identity(&events[first], &events[end]))
            end++;
        put_sample(&request->out, &events[first], end - first);
    }
    request->events.count = 0;
}

static void put_value_type(struct request *request, unsigned field, const char *type,
                           const char *unit)
{
    size_t mark = wire_begin(&request->out, field);
    wire_number(&request->out, 1, string_index(request, type));
    wire_number(&request->out, 2, string_index(request, unit));
    wire_end(&request->out, mark);
}

static void put_resource(struct buffer *out, const struct attribute *attributes)
{
    size_t resource = wire_begin(out, 1);
    for (const struct attribute *attribute = attributes; attribute->key; attribute++) {
        size_t pair = wire_begin(out, 1);
        wire_text(out, 1, text_of(attribute->key));
        put_any_value(out, 2, *attribute);
        wire_end(out, pair);
    }
    wire_end(out, resource);
}

void request_add_profile(struct request *request, const struct profile *profile)
{
    struct buffer *out = &request->out;
    size_t resource_profiles = wire_begin(out, 1);
    put_resource(out, profile->resource);
    size_t scope_profiles = wire_begin(out, 2), scope = wire_begin(out, 1);
    wire_text(out, 1, text_of(profile->scope));
    wire_end(out, scope);

    size_t entry = wire_begin(out, 2);
    put_value_type(request, 1, profile->type, profile->unit);
    put_samples(request);
    wire_tag(out, 3, WIRE_FIXED64);
    wire_fixed64(out, profile->time);
    wire_number(out, 4, profile->duration);
    if (profile->period)
        put_value_type(request, 5, "cpu", "nanoseconds");
    wire_number(out, 6, profile->period);
    if (profile->id)
        put_random_id(out, 7, profile->id, 2);
    wire_end(out, entry);
    wire_end(out, scope_profiles);
    wire_end(out, resource_profiles);
}

void request_init(struct request *request, struct arena *arena)
{
    *request = (struct request){.arena = arena, .out.arena = arena};
    for (enum table table = TABLE_MAPPING; table < TABLE_END; table++)
        request->tables[table].arena = arena;
}

void request_begin(struct request *request)
{
    /* The map keeps its size: the next request will need as much. */
    if (request->indices.count)
        memset(request->indices.entries, 0, request->indices.capacity * sizeof(struct map_entry));
    request->indices.count = request->build_indices.count = 0;
    request->out.size = 0;
    for (enum table table = TABLE_MAPPING; table < TABLE_END; table++) {
        request->tables[table].size = 0;
        request->counts[table] = 1;
        wire_text(&request->tables[table], table, TEXT("")); /* entry 0 is empty */
    }
}

struct text request_finish(struct request *request)
{
    size_t dictionary = wire_begin(&request->out, 2);
    for (enum table table = TABLE_MAPPING; table < TABLE_END; table++) {
        need_memory(!request->tables[table].failed);
        buffer_append_text(&request->out, buffer_text(&request->tables[table]));
    }
    wire_end(&request->out, dictionary);
    need_memory(!request->out.failed);
    return buffer_text(&request->out);
}
