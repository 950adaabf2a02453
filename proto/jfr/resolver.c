#include "proto/jfr/reader.h"

#include <ctype.h>
#include <endian.h>

/* Toward the limit, a byte stands for this many that are read in the chunk. */
#define READING_COST 16

static struct arena *arena_of(const struct jfr_resolver *resolver)
{
    return resolver->builder->batch->arena;
}

/* Many records may refer to one large constant, so reading counts toward the limit. */
static bool charge_reading(struct jfr_resolver *resolver)
{
    size_t bytes = resolver->chunk->bytes_read;
    resolver->chunk->bytes_read %= READING_COST;
    return builder_charge(resolver->builder, bytes / READING_COST);
}

struct text jfr_resolve_text(struct jfr_resolver *resolver, const struct jfr_record *record,
                             unsigned field)
{
    struct text text = jfr_text(resolver->chunk, record, field, arena_of(resolver));
    builder_check(resolver->builder, !arena_of(resolver)->failure);
    return charge_reading(resolver) ? text : (struct text){0};
}

static struct text text_named(struct jfr_resolver *resolver, const struct jfr_record *record,
                              const char *name)
{
    return jfr_resolve_text(resolver, record, jfr_field_of(record->type, name));
}

struct text jfr_class_name(struct jfr_resolver *resolver, const struct jfr_record *record,
                           unsigned field)
{
    struct jfr_record class;
    jfr_follow(resolver->chunk, record, field, &class);
    return text_named(resolver, &class, "name");
}

static uint32_t remember(struct jfr_resolver *resolver, struct map *map, struct hash key,
                         uint32_t value)
{
    return builder_check(resolver->builder, map_put(arena_of(resolver), map, key, value)) ? value
                                                                                          : 0;
}

static size_t position_of(struct text text, const char *part)
{
    const char *found = text.size ? memmem(text.data, text.size, part, strlen(part)) : NULL;
    return found ? (size_t)(found - text.data) : text.size;
}

/* The JVM numbers the classes that it generates, or names them after their address. That differs in
 * each run, and would keep the stacks of two processes from ever adding up. */
static struct text without_serial_number(struct text class)
{
    static const char *const kept[] = {"$$Lambda", "/GeneratedMethodAccessor",
                                       "/GeneratedConstructorAccessor",
                                       "$$EnhancerBySpringCGLIB$$"};
    static const char *const addresses[] = {"+0x", ".0x", "/0x"};
    for (size_t i = 0; i < ARRAY_SIZE(kept); i++) {
        size_t end = position_of(class, kept[i]) + strlen(kept[i]);
        if (end < class.size && !(i == 0 && isalpha((unsigned char)class.data[end])))
            class.size = end;
    }
    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
        class.size = position_of(class, addresses[i]);
    return class;
}

static void append_class(struct buffer *name, struct text class, char separator)
{
    class = without_serial_number(class);
    char *at = buffer_extend(name, class.size);
    for (size_t i = 0; at && i < class.size; i++)
        at[i] = class.data[i] == '/' ? separator : class.data[i];
}

static struct buffer *start_name(struct jfr_resolver *resolver)
{
    resolver->name.arena = arena_of(resolver);
    resolver->name.size = 0;
    return &resolver->name;
}

static struct text finish_name(struct jfr_resolver *resolver)
{
    struct text name = buffer_text(&resolver->name);
    return builder_check(resolver->builder, name.data) ? name : (struct text){0};
}

/* As in Java's source: `[[I` is int[][]. */
static struct text spell_class(struct jfr_resolver *resolver, struct text class)
{
    static const char codes[] = "BCDFIJSZ";
    static const char *const primitives[] = {"byte", "char", "double", "float",
                                             "int",  "long", "short",  "boolean"};
    size_t dimensions = 0;
    for (; text_starts_with(class, "["); dimensions++)
        class = (struct text){class.data + 1, class.size - 1};
    const char *code =
        class.size == 1 ? memchr(codes, class.data[0], ARRAY_SIZE(primitives)) : NULL;
    if (dimensions && code)
        class = text_of(primitives[code - codes]);
    else if (dimensions && text_starts_with(class, "L") && text_ends_with(class, ";"))
        class = (struct text){class.data + 1, class.size - 2};
    struct buffer *name = start_name(resolver);
    append_class(name, class, '.');
    while (dimensions--)
        buffer_append_string(name, "[]");
    return finish_name(resolver);
}

struct frame_layout {
    unsigned method, line, type;
};

/* The location of a frame's method, with no line. */
static uint32_t add_method(struct jfr_resolver *resolver, const struct jfr_record *record,
                           const struct frame_layout *layout)
{
    struct jfr_record method;
    jfr_follow(resolver->chunk, record, layout->method, &method);
    struct text class = jfr_class_name(resolver, &method, jfr_field_of(method.type, "type"));
    struct text type = jfr_resolve_text(resolver, record, layout->type);
    struct builder_frame frame = {.name = text_named(resolver, &method, "name")};

    /* To the JDK, a Java method that is declared `native` is "Native". */
    if (text_is(type, "Kernel")) {
        frame.type = FRAME_TYPE_KERNEL;
    } else if (resolver->has_c_frames && (text_is(type, "Native") || text_is(type, "C++"))) {
        frame.type = FRAME_TYPE_NATIVE;
        frame.binary = class;
    } else {
        frame.type = FRAME_TYPE_JVM;
        struct buffer *name = start_name(resolver);
        append_class(name, class, resolver->labels ? '/' : '.');
        buffer_append_string(name, class.size && frame.name.size ? "." : "");
        buffer_append_text(name, frame.name);
        frame.name = finish_name(resolver);
    }
    frame.name = frame.name.size ? frame.name : TEXT(UNKNOWN_FRAME);
    return builder_location(resolver->builder, &frame);
}

static uint32_t find_location(struct jfr_resolver *resolver, const struct jfr_record *frame,
                              const struct frame_layout *layout)
{
    int32_t line = MAX((int32_t)frame->values[layout->line], 0);
    uint64_t method = frame->values[layout->method], type = frame->values[layout->type];
    struct hash key = map_key(method, type << 32 | (uint32_t)line);
    uint32_t location = map_get(&resolver->locations, key);
    if (location != MAP_ABSENT)
        return location;
    struct hash method_key = map_key(method, type);
    if ((location = map_get(&resolver->methods, method_key)) == MAP_ABSENT)
        location =
            remember(resolver, &resolver->methods, method_key, add_method(resolver, frame, layout));
    return remember(resolver, &resolver->locations, key,
                    builder_location_at(resolver->builder, location, TEXT(""), line));
}

static void push_index(struct jfr_resolver *resolver, uint32_t index)
{
    builder_check(resolver->builder, vector_push(arena_of(resolver), &resolver->indices, index));
}

static struct indices pushed(const struct jfr_resolver *resolver)
{
    return (struct indices){resolver->indices.items, resolver->indices.count};
}

uint32_t jfr_stack(struct jfr_resolver *resolver, const struct jfr_record *event,
                   const struct jfr_layout *layout)
{
    struct hash key = map_key(event->values[layout->stack], 0);
    uint32_t stack = map_get(&resolver->stacks, key);
    if (stack != MAP_ABSENT)
        return stack;

    struct jfr_record trace, frame;
    struct jfr_cursor frames;
    const struct jfr_type *type;
    jfr_follow(resolver->chunk, event, layout->stack, &trace);
    resolver->is_any_truncated |= jfr_number(&trace, "truncated");
    size_t depth = jfr_open_array(resolver->chunk, &trace, "frames", &frames, &type);
    struct frame_layout fields = {jfr_field_of(type, "method"), jfr_field_of(type, "lineNumber"),
                                  jfr_field_of(type, "type")};
    resolver->indices.count = 0;
    while (depth-- && !resolver->builder->error && !resolver->chunk->fault) {
        jfr_read_record(&frames, type, &frame);
        push_index(resolver, find_location(resolver, &frame, &fields));
    }
    charge_reading(resolver);
    return remember(resolver, &resolver->stacks, key,
                    builder_stack(resolver->builder, pushed(resolver)));
}

static void push_string(struct jfr_resolver *resolver, struct text key, struct text value)
{
    push_index(resolver, builder_string_attribute(resolver->builder, key, value));
}

static void push_thread(struct jfr_resolver *resolver, const struct jfr_record *event,
                        unsigned field)
{
    struct jfr_record thread;
    jfr_follow(resolver->chunk, event, field, &thread);
    struct text name = text_named(resolver, &thread, "javaName");
    push_string(resolver, TEXT("thread.name"),
                name.size ? name : text_named(resolver, &thread, "osName"));
    int64_t id = (int64_t)jfr_number(&thread, "osThreadId"); /* a virtual thread has none */
    if (id > 0)
        push_index(resolver, builder_integer_attribute(resolver->builder, TEXT("thread.id"), id));
}

struct link_ids {
    uint64_t trace[2], span; /* big-endian */
};

/* Older agents put the ids among the labels. */
static void push_labels(struct jfr_resolver *resolver, uint64_t context, struct link_ids *ids)
{
    struct text rest = jfr_labels_of(resolver->labels, context);
    resolver->chunk->bytes_read += rest.size;
    for (struct label label; jfr_labels_next(resolver->labels, &rest, &label);) {
        uint64_t id[2];
        size_t size = link_id_size(label.key);
        if (size && label.value.size == 2 * size && text_from_hex(label.value, id))
            memcpy(size == sizeof(ids->span) ? &ids->span : ids->trace, id, size);
        else if (label.key.size)
            push_string(resolver, label.key, label.value);
    }
}

static struct text id_text(const void *id, size_t size)
{
    struct text text = {id, size};
    return text_is_all_zero(text) ? (struct text){0} : text;
}

uint32_t jfr_context(struct jfr_resolver *resolver, const struct jfr_record *event,
                     const struct jfr_layout *layout, const char *class_key, bool with_state)
{
    const uint64_t *values = event->values;
    struct {
        uint64_t thread, state, class, context, span_name;
        const char *class_key;
        struct link_ids ids;
    } parts = {
        .thread = values[layout->thread],
        .state = with_state ? values[layout->state] + 1 : 0,
        .class = class_key ? values[layout->class] : 0,
        .context = values[layout->context_id],
        .span_name = values[layout->span_name],
        .class_key = class_key,
        .ids = {{htobe64(values[layout->trace_id_high]), htobe64(values[layout->trace_id_low])},
                htobe64(values[layout->span_id])},
    };
    struct hash key = hash_bytes(&parts, sizeof(parts), 0);
    uint32_t context = map_get(&resolver->contexts, key);
    if (context != MAP_ABSENT)
        return context;

    resolver->indices.count = 0;
    push_thread(resolver, event, layout->thread);
    if (with_state)
        push_string(resolver, TEXT("thread.state"),
                    jfr_resolve_text(resolver, event, layout->state));
    if (class_key)
        push_string(resolver, text_of(class_key),
                    spell_class(resolver, jfr_class_name(resolver, event, layout->class)));
    if (resolver->labels && parts.context)
        push_labels(resolver, parts.context, &parts.ids);
    if (resolver->labels && parts.span_name)
        push_string(resolver, TEXT("span_name"),
                    jfr_labels_string(resolver->labels, parts.span_name));
    charge_reading(resolver);
    struct link link = {id_text(parts.ids.trace, sizeof(parts.ids.trace)),
                        id_text(&parts.ids.span, sizeof(parts.ids.span))};
    return remember(resolver, &resolver->contexts, key,
                    builder_context(resolver->builder, pushed(resolver), &link));
}
