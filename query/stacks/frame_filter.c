#include "query/stacks/frame_filter.h"

#include "query/engine/names.h"

static bool proceed(void *context, const char *what, uint64_t count)
{
    const struct query *query = ((struct frame_filter *)context)->query;
    return !query->proceed || query->proceed(query->context, what, count);
}

static struct error *compile_watched(struct frame_filter *filter, const char *what,
                                     struct text pattern, enum regex_anchoring anchoring,
                                     struct regex **regex)
{
    struct session *session = filter->naming->session;
    struct error *err = regex_compile(&session->arena, pattern, anchoring, regex);
    if (!err)
        regex_set_watch(*regex, (struct regex_watch){proceed, filter});
    return error_wrap(err, "%s", what);
}

static struct error *compile(struct frame_filter *filter, const char *what, struct text pattern,
                             enum regex_anchoring anchoring, struct regex **regex)
{
    *regex = NULL;
    return pattern.size ? compile_watched(filter, what, pattern, anchoring, regex) : NULL;
}

static struct error *compile_all(struct frame_filter *filter, const char *what,
                                 const text_vector *patterns, regex_vector *regexes)
{
    struct arena *arena = &filter->naming->session->arena;
    vector_each (pattern, patterns) {
        struct regex *regex;
        struct error *err = compile_watched(filter, what, *pattern, REGEX_ANYWHERE, &regex);
        if (err)
            return err;
        if (!vector_push(arena, regexes, regex))
            return arena_error(arena);
    }
    return NULL;
}

struct error *frame_filter_init(struct frame_filter *filter, struct naming *naming,
                                const struct selection *selection, struct text function,
                                bool off_cpu)
{
    *filter = (struct frame_filter){naming, naming->session->query, .function = function,
                                    .off_cpu = off_cpu};
    size_t requirements = selection->focus.count + selection->search.count;
    if (MAX(requirements, selection->exclude.count) > MAX_REQUIREMENTS)
        return error_new(ERROR_USAGE, "a selection takes at most %d patterns for its frames",
                         MAX_REQUIREMENTS);
    filter->requirements = (uint32_t)((UINT64_C(1) << requirements) - 1);
    struct error *err;
    if ((err = compile_all(filter, "focus", &selection->focus, &filter->focus)) ||
        (err = compile(filter, "ignore", selection->ignore, REGEX_ANYWHERE, &filter->ignore)) ||
        (err = compile_all(filter, "search", &selection->search, &filter->search)) ||
        (err = compile_all(filter, "exclude", &selection->exclude, &filter->exclude)))
        return err;
    return compile(filter, "hide", selection->hide, REGEX_ANYWHERE, &filter->hide);
}

struct error *frame_filter_set_rule(struct frame_filter *filter, struct drop_rule rule)
{
    if (filter->drop || rule.drop.size)
        filter->of_frame.count = 0;
    filter->drop = NULL;
    struct error *err = compile(filter, "keep_frames", rule.keep, REGEX_WHOLE, &filter->keep);
    return err ? err : compile(filter, "drop_frames", rule.drop, REGEX_WHOLE, &filter->drop);
}

struct error *frame_filter_extend(struct frame_filter *filter)
{
    struct session *session = filter->naming->session;
    if (!vector_extend(&session->arena, &filter->of_frame, session->cache->frames.count) ||
        !vector_extend(&session->arena, &filter->of_string, session->cache->strings.count))
        return session_error(session);
    if (filter->requirements &&
        (!vector_extend(&session->arena, &filter->met, filter->of_frame.count) ||
         !vector_extend(&session->arena, &filter->met_by_string, filter->of_string.count)))
        return session_error(session);
    return naming_extend(filter->naming);
}

static struct error *match(struct regex *regex, struct text text, enum frame_flag flag,
                           uint8_t *flags)
{
    bool matched = false;
    struct error *err = regex ? regex_match(regex, text, &matched) : NULL;
    *flags |= matched ? flag : 0;
    return err;
}

/* Sets a bit, from `first` on, for each of them that matches. */
static struct error *match_all(const regex_vector *regexes, struct text text, size_t first,
                               uint32_t *bits)
{
    for (size_t i = 0; i < regexes->count; i++) {
        bool matched;
        struct error *err = regex_match(regexes->items[i], text, &matched);
        if (err)
            return err;
        *bits |= (uint32_t)matched << (first + i);
    }
    return NULL;
}

static struct error *match_string(struct frame_filter *filter, uint32_t string, uint8_t *flags,
                                  uint32_t *met)
{
    uint8_t *known = &filter->of_string.items[string];
    uint32_t none = 0, *own = filter->requirements ? &filter->met_by_string.items[string] : &none;
    struct error *err;
    if (string && !*known) {
        struct text text = cache_string(filter->naming->session->cache, string);
        *known = FRAME_KNOWN;
        if ((err = match_all(&filter->focus, text, 0, own)) ||
            (err = match(filter->ignore, text, FRAME_IGNORED, known)) ||
            (err = match(filter->hide, text, FRAME_HIDDEN, known)))
            return err;
    }
    *flags |= *known;
    *met |= *own;
    return NULL;
}

static struct error *match_rule(struct frame_filter *filter, struct text name, uint8_t *flags)
{
    uint8_t dropped = 0, kept = 0;
    name = name_without_arguments(name);
    struct error *err = match(filter->drop, name, FRAME_DROPPED, &dropped);
    if (!err && dropped)
        err = match(filter->keep, name, FRAME_DROPPED, &kept);
    *flags |= dropped & ~kept;
    return err;
}

struct error *frame_filter_meet(struct frame_filter *filter, uint32_t frame)
{
    struct naming *naming = filter->naming;
    const struct cache *cache = naming->session->cache;
    const struct frame_entry *entry = &cache->frames.items[frame];
    uint8_t flags = FRAME_KNOWN;
    uint32_t met = 0, excluded = 0;
    struct error *err = naming_meet(naming, frame);
    if (filter->focus.count || filter->ignore || filter->hide) {
        const uint32_t strings[] = {entry->name, entry->stable_name, entry->file, entry->binary};
        for (size_t i = 0; !err && i < ARRAY_SIZE(strings); i++)
            err = match_string(filter, strings[i], &flags, &met);
    }
    if (!err && filter->drop && entry->named)
        err = match_rule(filter, cache_string(cache, entry->name), &flags);
    if (!err && filter->drop && entry->stable_name != entry->name)
        err = match_rule(filter, cache_string(cache, entry->stable_name), &flags);
    if (err)
        return err;
    struct text shown = naming->names.items[symbol_of(naming, frame)];
    if (!(flags & FRAME_HIDDEN) &&
        ((err = match_all(&filter->search, shown, filter->focus.count, &met)) ||
         (err = match_all(&filter->exclude, shown, 0, &excluded))))
        return err;
    flags |= (met ? FRAME_REQUIRED : 0) | (excluded ? FRAME_IGNORED : 0);
    if (met)
        filter->met.items[frame] = met;

    /* A program may have a schedule() of its own. */
    if (filter->off_cpu && name_is_scheduler(cache_string(cache, entry->stable_name)) &&
        (!entry->type || text_is(cache_string(cache, entry->type), "kernel")))
        flags |= FRAME_SCHEDULER;
    if (filter->function.size && !(flags & FRAME_HIDDEN) && text_equal(shown, filter->function))
        flags |= FRAME_WANTED;
    filter->of_frame.items[frame] = flags;
    return NULL;
}

struct error *frame_filter_meet_all(struct frame_filter *filter)
{
    struct error *err = NULL;
    if (filter->requirements || filter->ignore || filter->hide || filter->exclude.count ||
        filter->drop)
        return NULL;
    for (uint32_t frame = 0; !err && frame < filter->of_frame.count; frame++)
        if (!filter->of_frame.items[frame])
            err = frame_filter_meet(filter, frame);
    return err;
}
