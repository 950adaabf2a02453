#include "proto/perf/perf.h"

#include "model/measure.h"
#include "proto/perf/fields.h"

#include <ctype.h>

/* Of a banner, or of the program's own output, before the first sample. */
#define SNIFFED_LINES 40
/* Toward the limit, a line counts 1 for so many bytes, so that endless text is refused too. */
#define TEXT_REDUNDANCY 128
#define KERNEL_START UINT64_C(0xffff000000000000)

struct process {
    uint32_t resource;
    int64_t pid;
    uint32_t name; /* an attribute */
};

struct event {
    struct text spelling; /* with its modifiers */
    uint32_t name;        /* a string: without them */
    bool is_clock, has_periods;
    int64_t period; /* of its first sample */
};

struct reader {
    struct builder *builder;
    struct arena *arena;
    struct lines lines;
    size_t used; /* lines */
    int64_t first, last;

    struct map frames; /* locations, by the text of their line */
    struct map process_index, event_index;
    VECTOR(struct process) processes;
    VECTOR(struct event) events;

    /* The sample that is being read. */
    bool is_open, is_sure, has_call_graph;
    bool is_on_trial; /* its header counts as skipped until a frame follows */
    uint32_t profile, context;
    int64_t value, time;
    u32_vector stack;
};

static struct text without_end_space(struct text line)
{
    while (line.size && isspace((unsigned char)line.data[line.size - 1]))
        line.size--;
    return line;
}

static bool is_indented(struct text line)
{
    return line.size && isblank((unsigned char)line.data[0]);
}

static bool is_comment(struct text line)
{
    return text_starts_with(line, "#");
}

bool perf_is_script(struct text start)
{
    struct lines lines = lines_of_text(start);
    struct perf_header header;
    struct perf_frame frame;
    struct text line;
    for (size_t seen = 0; seen < SNIFFED_LINES && !lines_next(&lines, &line) && line.data;) {
        line = without_end_space(line);
        if (!line.size || is_comment(line))
            continue;
        seen++;
        /* perf pads an address to 16 characters. */
        if (text_starts_with(line, "\t") && line.size > 16 && line.data[16] != ' ' &&
            (line.size == 17 || line.data[17] == ' ') && perf_parse_frame(line, &frame))
            return true;
        if (perf_parse_header(line, &header) && !memchr(line.data, ';', line.size) &&
            (header.time >= 0 ? header.event.size || header.tid >= 0 || header.period >= 0
                              : perf_parse_frame(header.rest, &frame) && frame.binary.size))
            return true;
    }
    return false;
}

static uint32_t add_location(struct builder *builder, const struct perf_frame *parsed)
{
    struct builder_frame frame = {.name = parsed->symbol, .binary = parsed->binary};
    struct text binary = text_basename(frame.binary);
    /* A JIT compiler lists its code in /tmp/perf-PID.map, or in a file for each function. */
    bool is_compiled_late = (text_starts_with(binary, "perf-") && text_ends_with(binary, ".map")) ||
                            text_starts_with(binary, "jitted-");
    bool is_unknown = text_is(frame.binary, UNKNOWN_FRAME);
    if (is_compiled_late || is_unknown || text_is(frame.binary, "inlined"))
        frame.binary = (struct text){0};
    if (parsed->address >= KERNEL_START || text_starts_with(binary, "[kernel."))
        frame.type = FRAME_TYPE_KERNEL;
    else if (!is_compiled_late && !is_unknown)
        frame.type = FRAME_TYPE_NATIVE;

    /* An address is kept only where it is all there is, since it splits a function's stacks. */
    if (!frame.name.size || text_is(frame.name, UNKNOWN_FRAME)) {
        bool is_placed = frame.binary.size || !frame.name.size;
        frame.name = is_placed ? (struct text){0} : TEXT(UNKNOWN_FRAME);
        frame.address = is_placed ? parsed->address : 0;
    }
    return builder_location(builder, &frame);
}

/* False if the text is no frame. */
static bool add_frame(struct reader *reader, struct text text)
{
    struct builder *builder = reader->builder;
    struct hash key = hash_text(text);
    uint32_t location = map_get(&reader->frames, key);
    if (location == MAP_ABSENT) {
        struct perf_frame frame;
        if (!perf_parse_frame(text, &frame))
            return false;
        /* An unwinder marks the end of a stack with the last address. */
        location = frame.address == UINT64_MAX ? 0 : add_location(builder, &frame);
        builder_charge(builder, BUILDER_OBSERVATION_COST);
        builder_check(builder, map_put(reader->arena, &reader->frames, key, location));
    }
    if (location)
        builder_check(builder, vector_push(reader->arena, &reader->stack, location));
    return true;
}

/* False if the text is no source line. */
static bool add_source(struct reader *reader, struct text text)
{
    struct builder_frame frame = {0};
    if (!perf_parse_source(text, &frame.file, &frame.line))
        return false;
    if (frame.line && reader->stack.count) {
        uint32_t *location = vector_last(&reader->stack);
        *location = builder_location_at(reader->builder, *location, frame.file, frame.line);
    }
    return true;
}

/* Without -F +pid, the command is all that tells processes apart. */
static uint32_t find_resource(struct reader *reader, const struct perf_header *header)
{
    struct builder *builder = reader->builder;
    struct hash key =
        header->pid < 0 ? hash_text(header->command) : map_key((uint64_t)header->pid, 0);
    uint32_t *slot = map_slot(reader->arena, &reader->process_index, key);
    if (!builder_check(builder, slot))
        return 0;
    if (*slot == MAP_ABSENT) {
        struct process process = {.resource = builder_resource(builder, (struct indices){0}),
                                  .pid = header->pid};
        *slot = (uint32_t)reader->processes.count;
        if (!builder_check(builder, vector_push(reader->arena, &reader->processes, process)))
            return 0;
    }
    /* A process is named as its main thread was last, which is after any exec. */
    struct process *process = &reader->processes.items[*slot];
    if (!process->name || (header->pid >= 0 && header->pid == header->tid))
        process->name =
            builder_string_attribute(builder, TEXT("process.executable.name"), header->command);
    return process->resource;
}

static const struct event *find_event(struct reader *reader, const struct perf_header *header)
{
    uint32_t *slot = map_slot(reader->arena, &reader->event_index, hash_text(header->event));
    if (!builder_check(reader->builder, slot))
        return NULL;
    if (*slot == MAP_ABSENT) {
        struct text name = perf_event_name(header->event);
        struct event event = {
            .spelling = text_copy(reader->arena, header->event),
            .is_clock = text_is(name, "cpu-clock") || text_is(name, "task-clock"),
            .has_periods = header->period >= 0,
            .period = header->period,
        };
        *slot = (uint32_t)reader->events.count;
        if (!builder_check(reader->builder,
                           event.spelling.data &&
                               batch_intern(reader->builder->batch, name, &event.name) &&
                               vector_push(reader->arena, &reader->events, event)))
            return NULL;
    }
    return &reader->events.items[*slot];
}

static void close_sample(struct reader *reader)
{
    struct builder *builder = reader->builder;
    if (reader->is_open && (reader->is_sure || reader->stack.count)) {
        uint32_t stack =
            builder_stack(builder, (struct indices){reader->stack.items, reader->stack.count});
        builder_observe(builder, reader->profile, stack, reader->context, reader->value,
                        reader->time);
    }
    reader->is_open = reader->has_call_graph = reader->is_on_trial = false;
    reader->stack.count = 0;
}

static void open_sample(struct reader *reader, const struct perf_header *header, bool is_sure)
{
    struct builder *builder = reader->builder;
    const struct event *event = find_event(reader, header);
    if (!event)
        return;
    struct builder_type type = {
        .resource = find_resource(reader, header),
        .type = event->spelling,
        .unit = TEXT("count"),
        .shape = header->time < 0 ? SHAPE_SUMS : SHAPE_EVENTS,
    };
    /* Periods of an unknown event have no unit, so its samples are counted. */
    bool is_weighed = event->has_periods && (type.type.size || builder->origin->sample_type.size);
    if (!type.type.size && builder->origin->sample_type.size)
        type.unit = type.type;
    else if (!type.type.size)
        type.type = TEXT("samples");
    if (event->is_clock && is_weighed) {
        type.unit = type.period_unit = TEXT("nanoseconds");
        type.period_type = TEXT("cpu");
        type.period = event->period;
    }
    uint32_t attributes[3] = {0};
    attributes[0] = builder_string_attribute(builder, TEXT("thread.name"), header->command);
    if (header->tid >= 0)
        attributes[1] = builder_integer_attribute(builder, TEXT("thread.id"), header->tid);
    if (header->cpu >= 0)
        attributes[2] = builder_integer_attribute(builder, TEXT("cpu.logical_number"), header->cpu);

    reader->is_open = true;
    reader->is_sure = is_sure;
    reader->profile = builder_profile(builder, &type);
    reader->context =
        builder_context(builder, (struct indices){attributes, ARRAY_SIZE(attributes)}, NULL);
    reader->value = is_weighed ? MAX(header->period, 0) : 1;
    reader->time = header->time;
    if (header->time >= 0) {
        reader->first = MIN(reader->first, header->time);
        reader->last = MAX(reader->last, header->time);
    }
    add_frame(reader, text_trim(header->rest)); /* unless it is a tracepoint's fields */
}

/* A call graph starts with the frame that the header may have too. */
static bool add_to_call_graph(struct reader *reader, struct text line)
{
    size_t count = reader->stack.count;
    if (!reader->has_call_graph)
        reader->stack.count = 0;
    if (!add_frame(reader, text_trim(line))) {
        reader->stack.count = count;
        return false;
    }
    reader->lines.skipped -= reader->is_on_trial;
    reader->is_on_trial = false;
    reader->has_call_graph = true;
    return true;
}

/* False if it is no part of a sample. */
static bool read_line(struct reader *reader, struct text line)
{
    struct perf_header header = {0};
    bool is_sure = !text_starts_with(line, "\t") && perf_parse_header(line, &header);
    if (is_sure && text_starts_with(text_trim(header.rest), "PERF_RECORD_")) {
        close_sample(reader); /* what --show-task-events and its like add */
        return true;
    }
    if (is_sure && (header.time >= 0 || !reader->has_call_graph || !is_indented(line))) {
        close_sample(reader);
        open_sample(reader, &header, true);
        return true;
    }
    if (is_indented(line)) {
        /* With -F ip,sym a sample has no header. */
        if (!reader->is_open && !reader->is_sure && text_starts_with(line, "\t")) {
            perf_parse_header(TEXT(""), &header);
            open_sample(reader, &header, false);
        }
        return reader->is_open && (add_to_call_graph(reader, line) || add_source(reader, line));
    }
    /* A line that has only a command and ids is a header unless the others have more. */
    if (reader->is_sure)
        return false;
    close_sample(reader);
    open_sample(reader, &header, false);
    reader->is_on_trial = !reader->stack.count;
    return !reader->is_on_trial;
}

static void name_processes(struct reader *reader)
{
    struct builder *builder = reader->builder;
    vector_each (process, &reader->processes) {
        uint32_t attributes[2] = {process->name};
        if (process->pid >= 0)
            attributes[1] = builder_integer_attribute(builder, TEXT("process.pid"), process->pid);
        builder_describe(builder, process->resource,
                         (struct indices){attributes, ARRAY_SIZE(attributes)});
    }
}

/* `cycles:ppp` becomes `cycles`, unless that would make two events one. Of perf's two clocks, one
 * counts. */
static void name_events(struct reader *reader, size_t first_profile)
{
    struct batch *batch = reader->builder->batch;
    struct map uses = {0};
    bool has_cpu_clock = false;
    vector_each (event, &reader->events) {
        has_cpu_clock |= text_is(batch_string(batch, event->name), "cpu-clock");
        uint32_t *count = map_slot(reader->arena, &uses, map_key(event->name, 0));
        if (!builder_check(reader->builder, count))
            return;
        *count = *count == MAP_ABSENT ? 1 : *count + 1;
    }
    for (size_t i = first_profile; i < batch->profiles.count; i++) {
        struct profile *profile = &batch->profiles.items[i];
        uint32_t *type = &profile->sample_type.type;
        uint32_t index = map_get(&reader->event_index, hash_text(batch_string(batch, *type)));
        if (index != MAP_ABSENT &&
            map_get(&uses, map_key(reader->events.items[index].name, 0)) == 1)
            *type = reader->events.items[index].name;
        if (has_cpu_clock && text_is(batch_string(batch, *type), "task-clock"))
            builder_check(reader->builder, batch_append_attribute(batch, &profile->attributes,
                                                                  TEXT(ATTRIBUTE_SECONDARY),
                                                                  value_of_string(TEXT("true"))));
    }
}

struct error *perf_read(struct builder *builder, struct lines lines)
{
    struct batch *batch = builder->batch;
    struct reader reader = {
        .builder = builder, .arena = batch->arena, .lines = lines, .first = INT64_MAX};
    size_t bytes = 0, first_profile = batch->profiles.count;
    for (struct text line; !builder->error;) {
        builder_fail(builder, lines_next(&reader.lines, &line));
        if (!line.data)
            break;
        bytes += line.size + TEXT_REDUNDANCY / 16;
        builder_charge(builder, bytes / TEXT_REDUNDANCY);
        bytes %= TEXT_REDUNDANCY;
        line = without_end_space(line);
        if (!line.size && !reader.is_sure)
            close_sample(&reader);
        else if (!line.size || is_comment(line))
            continue;
        else if (read_line(&reader, line))
            reader.used++;
        else
            lines_skip(&reader.lines, line);
    }
    close_sample(&reader);
    name_processes(&reader);
    map_clear(reader.arena, &reader.frames);
    if (!builder->error)
        builder_fail(builder,
                     lines_report(&reader.lines, batch, reader.used, "a sample or a frame"));

    bool is_timed = reader.first <= reader.last;
    struct error *err = builder_finish(builder, REVISION_PERF, is_timed ? reader.first : 0,
                                       is_timed ? saturating_add(reader.last, 1) : 0);
    if (!err)
        name_events(&reader, first_profile);
    return err ? err : builder_take_error(builder);
}
