#include "tests/suites/fuzz/fuzz.h"

#include "proto/perf/perf.h"

static struct error *decode(struct builder *builder, struct text input)
{
    perf_is_script(input);
    return perf_read(builder, lines_of_text(input));
}

struct error *fuzz(struct arena *arena, struct text input)
{
    return fuzz_builder(arena, input, decode);
}
