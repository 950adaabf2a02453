#include "model/meaning.h"

#include <inttypes.h>
#include <strings.h>

const char *kind_name(enum kind kind)
{
    static const char *const names[KIND_COUNT] = {"other", "cpu",   "wall", "off_cpu",
                                                  "lock",  "alloc", "inuse"};
    return names[kind];
}

/* A trailing star matches any rest. Of two siblings with units of one sort, the earlier counts. */
static const struct {
    const char *name;
    enum kind kind;
} sample_types[] = {
    {"cpu", KIND_CPU},           {"cpu-time", KIND_CPU},         {"cpu_time", KIND_CPU},
    {"cpu-clock", KIND_CPU},     {"cpu-samples", KIND_CPU},      {"process_cpu", KIND_CPU},
    {"perf_events", KIND_CPU},   {"itimer", KIND_CPU},           {"ctimer", KIND_CPU},
    {"wall*", KIND_WALL},        {"off_cpu", KIND_OFF_CPU},      {"off-cpu", KIND_OFF_CPU},
    {"offcpu", KIND_OFF_CPU},    {"delay", KIND_LOCK},           {"contentions", KIND_LOCK},
    {"lock*", KIND_LOCK},        {"mutex*", KIND_LOCK},          {"native_lock_tracer", KIND_LOCK},
    {"alloc_space", KIND_ALLOC}, {"alloc_objects", KIND_ALLOC},  {"alloc*", KIND_ALLOC},
    {"malloc*", KIND_ALLOC},     {"object_sampler", KIND_ALLOC}, {"inuse*", KIND_INUSE},
    {"space", KIND_INUSE},       {"objects", KIND_INUSE},
};

static bool matches(struct text text, const char *pattern)
{
    size_t size = strcspn(pattern, "*");
    return (pattern[size] ? text.size >= size : text.size == size) &&
           (!size || !strncasecmp(text.data, pattern, size));
}

/* The position in sample_types, or its size. */
static size_t find_sample_type(struct text type)
{
    size_t i = 0;
    while (i < ARRAY_SIZE(sample_types) && !matches(type, sample_types[i].name))
        i++;
    return i;
}

static enum kind kind_at(size_t position)
{
    return position < ARRAY_SIZE(sample_types) ? sample_types[position].kind : KIND_OTHER;
}

static int64_t nanoseconds_in(struct text unit)
{
    static const struct {
        const char *symbol, *name;
        int64_t nanoseconds;
    } units[] = {{"ns", "nanosecond*", 1},
                 {"us", "microsecond*", MICROSECOND},
                 {"ms", "millisecond*", MILLISECOND},
                 {"s", "second*", SECOND}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (text_is(unit, units[i].symbol) || matches(unit, units[i].name))
            return units[i].nanoseconds;
    return 0;
}

/* Some sample types say only that something was counted or timed. The period says what. */
static enum kind kind_of_vague_type(struct text type, bool is_time, struct text period_type)
{
    enum kind by_period = kind_at(find_sample_type(period_type));
    if (matches(type, "sample") || matches(type, "samples"))
        return period_type.size ? by_period : KIND_CPU;
    if (matches(type, "time"))
        return by_period;
    /* The eBPF profiler's first name for off-CPU time. */
    return matches(type, "events") && is_time ? KIND_OFF_CPU : KIND_OTHER;
}

struct measure measure_of(const struct batch *batch, const struct profile *profile)
{
    struct text type = batch_string(batch, profile->sample_type.type);
    struct text unit = batch_string(batch, profile->sample_type.unit);
    size_t position = find_sample_type(type);
    struct measure measure = {kind_at(position), nanoseconds_in(unit), 0};
    bool is_time = measure.nanoseconds, is_bytes = matches(unit, "byte*") || text_is(unit, "By");

    if (measure.kind == KIND_OTHER)
        measure.kind =
            kind_of_vague_type(type, is_time, batch_string(batch, profile->period_type.type));

    bool counts_ticks = (!unit.size || matches(unit, "count") || matches(unit, "sample*")) &&
                        measure.kind != KIND_LOCK && measure.kind != KIND_ALLOC &&
                        measure.kind != KIND_INUSE;
    if (counts_ticks && profile->period > 0)
        measure.nanoseconds = saturating_multiply(
            profile->period, nanoseconds_in(batch_string(batch, profile->period_type.unit)));

    measure.rank = (is_time || is_bytes ? 100 : 50) - (int)position;
    return measure;
}

static struct text first_name(const struct batch *batch, struct indices attributes,
                              const char *const *keys)
{
    struct text name = {0};
    while (*keys && !name.size)
        name = batch_find_string(batch, attributes, *keys++);
    return text_truncate(name, MEANING_MAX_NAME);
}

struct text service_name_of(const struct batch *batch, struct indices resource, char room[32])
{
    /* A workload comes before what it creates, whose names change with each run. */
    static const char *const keys[] = {"service.name",         "k8s.deployment.name",
                                       "k8s.statefulset.name", "k8s.daemonset.name",
                                       "k8s.cronjob.name",     "k8s.job.name",
                                       "k8s.replicaset.name",  "k8s.container.name",
                                       "container.name",       NULL};
    struct text name = first_name(batch, resource, keys);
    if (!name.size)
        name = executable_name_of(batch, resource);
    if (name.size)
        return name;

    struct text container = text_truncate(batch_find_string(batch, resource, "container.id"), 12);
    if (!container.size)
        return TEXT("unknown");
    struct text prefix = TEXT("container:");
    memcpy(mempcpy(room, prefix.data, prefix.size), container.data, container.size);
    return (struct text){room, prefix.size + container.size};
}

struct text host_name_of(const struct batch *batch, struct indices resource)
{
    return first_name(batch, resource, (const char *const[]){"host.name", NULL});
}

struct text executable_name_of(const struct batch *batch, struct indices attributes)
{
    struct text name = batch_find_string(batch, attributes, "process.executable.name");
    if (!name.size)
        name = text_basename(batch_find_string(batch, attributes, "process.executable.path"));
    return text_truncate(name, MEANING_MAX_NAME);
}

struct text thread_name_of(const struct batch *batch, struct indices attributes)
{
    return first_name(batch, attributes, (const char *const[]){"thread.name", NULL});
}

struct text binary_name_of(const struct batch *batch, const struct mapping *mapping)
{
    return text_truncate(text_basename(batch_string(batch, mapping->filename)), MEANING_MAX_NAME);
}

uint32_t function_name_of(const struct batch *batch, const struct location *location, size_t line)
{
    const struct function *function = &batch->functions.items[location->lines.items[line].function];
    return batch_string(batch, function->name).size ? function->name : function->system_name;
}

void frame_name_append(struct buffer *name, const struct batch *batch,
                       const struct location *location, size_t line)
{
    struct text known = {0};
    if (location->lines.count)
        known = batch_string(batch, function_name_of(batch, location, line));
    if (known.size) {
        buffer_append_mended(name, known);
        return;
    }
    buffer_append_mended(name, binary_name_of(batch, &batch->mappings.items[location->mapping]));
    buffer_printf(name, "+0x%" PRIx64, location->address);
}
