/* The calls that say what there is: types, labels, their values and their combinations. */
#include "server/api/api.h"
#include "server/pyroscope/handlers.h"
#include "server/pyroscope/read/selector.h"
#include "storage/summary/blocks.h"

#include <ctype.h>

/* Profiles with the same labels, under one of their types. */
struct listing {
    struct type_id id;
    struct labels labels;
};

typedef VECTOR(struct listing) listing_vector;
typedef VECTOR(struct label) label_vector;

static struct error *read_selector(struct arena *arena, const ProtobufCBinaryData *matchers,
                                   size_t count, int64_t start, int64_t end,
                                   struct selector *selector)
{
    struct error *err = selector_init(selector, arena, start, end);
    for (size_t i = 0; i < count && !err; i++)
        err = selector_add_matchers(selector, text_of_bytes(matchers[i]));
    return err;
}

/* With the labels of `options.by`, or with all of them. */
static struct error *list(struct request *request, struct selector *selector, bool all_labels,
                          listing_vector *listings)
{
    struct error *err;
    struct arena *arena = request->arena;
    struct query query = request_query(request);
    struct label_sets sets;
    if (!all_labels && !vector_push(arena, &selector->options.by, TEXT(ATTRIBUTE_PYROSCOPE_NAME)))
        return arena_error(arena);
    if ((err = query_label_sets(&query, &selector->options, &sets)))
        return err;

    type_id_vector ids = {0};
    vector_each (set, &sets.rows) {
        ids.count = 0;
        if ((err = type_id_list(arena, set, &ids)))
            return err;
        vector_each (id, &ids) {
            bool accepted;
            if ((err = selector_accepts(selector, id, &accepted)))
                return err;
            if (accepted && !vector_push(arena, listings, (struct listing){*id, set->labels}))
                return arena_error(arena);
        }
    }
    return NULL;
}

static struct text value_of(const struct listing *listing, struct text name)
{
    enum type_label of_type = type_label_find(name);
    if (of_type < TYPE_LABEL_COUNT)
        return listing->id.labels[of_type];
    vector_each (label, &listing->labels)
        if (text_equal(label->key, label_key(name)))
            return label->value;
    return TEXT("");
}

/* Sorts, and keeps one of each run of equal items. Returns how many are left. */
static size_t sort_distinct(void *items, size_t count, size_t size,
                            int (*compare)(const void *, const void *))
{
    vector_sort_items(items, count, size, compare);
    char *bytes = items;
    size_t kept = count > 0;
    for (size_t i = 1; i < count; i++)
        if (compare(bytes + (kept - 1) * size, bytes + i * size))
            memmove(bytes + kept++ * size, bytes + i * size, size);
    return kept;
}

#define SORT_DISTINCT(vector, compare)                                                             \
    ((vector)->count =                                                                             \
         sort_distinct((vector)->items, (vector)->count, sizeof(*(vector)->items), compare))

static int compare_types(const void *a, const void *b)
{
    const struct listing *first = a, *second = b;
    return text_compare(first->id.labels[TYPE_WHOLE_ID], second->id.labels[TYPE_WHOLE_ID]);
}

static int compare_keys(const void *a, const void *b)
{
    return text_compare(((const struct label *)a)->key, ((const struct label *)b)->key);
}

static int compare_label_sets(const void *a, const void *b)
{
    const struct labels *first = a, *second = b;
    for (size_t i = 0; i < MIN(first->count, second->count); i++) {
        int order = compare_keys(&first->items[i], &second->items[i]);
        if (order || (order = text_compare(first->items[i].value, second->items[i].value)))
            return order;
    }
    return (first->count > second->count) - (first->count < second->count);
}

/* One listing for each type. */
static struct error *list_types(struct request *request, struct selector *selector,
                                listing_vector *types)
{
    struct error *err = list(request, selector, false, types);
    SORT_DISTINCT(types, compare_types);
    return err;
}

/* The label that this client can use for an attribute. Grafana by default writes names into
 * selectors without quotes, so it gets `k8s_pod_name`, which the engine resolves. Empty if there is
 * no such name; `data` is NULL on failure. */
static struct text label_for(const struct request *request, struct text key)
{
    const char *accept = request_header(request, "Accept");
    if (!key.size || (accept && strstr(accept, "allow-utf8-labelnames=true")))
        return key.size ? key : TEXT("");
    return isdigit((unsigned char)key.data[0]) ? TEXT("")
                                               : key_with_underscores(request->arena, key);
}

/* The labels that every profile has besides its attributes. False on failure. */
static bool add_derived_names(struct arena *arena, text_vector *names)
{
    for (int i = 0; i < TYPE_LABEL_COUNT; i++)
        if (!vector_push(arena, names, text_of(type_label_names[i])))
            return false;
    return vector_push(arena, names, TEXT("__service_name__"));
}

static struct error *reply_names(struct request *request, text_vector *names)
{
    SORT_DISTINCT(names, text_compare_items);
    Pyroscope__NamesResponse reply = PYROSCOPE__NAMES_RESPONSE__INIT;
    if (!(reply.names = arena_array(request->arena, names->count, sizeof(*reply.names))))
        return arena_error(request->arena);
    vector_each (name, names)
        if (name->size)
            reply.names[reply.n_names++] = bytes_of_text(*name);
    return connect_reply(request, &reply.base);
}

struct error *pyroscope_profile_types(struct request *request)
{
    struct error *err;
    Pyroscope__ProfileTypesRequest *asked;
    struct selector selector;
    listing_vector types = {0};
    if ((err = connect_read(request, &pyroscope__profile_types_request__descriptor, &asked)) ||
        (err = selector_init(&selector, request->arena, asked->start, asked->end)) ||
        (err = list_types(request, &selector, &types)))
        return err;

    Pyroscope__ProfileTypesResponse reply = PYROSCOPE__PROFILE_TYPES_RESPONSE__INIT;
    reply.profile_types =
        connect_messages(request->arena, &pyroscope__profile_type__descriptor, types.count);
    if (!reply.profile_types)
        return arena_error(request->arena);
    vector_each (type, &types) {
        Pyroscope__ProfileType *out = reply.profile_types[reply.n_profile_types++];
        out->id = bytes_of_text(type->id.labels[TYPE_WHOLE_ID]);
        out->name = bytes_of_text(type->id.labels[TYPE_NAME]);
        out->sample_type = bytes_of_text(type->id.labels[TYPE_SAMPLE_TYPE]);
        out->sample_unit = bytes_of_text(type->id.labels[TYPE_SAMPLE_UNIT]);
        out->period_type = bytes_of_text(type->id.labels[TYPE_PERIOD_TYPE]);
        out->period_unit = bytes_of_text(type->id.labels[TYPE_PERIOD_UNIT]);
    }
    return connect_reply(request, &reply.base);
}

/* Of one type, or of all if it is NULL. */
static struct error *add_label_names(struct request *request, const struct selector *selector,
                                     const struct type_id *type, text_vector *names)
{
    struct error *err;
    struct query query = request_query(request);
    struct query_options options = selector->options;
    struct names keys;
    options.selection.matchers = (struct matchers){0};
    vector_each (matcher, &selector->options.selection.matchers)
        if (!vector_push(request->arena, &options.selection.matchers, *matcher))
            return arena_error(request->arena);
    if ((type && (err = type_id_select(request->arena, type, &options.selection))) ||
        (err = query_attributes(&query, &options, &keys)) || keys.summary.empty)
        return err;
    vector_each (key, &keys.items) {
        struct text name = label_for(request, *key);
        if (!name.data || !vector_push(request->arena, names, name))
            return arena_error(request->arena);
    }
    return add_derived_names(request->arena, names) ? NULL : arena_error(request->arena);
}

struct error *pyroscope_label_names(struct request *request)
{
    struct error *err;
    Pyroscope__LabelNamesRequest *asked;
    struct selector selector;
    if ((err = connect_read(request, &pyroscope__label_names_request__descriptor, &asked)) ||
        (err = read_selector(request->arena, asked->matchers, asked->n_matchers, asked->start,
                             asked->end, &selector)))
        return err;

    text_vector names = {0};
    listing_vector types = {0};
    err = selector.of_type.count ? list_types(request, &selector, &types)
                                 : add_label_names(request, &selector, NULL, &names);
    for (size_t i = 0; i < types.count && !err; i++)
        err = add_label_names(request, &selector, &types.items[i].id, &names);
    return err ? err : reply_names(request, &names);
}

static struct error *find_values(struct request *request, struct selector *selector,
                                 struct text name, text_vector *values)
{
    struct error *err;
    listing_vector listings = {0};
    ProtobufCBinaryData label = bytes_of_text(name);
    if ((err = selector_group_by(selector, &label, 1)) ||
        (err = list(request, selector, false, &listings)))
        return err;
    vector_each (listing, &listings)
        if (!vector_push(request->arena, values, value_of(listing, name)))
            return arena_error(request->arena);
    return NULL;
}

struct error *pyroscope_label_values(struct request *request)
{
    struct error *err;
    Pyroscope__LabelValuesRequest *asked;
    struct selector selector;
    text_vector values = {0};
    if ((err = connect_read(request, &pyroscope__label_values_request__descriptor, &asked)) ||
        (err = read_selector(request->arena, asked->matchers, asked->n_matchers, asked->start,
                             asked->end, &selector)) ||
        (err = find_values(request, &selector, text_of_bytes(asked->name), &values)))
        return err;
    return reply_names(request, &values);
}

/* The older API, for which a profile's name is its whole type. */
struct error *pyroscope_list_label_values(struct request *request)
{
    struct error *err;
    struct selector selector;
    text_vector values = {0};
    struct text label = text_of(request_parameter(request, "label"));
    if (!label.size)
        return error_new(ERROR_USAGE, "the parameter label is needed");
    if (text_is(label, type_label_names[TYPE_NAME]))
        label = text_of(type_label_names[TYPE_WHOLE_ID]);
    if ((err = selector_init(&selector, request->arena, 0, 0)) ||
        (err = find_values(request, &selector, label, &values)))
        return err;

    SORT_DISTINCT(&values, text_compare_items);
    SCOPED(json_deinit) struct json json;
    json_init(&json, api_reply(request, TABLE_JSON));
    json_begin_array(&json);
    vector_each (value, &values)
        if (value->size)
            json_text(&json, *value);
    json_end_array(&json);
    return NULL;
}

/* Those of `names` that the listing has, and with `all` its attributes. False on failure. */
static bool collect_labels(struct request *request, const struct listing *listing,
                           const text_vector *names, bool all, struct labels *collected)
{
    label_vector labels = {.capacity = names->count + listing->labels.count};
    if (!(labels.items = arena_array(request->arena, labels.capacity, sizeof(*labels.items))))
        return false;
    vector_each (name, names) {
        struct label label = {*name, value_of(listing, *name)};
        if (label.value.size)
            labels.items[labels.count++] = label;
    }
    for (size_t i = 0; all && i < listing->labels.count; i++) {
        const struct label *attribute = &listing->labels.items[i];
        struct label label = {label_for(request, attribute->key), attribute->value};
        if (!label.key.data)
            return false;
        /* Where a label of that very name exists, a selector finds that one. */
        bool is_own_name = text_equal(label.key, attribute->key);
        bool is_hidden = is_own_name ? type_label_find(label.key) < TYPE_LABEL_COUNT
                                     : value_of(listing, label.key).size;
        if (label.key.size && label.value.size && !is_hidden)
            labels.items[labels.count++] = label;
    }
    SORT_DISTINCT(&labels, compare_keys);
    *collected = (struct labels){labels.items, labels.count};
    return true;
}

struct error *pyroscope_series(struct request *request)
{
    struct error *err;
    struct arena *arena = request->arena;
    Pyroscope__SeriesRequest *asked;
    struct selector selector;
    listing_vector listings = {0};
    if ((err = connect_read(request, &pyroscope__series_request__descriptor, &asked)) ||
        (err = read_selector(arena, asked->matchers, asked->n_matchers, asked->start, asked->end,
                             &selector)) ||
        (err = selector_group_by(&selector, asked->label_names, asked->n_label_names)) ||
        (err = list(request, &selector, !asked->n_label_names, &listings)))
        return err;

    text_vector names = {0};
    VECTOR(struct labels) sets = {0};
    bool ok = vector_extend(arena, &sets, listings.count) &&
              (asked->n_label_names || add_derived_names(arena, &names));
    for (size_t i = 0; ok && i < asked->n_label_names; i++)
        ok = vector_push(arena, &names, text_of_bytes(asked->label_names[i]));
    for (size_t i = 0; ok && i < listings.count; i++)
        ok = collect_labels(request, &listings.items[i], &names, !asked->n_label_names,
                            &sets.items[i]);
    if (!ok)
        return arena_error(arena);
    SORT_DISTINCT(&sets, compare_label_sets);

    Pyroscope__SeriesResponse reply = PYROSCOPE__SERIES_RESPONSE__INIT;
    if (!(reply.labels_set = connect_messages(arena, &pyroscope__labels__descriptor, sets.count)))
        return arena_error(arena);
    vector_each (set, &sets) {
        Pyroscope__Labels *out = reply.labels_set[reply.n_labels_set];
        if (!(out->labels = connect_labels(arena, *set)))
            return arena_error(arena);
        out->n_labels = set->count;
        reply.n_labels_set += set->count > 0;
    }
    return connect_reply(request, &reply.base);
}

struct error *pyroscope_profile_stats(struct request *request)
{
    struct error *err;
    Pyroscope__Empty *asked;
    struct reader *reader;
    struct reader_summary summary;
    int64_t earliest, latest;
    if ((err = connect_read(request, &pyroscope__empty__descriptor, &asked)) ||
        (err = request_reader(request, &reader)) || (err = reader_begin(reader)) ||
        (err = reader_summarize(reader, &summary)) ||
        (err = history_extent(reader_database(reader), &earliest, &latest)))
        return err;
    if (summary.profiles) {
        earliest = MIN(earliest, summary.earliest);
        latest = MAX(latest, summary.latest);
    }
    Pyroscope__ProfileStatsResponse reply = PYROSCOPE__PROFILE_STATS_RESPONSE__INIT;
    if ((reply.data_ingested = earliest <= latest)) {
        reply.oldest_profile_time = earliest / MILLISECOND;
        reply.newest_profile_time = latest / MILLISECOND;
    }
    return connect_reply(request, &reply.base);
}
