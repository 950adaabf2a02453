#include "server/scrape/file_sd.h"

#include <yaml.h>

#define MOST_LABELS 128

/* The first event that does not belong in a list ends the reading, so that neither deep nesting nor
 * aliases can make it slow. */
struct reading {
    yaml_parser_t parser;
    yaml_event_t event;
    struct target_list *list;
};

struct group {
    string_vector addresses;
    VECTOR(struct label) labels;
    const char *scheme, *service;
    size_t service_rank, line;
};

static struct error *expected(const struct reading *reading, const char *what)
{
    return error_new(ERROR_USAGE, "line %zu: expected %s", reading->event.start_mark.line + 1,
                     what);
}

static struct error *advance(struct reading *reading)
{
    const yaml_parser_t *parser = &reading->parser;
    yaml_event_delete(&reading->event);
    if (yaml_parser_parse(&reading->parser, &reading->event))
        return reading->event.type == YAML_ALIAS_EVENT ? expected(reading, "a value, not an alias")
                                                       : NULL;
    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory();
    return error_new(ERROR_USAGE, "line %zu: it is neither JSON nor YAML: %s",
                     parser->problem_mark.line + 1, parser->problem);
}

static bool is_at(const struct reading *reading, yaml_event_type_t type)
{
    return reading->event.type == type;
}

/* Until the next event. */
static struct text scalar_of(const struct reading *reading)
{
    return (struct text){(const char *)reading->event.data.scalar.value,
                         reading->event.data.scalar.length};
}

static bool is_at_null(const struct reading *reading)
{
    return is_at(reading, YAML_SCALAR_EVENT) &&
           reading->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!scalar_of(reading).size || text_is(scalar_of(reading), "null") ||
            text_is(scalar_of(reading), "~"));
}

static struct error *copy_scalar(struct reading *reading, const char *what, struct text *copy)
{
    struct arena *arena = &reading->list->arena;
    if (!is_at(reading, YAML_SCALAR_EVENT))
        return expected(reading, what);
    *copy = text_copy(arena, is_at_null(reading) ? TEXT("") : text_trim(scalar_of(reading)));
    return copy->data ? NULL : arena_error(arena);
}

static struct error *read_addresses(struct reading *reading, struct group *group)
{
    struct error *err;
    if (!is_at(reading, YAML_SEQUENCE_START_EVENT))
        return is_at_null(reading) ? NULL : expected(reading, "a list of targets");
    while (!(err = advance(reading)) && !is_at(reading, YAML_SEQUENCE_END_EVENT)) {
        struct text address = {0};
        if ((err = copy_scalar(reading, "HOST:PORT or a URL", &address)))
            return err;
        if (!vector_push(&reading->list->arena, &group->addresses, address.data))
            return arena_error(&reading->list->arena);
    }
    return err;
}

/* False on failure. */
static bool add_label(struct arena *arena, struct group *group, struct label label)
{
    static const char *const names_of_service[] = {"job", "service_name", "service.name"};
    for (size_t rank = group->service_rank; rank < ARRAY_SIZE(names_of_service); rank++) {
        if (text_is(label.key, names_of_service[rank])) {
            group->service = label.value.data;
            group->service_rank = rank;
        }
    }
    if (text_is(label.key, "__scheme__"))
        group->scheme = label.value.data;
    /* As in Prometheus, those with two underscores are instructions. */
    return text_starts_with(label.key, "__") || text_is(label.key, "service_name") ||
           text_is(label.key, "service.name") || vector_push(arena, &group->labels, label);
}

static struct error *read_labels(struct reading *reading, struct group *group)
{
    struct error *err;
    if (!is_at(reading, YAML_MAPPING_START_EVENT))
        return is_at_null(reading) ? NULL : expected(reading, "labels, as NAME: VALUE");
    while (!(err = advance(reading)) && !is_at(reading, YAML_MAPPING_END_EVENT)) {
        struct label label = {0};
        if ((err = copy_scalar(reading, "the name of a label", &label.key)) ||
            (err = advance(reading)) ||
            (err = copy_scalar(reading, "the value of a label", &label.value)))
            return err;
        if (label.key.size && label.value.size && !add_label(&reading->list->arena, group, label))
            return arena_error(&reading->list->arena);
        if (group->labels.count > MOST_LABELS)
            return error_new(ERROR_TOO_LARGE, "line %zu: a group has more than %d labels",
                             group->line, MOST_LABELS);
    }
    return err;
}

static struct error *add_targets(struct target_list *list, const struct group *group)
{
    vector_each (address, &group->addresses) {
        struct target target = {.labels = {group->labels.items, group->labels.count}};
        const char *url = strstr(*address, "://")
                              ? *address
                              : arena_printf(&list->arena, "%s://%s", group->scheme, *address);
        struct error *err = url ? pprof_program_parse(&list->arena, url, &target.program)
                                : arena_error(&list->arena);
        target.program.service = group->service;
        if (err || (err = target_list_add(list, target)))
            return error_wrap(err, "target %td of the group in line %zu",
                              address - group->addresses.items + 1, group->line);
    }
    return NULL;
}

static struct error *read_group(struct reading *reading)
{
    static const char *const members = "a group with the keys targets and labels";
    struct error *err;
    struct group group = {.scheme = "http", .line = reading->event.start_mark.line + 1};
    if (!is_at(reading, YAML_MAPPING_START_EVENT))
        return expected(reading, members);
    while (!(err = advance(reading)) && !is_at(reading, YAML_MAPPING_END_EVENT)) {
        struct text key = is_at(reading, YAML_SCALAR_EVENT) ? scalar_of(reading) : TEXT("");
        bool is_targets = text_is(key, "targets");
        if (!is_targets && !text_is(key, "labels"))
            return expected(reading, members);
        if ((err = advance(reading)) ||
            (err = (is_targets ? read_addresses : read_labels)(reading, &group)))
            return err;
    }
    return err ? err : add_targets(reading->list, &group);
}

static struct error *read_document(struct reading *reading)
{
    struct error *err = advance(reading);
    if (err || is_at_null(reading))
        return err;
    if (!is_at(reading, YAML_SEQUENCE_START_EVENT))
        return expected(reading, "a list, such as [{\"targets\": [\"HOST:PORT\"]}]");
    while (!(err = advance(reading)) && !is_at(reading, YAML_SEQUENCE_END_EVENT) &&
           !(err = read_group(reading)))
        continue;
    return err;
}

struct error *file_sd_parse(struct text contents, struct target_list *list)
{
    struct error *err;
    struct reading reading = {.list = list};
    if (!yaml_parser_initialize(&reading.parser))
        return error_no_memory();
    yaml_parser_set_input_string(&reading.parser,
                                 (const unsigned char *)(contents.size ? contents.data : ""),
                                 contents.size);
    while (!(err = advance(&reading)) && !is_at(&reading, YAML_STREAM_END_EVENT))
        if (is_at(&reading, YAML_DOCUMENT_START_EVENT) && (err = read_document(&reading)))
            break;
    yaml_event_delete(&reading.event);
    yaml_parser_delete(&reading.parser);
    return err;
}
