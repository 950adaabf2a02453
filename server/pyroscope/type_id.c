#include "server/pyroscope/type_id.h"

#include "base/buffer.h"

#include <ctype.h>

/* Stands for a colon within a part, as in the perf event `sched:sched_switch`. */
#define COLON "%3A"

const char *const type_label_names[TYPE_LABEL_COUNT] = {
    "__profile_type__", ATTRIBUTE_PYROSCOPE_NAME, "__type__",
    "__unit__",         "__period_type__",        "__period_unit__",
};

/* The ids by which Grafana knows these kinds. */
static const struct {
    const char *kind, *id;
} whole_kinds[] = {
    {"cpu", "process_cpu:cpu:nanoseconds:cpu:nanoseconds"},
    {"wall", "wall:wall:nanoseconds:wall:nanoseconds"},
    {"off_cpu", "off_cpu:off_cpu:nanoseconds::"},
};

enum type_label type_label_find(struct text name)
{
    enum type_label label = 0;
    while (label < TYPE_LABEL_COUNT && !text_is(name, type_label_names[label]))
        label++;
    return label;
}

struct text type_default_name(const struct profile_type *type)
{
    struct text sample = type->sample_type, period = type->period_type;
    enum kind kind = type_kind(sample);
    if (kind == KIND_ALLOC || kind == KIND_INUSE || text_is(period, "space"))
        return TEXT("memory");
    if (text_is(sample, "wall"))
        return sample;
    if (text_is(sample, "cpu") || text_is(period, "cpu"))
        return TEXT("process_cpu");
    return period.size ? period : sample.size ? sample : TEXT("unknown");
}

/* Appends `text`, with `new` in place of each `old`. */
static void append_replacing(struct buffer *buffer, struct text text, const char *old,
                             const char *new)
{
    for (const char *at; text.size && (at = memmem(text.data, text.size, old, strlen(old)));) {
        size_t before = at - text.data, used = before + strlen(old);
        buffer_append(buffer, text.data, before);
        buffer_append_string(buffer, new);
        text = (struct text){text.data + used, text.size - used};
    }
    buffer_append_text(buffer, text);
}

/* Fills in what follows from the five parts. */
static struct error *complete(struct arena *arena, struct type_id *id)
{
    struct buffer whole = {.arena = arena};
    for (int part = TYPE_NAME; part < TYPE_LABEL_COUNT; part++) {
        buffer_append_string(&whole, part == TYPE_NAME ? "" : ":");
        append_replacing(&whole, id->labels[part], ":", COLON);
    }
    id->labels[TYPE_WHOLE_ID] = buffer_text(&whole);
    id->kind = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(whole_kinds); i++)
        if (text_is(id->labels[TYPE_WHOLE_ID], whole_kinds[i].id))
            id->kind = whole_kinds[i].kind;
    return buffer_error(&whole);
}

struct error *type_id_parse(struct arena *arena, struct text text, struct type_id *id)
{
    size_t colons = 0;
    for (size_t i = 0; i < text.size; i++)
        colons += text.data[i] == ':';
    if (colons != 4 && colons != 5) /* old clients add ":delta" */
        return error_new(ERROR_USAGE, "'%.*s' is not a profile type; one is %s",
                         TEXT_ARGS(text_truncate(text, 200)), whole_kinds[0].id);

    for (int part = TYPE_NAME; part < TYPE_LABEL_COUNT; part++) {
        struct buffer plain = {.arena = arena};
        append_replacing(&plain, text_cut(&text, ':'), COLON, ":");
        if (!(id->labels[part] = text_mend(arena, buffer_text(&plain))).data || plain.failed)
            return arena_error(arena);
    }
    return complete(arena, id);
}

struct error *type_id_list(struct arena *arena, const struct label_set *set, type_id_vector *ids)
{
    struct error *err;
    struct type_id id = {0};
    struct text name = set->lock_side;
    vector_each (label, &set->labels)
        if (text_is(label->key, ATTRIBUTE_PYROSCOPE_NAME))
            name = label->value;
    if (!vector_reserve(arena, ids, 2))
        return arena_error(arena);

    for (size_t i = 0; i < ARRAY_SIZE(whole_kinds); i++) {
        if (!set->timed || !text_is(set->kind, whole_kinds[i].kind))
            continue;
        if ((err = type_id_parse(arena, text_of(whole_kinds[i].id), &id)))
            return err;
        ids->items[ids->count++] = id;
        /* Grafana shows the name and the sample type, so a second entry must differ in those. */
        if (!name.size || (text_equal(name, id.labels[TYPE_NAME]) &&
                           text_equal(set->type.sample_type, id.labels[TYPE_SAMPLE_TYPE])))
            return NULL;
    }

    id.labels[TYPE_NAME] = name.size ? name : type_default_name(&set->type);
    id.labels[TYPE_SAMPLE_TYPE] = set->type.sample_type;
    id.labels[TYPE_SAMPLE_UNIT] = set->type.sample_unit;
    id.labels[TYPE_PERIOD_TYPE] = set->type.period_type;
    id.labels[TYPE_PERIOD_UNIT] = set->type.period_unit;
    if ((err = complete(arena, &id)))
        return err;
    ids->items[ids->count++] = id;
    return NULL;
}

/* A pattern for `name`, or nothing. Its `data` is NULL on failure. */
static struct text name_or_none(struct arena *arena, struct text name)
{
    struct buffer pattern = {.arena = arena};
    for (size_t i = 0; i < name.size; i++) {
        buffer_append_string(&pattern, ispunct((unsigned char)name.data[i]) ? "\\" : "");
        buffer_append(&pattern, &name.data[i], 1);
    }
    buffer_append_string(&pattern, "|");
    return buffer_text(&pattern);
}

struct error *type_id_select(struct arena *arena, const struct type_id *id,
                             struct selection *selection)
{
    selection->unit = id->labels[TYPE_SAMPLE_UNIT];
    if (id->kind) {
        selection->type = text_of(id->kind);
        return NULL;
    }

    struct profile_type type = {id->labels[TYPE_SAMPLE_TYPE], id->labels[TYPE_SAMPLE_UNIT],
                                id->labels[TYPE_PERIOD_TYPE], id->labels[TYPE_PERIOD_UNIT]};
    struct matcher named = {TEXT(ATTRIBUTE_PYROSCOPE_NAME), id->labels[TYPE_NAME], MATCHER_EQUAL};
    /* Go's lock profiles that came by another way have no name, but are told apart all the same. */
    bool is_lock = lock_side_named(named.value) && type_is_go_lock(type.sample_type);
    selection->type = is_lock ? named.value : selection->type;
    if (is_lock || text_equal(named.value, type_default_name(&type))) {
        named.op = MATCHER_REGEX;
        named.value = name_or_none(arena, named.value);
    }
    selection->exact_type = arena_copy(arena, &type, sizeof(type));
    if (!selection->exact_type || !named.value.data ||
        !vector_push(arena, &selection->matchers, named))
        return arena_error(arena);
    return NULL;
}
