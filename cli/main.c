/* Finds the command, reads its options, runs it, and turns the outcome into an exit status. */
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>

#define EXIT_USAGE 2

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
    NULL,
};

atomic_bool interrupted;
static atomic_int interrupting_signal;

static void on_signal(int number)
{
    interrupting_signal = number;
    interrupted = true;
}

/* Without SA_RESTART, so that a read from a terminal or a pipe ends too. */
static void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void print_overview(FILE *file)
{
    fputs("profstore stores OpenTelemetry profiles in SQLite, and answers questions about them.\n"
          "\nUsage: profstore COMMAND [OPTIONS]\n\nCommands:\n",
          file);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(file, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  profstore serve --db profiles.db\n"
          "  profstore top --db profiles.db --from -15m\n"
          "  profstore sql --db profiles.db 'SELECT DISTINCT service_name FROM resources'\n"
          "\nprofstore COMMAND --help describes a command, and profstore --version gives the "
          "version.\nExit status: 0 done, 1 failed, 2 wrong usage.\n",
          file);
}

static struct error *print_help(const struct command *command, const struct option_set *accepted)
{
    struct sink out = sink_to_file(stdout);
    sink_printf(&out, "Usage: profstore %s [OPTIONS]%s%s\n\n%s\nOptions:\n", command->name,
                command->operands ? " " : "", command->operands ? command->operands : "",
                command->description);
    option_set_describe(accepted, &out);
    sink_string(&out, "\nExamples:\n");
    for (struct text rest = text_of(command->examples); rest.size;) {
        struct text line = text_cut(&rest, '\n');
        sink_printf(&out, "%s%.*s\n", line.size ? "  " : "", TEXT_ARGS(line));
    }
    return sink_finish(&out);
}

static struct error *find_command(const char *name, const struct command **found)
{
    const char *near = NULL;
    for (const struct command *const *command = commands; (*found = *command); command++) {
        if (!strcmp((*command)->name, name))
            return NULL;
        if (!near && name_is_near(text_of(name), (*command)->name))
            near = (*command)->name;
    }
    if (name[0] == '-')
        return error_new(ERROR_USAGE, "the command comes first, before options such as %s", name);
    if (near)
        return error_new(ERROR_USAGE, "unknown command '%s'; did you mean '%s'?", name, near);
    return error_new(ERROR_USAGE, "unknown command '%s'", name);
}

static bool has_flag(char *const *arguments, const char *flag, const char *short_flag)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (!strcmp(*arguments, flag) || !strcmp(*arguments, short_flag))
            return true;
    return false;
}

/* Other users can read a command line, as `ps` does. The options have their own copies by now. */
static void hide_secrets(char *const *arguments)
{
    for (char *const *at = arguments; *at; at++) {
        char *start = strstr(*at, "://"), *end = start ? strrchr(start, '@') : NULL;
        if (end)
            memset(start + 3, 'x', (size_t)(end - start - 3));
        char *token = text_starts_with(text_of(*at), "--token=") ? strchr(*at, '=') + 1
                      : !strcmp(*at, "--token")                  ? at[1]
                                                                 : NULL;
        if (token)
            memset(token, 'x', strlen(token));
    }
}

static struct error *read_options(const struct command *command, char *const *arguments,
                                  struct options *options)
{
    struct error *err;
    if ((err = options_parse(options, arguments)))
        return err;
    hide_secrets(arguments);
    if (options->operands.count < command->least_operands)
        return error_new(ERROR_USAGE, "%s needs %s", command->name, command->operands);
    if (options->operands.count > command->most_operands)
        return error_new(ERROR_USAGE, "unexpected argument '%s'; quote what holds spaces",
                         options->operands.items[command->most_operands]);

    /* A file that the command line names wins over a server that the settings name. */
    bool names_file = options_given(options, OPTION_DB);
    if (names_file && options_given(options, OPTION_SERVER))
        return error_new(ERROR_USAGE, "give --db or --server, not both");
    err = options_load_settings(options);
    if (names_file)
        options->values[OPTION_SERVER].count = 0;
    return err;
}

static struct error *run(const struct command *command, char *const *arguments, bool wants_help)
{
    struct error *err;
    struct option_set accepted = command->options;
    accepted.groups |= GROUP_EVERY_COMMAND;
    if (wants_help)
        return print_help(command, &accepted);

    SCOPED(arena_deinit) struct arena arena = {0};
    struct options options = options_in(&arena, &accepted);
    struct output output;
    if ((err = read_options(command, arguments, &options)))
        return err;
    /* Its statistics would have all threads take one lock for each allocation. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    file_reserve_store(options_text(&options, OPTION_DB));
    if (command->stops_itself)
        catch_interrupts();
    if ((err = output_open(&output, &options)))
        return err;
    return output_close(&output, command->run(&options, &output.sink));
}

static int report(const struct command *command, struct error *err)
{
    progress_clear();
    int status = !err ? EXIT_SUCCESS : err->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    if (err && !interrupted)
        note("profstore: %s", err->message);
    if (status == EXIT_USAGE)
        note("See profstore %s%s--help.", command ? command->name : "", command ? " " : "");
    error_destroy(err);
    /* Dying of the signal tells a shell to stop its script too. */
    if (interrupted)
        raise(interrupting_signal);
    return status;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    arguments++;
    if (!strcmp(*arguments, "version") || has_flag(arguments, "--version", "-V")) {
        puts("profstore " PROFSTORE_VERSION);
        return EXIT_SUCCESS;
    }

    bool wants_help = has_flag(arguments, "--help", "-h");
    if (!strcmp(*arguments, "help")) {
        wants_help = true;
        arguments++;
    }
    if (wants_help && (!*arguments || **arguments == '-')) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }

    const struct command *command;
    struct error *err = find_command(*arguments, &command);
    return report(command, command ? run(command, arguments + 1, wants_help) : err);
}
