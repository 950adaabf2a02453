#include "tests/suites/fuzz/fuzz.h"

#include "proto/speedscope/speedscope.h"

static struct error *decode(struct builder *builder, struct text input)
{
    const struct json_node *root;
    struct error *err = json_read_document(builder->batch->arena, input, &root);
    return err ? err : speedscope_decode(builder, root, "thread.name");
}

struct error *fuzz(struct arena *arena, struct text input)
{
    return fuzz_builder(arena, input, decode);
}
