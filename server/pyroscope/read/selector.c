#include "server/pyroscope/read/selector.h"

#include <ctype.h>

#define MAX_GROUP_BY 64

struct text label_key(struct text label)
{
    return text_is(label, "__service_name__") ? TEXT("service_name") : label;
}

struct hash hash_texts(const struct text *texts, size_t count)
{
    struct hash hash = {0};
    for (size_t i = 0; i < count; i++)
        hash = hash_bytes(texts[i].data, texts[i].size, hash.low ^ hash.high);
    return hash;
}

struct error *selector_init(struct selector *selector, struct arena *arena, int64_t start,
                            int64_t end)
{
    *selector = (struct selector){.arena = arena, .options = query_options_default()};
    selector->options.limit = 0;
    selector->options.selection.estimate = ESTIMATE_IF_SLOW;
    if (end && start > end)
        return error_new(ERROR_USAGE, "the time range starts after it ends");
    if (start)
        selector->options.selection.from = saturating_multiply(start, MILLISECOND);
    if (end)
        selector->options.selection.to = saturating_multiply(saturating_add(end, 1), MILLISECOND);
    return NULL;
}

struct error *selector_add_matchers(struct selector *selector, struct text matchers)
{
    struct matchers parsed = {0}, *of_attributes = &selector->options.selection.matchers;
    struct error *err = matchers_parse(selector->arena, matchers, &parsed);
    if (err)
        return err;
    if (parsed.count + of_attributes->count + selector->of_type.count >= MATCHERS_MAX)
        return error_new(ERROR_USAGE, "at most %d matchers are allowed", MATCHERS_MAX - 1);

    vector_each (matcher, &parsed) {
        bool is_of_type = type_label_find(matcher->key) < TYPE_LABEL_COUNT;
        matcher->key = label_key(matcher->key);
        if (!vector_push(selector->arena, is_of_type ? &selector->of_type : of_attributes,
                         *matcher))
            return arena_error(selector->arena);
    }
    return NULL;
}

struct error *selector_accepts(const struct selector *selector, const struct type_id *id,
                               bool *accepted)
{
    *accepted = true;
    vector_each (matcher, &selector->of_type) {
        struct error *err =
            matcher_test(matcher, id->labels[type_label_find(matcher->key)], accepted);
        if (err || !*accepted)
            return err;
    }
    return NULL;
}

struct error *selector_set_type(struct selector *selector, struct text id)
{
    struct error *err;
    struct selection *selection = &selector->options.selection;
    bool accepted;
    if ((err = type_id_parse(selector->arena, id, &selector->type)) ||
        (err = selector_accepts(selector, &selector->type, &accepted)))
        return err;
    if (accepted)
        return type_id_select(selector->arena, &selector->type, selection);

    /* Every profile has a service name, so this selects none. */
    struct matcher nameless = {TEXT("service_name"), TEXT(""), MATCHER_EQUAL};
    return vector_push(selector->arena, &selection->matchers, nameless)
               ? NULL
               : arena_error(selector->arena);
}

struct error *selector_init_typed(struct selector *selector, struct arena *arena, struct text id,
                                  struct text matchers, int64_t start, int64_t end)
{
    struct error *err;
    if ((err = selector_init(selector, arena, start, end)) ||
        (err = selector_add_matchers(selector, matchers)))
        return err;
    return selector_set_type(selector, id);
}

/* A pattern for just these names. */
static struct text exactly(struct arena *arena, const ProtobufCBinaryData *names, size_t count)
{
    struct buffer pattern = {.arena = arena};
    buffer_append_string(&pattern, "^(?:");
    for (size_t i = 0; i < count; i++) {
        buffer_append_string(&pattern, i ? "|" : "");
        for (size_t at = 0; at < names[i].len; at++) {
            buffer_append_string(&pattern, ispunct(names[i].data[at]) ? "\\" : "");
            buffer_append(&pattern, &names[i].data[at], 1);
        }
    }
    buffer_append_string(&pattern, ")\\z");
    return buffer_text(&pattern);
}

static bool add_pattern(struct arena *arena, text_vector *patterns, struct text pattern)
{
    return pattern.data && vector_push(arena, patterns, pattern);
}

static bool add_regexes(struct arena *arena, text_vector *patterns,
                        const ProtobufCBinaryData *regexes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!add_pattern(arena, patterns, regexes[i].len ? text_of_bytes(regexes[i]) : TEXT("^")))
            return false;
    return true;
}

static bool add_frame_filter(struct arena *arena, const Pyroscope__FrameFilter *filter,
                             struct selection *selection)
{
    for (size_t i = 0; i < filter->n_include_function_names; i++)
        if (!add_pattern(arena, &selection->search,
                         exactly(arena, &filter->include_function_names[i], 1)))
            return false;
    size_t excluded = filter->n_exclude_function_names;
    return (!excluded || add_pattern(arena, &selection->exclude,
                                     exactly(arena, filter->exclude_function_names, excluded))) &&
           add_regexes(arena, &selection->search, filter->include_function_name_regexes,
                       filter->n_include_function_name_regexes) &&
           add_regexes(arena, &selection->exclude, filter->exclude_function_name_regexes,
                       filter->n_exclude_function_name_regexes);
}

static bool has_unknown_fields(const Pyroscope__StackSelector *stacks)
{
    unsigned count = stacks->base.n_unknown_fields;
    for (size_t i = 0; i < stacks->n_call_site; i++)
        count += stacks->call_site[i]->base.n_unknown_fields;
    return count || (stacks->go_pgo && stacks->go_pgo->base.n_unknown_fields) ||
           (stacks->frame_filter && stacks->frame_filter->base.n_unknown_fields);
}

struct error *selector_set_stacks(struct selector *selector, const Pyroscope__StackSelector *stacks)
{
    struct selection *selection = &selector->options.selection;
    if (!stacks)
        return NULL;
    if (has_unknown_fields(stacks))
        return error_new(ERROR_UNSUPPORTED,
                         "the stack trace selector has a field that is not known here");
    /* By the protocol, go_pgo takes the place of the call site. */
    for (size_t i = 0; !stacks->go_pgo && i < stacks->n_call_site; i++)
        if (!vector_push(selector->arena, &selection->prefix,
                         text_of_bytes(stacks->call_site[i]->name)))
            return arena_error(selector->arena);
    if (stacks->frame_filter && !add_frame_filter(selector->arena, stacks->frame_filter, selection))
        return arena_error(selector->arena);
    return NULL;
}

struct error *selector_check_sides(const struct selector *left, const struct selector *right)
{
    if (text_equal(left->type.labels[TYPE_WHOLE_ID], right->type.labels[TYPE_WHOLE_ID]))
        return NULL;
    return error_new(ERROR_USAGE, "both sides of a diff must have the same profile type");
}

struct error *selector_set_step(struct selector *selector, int64_t start, int64_t end,
                                double seconds)
{
    if (!(seconds >= 0.001 && seconds <= 1e9))
        return error_new(ERROR_USAGE, "the step must be from 0.001 to 1e9 seconds");
    if (start < 0 || end <= 0 || end >= INT64_MAX / MILLISECOND)
        return error_new(ERROR_USAGE, "start and end must be Unix times in milliseconds");
    struct query_options *options = &selector->options;
    int64_t step = (int64_t)(seconds * 1000 + 0.5), last_point = end - (end - start) % step;
    options->step = step * MILLISECOND;
    options->origin = options->selection.from = (start - step + 1) * MILLISECOND;
    options->selection.to = (last_point + 1) * MILLISECOND;
    return NULL;
}

Pyroscope__LabelPair **selector_group_labels(const struct selector *selector,
                                             const ProtobufCBinaryData *names, size_t count,
                                             const struct text *values, size_t *found)
{
    VECTOR(struct label) labels = {0};
    for (size_t i = 0; i < count; i++) {
        struct label label = {.key = text_of_bytes(names[i])};
        enum type_label of_type = type_label_find(label.key);
        if (of_type < TYPE_LABEL_COUNT)
            label.value = selector->type.labels[of_type];
        for (size_t by = 0; by < selector->options.by.count; by++)
            if (text_equal(selector->options.by.items[by], label_key(label.key)))
                label.value = values[by];
        if (label.value.size && !vector_push(selector->arena, &labels, label))
            return NULL;
    }
    *found = labels.count;
    return connect_labels(selector->arena, (struct labels){labels.items, labels.count});
}

struct error *selector_group_by(struct selector *selector, const ProtobufCBinaryData *labels,
                                size_t count)
{
    text_vector *by = &selector->options.by;
    if (count > MAX_GROUP_BY)
        return error_new(ERROR_USAGE, "at most %d labels can be asked for", MAX_GROUP_BY);
    for (size_t i = 0; i < count; i++) {
        struct text key = label_key(text_of_bytes(labels[i]));
        if (!key.size || !text_is_clean(key))
            return error_new(ERROR_USAGE, "a label's name must be UTF-8, and not empty");
        bool is_known = type_label_find(key) < TYPE_LABEL_COUNT;
        vector_each (known, by)
            is_known |= text_equal(*known, key);
        if (!is_known && !vector_push(selector->arena, by, key))
            return arena_error(selector->arena);
    }
    return NULL;
}
