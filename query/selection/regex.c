#include "query/selection/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MAX_STEPS 1000000
#define MAX_HEAP_KIB 8192

struct regex {
    struct arena *arena;
    struct text pattern;
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *limits;
};

static void *allocate(size_t size, void *arena)
{
    return arena_alloc(arena, size);
}

static void leave_to_arena(void *memory, void *arena)
{
    (void)memory, (void)arena;
}

static struct error *failure(const struct regex *regex, int code)
{
    if (code == PCRE2_ERROR_NOMEMORY || code == PCRE2_ERROR_HEAP_FAILED)
        return arena_error(regex->arena);
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof(reason));
    return error_new(ERROR_USAGE, "cannot use the regular expression \"%.*s\": %s",
                     TEXT_ARGS(text_truncate(regex->pattern, 200)), (const char *)reason);
}

struct error *regex_compile(struct arena *arena, struct text pattern,
                            enum regex_anchoring anchoring, struct regex **result)
{
    struct regex *regex = arena_array(arena, 1, sizeof(*regex));
    pcre2_general_context *memory = pcre2_general_context_create(allocate, leave_to_arena, arena);
    pcre2_compile_context *context = memory ? pcre2_compile_context_create(memory) : NULL;
    if (!regex || !context || !(regex->pattern = text_copy(arena, pattern)).data)
        return arena_error(arena);
    regex->arena = arena;

    uint32_t flags = PCRE2_UTF | PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C;
    if (anchoring == REGEX_WHOLE)
        flags |= PCRE2_ANCHORED | PCRE2_ENDANCHORED;
    int code;
    size_t offset;
    regex->code = pcre2_compile((PCRE2_SPTR)regex->pattern.data, pattern.size, flags, &code,
                                &offset, context);
    if (!regex->code)
        return failure(regex, code);

    regex->match = pcre2_match_data_create(1, memory);
    regex->limits = pcre2_match_context_create(memory);
    if (!regex->match || !regex->limits)
        return arena_error(arena);
    pcre2_set_match_limit(regex->limits, MAX_STEPS);
    pcre2_set_heap_limit(regex->limits, MAX_HEAP_KIB);
    *result = regex;
    return NULL;
}

static PCRE2_SPTR subject_of(struct text text)
{
    return (PCRE2_SPTR)(text.size ? text.data : "");
}

struct error *regex_match(struct regex *regex, struct text subject, bool *matched)
{
    int code = pcre2_match(regex->code, subject_of(subject), subject.size, 0, PCRE2_NO_UTF_CHECK,
                           regex->match, regex->limits);
    *matched = code >= 0;
    return code >= 0 || code == PCRE2_ERROR_NOMATCH ? NULL : failure(regex, code);
}

struct error *regex_remove(struct regex *regex, struct text subject, char *out, size_t *size)
{
    *size = subject.size + 1;
    int code = pcre2_substitute(regex->code, subject_of(subject), subject.size, 0,
                                PCRE2_SUBSTITUTE_GLOBAL | PCRE2_NO_UTF_CHECK, regex->match,
                                regex->limits, (PCRE2_SPTR) "", 0, (PCRE2_UCHAR *)out, size);
    return code >= 0 ? NULL : failure(regex, code);
}
