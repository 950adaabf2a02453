#include "tests/suites/fuzz/fuzz.h"

#include "proto/otlp/otlp.h"

struct error *fuzz(struct arena *arena, struct text input)
{
    struct batch batch;
    struct error *err = otlp_decode(arena, OTLP_JSON, input, FUZZ_LIMIT, &batch);
    return err ? err : fuzz_check_batch(&batch);
}
