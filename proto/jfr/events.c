/* Lists the events of a chunk that matter, in the order of time, and then turns each into an
 * observation. No other event is decoded, so the environment, the system properties and the command
 * line that a recording holds never reach a batch. */
#include "base/containers/sort.h"
#include "proto/jfr/reader.h"
#include "proto/jfr/settings.h"

#include <inttypes.h>
#include <stdio.h>

/* A stretch ends at this share of the builder's limit. As OTLP, it is up to three times its cost.
 */
#define STRETCH_SHARE 4
/* Each stretch reads its stacks anew, so a chunk has one at most for so many of its bytes. */
#define BYTES_A_STRETCH(limit) ((limit) / 64 + 1)
/* A sleeping thread's samples come in one event, which is spread over its seconds. */
#define MAX_PIECES 64
/* Sorts after every time: the objects that are alive belong to the last stretch. */
#define AT_THE_END UINT32_MAX

enum event {
    EXECUTION_SAMPLE,
    NATIVE_METHOD_SAMPLE,
    CPU_TIME_SAMPLE,
    WALL_CLOCK_SAMPLE,
    IN_NEW_TLAB,
    OUTSIDE_TLAB,
    ALLOCATION_SAMPLE,
    MALLOC,
    LIVE_OBJECT,
    OLD_OBJECT,
    MONITOR_ENTER,
    THREAD_PARK,
    NATIVE_LOCK,
    SAMPLES_LOST,
    SETTING,
    JVM_INFORMATION,
    EVENT_COUNT,
};

static const struct event_rule {
    const char *name;
    enum jfr_measure measure; /* unless measure_of says otherwise */
    const char *value;        /* the field that weighs it; else it counts 1 */
    const char *class;
    bool is_in_ticks;
} rules[EVENT_COUNT] = {
    [EXECUTION_SAMPLE] = {"jdk.ExecutionSample", .measure = MEASURE_CPU_SAMPLES},
    [NATIVE_METHOD_SAMPLE] = {"jdk.NativeMethodSample", .measure = MEASURE_IN_NATIVE},
    [CPU_TIME_SAMPLE] = {"jdk.CPUTimeSample", MEASURE_CPU_TIME, "samplingPeriod",
                         .is_in_ticks = true},
    [WALL_CLOCK_SAMPLE] = {"profiler.WallClockSample", MEASURE_WALL_SAMPLES, .value = "samples"},
    [IN_NEW_TLAB] = {"jdk.ObjectAllocationInNewTLAB", MEASURE_IN_NEW_TLAB, "tlabSize",
                     .class = "objectClass"},
    [OUTSIDE_TLAB] = {"jdk.ObjectAllocationOutsideTLAB", MEASURE_OUTSIDE_TLAB, "allocationSize",
                      .class = "objectClass"},
    [ALLOCATION_SAMPLE] = {"jdk.ObjectAllocationSample", MEASURE_ALLOCATION, "weight",
                           .class = "objectClass"},
    [MALLOC] = {"profiler.Malloc", MEASURE_MALLOC, .value = "size"},
    [LIVE_OBJECT] = {"profiler.LiveObject", MEASURE_LIVE, "allocationSize", .class = "objectClass"},
    [OLD_OBJECT] = {"jdk.OldObjectSample", MEASURE_LIVE, .value = "objectSize"},
    [MONITOR_ENTER] = {"jdk.JavaMonitorEnter", MEASURE_MONITOR, "duration", "monitorClass", true},
    [THREAD_PARK] = {"jdk.ThreadPark", MEASURE_LOCK_PARK, "duration", "parkedClass", true},
    [NATIVE_LOCK] = {"profiler.NativeLock", MEASURE_NATIVE_LOCK, "duration", .is_in_ticks = true},
    [SAMPLES_LOST] = {"jdk.CPUTimeSamplesLost", .value = "lostSamples"},
    [SETTING] = {.name = "jdk.ActiveSetting"},
    [JVM_INFORMATION] = {.name = "jdk.JVMInformation"},
};

/* What holds from one chunk to the next. */
struct recording {
    const struct jfr_labels *labels; /* NULL unless it is an upload */
    int64_t given_period;            /* by the uploader */
    struct jfr_settings
        settings[2]; /* the JDK's and async-profiler's, whose chunks may alternate */
    int64_t pid;
    char runtime[128];
};

struct jfr_reader {
    struct recording recording;
    struct jfr_chunk chunk;
    bool has_c_frames;
    struct jfr_settings *settings;

    struct map events; /* by the id of their type */
    const struct jfr_type *types[EVENT_COUNT];
    struct jfr_layout layouts[EVENT_COUNT];
    size_t counts[EVENT_COUNT];
    size_t jvm_information; /* where that event is, or 0 */

    u64_vector order; /* for each event, its millisecond of the chunk above where it is */
    size_t next, stretches;
    int64_t start; /* of the next stretch */
};

/* What lasts for one call of jfr_read. */
struct stretch {
    struct jfr_reader *reader;
    struct builder *builder;
    struct jfr_resolver resolver;
    uint32_t resource;
    struct jfr_profiles profiles[MEASURE_COUNT];
    struct map measures; /* by an event's type and the constant that decides its measure */
    int64_t lost;
};

static unsigned optional_field(const struct jfr_type *type, const char *name)
{
    return name ? jfr_field_of(type, name) : JFR_NO_FIELD;
}

static struct jfr_layout layout_of(const struct jfr_type *type, const struct event_rule *rule)
{
    unsigned thread = jfr_field_of(type, "sampledThread");
    return (struct jfr_layout){
        .time = jfr_field_of(type, "startTime"),
        .thread = thread == JFR_NO_FIELD ? jfr_field_of(type, "eventThread") : thread,
        .stack = jfr_field_of(type, "stackTrace"),
        .state = jfr_field_of(type, "state"),
        .class = optional_field(type, rule->class),
        .value = optional_field(type, rule->value),
        .span_of_time = jfr_field_of(type, "timeSpan"),
        .context_id = jfr_field_of(type, "contextId"),
        .span_id = jfr_field_of(type, "spanId"),
        .span_name = jfr_field_of(type, "spanName"),
        .trace_id_high = jfr_field_of(type, "traceIdHi"),
        .trace_id_low = jfr_field_of(type, "traceIdLo"),
    };
}

/* Steps over the event at `*at`, and reads it unless it gives EVENT_COUNT. */
static enum event read_event(struct jfr_reader *reader, size_t *at, struct jfr_record *record)
{
    uint64_t id;
    struct jfr_cursor fields;
    if (!jfr_next_event(&reader->chunk, at, &id, &fields))
        return EVENT_COUNT;
    uint32_t event = map_get(&reader->events, map_key(id, 0));
    if (event == MAP_ABSENT)
        return EVENT_COUNT;
    size_t bytes_read = reader->chunk.bytes_read; /* which counts only what may be read often */
    jfr_read_record(&fields, reader->types[event], record);
    reader->chunk.bytes_read = bytes_read;
    return reader->chunk.fault ? EVENT_COUNT : event;
}

static bool is_snapshot(enum event event)
{
    return event == LIVE_OBJECT || event == OLD_OBJECT;
}

/* False on failure. */
static bool list_events(struct jfr_reader *reader)
{
    struct jfr_chunk *chunk = &reader->chunk;
    struct jfr_record record;
    for (size_t at = JFR_HEADER_SIZE; at < chunk->data.size && !chunk->fault;) {
        size_t start = at;
        enum event event = read_event(reader, &at, &record);
        if (event == JVM_INFORMATION)
            reader->jvm_information = start;
        if (event >= JVM_INFORMATION)
            continue;
        reader->counts[event]++;
        uint64_t ticks = record.values[reader->layouts[event].time] - chunk->start_ticks;
        int64_t time = jfr_nanoseconds(chunk, ticks) / MILLISECOND;
        uint64_t rank = is_snapshot(event) ? AT_THE_END : MIN(MAX(time, 0), AT_THE_END - 1);
        if (!vector_push(chunk->arena, &reader->order, rank << 32 | start))
            return false;
    }
    return sort_by_leading_u64(chunk->arena, reader->order.items, reader->order.count,
                               sizeof(uint64_t));
}

/* Only async-profiler has a frame type for the kernel, and it numbers them from 0. */
static bool has_kernel_frame_type(struct jfr_chunk *chunk)
{
    const struct jfr_type *type = jfr_type_by_name(chunk, "jdk.types.StackFrame");
    unsigned field = jfr_field_of(type, "type");
    struct jfr_record frame = {.type = type};
    for (; frame.values[field] < 16; frame.values[field]++)
        if (text_is(jfr_text(chunk, &frame, field, chunk->arena), "Kernel"))
            return true;
    return false;
}

struct jfr_reader *jfr_reader_create(struct arena *arena)
{
    return arena_array(arena, 1, sizeof(struct jfr_reader));
}

struct error *jfr_open(struct jfr_reader *reader, struct arena *arena, struct text data)
{
    struct recording recording = reader->recording;
    *reader = (struct jfr_reader){.recording = recording};
    struct error *err = jfr_chunk_open(&reader->chunk, arena, data);
    if (err)
        return err;
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        const struct jfr_type *type = jfr_type_by_name(&reader->chunk, rules[event].name);
        reader->types[event] = type;
        reader->layouts[event] = layout_of(type, &rules[event]);
        if (type && !map_put(arena, &reader->events, map_key(type->id, 0), event))
            return arena_error(arena);
    }
    reader->has_c_frames = has_kernel_frame_type(&reader->chunk);
    reader->start = reader->chunk.start;
    if (!list_events(reader) || arena->failure)
        return arena_error(arena);
    reader->settings = &reader->recording.settings[reader->has_c_frames];
    if (reader->counts[SETTING])
        *reader->settings = (struct jfr_settings){0};
    return jfr_chunk_error(&reader->chunk);
}

static void apply_setting(struct stretch *stretch, const struct jfr_record *record)
{
    struct jfr_reader *reader = stretch->reader;
    const struct jfr_type *sampler = reader->types[EXECUTION_SAMPLE];
    bool is_of_sampler = sampler && jfr_number(record, "id") == sampler->id;
    if (!is_of_sampler && !reader->has_c_frames)
        return;
    struct jfr_resolver *resolver = &stretch->resolver;
    struct text name = jfr_resolve_text(resolver, record, jfr_field_of(record->type, "name"));
    struct text value = jfr_resolve_text(resolver, record, jfr_field_of(record->type, "value"));
    jfr_settings_set(reader->settings, name, value, is_of_sampler);
}

/* A sampler may start before its settings are written, so the earliest hold from the start. */
static void apply_first_settings(struct stretch *stretch)
{
    struct jfr_reader *reader = stretch->reader;
    struct jfr_record record;
    for (size_t i = 0, left = reader->counts[SETTING]; left && i < reader->order.count; i++) {
        size_t at = (uint32_t)reader->order.items[i];
        if (read_event(reader, &at, &record) != SETTING)
            continue;
        left--;
        int64_t period = reader->settings->period;
        apply_setting(stretch, &record);
        reader->settings->period = period ? period : reader->settings->period;
    }
}

/* The JDK also records the threads that wait for work. async-profiler keeps to these classes. */
static bool is_lock(struct text class)
{
    return text_starts_with(class, "java/util/concurrent/locks/Reentrant") ||
           text_starts_with(class, "java/util/concurrent/locks/StampedLock") ||
           text_starts_with(class, "java/util/concurrent/Semaphore");
}

static enum jfr_measure measure_of(struct stretch *stretch, enum event event,
                                   const struct jfr_record *record)
{
    const struct jfr_reader *reader = stretch->reader;
    const struct jfr_layout *layout = &reader->layouts[event];
    if (event == ALLOCATION_SAMPLE && reader->counts[IN_NEW_TLAB])
        return MEASURE_SECOND_ALLOCATION;
    if (is_snapshot(event) && (reader->recording.labels || layout->value == JFR_NO_FIELD))
        return MEASURE_LIVE_UNSIZED;
    bool may_be_idle = event == THREAD_PARK && !reader->recording.labels && !reader->has_c_frames;
    if (event != EXECUTION_SAMPLE && !may_be_idle)
        return rules[event].measure;

    struct hash key = map_key(event, record->values[may_be_idle ? layout->class : layout->state]);
    uint32_t measure = map_get(&stretch->measures, key);
    if (measure != MAP_ABSENT)
        return measure;
    struct jfr_resolver *resolver = &stretch->resolver;
    if (may_be_idle)
        measure = is_lock(jfr_class_name(resolver, record, layout->class)) ? MEASURE_LOCK_PARK
                                                                           : MEASURE_IDLE_PARK;
    else
        measure = jfr_settings_measure(reader->settings,
                                       jfr_resolve_text(resolver, record, layout->state));
    if (measure == MEASURE_CPU_SAMPLES && reader->counts[CPU_TIME_SAMPLE])
        measure = MEASURE_SECOND_SAMPLER;
    builder_check(stretch->builder,
                  map_put(stretch->builder->batch->arena, &stretch->measures, key, measure));
    return measure;
}

static int64_t period_of_measure(const struct stretch *stretch, enum jfr_measure measure,
                                 int64_t value)
{
    const struct jfr_reader *reader = stretch->reader;
    const struct jfr_profiles *profiles = &stretch->profiles[measure];
    if (measure == MEASURE_CPU_TIME) /* each event has its own, and the first stands for all */
        return profiles->is_open ? profiles->period : value;
    return jfr_settings_period(
        reader->settings, measure,
        MAX(reader->recording.given_period, stretch->builder->origin->period));
}

static void observe(struct stretch *stretch, enum jfr_measure measure,
                    const struct jfr_record *record, const struct jfr_layout *layout, int64_t value)
{
    struct jfr_reader *reader = stretch->reader;
    struct jfr_profiles *profiles = &stretch->profiles[measure];
    int64_t period = period_of_measure(stretch, measure, value);
    if (!profiles->is_open || profiles->period != period) {
        struct jfr_sampling sampling = {stretch->resource, reader->recording.labels, period,
                                        text_of(reader->settings->event)};
        *profiles = jfr_profiles_of(stretch->builder, measure, &sampling);
    }
    bool is_wall = measure == MEASURE_WALL_SAMPLES;
    uint32_t stack = jfr_stack(&stretch->resolver, record, layout);
    uint32_t context =
        jfr_context(&stretch->resolver, record, layout, profiles->class_key, is_wall);
    int64_t time = jfr_time(&reader->chunk, record->values[layout->time]);
    if (profiles->counts != MAP_ABSENT)
        builder_observe(stretch->builder, profiles->counts, stack, context, 1, time);

    int64_t span =
        is_wall ? jfr_nanoseconds(&reader->chunk, record->values[layout->span_of_time]) : 0;
    int64_t pieces = MAX(MIN(MIN(span / SECOND + 1, value), MAX_PIECES), 1);
    for (int64_t piece = 0; piece < pieces; piece++) {
        int64_t share = pieces == 1 ? value : value / pieces + (piece < value % pieces);
        builder_observe(stretch->builder, profiles->values, stack, context,
                        saturating_multiply(share, profiles->scale),
                        piece ? saturating_add(time, span / pieces * piece) : time);
    }
}

/* With event=wall there is no CPU sampler, and Pyroscope takes the running threads for one. */
static void observe_running(struct stretch *stretch, const struct jfr_record *record,
                            const struct jfr_layout *layout, int64_t samples)
{
    if (!stretch->reader->recording.labels ||
        !text_is(text_of(stretch->reader->settings->event), "wall") ||
        text_is(jfr_resolve_text(&stretch->resolver, record, layout->state), "STATE_SLEEPING"))
        return;
    int64_t period = period_of_measure(stretch, MEASURE_WALL_SAMPLES, samples);
    observe(stretch, MEASURE_CPU_TIME, record, layout, saturating_multiply(samples, period));
}

static void add_event(struct stretch *stretch, size_t at)
{
    struct jfr_reader *reader = stretch->reader;
    struct jfr_record record;
    enum event event = read_event(reader, &at, &record);
    if (event == SETTING)
        apply_setting(stretch, &record);
    if (event >= SETTING)
        return;
    const struct jfr_layout *layout = &reader->layouts[event];
    uint64_t field = record.values[layout->value];
    int64_t value =
        rules[event].is_in_ticks ? jfr_nanoseconds(&reader->chunk, field) : (int64_t)field;
    if (event == SAMPLES_LOST) {
        stretch->lost = saturating_add(stretch->lost, value);
        return;
    }
    enum jfr_measure measure = measure_of(stretch, event, &record);
    if (layout->value == JFR_NO_FIELD || measure == MEASURE_LIVE_UNSIZED)
        value = 1;
    observe(stretch, measure, &record, layout, value);
    if (measure == MEASURE_WALL_SAMPLES)
        observe_running(stretch, &record, layout, value);
}

static uint32_t add_resource(struct stretch *stretch)
{
    struct jfr_reader *reader = stretch->reader;
    struct builder *builder = stretch->builder;
    struct recording *recording = &reader->recording;
    struct jfr_record jvm;
    size_t at = reader->jvm_information;
    if (at && read_event(reader, &at, &jvm) == JVM_INFORMATION) {
        struct text name =
            jfr_resolve_text(&stretch->resolver, &jvm, jfr_field_of(jvm.type, "jvmName"));
        snprintf(recording->runtime, sizeof(recording->runtime), "%.*s", TEXT_ARGS(name));
        recording->pid = (int64_t)jfr_number(&jvm, "pid");
    }
    uint32_t attributes[3] = {builder_string_attribute(builder, TEXT("process.runtime.name"),
                                                       text_of(recording->runtime))};
    if (recording->pid > 0)
        attributes[1] = builder_integer_attribute(builder, TEXT("process.pid"), recording->pid);
    if (recording->labels)
        attributes[2] =
            builder_string_attribute(builder, TEXT("jfr_event"), text_of(reader->settings->event));
    return builder_resource(builder, (struct indices){attributes, ARRAY_SIZE(attributes)});
}

static void warn(const struct stretch *stretch)
{
    struct batch *batch = stretch->builder->batch;
    const struct jfr_profiles *cpu = &stretch->profiles[MEASURE_CPU_SAMPLES];
    if (cpu->is_open && !cpu->period)
        batch_warn(batch, "the recording does not say how often it sampled, so samples are not "
                          "turned into time; give --period");
    if (stretch->lost)
        batch_warn(batch, "the JVM lost %" PRId64 " CPU time samples, which no profile has",
                   stretch->lost);
    if (stretch->resolver.is_any_truncated && !stretch->reader->has_c_frames)
        batch_warn(batch, "the JVM cut the outer frames off deep stacks; to keep them, record with "
                          "-XX:FlightRecorderOptions:stackdepth=1024");
}

struct error *jfr_read(struct jfr_reader *reader, struct builder *builder, bool *more)
{
    struct jfr_chunk *chunk = &reader->chunk;
    struct stretch stretch = {
        .reader = reader,
        .builder = builder,
        .resolver = {.chunk = chunk,
                     .builder = builder,
                     .labels = reader->recording.labels,
                     .has_c_frames = reader->has_c_frames},
    };
    chunk->bytes_read = 0;
    if (!reader->next)
        apply_first_settings(&stretch);
    stretch.resource = add_resource(&stretch);

    size_t first = reader->next;
    bool may_cut = !reader->recording.labels &&
                   reader->stretches++ < chunk->data.size / BYTES_A_STRETCH(builder->limit);
    int64_t start = reader->start, end = saturating_add(chunk->start, chunk->duration);
    for (; reader->next < reader->order.count && !builder->error; reader->next++) {
        uint64_t entry = reader->order.items[reader->next], rank = entry >> 32;
        /* Stretches meet between two milliseconds, so no two have one window. */
        if (may_cut && builder->cost >= builder->limit / STRETCH_SHARE && reader->next > first &&
            rank != AT_THE_END && rank != reader->order.items[reader->next - 1] >> 32) {
            end = reader->start = saturating_add(chunk->start, (int64_t)rank * MILLISECOND);
            break;
        }
        add_event(&stretch, (uint32_t)entry);
    }
    builder_fail(builder, jfr_chunk_error(chunk));
    *more = reader->next < reader->order.count;
    warn(&stretch);
    return builder_finish(builder, REVISION_JFR, start, end);
}

struct error *jfr_read_upload(struct builder *builder, struct text data, struct text message,
                              int64_t period)
{
    struct arena *arena = builder->batch->arena;
    struct jfr_labels labels;
    struct jfr_reader reader = {.recording = {.labels = &labels, .given_period = period}};
    struct error *err = builder_take_error(builder);
    if (err || (err = jfr_labels_read(arena, message, &labels)))
        return err;
    while (data.size && !err) {
        size_t size;
        if ((err = jfr_chunk_size(data, &size)))
            return err;
        if (size > data.size)
            return error_new(ERROR_INVALID, "the recording is cut short");
        SCOPED(arena_deinit) struct arena scratch = {.budget = arena->budget};
        err = jfr_open(&reader, &scratch, (struct text){data.data, size});
        for (bool more = true; more && !err;)
            err = jfr_read(&reader, builder, &more);
        data = (struct text){data.data + size, data.size - size};
    }
    return err;
}
