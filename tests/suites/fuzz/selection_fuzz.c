#include "tests/suites/fuzz/fuzz.h"

#include "query/selection/options.h"

/* Selectors with their regular expressions, times, and ids. */
struct error *fuzz(struct arena *arena, struct text input)
{
    static const char *const names[] = {"select", "from", "trace", "span", "profile"};
    struct query_options options = query_options_default();
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        error_destroy(query_options_set(arena, &options, names[i], input));

    assert(options.selection.matchers.count <= MATCHERS_MAX);
    vector_each (id, &options.selection.trace_ids)
        assert(id->size && id->size <= input.size);
    return NULL;
}
