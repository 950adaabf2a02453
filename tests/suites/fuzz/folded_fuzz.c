#include "tests/suites/fuzz/fuzz.h"

#include "proto/folded/folded.h"

struct error *fuzz(struct arena *arena, struct text input)
{
    struct batch batch;
    struct error *err;
    if ((err = batch_init(&batch, arena)) ||
        (err = folded_decode(&batch, input, input.size % 4, &(struct origin){0})))
        return err;
    return fuzz_check_batch(&batch);
}
