#include "server/pyroscope/selector.h"

#define MAX_GROUP_BY 64

struct text label_key(struct text label)
{
    return text_is(label, "__service_name__") ? TEXT("service_name") : label;
}

struct error *selector_init(struct selector *selector, struct arena *arena, int64_t start,
                            int64_t end)
{
    *selector = (struct selector){.arena = arena, .options = query_options_default()};
    selector->options.limit = 0;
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

struct error *selector_set_stacks(struct selector *selector, const Pyroscope__StackSelector *stacks)
{
    for (size_t i = 0; stacks && i < stacks->n_call_site; i++)
        if (!vector_push(selector->arena, &selector->options.selection.prefix,
                         text_of_bytes(stacks->call_site[i]->name)))
            return arena_error(selector->arena);
    return NULL;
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
