#include "model/measure.h"

#include <strings.h>

/* No sampler is slower. Pyroscope's exports state a period of 10^9, whatever its unit. */
#define MAX_PERIOD MINUTE

/* Go's heap profile has this many sample types. */
#define GO_HEAP_TYPES 4

enum type_trait {
    SNAPSHOT = 1,
    GO_COUNTER = 2,  /* Go counts it from the start of the process, and then states no duration */
    GO_HEAP_USE = 4, /* in a Go heap profile that has a duration, it is a difference */
    GO_LOCK = 8,     /* Go's mutex and block profiles both have it */
};

/* The first row that matches counts, in any case of letters. A trailing star matches any rest. */
static const struct sample_type {
    const char *name;
    enum kind kind;
    const char *measurement; /* if NULL, the name without the word for its unit */
    unsigned traits;
} sample_types[] = {
    {"cpu", KIND_CPU, "cpu", 0},
    {"cpu-time", KIND_CPU, "cpu", 0},
    {"cpu_time", KIND_CPU, "cpu", 0},
    {"cpu-clock", KIND_CPU, "cpu", 0},
    {"task-clock", KIND_CPU, "cpu", 0},
    {"cpu-samples", KIND_CPU, "cpu", 0},
    {"process_cpu", KIND_CPU, "cpu", 0},
    {"perf_events", KIND_CPU, "cpu", 0},
    {"itimer", KIND_CPU, "cpu", 0},
    {"ctimer", KIND_CPU, "cpu", 0},
    {"wall*", KIND_WALL, "wall", 0},
    {"off_cpu", KIND_OFF_CPU, "off_cpu", 0},
    {"off-cpu", KIND_OFF_CPU, "off_cpu", 0},
    {"offcpu", KIND_OFF_CPU, "off_cpu", 0},
    {"delay", KIND_LOCK, "contentions", GO_COUNTER | GO_LOCK},
    {"contentions", KIND_LOCK, "contentions", GO_COUNTER | GO_LOCK},
    {"lock*", KIND_LOCK, NULL, 0},
    {"mutex*", KIND_LOCK, NULL, 0},
    {"native_lock_tracer", KIND_LOCK, NULL, 0},
    {"alloc_space", KIND_ALLOC, "alloc", GO_COUNTER},
    {"alloc_objects", KIND_ALLOC, "alloc", GO_COUNTER},
    {"allocations", KIND_ALLOC, "alloc", 0},
    {"alloc*", KIND_ALLOC, NULL, 0},
    {"malloc*", KIND_ALLOC, NULL, 0},
    {"object_sampler", KIND_ALLOC, NULL, 0},
    {"inuse_space", KIND_INUSE, "inuse", SNAPSHOT | GO_HEAP_USE},
    {"inuse_objects", KIND_INUSE, "inuse", SNAPSHOT | GO_HEAP_USE},
    {"inuse*", KIND_INUSE, NULL, SNAPSHOT},
    {"space", KIND_INUSE, "inuse", SNAPSHOT},
    {"objects", KIND_INUSE, "inuse", SNAPSHOT},
    {"live", KIND_INUSE, NULL, SNAPSHOT},
    {"live_*", KIND_INUSE, NULL, SNAPSHOT},
    {"heap-live*", KIND_INUSE, NULL, SNAPSHOT},
    {"goroutine*", KIND_OTHER, "", SNAPSHOT},
    {"threadcreate", KIND_OTHER, "", SNAPSHOT},
    {"threads", KIND_OTHER, "", SNAPSHOT},
    {"*", KIND_OTHER, "", 0},
};

/* pprof's units, whose kilobyte has 1,024 bytes, and OpenTelemetry's symbols. */
static const struct {
    const char *symbol, *abbreviation, *name;
    struct unit unit;
} units[] = {
    {"ns", "nsec", "nanosecond*", {.nanoseconds = 1}},
    {"us", "μs", "microsecond*", {.nanoseconds = MICROSECOND}},
    {"ms", "msec", "millisecond*", {.nanoseconds = MILLISECOND}},
    {"s", "sec", "second*", {.nanoseconds = SECOND}},
    {"min", "mins", "minute*", {.nanoseconds = MINUTE}},
    {"h", "hr", "hour*", {.nanoseconds = HOUR}},
    {"By", "b", "byte*", {.bytes = 1}},
    {"KiBy", "kb", "kilobyte*", {.bytes = INT64_C(1) << 10}},
    {"KiB", "kbyte*", "kibibyte*", {.bytes = INT64_C(1) << 10}},
    {"MiBy", "mb", "megabyte*", {.bytes = INT64_C(1) << 20}},
    {"MiB", "mbyte*", "mebibyte*", {.bytes = INT64_C(1) << 20}},
    {"GiBy", "gb", "gigabyte*", {.bytes = INT64_C(1) << 30}},
    {"GiB", "gbyte*", "gibibyte*", {.bytes = INT64_C(1) << 30}},
    {"TiBy", "tb", "terabyte*", {.bytes = INT64_C(1) << 40}},
    {"TiB", "tbyte*", "tebibyte*", {.bytes = INT64_C(1) << 40}},
};

static const char *const kind_names[KIND_COUNT] = {"other", "cpu",   "wall", "off_cpu",
                                                   "lock",  "alloc", "inuse"};
static const char *const temporality_names[TEMPORALITY_COUNT] = {"delta", "snapshot", "cumulative"};
static const char *const lock_side_names[LOCK_SIDE_COUNT] = {"", "mutex", "block"};

static size_t find_name(struct text name, const char *const *names, size_t count)
{
    size_t i = 0;
    while (i < count && !text_is(name, names[i]))
        i++;
    return i;
}

const char *kind_name(enum kind kind)
{
    return kind_names[kind];
}

const char *temporality_name(enum temporality temporality)
{
    return temporality_names[temporality];
}

const char *lock_side_name(enum lock_side side)
{
    return lock_side_names[side];
}

enum kind kind_named(struct text name)
{
    return find_name(name, kind_names, KIND_COUNT) % KIND_COUNT;
}

enum temporality temporality_named(struct text name)
{
    return find_name(name, temporality_names, TEMPORALITY_COUNT);
}

enum lock_side lock_side_named(struct text name)
{
    return find_name(name, lock_side_names, LOCK_SIDE_COUNT) % LOCK_SIDE_COUNT;
}

static bool matches(struct text text, const char *pattern)
{
    size_t size = strcspn(pattern, "*");
    return (pattern[size] ? text.size >= size : text.size == size) &&
           (!size || !strncasecmp(text.data, pattern, size));
}

struct unit unit_named(struct text name)
{
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (text_is(name, units[i].symbol) || matches(name, units[i].abbreviation) ||
            matches(name, units[i].name))
            return units[i].unit;
    return (struct unit){0};
}

static const struct sample_type *find_type(struct text name)
{
    const struct sample_type *type = sample_types;
    while (!matches(name, type->name))
        type++;
    return type;
}

enum kind type_kind(struct text name)
{
    return find_type(name)->kind;
}

bool type_is_go_lock(struct text name)
{
    return find_type(name)->traits & GO_LOCK;
}

bool type_is_snapshot(struct text name)
{
    return find_type(name)->traits & SNAPSHOT;
}

/* Some sample types say only that something was counted or timed. The period says what. */
static struct text telling_name(const struct batch *batch, const struct profile *profile)
{
    struct text name = batch_string(batch, profile->sample_type.type);
    struct text period_type = batch_string(batch, profile->period_type.type);
    if (matches(name, "sample") || matches(name, "samples"))
        return period_type.size ? period_type : TEXT("cpu");
    if (matches(name, "time"))
        return period_type;
    /* The eBPF profiler's first name for off-CPU time. */
    if (matches(name, "events") &&
        unit_named(batch_string(batch, profile->sample_type.unit)).nanoseconds)
        return TEXT("off_cpu");
    return name;
}

static struct text stated(const struct batch *batch, const struct profile *profile, const char *key)
{
    return batch_find_string(batch, profile->attributes, key);
}

static bool is_stated_true(const struct batch *batch, const struct profile *profile,
                           const char *key)
{
    const struct value *value = batch_find(batch, profile->attributes, key);
    return value && (value->type == VALUE_BOOL
                         ? value->boolean
                         : value->type == VALUE_STRING && text_is(value->text, "true"));
}

static bool leaves_temporality_open(const struct batch *batch, const struct profile *profile)
{
    return temporality_named(stated(batch, profile, ATTRIBUTE_TEMPORALITY)) == TEMPORALITY_COUNT &&
           !stated(batch, profile, ATTRIBUTE_PYROSCOPE_NAME).size;
}

static enum lock_side stated_lock_side(const struct batch *batch, const struct profile *profile)
{
    enum lock_side side = lock_side_named(stated(batch, profile, ATTRIBUTE_LOCK));
    return side ? side : lock_side_named(stated(batch, profile, ATTRIBUTE_PYROSCOPE_NAME));
}

static bool is_go_heap_use(const struct batch *batch, const struct profile *profile,
                           const struct sample_type *type)
{
    if (!(type->traits & GO_HEAP_USE) ||
        !text_is(batch_string(batch, profile->period_type.type), "space"))
        return false;
    const struct value *order =
        batch_find(batch, batch->scopes.items[profile->scope].attributes, PPROF_SAMPLE_TYPE_ORDER);
    return order && order->type == VALUE_ARRAY && order->members.count == GO_HEAP_TYPES;
}

/* What is stated for a whole file is about its counters: memory in use is never cumulative, and
 * beside Go's allocations it is a delta only as a difference. */
static enum temporality temporality_of(const struct batch *batch, const struct profile *profile,
                                       const struct sample_type *type)
{
    enum temporality said = temporality_named(stated(batch, profile, ATTRIBUTE_TEMPORALITY));
    if (profile->variant & VARIANT_DUMP)
        return TEMPORALITY_CUMULATIVE;
    if (profile->variant & VARIANT_DIFFERENCE)
        return TEMPORALITY_DELTA;
    if (!(type->traits & SNAPSHOT))
        return said == TEMPORALITY_COUNT ? TEMPORALITY_DELTA : said;
    return said == TEMPORALITY_DELTA && !is_go_heap_use(batch, profile, type)
               ? TEMPORALITY_DELTA
               : TEMPORALITY_SNAPSHOT;
}

/* The time that one sample stands for, or 0. */
static int64_t tick_of(const struct batch *batch, const struct profile *profile, enum kind kind)
{
    struct text unit = batch_string(batch, profile->sample_type.unit);
    bool is_clocked = kind == KIND_CPU || kind == KIND_WALL || kind == KIND_OFF_CPU;
    if (!is_clocked || (unit.size && !matches(unit, "count") && !matches(unit, "sample*")))
        return 0;
    int64_t tick = saturating_multiply(
        profile->period, unit_named(batch_string(batch, profile->period_type.unit)).nanoseconds);
    return tick > 0 && tick <= MAX_PERIOD ? tick : 0;
}

static void find_lock_side(const struct batch *batch, const struct profile *profile,
                           struct measure *measure)
{
    measure->lock_side = profile->variant & VARIANT_MUTEX   ? LOCK_SIDE_MUTEX
                         : profile->variant & VARIANT_BLOCK ? LOCK_SIDE_BLOCK
                                                            : LOCK_SIDE_NONE;
    /* Java's are different waits, for monitors and while parked, and are named by their period. */
    measure->yields_to_mutex = measure->lock_side == LOCK_SIDE_BLOCK &&
                               !text_is(batch_string(batch, profile->period_type.type), "block");
}

struct measure measure_of(const struct batch *batch, const struct profile *profile)
{
    const struct sample_type *type = find_type(telling_name(batch, profile));
    struct unit unit = unit_named(batch_string(batch, profile->sample_type.unit));
    bool is_amount = unit.nanoseconds || unit.bytes;
    struct measure measure = {
        .nanoseconds = is_amount ? unit.nanoseconds : tick_of(batch, profile, type->kind),
        .bytes = unit.bytes,
        .kind = type->kind,
        .temporality = temporality_of(batch, profile, type),
        .rank = is_amount ? RANK_AMOUNT : RANK_COUNT,
        .first_is_baseline = is_stated_true(batch, profile, ATTRIBUTE_BASELINE),
    };
    measure.may_accumulate = !(type->traits & SNAPSHOT) && leaves_temporality_open(batch, profile);
    if (is_stated_true(batch, profile, ATTRIBUTE_SECONDARY))
        measure.rank = is_amount ? RANK_SECONDARY_AMOUNT : RANK_SECONDARY_COUNT;
    /* async-profiler gives the objects that are still live the type of its allocations. */
    if (type->kind == KIND_ALLOC && measure.temporality == TEMPORALITY_SNAPSHOT &&
        !(type->traits & GO_COUNTER))
        measure.kind = KIND_INUSE;
    find_lock_side(batch, profile, &measure);
    return measure;
}

struct text measurement_of(const struct batch *batch, const struct profile *profile)
{
    static const char *const unit_words[] = {"objects", "samples", "count",    "space", "bytes",
                                             "size",    "time",    "duration", "delay"};
    struct text name = telling_name(batch, profile);
    const struct sample_type *type = find_type(name);
    if (type->measurement)
        return text_of(type->measurement);
    for (size_t i = 0; i < ARRAY_SIZE(unit_words); i++)
        if (name.size > strlen(unit_words[i]) && text_ends_with(name, unit_words[i]))
            return (struct text){name.data, name.size - strlen(unit_words[i]) - 1};
    return name;
}

static bool contains(struct text text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

/* Every stack of Go's mutex profile ends where a lock is released, and none of its block profile.
 * An empty profile is neither, so that a mutex profile that is turned off hides nothing. */
static unsigned lock_variant(const struct batch *batch, const struct profile *profile)
{
    if (!profile->samples.count)
        return 0;
    enum lock_side side = stated_lock_side(batch, profile);
    if (!side)
        side = lock_side_named(batch_string(batch, profile->period_type.type));
    if (side)
        return side == LOCK_SIDE_MUTEX ? VARIANT_MUTEX : VARIANT_BLOCK;

    struct indices frames = batch->stacks.items[profile->samples.items[0].stack].locations;
    const struct location *leaf = frames.count ? &batch->locations.items[frames.items[0]] : NULL;
    if (!leaf || !leaf->lines.count)
        return 0;
    struct text name =
        batch_string(batch, batch->functions.items[leaf->lines.items[0].function].name);
    bool releases = contains(name, "Unlock") || contains(name, "unlock") ||
                    contains(name, "_LostContendedRuntimeLock");
    return releases ? VARIANT_MUTEX : VARIANT_BLOCK;
}

bool has_variants(const struct batch *batch, const struct profile *profile)
{
    unsigned traits = find_type(telling_name(batch, profile))->traits;
    return traits & GO_LOCK || (traits & (GO_COUNTER | GO_HEAP_USE) &&
                                !stated(batch, profile, ATTRIBUTE_PYROSCOPE_NAME).size);
}

unsigned variant_of(const struct batch *batch, const struct profile *profile)
{
    const struct sample_type *type = find_type(telling_name(batch, profile));
    unsigned variant = type->traits & GO_LOCK ? lock_variant(batch, profile) : 0;
    /* Folded stacks have no place for a duration, so its absence says nothing there. */
    bool is_instant = profile->time && !profile->duration && batch->revision != REVISION_FOLDED &&
                      !(profile->samples.count && profile->samples.items[0].timestamps);
    if (type->traits & GO_COUNTER && is_instant && leaves_temporality_open(batch, profile))
        variant |= VARIANT_DUMP;
    if (profile->duration && is_go_heap_use(batch, profile, type) &&
        !stated(batch, profile, ATTRIBUTE_PYROSCOPE_NAME).size &&
        temporality_named(stated(batch, profile, ATTRIBUTE_TEMPORALITY)) != TEMPORALITY_SNAPSHOT)
        variant |= VARIANT_DIFFERENCE;
    return variant;
}
