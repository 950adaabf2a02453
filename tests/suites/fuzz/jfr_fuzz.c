#include "tests/suites/fuzz/fuzz.h"

#include "proto/jfr/jfr.h"

/* The input is an upload's labels, a NUL and a recording. file_fuzz.c reads it as a file. */
static struct error *decode(struct builder *builder, struct text input)
{
    struct text labels = text_cut(&input, '\0');
    return jfr_read_upload(builder, input, labels, MILLISECOND);
}

struct error *fuzz(struct arena *arena, struct text input)
{
    return fuzz_builder(arena, input, decode);
}
