#include "query/engine/names.h"

#include "model/demangle.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_LINE_DIGITS 9

/* The suffixes that async-profiler and the FlameGraph scripts write. */
static void take_frame_type(struct name_parts *parts)
{
    static const struct {
        const char *suffix, *type;
        bool inlined;
    } types[] = {
        {"_[j]", "jvm", false}, {"_[0]", "jvm", false},    {"_[1]", "jvm", false},
        {"_[i]", "", true},     {"_[k]", "kernel", false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        size_t size = strlen(types[i].suffix);
        if (parts->function.size > size && text_ends_with(parts->function, types[i].suffix)) {
            parts->function.size -= size;
            parts->frame_type = text_of(types[i].type);
            parts->inlined = types[i].inlined;
            return;
        }
    }
}

static void take_position(struct name_parts *parts)
{
    const char *name = parts->function.data;
    if (!text_ends_with(parts->function, ")"))
        return;
    size_t close = parts->function.size - 1, digits = close;
    while (digits && isdigit((unsigned char)name[digits - 1]))
        digits--;
    if (digits == close || close - digits > MAX_LINE_DIGITS || !digits || name[digits - 1] != ':')
        return;

    /* A path may have parentheses of its own. */
    size_t colon = digits - 1, open = colon;
    for (size_t depth = 1; open && depth;) {
        open--;
        depth += (name[open] == ')') - (name[open] == '(');
    }
    if (open < 2 || name[open - 1] != ' ' || open + 1 == colon)
        return;
    parts->function.size = open - 1;
    parts->file = (struct text){name + open + 1, colon - open - 1};
    for (; digits < close; digits++)
        parts->line = parts->line * 10 + (name[digits] - '0');
}

struct name_parts name_take_apart(struct text name)
{
    struct name_parts parts = {.function = name};
    if (text_ends_with(name, "]"))
        take_frame_type(&parts);
    take_position(&parts);
    return parts;
}

struct text name_demangle(struct text function, struct buffer *room)
{
    if (!text_starts_with(function, "_") || function.size > DEMANGLE_SAFE_SIZE)
        return function;
    /* What the linker added, such as @plt, is kept. */
    struct text rest = function, mangled = text_cut(&rest, '@');
    char symbol[DEMANGLE_SAFE_SIZE + 1];
    snprintf(symbol, sizeof(symbol), "%.*s", TEXT_ARGS(mangled));
    room->size = 0;
    if (!demangle_append(room, symbol))
        return function;
    buffer_append(room, function.data + mangled.size, function.size - mangled.size);
    return buffer_text(room);
}

struct error *names_compile_generated(struct arena *arena, struct regex **regex)
{
    struct text pattern = TEXT(
        /* Foo$$Lambda.0x00007f1c4c0a5b58, Foo$$Lambda$12/0x0000000800c0b000, Foo$$Lambda$1/4711 */
        "\\$\\$Lambda\\K(?:\\$\\d+)?(?:[./+_](?:0x[0-9a-f]+|\\d+))?"
        /* LambdaForm$MH.0x00007f1c4c001000 and other hidden classes */
        "|\\$\\w+\\K[./+]0x[0-9a-f]{8,}"
        "|Generated\\w*?Accessor\\K\\d+"
        "|jdk[./]proxy\\K\\d+(?=[./]\\$Proxy)|\\$Proxy\\K\\d+"
        "|CGLIB\\K\\$\\$[0-9a-f]+\\b");
    return regex_compile(arena, pattern, REGEX_ANYWHERE, regex);
}

static bool contains(struct text text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

bool name_may_be_generated(struct text name)
{
    return contains(name, "$") || contains(name, "Accessor");
}

bool name_is_scheduler(struct text name)
{
    static const char *const families[] = {
        "__schedule",        "schedule_timeout", "schedule_hrtimeout", "schedule_preempt_disabled",
        "schedule_idle",     "io_schedule",      "preempt_schedule",   "finish_task_switch",
        "context_switch",    "__switch_to",      "__cond_resched",     "_cond_resched",
        "bpf_prog_",         "bpf_trace_run",    "__bpf_trace_sched_", "__traceiter_sched_",
        "perf_trace_sched_",
    };
    if (text_is(name, "schedule"))
        return true;
    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        if (text_starts_with(name, families[i]))
            return true;
    return false;
}

struct text name_without_arguments(struct text name)
{
    static const char *const reserved[] = {"(anonymous namespace)", "operator()"};
    if (text_starts_with(name, "."))
        name.data++, name.size--;
    for (size_t at = 0; at < name.size; at++) {
        struct text rest = {name.data + at, name.size - at};
        size_t skip = 0;
        for (size_t i = 0; i < ARRAY_SIZE(reserved); i++)
            if (text_starts_with(rest, reserved[i]))
                skip = strlen(reserved[i]);
        if (skip)
            at += skip - 1;
        else if (name.data[at] == '(')
            return (struct text){name.data, at};
    }
    return name;
}

bool name_is_library(struct text name)
{
    static const char *const packages[] = {
        "bufio", "bytes",    "compress", "container", "context", "crypto", "encoding", "fmt",
        "hash",  "internal", "io",       "java",      "jdk",     "maps",   "math",     "net/http",
        "os",    "reflect",  "regexp",   "runtime",   "slices",  "sort",   "strconv",  "strings",
        "sun",   "sync",     "syscall",  "time",      "unicode", "alloc:", "core:",    "std:",
    };
    for (size_t i = 0; i < ARRAY_SIZE(packages); i++) {
        size_t size = strlen(packages[i]);
        if (name.size > size && text_starts_with(name, packages[i]) &&
            strchr("./:", name.data[size]))
            return true;
    }
    return false;
}
