/* Options on a command line, and their help. */
#include "config/options.h"

#include <ctype.h>
#include <stdlib.h>

#define HELP_INDENT 30
#define HELP_WIDTH 100

static enum option_id find_letter(const struct option_set *set, char letter)
{
    for (enum option_id id = 1; id < OPTION_COUNT; id++)
        if (option_table[id].letter == letter && option_set_has(set, id))
            return id;
    return OPTION_NONE;
}

/* A lone dash is standard input, and "-- text" begins an SQL comment. */
static bool is_option(const char *argument)
{
    return argument[0] == '-' && isalpha((unsigned char)argument[argument[1] == '-' ? 2 : 1]);
}

/* Reads the option at `**arguments`, and moves on to its value if that is apart. */
static struct error *parse_option(struct options *options, char *const **arguments)
{
    const char *argument = **arguments, *value;
    enum option_id id;
    if (argument[1] == '-') {
        struct text name = {argument + 2, strcspn(argument + 2, "=")};
        if (!(id = option_find(options->accepted, name)))
            return option_unknown(options->accepted, "option", "--", name);
        value = name.data[name.size] ? name.data + name.size + 1 : NULL;
    } else {
        if (!(id = find_letter(options->accepted, argument[1])) ||
            option_find(options->accepted, text_of(argument + 1)))
            return error_new(ERROR_USAGE, "unknown option '%s'; long ones begin with --", argument);
        value = argument[2] ? argument + 2 : NULL;
    }

    const struct option_row *row = &option_table[id];
    if (row->secret)
        return error_new(ERROR_USAGE,
                         "other users could read --%s on a command line; set it in --token-file, "
                         "the config file or its PROFSTORE_ variable",
                         row->name);
    if (!value && row->type != TYPE_FLAG) {
        const char *next = (*arguments)[1];
        if (next && !(is_option(next) && next[1] == '-'))
            value = *++*arguments;
    }
    /* An empty one is usually a shell variable that was never set. */
    if (row->type != TYPE_FLAG && (!value || !*value))
        return error_new(ERROR_USAGE, "--%s needs a value: %s", row->name, row->argument);
    if (options_given(options, id) && !row->repeatable && (row->groups & GROUP_SELECTION))
        return error_new(ERROR_USAGE, "--%s is given twice", row->name);
    return error_wrap(options_add(options, id, text_of(value)), "--%s", row->name);
}

struct error *options_parse(struct options *options, char *const *arguments)
{
    struct error *err;
    for (bool options_ended = false; *arguments; arguments++) {
        if (!options_ended && !strcmp(*arguments, "--")) {
            options_ended = true;
        } else if (!options_ended && is_option(*arguments)) {
            if ((err = parse_option(options, &arguments)))
                return err;
        } else {
            const char *operand = text_copy(options->arena, text_of(*arguments)).data;
            if (!operand || !vector_push(options->arena, &options->operands, operand))
                return arena_error(options->arena);
        }
    }
    return NULL;
}

static void write_wrapped(struct sink *sink, struct text words)
{
    for (size_t column = HELP_INDENT - 1; words.size;) {
        struct text word = text_cut(&words, ' ');
        if (column + word.size >= HELP_WIDTH) {
            column = HELP_INDENT - 1;
            sink_printf(sink, "\n%*s", HELP_INDENT - 1, "");
        }
        sink_printf(sink, " %.*s", TEXT_ARGS(word));
        column += word.size + 1;
    }
    sink_string(sink, "\n");
}

static void describe(const struct option_row *row, struct sink *sink)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct buffer usage = {.arena = &arena}, help = {.arena = &arena};
    if (row->letter)
        buffer_printf(&usage, "-%c, ", row->letter);
    buffer_printf(&usage, "--%s", row->name);
    if (row->argument)
        buffer_printf(&usage, " %s", row->argument);
    if (usage.size > HELP_INDENT - 4)
        buffer_printf(&usage, "\n%*s", HELP_INDENT - 1, "");

    buffer_append_string(&help, row->help);
    if (row->repeatable)
        buffer_append_string(&help, "; may be repeated");
    if (row->fallback)
        buffer_printf(&help, " (default: %s)", row->fallback);

    struct text left = buffer_text(&usage), right = buffer_text(&help);
    if (!left.data || !right.data)
        sink_fail(sink, arena_error(&arena));
    sink_printf(sink, "  %-*.*s", HELP_INDENT - 3, TEXT_ARGS(left));
    write_wrapped(sink, right);
}

void option_set_describe(const struct option_set *set, struct sink *sink)
{
    /* What is particular to the command comes first. */
    const unsigned common = GROUP_EVERY_COMMAND | GROUP_CLIENT;
    for (int pass = 0; pass < 2; pass++)
        for (enum option_id id = 1; id < OPTION_COUNT; id++)
            if (option_set_has(set, id) && !option_table[id].secret &&
                !!(option_table[id].groups & common) == pass)
                describe(&option_table[id], sink);
}
