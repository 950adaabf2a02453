/* Options from PROFSTORE_* variables and from the config file. */
#include "config/options.h"

#include "base/log.h"
#include "config/ini.h"

#include <unistd.h>

#define PREFIX "PROFSTORE_"

static const struct option_set all_settings = {.groups = GROUP_SETTING | GROUP_SERVE};

/* False unless `entry` of the environment is one of ours. */
static bool split_variable(const char *entry, struct text *name, struct text *value)
{
    if (!text_starts_with(text_of(entry), PREFIX))
        return false;
    *value = text_of(entry + strlen(PREFIX));
    *name = text_cut(value, '=');
    *value = text_trim(*value);
    return true;
}

static struct error *add_variable(struct options *options, enum option_id id, struct text value)
{
    struct error *err = NULL;
    if (!option_table[id].repeatable)
        return options_add(options, id, value);
    while (value.size && !err)
        err = options_add(options, id, text_trim(text_cut(&value, ',')));
    return err;
}

static struct error *load_variables(struct options *options)
{
    struct error *err;
    struct text name, value;
    for (char **entry = environ; *entry; entry++) {
        enum option_id id =
            split_variable(*entry, &name, &value) ? option_find(&all_settings, name) : OPTION_NONE;
        if (!id || !value.size || !option_set_has(options->accepted, id) ||
            options_given(options, id))
            continue;
        if ((err = add_variable(options, id, value)))
            return error_wrap(err, PREFIX "%.*s", TEXT_ARGS(name));
        options->from_settings[id] = true;
    }
    return NULL;
}

/* Kubernetes sets these for a Service whose name begins with profstore. */
static bool is_service_link(struct text name, struct text value)
{
    return memmem(name.data, name.size, "SERVICE_", 8) || memmem(name.data, name.size, "_TCP", 4) ||
           text_starts_with(value, "tcp://");
}

void options_warn_of_unknown_variables(void)
{
    struct text name, value;
    for (char **entry = environ; *entry; entry++)
        if (split_variable(*entry, &name, &value) && !option_find(&all_settings, name) &&
            !is_service_link(name, value))
            log_warning("ignoring " PREFIX "%.*s, which is no setting; see profstore serve --help",
                        TEXT_ARGS(name));
}

static struct error *add_key(void *context, struct text name, struct text value)
{
    struct options *found = context;
    if (text_starts_with(name, "--"))
        name = (struct text){name.data + 2, name.size - 2};
    enum option_id id = option_find(&all_settings, name);
    if (!id)
        return option_unknown(&all_settings, "setting", "", name);
    if (id == OPTION_CONFIG)
        return error_new(ERROR_USAGE, "a config file cannot name another");
    if (options_given(found, id) && !option_table[id].repeatable)
        return error_new(ERROR_USAGE, "%s is set twice", option_table[id].name);
    return value.size ? error_wrap(options_add(found, id, value), "%s", option_table[id].name)
                      : NULL;
}

struct error *options_load_settings(struct options *options)
{
    struct error *err;
    if ((err = load_variables(options)) || !options_given(options, OPTION_CONFIG))
        return err;

    /* One file serves every command, and each checks all of it. */
    struct options found = options_in(options->arena, &all_settings);
    if ((err = ini_read(options_text(options, OPTION_CONFIG), add_key, &found))) {
        if (err->code == ERROR_NOT_FOUND)
            err->code = ERROR_USAGE;
        return err;
    }
    for (enum option_id id = 1; id < OPTION_COUNT; id++) {
        if (option_set_has(options->accepted, id) && !options_given(options, id)) {
            options->values[id] = found.values[id];
            options->from_settings[id] = true;
        }
    }
    return NULL;
}
