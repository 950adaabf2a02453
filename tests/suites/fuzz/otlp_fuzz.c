#include "tests/suites/fuzz/fuzz.h"

#include "proto/otlp/otlp.h"

struct error *fuzz(struct arena *arena, struct text input)
{
    struct batch batch;
    struct text response;
    struct error *err;
    if ((err = otlp_decode(arena, OTLP_PROTOBUF, input, FUZZ_LIMIT, &batch)) ||
        (err = otlp_encode_response(arena, OTLP_JSON, &batch, &response)))
        return err;
    return fuzz_check_batch(&batch);
}
