#include "query/engine/names.h"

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
    if (text_is(name, "schedule") || text_is(name, "schedule_[k]"))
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
