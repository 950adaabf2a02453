#include "query/selection/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define MAX_STEPS 1000000
#define MAX_HEAP_KIB 8192

/* PCRE2 cannot be interrupted, except through callouts, which make it several times slower. So a
 * match is first tried without them, on a number of steps that takes some milliseconds at worst.
 * Work is counted in bytes looked at. */
#define QUICK_WORK (1 << 23)
#define MATCHES_BETWEEN_CHECKS 8
/* For a pattern that is too long to compile with callouts. */
#define UNWATCHED_WORK (1 << 28)

struct regex {
    struct arena *arena;
    struct text pattern;
    uint32_t flags;
    pcre2_compile_context *context;
    pcre2_code *code;
    pcre2_code *watched_code; /* with a callout before each item; compiled when first needed */
    bool is_unwatchable;
    pcre2_match_data *match;
    pcre2_match_context *limits;
    struct regex_watch watch;
    uint64_t matches, work;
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
    if (code == PCRE2_ERROR_CALLOUT)
        return error_new(ERROR_CANCELLED, "the query was cancelled");
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof(reason));
    return error_new(ERROR_USAGE, "cannot use the regular expression \"%.*s\": %s",
                     TEXT_ARGS(text_truncate(regex->pattern, 200)), (const char *)reason);
}

static pcre2_code *compile(const struct regex *regex, uint32_t more_flags, int *code)
{
    size_t offset;
    return pcre2_compile((PCRE2_SPTR)regex->pattern.data, regex->pattern.size,
                         regex->flags | more_flags, code, &offset, regex->context);
}

static bool may_proceed(const struct regex *regex)
{
    return !regex->watch.proceed ||
           regex->watch.proceed(regex->watch.context, "names matched", regex->matches);
}

static int on_callout(pcre2_callout_block *block, void *context)
{
    struct regex *regex = context;
    if ((regex->work += block->subject_length + KIB) < QUICK_WORK)
        return 0;
    regex->work = 0;
    return may_proceed(regex) ? 0 : PCRE2_ERROR_CALLOUT;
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
    regex->context = context;
    regex->flags = PCRE2_UTF | PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C;
    if (anchoring == REGEX_WHOLE)
        regex->flags |= PCRE2_ANCHORED | PCRE2_ENDANCHORED;
    int code;
    if (!(regex->code = compile(regex, 0, &code)))
        return failure(regex, code);

    regex->match = pcre2_match_data_create(1, memory);
    regex->limits = pcre2_match_context_create(memory);
    if (!regex->match || !regex->limits)
        return arena_error(arena);
    pcre2_set_callout(regex->limits, on_callout, regex);
    pcre2_set_heap_limit(regex->limits, MAX_HEAP_KIB);
    *result = regex;
    return NULL;
}

static PCRE2_SPTR subject_of(struct text text)
{
    return (PCRE2_SPTR)(text.size ? text.data : "");
}

void regex_set_watch(struct regex *regex, struct regex_watch watch)
{
    regex->watch = watch;
}

static int match(struct regex *regex, const pcre2_code *code, struct text subject, uint64_t steps)
{
    pcre2_set_match_limit(regex->limits, (uint32_t)MIN(steps, MAX_STEPS));
    return pcre2_match(code, subject_of(subject), subject.size, 0, PCRE2_NO_UTF_CHECK, regex->match,
                       regex->limits);
}

/* PCRE2 counts steps anew at each starting position, and one step may scan the whole subject. */
static int match_within(struct regex *regex, struct text subject, uint64_t work)
{
    uint64_t steps = work / (subject.size + 1);
    if (!(regex->flags & PCRE2_ANCHORED))
        steps /= subject.size + 1;
    return steps ? match(regex, regex->code, subject, steps) : PCRE2_ERROR_MATCHLIMIT;
}

static int match_slowly(struct regex *regex, struct text subject)
{
    int code;
    if (!regex->watched_code && !regex->is_unwatchable &&
        !(regex->watched_code = compile(regex, PCRE2_AUTO_CALLOUT, &code))) {
        if (code != PCRE2_ERROR_PATTERN_TOO_LARGE)
            return code;
        regex->is_unwatchable = true;
    }
    if (regex->watched_code)
        return match(regex, regex->watched_code, subject, MAX_STEPS);
    return may_proceed(regex) ? match_within(regex, subject, UNWATCHED_WORK) : PCRE2_ERROR_CALLOUT;
}

struct error *regex_match(struct regex *regex, struct text subject, bool *matched)
{
    int code = ++regex->matches % MATCHES_BETWEEN_CHECKS || may_proceed(regex)
                   ? match_within(regex, subject, QUICK_WORK)
                   : PCRE2_ERROR_CALLOUT;
    if (code == PCRE2_ERROR_MATCHLIMIT)
        code = match_slowly(regex, subject);
    *matched = code >= 0;
    return code >= 0 || code == PCRE2_ERROR_NOMATCH ? NULL : failure(regex, code);
}

struct error *regex_remove(struct regex *regex, struct text subject, char *out, size_t *size)
{
    *size = subject.size + 1;
    pcre2_set_match_limit(regex->limits, MAX_STEPS);
    int code = pcre2_substitute(regex->code, subject_of(subject), subject.size, 0,
                                PCRE2_SUBSTITUTE_GLOBAL | PCRE2_NO_UTF_CHECK, regex->match,
                                regex->limits, (PCRE2_SPTR) "", 0, (PCRE2_UCHAR *)out, size);
    return code >= 0 ? NULL : failure(regex, code);
}
