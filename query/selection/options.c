#include "query/selection/options.h"

#include "base/units.h"
#include "config/moment.h"

#include <strings.h>

#define DEFAULT_BUCKETS 200
#define DEFAULT_NODES 8192
#define MAX_GROUP_KEYS 16

static_assert(OPTION_BASE_HIDE - OPTION_BASE_SELECT == OPTION_HIDE - OPTION_SELECT,
              "each option of a selection has a twin for the base");

struct query_options query_options_default(void)
{
    struct selection everything = {.from = INT64_MIN, .to = INT64_MAX};
    return (struct query_options){.selection = everything,
                                  .base = everything,
                                  .now = clock_unix(),
                                  .nodes = DEFAULT_NODES,
                                  .buckets = DEFAULT_BUCKETS,
                                  .per = PER_CHOSEN,
                                  .fail_over = -1};
}

const char *per_name(enum per per)
{
    static const char *const names[] = {"profile", "second", "total", "mean", "share"};
    assert(per < ARRAY_SIZE(names));
    return names[per];
}

bool selection_filters_frames(const struct selection *selection)
{
    return selection->focus.count || selection->ignore.size || selection->hide.size ||
           selection->search.count || selection->exclude.count || selection->prefix.count;
}

bool selection_has_ids(const struct selection *selection)
{
    return selection->trace_ids.count || selection->span_ids.count || selection->profile_ids.count;
}

bool selection_is_everything(const struct selection *selection)
{
    return !selection->matchers.count && !selection->type.size && !selection->exact_type &&
           selection->from == INT64_MIN && selection->to == INT64_MAX &&
           !selection_has_ids(selection) && !selection_filters_frames(selection);
}

/* Takes hex, also with the hyphens of a UUID, and several with commas between them. */
static struct error *add_ids(struct arena *arena, struct text list, text_vector *ids)
{
    while (list.size) {
        struct text typed = text_trim(text_cut(&list, ','));
        char *digits = arena_alloc(arena, typed.size);
        size_t count = 0;
        if (!digits)
            return arena_error(arena);
        for (size_t i = text_starts_with(typed, "0x") ? 2 : 0; i < typed.size; i++)
            if (typed.data[i] != '-')
                digits[count++] = typed.data[i];
        if (!count || !text_from_hex((struct text){digits, count}, digits))
            return error_new(ERROR_USAGE, "'%.*s' is not an id: pairs of hexadecimal digits",
                             TEXT_ARGS(text_truncate(typed, 80)));
        if (ids->count == SELECTION_MAX_IDS)
            return error_new(ERROR_USAGE, "a selection takes at most %d ids of a sort",
                             SELECTION_MAX_IDS);
        if (!vector_push(arena, ids, (struct text){digits, count / 2}))
            return arena_error(arena);
    }
    return NULL;
}

/* SQL gives an option only once, so each line is a pattern. */
static struct error *add_patterns(struct arena *arena, struct text lines, text_vector *patterns)
{
    while (lines.size) {
        struct text pattern = text_cut(&lines, '\n');
        if (pattern.size && !vector_push(arena, patterns, pattern))
            return arena_error(arena);
    }
    return NULL;
}

static struct error *set_selection(struct arena *arena, struct selection *selection,
                                   enum option_id id, struct text value, int64_t now)
{
    switch (id) {
    case OPTION_SELECT:
        return matchers_parse(arena, value, &selection->matchers);
    case OPTION_FROM:
        return parse_moment(value, now, &selection->from);
    case OPTION_TO:
        return parse_moment(value, now, &selection->to);
    case OPTION_TRACE:
        return add_ids(arena, value, &selection->trace_ids);
    case OPTION_SPAN:
        return add_ids(arena, value, &selection->span_ids);
    case OPTION_PROFILE:
        return add_ids(arena, value, &selection->profile_ids);
    case OPTION_TYPE:
        selection->type = text_trim(value);
        break;
    case OPTION_UNIT:
        selection->unit = text_is(value, "ns") ? TEXT("nanoseconds") : text_trim(value);
        break;
    case OPTION_FOCUS:
        return add_patterns(arena, value, &selection->focus);
    case OPTION_IGNORE:
        selection->ignore = value;
        break;
    case OPTION_SEARCH:
        return add_patterns(arena, value, &selection->search);
    case OPTION_HIDE:
        selection->hide = value;
        break;
    default:
        break;
    }
    return NULL;
}

/* `offset` is 0, or what leads to the base's options. */
static struct error *read_selection(const struct options *given, int offset, int64_t now,
                                    struct selection *selection)
{
    for (enum option_id id = OPTION_SELECT; id <= OPTION_HIDE; id++) {
        enum option_id row = id + offset;
        bool is_time = id == OPTION_FROM || id == OPTION_TO;
        bool has_times =
            options_given(given, OPTION_FROM + offset) || options_given(given, OPTION_TO + offset);
        if (!(is_time ? has_times : options_given(given, row)))
            row = id;
        vector_each (value, options_all(given, row)) {
            struct error *err = set_selection(given->arena, selection, id, text_of(*value), now);
            if (err)
                return error_wrap(err, "%s", option_table[row].name);
        }
    }
    if (options_given(given, OPTION_ESTIMATE))
        selection->estimate = (enum estimate)options_integer(given, OPTION_ESTIMATE);
    selection->timestamped |= options_flag(given, OPTION_TIMESTAMPED);
    if (selection->from > selection->to)
        return error_new(ERROR_USAGE, "the time range ends (%s) before it begins (%s)",
                         format_time(selection->to).text, format_time(selection->from).text);
    return NULL;
}

static struct error *read_base(const struct options *given, struct query_options *options)
{
    bool any = false;
    for (enum option_id id = OPTION_BASE_SELECT; id <= OPTION_BASE_HIDE; id++)
        any |= options_given(given, id);
    if (!any)
        return NULL;
    options->has_base = true;
    struct selection *base = &options->base;
    struct error *err =
        read_selection(given, OPTION_BASE_SELECT - OPTION_SELECT, options->now, base);
    /* "--base-from -2h --from -1h" compares two periods, rather than a period with a part of it. */
    if (options_given(given, OPTION_BASE_FROM) && !options_given(given, OPTION_BASE_TO) &&
        base->from < options->selection.from)
        base->to = options->selection.from;
    return err;
}

static struct error *read_lists(const struct options *given, struct query_options *options)
{
    struct arena *arena = given->arena;
    vector_each (value, options_all(given, OPTION_BY)) {
        for (struct text rest = text_of(*value); rest.size;) {
            struct text key = text_mend(arena, text_trim(text_cut(&rest, ',')));
            if (!key.data || (key.size && !vector_push(arena, &options->by, key)))
                return arena_error(arena);
            if (options->by.count > MAX_GROUP_KEYS)
                return error_new(ERROR_USAGE, "by takes at most %d attributes", MAX_GROUP_KEYS);
        }
    }
    vector_each (value, options_all(given, OPTION_ROOT))
        if (!vector_push(arena, &options->root, text_of(*value)))
            return arena_error(arena);
    return NULL;
}

struct error *query_options_read(const struct options *given, struct query_options *options)
{
    if (options_given(given, OPTION_LIMIT))
        options->limit = (size_t)options_integer(given, OPTION_LIMIT);
    if (options_given(given, OPTION_NODES))
        options->nodes = (size_t)options_integer(given, OPTION_NODES);
    if (options_given(given, OPTION_STEP))
        options->step = options_integer(given, OPTION_STEP);
    if (options_given(given, OPTION_SECONDS))
        options->seconds = (size_t)options_integer(given, OPTION_SECONDS);
    if (options_given(given, OPTION_SORT))
        options->sort_by_total = options_integer(given, OPTION_SORT);
    if (options_given(given, OPTION_GRANULARITY))
        options->granularity = (enum granularity)options_integer(given, OPTION_GRANULARITY);
    if (options_given(given, OPTION_FUNCTION))
        options->function = text_of(options_text(given, OPTION_FUNCTION));
    if (options_given(given, OPTION_KEY))
        options->key = text_of(options_text(given, OPTION_KEY));
    if (options_given(given, OPTION_FAIL_OVER) &&
        (options->fail_over = options_number(given, OPTION_FAIL_OVER)) < 0)
        return error_new(ERROR_USAGE, "fail-over takes percentage points, from 0 to 100");
    options->raw_names |= options_flag(given, OPTION_RAW_NAMES);
    options->dismissed |= options_flag(given, OPTION_DISMISSED);
    options->inverted |= options_flag(given, OPTION_INVERTED);
    options->normalize |= options_flag(given, OPTION_NORMALIZE);
    if (options_given(given, OPTION_PER))
        options->per = (enum per)options_integer(given, OPTION_PER);
    if (options->normalize && options->per != PER_CHOSEN)
        return error_new(ERROR_USAGE, "per compares costs and normalize shares; take one of them");

    struct error *err;
    if ((err = read_lists(given, options)) ||
        (err = read_selection(given, 0, options->now, &options->selection)))
        return err;
    options->selection.is_zoomed = options->base.is_zoomed = options->root.count;
    return read_base(given, options);
}

struct error *query_options_set(struct arena *arena, struct query_options *options,
                                const char *name, struct text value)
{
    static const struct option_set accepted = {
        GROUP_SELECTION,
        {OPTION_BY, OPTION_LIMIT, OPTION_SORT, OPTION_GRANULARITY, OPTION_RAW_NAMES,
         OPTION_FUNCTION, OPTION_KEY, OPTION_INVERTED, OPTION_NODES, OPTION_ROOT, OPTION_STEP,
         OPTION_PER, OPTION_NORMALIZE, OPTION_FAIL_OVER}};
    struct options given = options_in(arena, &accepted);
    struct error *err = options_set(&given, text_of(name), value);
    return err ? err : query_options_read(&given, options);
}
