#include "config/options.h"

#include "base/output/table.h"
#include "base/units.h"

#include <ctype.h>

const struct option_row option_table[OPTION_COUNT] = {
#define OPTION(id, row_name, row_type, row_argument, ...)                                          \
    [OPTION_##id] = {                                                                              \
        .name = row_name, .type = TYPE_##row_type, .argument = row_argument, .help = __VA_ARGS__},
#include "config/options.def"
#undef OPTION
};

bool option_set_has(const struct option_set *set, enum option_id id)
{
    for (size_t i = 0; i < ARRAY_SIZE(set->ids) && set->ids[i]; i++)
        if (set->ids[i] == id)
            return true;
    return option_table[id].groups & set->groups;
}

static int fold(char character)
{
    return character == '_' ? '-' : tolower((unsigned char)character);
}

static size_t common_prefix(struct text typed, const char *name)
{
    size_t size = 0;
    while (size < typed.size && name[size] && fold(typed.data[size]) == fold(name[size]))
        size++;
    return size;
}

enum option_id option_find(const struct option_set *set, struct text name)
{
    for (enum option_id id = 1; id < OPTION_COUNT; id++)
        if (strlen(option_table[id].name) == name.size &&
            common_prefix(name, option_table[id].name) == name.size && option_set_has(set, id))
            return id;
    return OPTION_NONE;
}

bool name_is_near(struct text typed, const char *name)
{
    size_t size = strlen(name), shorter = MIN(size, typed.size), same = common_prefix(typed, name);
    if (same == shorter && same >= 3)
        return true;
    for (size_t back = 1;
         same < shorter && fold(typed.data[typed.size - back]) == name[size - back]; back++)
        same++;
    return same >= 2 && MAX(size, typed.size) - same <= (size > 3 ? 2 : 1);
}

struct error *option_unknown(const struct option_set *set, const char *what, const char *prefix,
                             struct text name)
{
    name = text_truncate(name, 80);
    for (enum option_id id = 1; id < OPTION_COUNT; id++)
        if (option_set_has(set, id) && name_is_near(name, option_table[id].name))
            return error_new(ERROR_USAGE, "unknown %s '%s%.*s'; did you mean '%s%s'?", what, prefix,
                             TEXT_ARGS(name), prefix, option_table[id].name);
    return error_new(ERROR_USAGE, "unknown %s '%s%.*s'", what, prefix, TEXT_ARGS(name));
}

static struct error *parse_choice(const char *choices, struct text value, int64_t *index)
{
    struct text rest = text_of(choices);
    for (*index = 0; rest.size; ++*index)
        if (text_equal(text_cut(&rest, '|'), text_trim(value)))
            return NULL;
    value = text_truncate(value, 80);
    return error_new(ERROR_USAGE, "'%.*s' is not one of %s", TEXT_ARGS(value), choices);
}

static struct error *parse_value(const struct option_row *row, struct text value, int64_t *number)
{
    struct error *err = NULL;
    bool flag = false;
    switch (row->type) {
    case TYPE_TEXT:
        break;
    case TYPE_FLAG:
        if (row->stronger && text_is(text_trim(value), row->stronger)) {
            *number = 2;
            return NULL;
        }
        err = parse_boolean(value, &flag);
        break;
    case TYPE_INTEGER:
        return parse_integer(value, number);
    case TYPE_NUMBER:
        err = parse_number(value, &(double){0});
        break;
    case TYPE_SIZE:
        return parse_size(value, number);
    case TYPE_DURATION:
        return parse_duration(value, number);
    case TYPE_CHOICE:
        return parse_choice(row->argument, value, number);
    }
    *number = flag;
    return err;
}

/* For what is in the table, or was checked when it was set. */
static int64_t known_value(const struct option_row *row, const char *value)
{
    int64_t number = 0;
    struct error *err = value ? parse_value(row, text_of(value), &number) : NULL;
    assert(!err);
    return number;
}

static struct error *check_value(const struct option_row *row, struct text value)
{
    struct error *err;
    int64_t number;
    if (memchr(value.data, 0, value.size))
        return error_new(ERROR_USAGE, "its value holds a NUL character");
    if ((err = parse_value(row, value, &number)))
        return err;
    if (number < known_value(row, row->least) && (number || !row->zero_is_off))
        return error_new(ERROR_USAGE, "'%.*s' is less than %s", TEXT_ARGS(value),
                         row->least ? row->least : "0");
    if (row->most && number > known_value(row, row->most))
        return error_new(ERROR_USAGE, "'%.*s' is more than %s", TEXT_ARGS(value), row->most);
    return NULL;
}

struct error *options_add(struct options *options, enum option_id id, struct text value)
{
    struct error *err;
    const struct option_row *row = &option_table[id];
    if (!value.size && row->type != TYPE_FLAG)
        return NULL;
    if (!value.size)
        value = TEXT("true");
    if ((err = check_value(row, value)))
        return err;
    if (!row->repeatable)
        options->values[id].count = 0;
    const char *copy = text_copy(options->arena, value).data;
    if (!copy || !vector_push(options->arena, &options->values[id], copy))
        return arena_error(options->arena);
    return NULL;
}

struct error *options_set(struct options *options, struct text name, struct text value)
{
    enum option_id id = option_find(options->accepted, name);
    if (!id)
        return option_unknown(options->accepted, "parameter", "", name);
    return error_wrap(options_add(options, id, value), "%s", option_table[id].name);
}

bool options_given(const struct options *options, enum option_id id)
{
    return options->values[id].count;
}

const char *options_text(const struct options *options, enum option_id id)
{
    return options_given(options, id) ? *vector_last(&options->values[id])
                                      : option_table[id].fallback;
}

int64_t options_integer(const struct options *options, enum option_id id)
{
    return known_value(&option_table[id], options_text(options, id));
}

double options_number(const struct options *options, enum option_id id)
{
    const char *text = options_text(options, id);
    double number = 0;
    struct error *err = text ? parse_number(text_of(text), &number) : NULL;
    assert(!err);
    return number;
}

bool options_flag(const struct options *options, enum option_id id)
{
    return options_integer(options, id);
}

const string_vector *options_all(const struct options *options, enum option_id id)
{
    return &options->values[id];
}
