/* The values of the options in options.def, from a command line, the environment, a config file or
 * a URL's query. Each is checked as it is set, so reading one cannot fail.
 *
 *     static const struct option_set accepted = {GROUP_SELECTION, {OPTION_LIMIT, OPTION_FORMAT}};
 *     struct options options = options_in(arena, &accepted);
 *     if ((err = options_set(&options, TEXT("limit"), TEXT("10"))))
 *         return err;
 *     use(options_integer(&options, OPTION_LIMIT));
 */
#pragma once

#include "base/output/sink.h"
#include "base/vector.h"

enum option_id {
    OPTION_NONE,
#define OPTION(id, ...) OPTION_##id,
#include "config/options.def"
#undef OPTION
    OPTION_COUNT,
};

enum option_group {
    GROUP_SETTING = 1 << 0, /* also a PROFSTORE_* variable, and a key of the config file */
    GROUP_EVERY_COMMAND = 1 << 1,
    GROUP_SERVE = 1 << 2,  /* options of `serve`; all are settings */
    GROUP_CLIENT = 1 << 3, /* --server, and what goes with it */
    GROUP_SELECTION = 1 << 4,
    GROUP_BASE_SELECTION = 1 << 5, /* the other side of a diff */
    GROUP_ORIGIN = 1 << 6,         /* what an imported file lacks */
    GROUP_FLEET = 1 << 7,          /* how to reach ClickHouse */
};

enum option_type {
    TYPE_TEXT,
    TYPE_FLAG,
    TYPE_INTEGER, /* at least 0, unless `least` says otherwise */
    TYPE_NUMBER,
    TYPE_SIZE,
    TYPE_DURATION,
    TYPE_CHOICE, /* one of the words in `argument`, which | separates */
};

struct option_row {
    const char *name;
    enum option_type type;
    const char *argument; /* for the help */
    const char *help;
    const char *fallback;     /* the default, as a user would type it */
    const char *least, *most; /* bounds, likewise; not for a NUMBER */
    const char *stronger;     /* a further word that a FLAG takes, whose value is 2 */
    unsigned groups;
    char letter;      /* its short form */
    bool repeatable;  /* otherwise the last value counts; in a variable, commas separate values */
    bool zero_is_off; /* 0 is allowed, whatever `least` says */
    bool secret;      /* refused as a flag, since other users can read command lines */
};

extern const struct option_row option_table[OPTION_COUNT];

/* The options that a command or a route takes: whole groups, and single ones. */
struct option_set {
    unsigned groups;
    enum option_id ids[24];
};

bool option_set_has(const struct option_set *set, enum option_id id);
/* One entry for each option, as --help shows them. */
void option_set_describe(const struct option_set *set, struct sink *sink);

typedef VECTOR(const char *) string_vector;

/* An option that is not accepted has its default. */
struct options {
    struct arena *arena;
    const struct option_set *accepted;
    string_vector values[OPTION_COUNT];
    string_vector operands;
    bool from_settings[OPTION_COUNT]; /* the value is a variable's or the config file's */
};

/* With none given yet. */
static inline struct options options_in(struct arena *arena, const struct option_set *accepted)
{
    return (struct options){.arena = arena, .accepted = accepted};
}

/* Sets an option by its name, in which _ stands for -. An empty value sets a flag, and leaves any
 * other option as it is. The value is copied. ERROR_USAGE if the name or the value is wrong. */
MUST_CHECK struct error *options_set(struct options *options, struct text name, struct text value);
/* Reads options and operands, in any order. `arguments` ends with NULL. All are copied. */
MUST_CHECK struct error *options_parse(struct options *options, char *const *arguments);
/* Gives the settings that are still unset their values from variables, else the config file. */
MUST_CHECK struct error *options_load_settings(struct options *options);
/* Logs each PROFSTORE_* variable that is no setting. */
void options_warn_of_unknown_variables(void);

bool options_given(const struct options *options, enum option_id id);
/* The last value as it was typed, else the default, else NULL. Suits every type. */
const char *options_text(const struct options *options, enum option_id id);
/* An INTEGER, a SIZE in bytes, a DURATION in nanoseconds, or a CHOICE's index. Else 0. */
int64_t options_integer(const struct options *options, enum option_id id);
double options_number(const struct options *options, enum option_id id);
bool options_flag(const struct options *options, enum option_id id);
/* Every value of a repeatable option. */
const string_vector *options_all(const struct options *options, enum option_id id);

/* For the parsers in this folder. */
enum option_id option_find(const struct option_set *set, struct text name);
/* The message does not name the option. */
MUST_CHECK struct error *options_add(struct options *options, enum option_id id, struct text value);
/* "unknown WHAT NAME", with the nearest name in `set` if one is near. */
MUST_CHECK struct error *option_unknown(const struct option_set *set, const char *what,
                                        const char *prefix, struct text name);
/* Whether `typed` could be a typing mistake for `name`. */
bool name_is_near(struct text typed, const char *name);
