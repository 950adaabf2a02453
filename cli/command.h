/* What a subcommand is. Each has a file here, and a line in commands.def. */
#pragma once

#include "config/options.h"

#include <stdatomic.h>

struct command {
    const char *name;
    const char *summary;     /* one lower-case phrase, for the list of commands */
    const char *operands;    /* for the usage line, such as "FILE..."; NULL if it takes none */
    const char *description; /* lines of at most 100 columns, each ending in a line break */
    const char *examples;    /* likewise; they are indented when shown */
    size_t least_operands, most_operands;
    struct option_set options; /* besides --db and --config, which all take */

    /* It watches `interrupted`. Otherwise Ctrl-C ends the process at once, as a second one does. */
    bool stops_itself;

    /* `out` is standard output, or the file of OPTION_OUTPUT, which is replaced only on success.
     * An error is printed, and gives exit status 1, or 2 for ERROR_USAGE. */
    struct error *(*run)(const struct options *options, struct sink *out);
};

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

/* Set by Ctrl-C or SIGTERM. The command should then return soon; its error is not shown. */
extern atomic_bool interrupted;

/* Whether `out` is a terminal, which binary output should spare. */
bool output_is_terminal(const struct options *options);

/* Shows one changing line on standard error, if that is a terminal and the command has run for a
 * moment. Cheap to call often. The line goes when anything else is written. Main thread only. */
PRINTF_LIKE(1) void progress(const char *format, ...);
/* The same for work whose end is unknown: shows how long it has taken. */
void progress_elapsed(const char *doing);
/* Calls that while `reader` works, and stops the reader on Ctrl-C. */
struct reader;
void progress_follow(struct reader *reader, const char *doing);
/* Writes a line of results, made safe for a terminal. */
void print_line(struct sink *out, const char *line);
/* Writes a line to standard error, made safe for a terminal. */
PRINTF_LIKE(1) void note(const char *format, ...);

/* For main. */
void progress_clear(void);
